import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from a2hapd.codec.model import DEFAULT_MODEL, build_model, read_model
from a2hapd.codec.network import STEP_AGES
from a2hapd.errors import UserError
from a2hapd.traces.scenes import random_scene
from a2hapd.traces.writer import save_trace
from a2hapd.training import stretches, trainer
from a2hapd.training.batches import shuffled_batches
from a2hapd.training.modules import VarxHap
from a2hapd.training.replay import replay
from a2hapd.training.validation import hold_back, packet_rate

RUNS = [random_scene("spring", seed, 1500) for seed in range(5)]
DEFAULT = read_model(DEFAULT_MODEL).weights


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"run-{index}.csv" for index in range(len(RUNS))]
    for run, path in zip(RUNS, paths, strict=True):
        save_trace(run, path)
    return paths


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "RUNS_PER_ROUND", 4)
    monkeypatch.setattr(trainer, "BATCH_STRETCHES", 48)

    def start(weights, rounds, runs=RUNS):
        plan = trainer.Plan(*hold_back(runs, 0.2), (0.1, 0.0), 0.3, 0, 1e9, rounds, tmp_path / "checkpoint")
        return trainer.Trainer(plan, weights)

    return start


def test_the_network_that_is_trained_is_the_one_that_runs():
    class Plain:
        """Draws the default bound and the plain gate, no loss, and every stretch in order."""

        choice = uniform = staticmethod(lambda *_, **__: 0.1)
        random = staticmethod(lambda size=(): np.ones(size))
        lognormal = staticmethod(lambda *_: 12)
        permutation = staticmethod(np.arange)

    trace, network = random_scene("press", 3, 4000), VarxHap()
    network.adopt(DEFAULT)
    models = build_model(DEFAULT, "varxhap", 0.1)
    examples, ticks = stretches.collect(Plain, models, trace), replay(models, trace)
    (batch,) = shuffled_batches(Plain, [examples], 10_000, 1, "cpu")
    change, log_variance = (values.detach() for values in network(batch))

    sent = np.flatnonzero(ticks["sent"])
    stretch = np.argsort(-examples[0].lengths)[batch.stretch]
    tick = sent[stretch] + STEP_AGES[batch.step]
    played = tick <= np.append(sent[1:], len(ticks))[stretch]
    unit_n = batch.unit_n[batch.stretch, None]
    estimate_n, sigma_n = (batch.level[batch.stretch] + change) * unit_n, (log_variance / 2).exp() * unit_n
    assert played.sum() > 500
    assert np.abs(estimate_n.numpy() - ticks["estimate_n"][tick])[played].mean() < 0.001
    assert np.abs(np.log(sigma_n.numpy() / ticks["sigma_n"][tick]))[played].mean() < 0.02


def test_a_fresh_network_learns(start):
    fresh = start(None, 5)
    *_, (progress, rates) = fresh.run()
    assert progress == 1
    assert all(after < 0.9 * before for after, before in zip(rates, fresh.start_rates, strict=True))


def test_training_that_does_harm_returns_the_starting_model(start, monkeypatch):
    monkeypatch.setattr(trainer, "TUNING_LEARNING_RATE", 5.0)
    tuning = start(DEFAULT, 1)
    ((_, rates),) = tuning.run()
    assert rates[0] > tuning.start_rates[0]
    assert tuning.kept.tobytes() == DEFAULT.tobytes()


def test_resuming_goes_on_from_the_checkpoint(start, tmp_path):
    first = start(None, 9)
    with pytest.raises(UserError, match="nothing to resume"):
        first.resume()
    next(first.run())
    second = start(None, 2)
    second.resume()
    assert second.kept.tobytes() == first.kept.tobytes()
    assert len(list(second.run())) == 1

    with pytest.raises(UserError, match="other traces"):
        start(None, 3, RUNS[1:]).resume()
    (tmp_path / "checkpoint").write_bytes((tmp_path / "checkpoint").read_bytes()[:5000])
    with pytest.raises(UserError, match="damaged"):
        second.resume()


def test_validation_runs_are_whole_and_never_trained_on():
    training, validation = hold_back(RUNS + RUNS, 0.4)
    assert len(training) == 3 and len(validation) == 2
    assert {run.name for run in training + validation} == {run.name for run in RUNS}
    assert [len(part) for (part,) in hold_back(RUNS[:1], 0.2)] == [1200, 300]


def test_command_writes_a_model_that_torch_opens_and_compares_it(a2hapd, files, tmp_path):
    model, summary = tmp_path / "mine.pt", tmp_path / "summary.json"
    result = a2hapd("train", *files, "--minutes", 0.02, "-o", model, "--json", summary)
    assert result.returncode == 0, result.stderr
    rates = json.loads(summary.read_text())["packets_per_s"]
    assert list(rates) == ["new model", "default model", "linear", "hold"]
    assert all(name in result.stdout for name in rates)
    assert np.less_equal(rates["new model"], rates["default model"]).all()
    rate = packet_rate(read_model(model).weights, "varxhap", 0.1, RUNS[2:3])
    assert rate == pytest.approx(rates["new model"][0], rel=0.3)  # the file's digits differ from the scene's
    with pytest.warns((DeprecationWarning, FutureWarning)):
        assert torch.jit.load(model).embedding.shape[0] == len(STEP_AGES)


def test_an_interrupted_run_leaves_the_earlier_model(files, tmp_path):
    model = tmp_path / "mine.pt"
    model.write_bytes(DEFAULT_MODEL.read_bytes())
    command = [sys.executable, "-m", "a2hapd", "train", *files, "-o", model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        while "at the start" not in process.stdout.readline():
            assert process.poll() is None
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stdout.read()
    assert process.returncode == 130
    assert model.read_bytes() == DEFAULT_MODEL.read_bytes()


def test_command_refuses_to_write_over_a_trace(a2hapd, files):
    before = files[0].read_bytes()
    result = a2hapd("train", *files, "-o", files[0])
    assert result.returncode == 1 and "is not a model" in result.stderr
    assert files[0].read_bytes() == before
