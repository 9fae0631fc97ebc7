"""The TorchScript engine's step, bit for bit `codec/network.py`, and the model file that carries it."""

import io
import json
import warnings
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch
from torch import Tensor, nn

from a2hapd.codec import network as sizes
from a2hapd.codec.model import ABOUT_FILE, FORMAT_VERSION, WEIGHTS_FILE
from a2hapd.files import replacing


class Layer(nn.Module):
    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = nn.Buffer(matrix[:-1].T.contiguous()), nn.Buffer(matrix[-1].clone())

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.addmv(self.bias, self.weight, inputs)


class Table(nn.Module):
    def __init__(self, values: Tensor, reach: int, steps: int) -> None:
        super().__init__()
        self.values, self.reach, self.steps = nn.Buffer(values), reach, steps

    def forward(self, inputs: Tensor) -> Tensor:
        index = inputs.clamp(-self.reach, self.reach) * self.steps + (self.reach * self.steps + 0.5)
        return self.values.take(index.long())


class Step(nn.Module):
    """`forward(inputs, state, step)` returns the heads' outputs and the next state."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        part = {name: torch.tensor(network[name], dtype=torch.float64) for name in network.dtype.names}
        self.force_input, self.force_hidden = Layer(part["force_input"]), Layer(part["force_hidden"])
        self.motion_input, self.motion_hidden = Layer(part["motion_input"]), Layer(part["motion_hidden"])
        self.query, self.key_value = Layer(part["query"]), Layer(part["key_value"])
        self.fusion, self.heads = Layer(part["fusion"]), Layer(part["heads"])
        self.tanh = Table(part["tanh"], sizes.TANH_REACH, sizes.TANH_STEPS)
        self.exp = Table(part["exp"], sizes.EXP_REACH, sizes.EXP_STEPS)
        self.embedding, self.lags = nn.Buffer(part["embedding"]), nn.Buffer(torch.tensor(sizes.ATTENDED_LAGS))
        self.features, self.units, self.key = sizes.FEATURES, sizes.UNITS, sizes.KEY
        self.grid, self.limit = sizes.GRID, sizes.MAX_ACTIVATION

    def on_grid(self, values: Tensor) -> Tensor:
        return (values.clamp(-self.limit, self.limit) * self.grid + 0.5).floor() / self.grid

    def forward(self, inputs: Tensor, state: Tensor, step: int) -> tuple[Tensor, Tensor]:
        state = state.double()
        hidden = state[: 2 * self.units].view(2, self.units)
        driven = [self.force_input(inputs[: -self.features]), self.motion_input(inputs[self.features :])]
        recurrent = [self.force_hidden(hidden[0]), self.motion_hidden(hidden[1])]
        gates, candidate = torch.stack(driven).split(2 * self.units, 1)
        own_gates, own_candidate = torch.stack(recurrent).split(2 * self.units, 1)
        reset, keep = (self.tanh((gates + own_gates) * 0.5) * 0.5 + 0.5).chunk(2, 1)
        candidate = self.tanh(candidate + reset * own_candidate)
        hidden = self.on_grid(candidate + keep * (hidden - candidate))

        ring = torch.cat([self.on_grid(self.key_value(hidden[1])), state[2 * self.units : -2 * self.key]])
        keys, values = ring.view(-1, 2 * self.key).index_select(0, self.lags).chunk(2, 1)
        scores = keys.mv(self.query(hidden[0]))
        attention = self.exp(scores - scores.max())
        attended = self.on_grid(values.t().mv(attention) / attention.sum(0, keepdim=True))

        hidden = hidden.view(-1)
        fused = self.on_grid(self.fusion(torch.cat([inputs, self.embedding[step], hidden, attended])).relu())
        return self.on_grid(self.heads(fused)), torch.cat([hidden, ring]).float()


def write_model(path: Path, weights: Any, about: dict[str, Any]) -> None:
    extras = {
        ABOUT_FILE: json.dumps({"format_version": FORMAT_VERSION, **about}, indent=1),
        WEIGHTS_FILE: weights.tobytes(),
    }
    archive = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # torch.jit is deprecated
        torch.jit.save(torch.jit.script(Step(weights["network"])), archive, extras)
    with ZipFile(archive) as saved, replacing(path) as file, ZipFile(file, "w") as kept:
        for member in saved.infolist():
            if not member.filename.endswith(".debug_pkl"):  # it names folders of the training machine
                kept.writestr(member, saved.read(member))
