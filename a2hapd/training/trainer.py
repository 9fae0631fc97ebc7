"""Trains in rounds: play varied runs with the present model, learn from its stretches, validate, save."""

import hashlib
import math
import pickle
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from a2hapd.codec.model import FORMAT_VERSION, build_model
from a2hapd.errors import UserError
from a2hapd.files import replacing
from a2hapd.traces.trace import Trace
from a2hapd.training.batches import shuffled_batches
from a2hapd.training.loss import total_loss
from a2hapd.training.modules import VarxHap
from a2hapd.training.optimiser import Optimiser
from a2hapd.training.stretches import collect
from a2hapd.training.validation import packet_rate
from a2hapd.training.variety import draw_run

RUNS_PER_ROUND, PASSES, BATCH_STRETCHES = 100, 2, 384
FRESH_LEARNING_RATE, TUNING_LEARNING_RATE = 0.008, 0.001
VALIDATION_TICKS_PER_ROUND = 200_000  # longer validation sets are played less often
NOISE_IN_RATES = 0.05  # a later model, trained further, wins over a rate that is better by less


@dataclass(frozen=True)
class Plan:
    training: Sequence[Trace]
    validation: Sequence[Trace]
    webers: tuple[float, ...]  # the bounds to validate under
    synthetic_share: float
    seed: int
    budget_s: float
    max_rounds: float
    checkpoint: Path


class Trainer:
    """`kept` is never worse on the validation runs, under any of the bounds, than the starting weights."""

    def __init__(self, plan: Plan, start: Any | None) -> None:
        torch.set_num_threads(1)  # the tensors are too small to share out
        torch.manual_seed(plan.seed)
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self._plan, self._network = plan, VarxHap().to(self.device)
        if start is not None:
            self._network.adopt(start)
        self._optimiser = Optimiser(
            self._network, FRESH_LEARNING_RATE if start is None else TUNING_LEARNING_RATE
        )
        self.kept = self._network.export() if start is None else start
        self.start_rates = self._rates(self.kept)
        self.rounds, self.kept_round, self.spent_s, self._best = 0, 0, 0.0, 1.0

        inputs = hashlib.sha256(repr((FORMAT_VERSION, plan.webers, start is None)).encode())
        for trace in (*plan.training, *plan.validation):
            inputs.update(trace.force_n.tobytes())
        inputs.update(b"" if start is None else start.tobytes())
        self._inputs = inputs.hexdigest()

    def run(self) -> Iterator[tuple[float, list[float] | None]]:
        """After each round, yields the progress from 0 to 1, and the packet rates if it validated."""
        plan = self._plan
        began_s, total_s = time.monotonic() - self.spent_s, self.spent_s + plan.budget_s
        validate_every = math.ceil(sum(map(len, plan.validation)) / VALIDATION_TICKS_PER_ROUND)

        def progress() -> float:
            return min(max((time.monotonic() - began_s) / total_s, self.rounds / plan.max_rounds), 1.0)

        while progress() < 1:
            random = np.random.default_rng([plan.seed, self.rounds])
            models = build_model(self._network.export(), "varxhap", 0.0)
            runs = (draw_run(random, plan.training, plan.synthetic_share) for _ in range(RUNS_PER_ROUND))
            examples = [collect(random, models, run) for run in runs]
            for batch in shuffled_batches(random, examples, BATCH_STRETCHES, PASSES, self.device):
                change, log_variance = self._network(batch)
                loss = total_loss(batch, change, log_variance, self._network.look_ahead(batch))
                self._optimiser.step(loss, progress())
                if progress() == 1:
                    break
            self.rounds += 1
            self.spent_s, done = time.monotonic() - began_s, progress()
            rates = self._validate() if self.rounds % validate_every == 0 or done == 1 else None
            self._save()
            yield done, rates

    def _rates(self, weights: Any) -> list[float]:
        return [packet_rate(weights, "varxhap", weber, self._plan.validation) for weber in self._plan.webers]

    def _validate(self) -> list[float]:
        weights = self._network.export()
        rates = self._rates(weights)
        ratios = np.divide(rates, self.start_rates)
        if ratios.max() <= 1 and ratios.mean() <= self._best * (1 + NOISE_IN_RATES):
            self.kept, self.kept_round = weights, self.rounds
            self._best = min(self._best, float(ratios.mean()))
        return rates

    def _save(self) -> None:
        state = {
            "inputs": self._inputs,
            "network": self._network.state_dict(),
            "optimiser": self._optimiser.state(),
            "kept": torch.tensor(np.frombuffer(self.kept.tobytes(), np.float32)),
            "counts": (self.rounds, self.kept_round, self.spent_s, self._best, self.start_rates),
        }
        with replacing(self._plan.checkpoint) as file:
            torch.save(state, file)

    def resume(self) -> None:
        path = self._plan.checkpoint
        if not path.is_file():
            raise UserError(f"nothing to resume: {path} is missing")
        try:
            state = torch.load(path, "cpu", weights_only=True)
            if state["inputs"] != self._inputs:
                raise UserError(f"{path} is from other traces, another bound or another starting model")
            self._network.load_state_dict(state["network"])
            self._optimiser.restore(state["optimiser"])
            (self.kept,) = np.frombuffer(state["kept"].numpy(), self.kept.dtype)
            self.rounds, self.kept_round, self.spent_s, self._best, self.start_rates = state["counts"]
        except (EOFError, LookupError, OSError, RuntimeError, ValueError, pickle.UnpicklingError) as error:
            raise UserError(f"{path} is damaged; train again without --resume") from error
