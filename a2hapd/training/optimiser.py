"""Muon for hidden layers, AdamW for the rest, at a rate that warms up, holds, then falls to nothing."""

from typing import Any

import torch
from torch import Tensor, nn

WEIGHT_DECAY = 0.03
ADAM_SHARE = 0.4  # of the learning rate
WARM_UP_STEPS = 30
DECAYING_SHARE = 0.7  # of the run


class Optimiser:
    def __init__(self, network: nn.Module, learning_rate: float) -> None:
        self._parameters, self._learning_rate, self._steps = list(network.parameters()), learning_rate, 0
        groups: dict[bool, list[Tensor]] = {True: [], False: []}
        for name, parameter in network.named_parameters():
            groups[parameter.ndim == 2 and name.split(".")[1] not in ("last", "heads")].append(parameter)
        self._parts = (
            torch.optim.Muon(
                groups[True], weight_decay=WEIGHT_DECAY, momentum=0.9, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(groups[False], betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True),
        )

    def step(self, loss: Tensor, progress: float) -> None:
        """`progress` runs from 0 to 1 over the training."""
        self._steps += 1
        rate = self._learning_rate * min(
            self._steps / WARM_UP_STEPS, 1, (1 - progress) / DECAYING_SHARE + 0.005
        )
        loss.backward()
        finite = nn.utils.clip_grad_norm_(self._parameters, 1.0).isfinite()
        for part, share in zip(self._parts, (1, ADAM_SHARE), strict=True):
            part.param_groups[0]["lr"] = rate * share
            if finite:
                part.step()
            part.zero_grad()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for part, saved in zip(self._parts, state, strict=True):
            part.load_state_dict(saved)
