"""VarxHAP in torch, for training: float32, over many stretches between updates at once."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from a2hapd.codec import encoder as sender
from a2hapd.codec import network as sizes
from a2hapd.codec.course import TRENDS, TRENDS_AT
from a2hapd.codec.weights import Forecaster, Weights
from a2hapd.compiled import dtype_of
from a2hapd.training.batches import Batch

EMBEDDING_PERIODS_TICKS = (5, 12, 32, 100, 500, 5000)


def layers_of(struct: type) -> nn.ModuleDict:
    """A linear layer for each of the struct's weight matrices."""
    layout = dtype_of(struct)
    shapes = {name: layout[name].shape for name in layout.names if name not in TABLES}
    return nn.ModuleDict({name: nn.Linear(rows - 1, columns) for name, (rows, columns) in shapes.items()})


def step_embedding() -> Tensor:
    """A row for each step: sines, then cosines, of its ticks since the update."""
    angles = 2 * math.pi * torch.tensor(sizes.STEP_AGES)[:, None] / torch.tensor(EMBEDDING_PERIODS_TICKS)
    return torch.cat([angles.sin(), angles.cos()], 1)


def _span(reach: int, steps: int) -> Tensor:
    return torch.arange(-reach * steps, reach * steps + 1) / steps


TABLES = {
    "embedding": step_embedding(),
    "tanh": _span(sizes.TANH_REACH, sizes.TANH_STEPS).tanh(),
    "exp": _span(sizes.EXP_REACH, sizes.EXP_STEPS).exp(),
}


def perceptron(layers: nn.ModuleDict, clues: Tensor) -> Tensor:
    hidden = functional.hardswish(layers["second"](functional.hardswish(layers["first"](clues))))
    answers: Tensor = layers["last"](hidden)
    return answers


class VarxHap(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network, self.encoder = layers_of(sizes.Network), layers_of(sender.Encoder)
        self.forecaster = layers_of(Forecaster)
        self.embedding: Tensor
        self.register_buffer("embedding", TABLES["embedding"], persistent=False)
        with torch.no_grad():  # begin near "trust half of the material, and add no trend"
            parameters = dict(self.named_parameters())
            parameters["encoder.last.weight"][sizes.CODE :] *= 0.02
            parameters["encoder.last.bias"].zero_()
            parameters["forecaster.last.weight"].zero_()
            parameters["forecaster.last.bias"].zero_()
            parameters["network.heads.weight"].mul_(0.1)
            parameters["network.heads.bias"][:] = torch.tensor([0.5] * 5 + [0] * 3 + [1] * TRENDS + [-2])

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each tick's change of force since its update, and each axis's log-variance, in bounds."""
        answers = perceptron(self.encoder, batch.clues)
        code = answers[:, : sizes.CODE] * (1 + answers[:, : sizes.CODE].abs()) ** -0.75
        trends = answers[:, sizes.CODE :].unflatten(1, (TRENDS, -1)) @ batch.vectors
        force, motion = batch.features.chunk(2, 1)
        inputs = torch.cat([force, code.index_select(0, batch.stretch), motion], 1)

        outputs = self.stream(inputs, batch)
        by_trend = (outputs[:, TRENDS_AT:-1] * batch.ramps)[:, :, None] * trends.index_select(
            0, batch.stretch
        )
        change = (outputs[:, :TRENDS_AT, None] * batch.shapes).sum(1) + by_trend.sum(1)
        return change, outputs[:, -1:] + 2 * batch.shares.log()[batch.stretch]

    def look_ahead(self, batch: Batch) -> Tensor:
        """The change of force over each forecast's horizon."""
        return (perceptron(self.forecaster, batch.lead_clues)[:, :, None] * batch.lead_vectors).sum(1)

    def stream(self, inputs: Tensor, batch: Batch) -> Tensor:
        layers = self.network
        force, motion = self._recur(inputs, batch.counts)
        key_values = functional.pad(layers["key_value"](motion), (0, 0, 0, 1))
        recent = key_values.index_select(0, batch.attended.flatten()).unflatten(0, (len(inputs), -1))
        keys, values = recent.chunk(2, 2)
        attention = (keys * layers["query"](force)[:, None]).sum(2).T.softmax(0).T
        attended = (attention[:, :, None] * values).sum(1)
        joined = torch.cat([inputs, self.embedding[batch.step], force, motion, attended], 1)
        fused = functional.hardtanh(layers["fusion"](joined), 0, sizes.MAX_ACTIVATION)
        return functional.hardtanh(layers["heads"](fused), -sizes.MAX_ACTIVATION, sizes.MAX_ACTIVATION)

    def _recur(self, inputs: Tensor, counts: list[int]) -> tuple[Tensor, ...]:
        """Both GRUs, side by side. `counts` says how many stretches last to each step."""
        layers, units = self.network, sizes.UNITS
        driven = torch.stack(
            [
                layers["force_input"](inputs[:, : sizes.BRANCH_INPUTS]),
                layers["motion_input"](inputs[:, sizes.FEATURES :]),
            ]
        )
        pair: list[Any] = [layers["force_hidden"], layers["motion_hidden"]]
        weight = torch.stack([layer.weight for layer in pair])
        bias = torch.stack([layer.bias[:, None] for layer in pair])
        # Stretches lie along the last axis, where elementwise work vectorises.
        hidden, states = inputs.new_zeros(2, units, counts[0]), []
        for count, from_input in zip(counts, driven.mT.contiguous().split(counts, 2), strict=True):
            if count < hidden.shape[2]:
                hidden = hidden[:, :, :count]
            gates, candidate = from_input.split(2 * units, 1)
            own_gates, own_candidate = torch.baddbmm(bias, weight, hidden).split(2 * units, 1)
            reset, keep = (gates + own_gates).sigmoid().chunk(2, 1)
            hidden = torch.lerp(torch.addcmul(candidate, reset, own_candidate).tanh(), hidden, keep)
            states.append(hidden)
        return torch.cat(states, 2).mT.unbind()

    def export(self) -> Any:
        """A numpy record laid out as `Weights`, with the streaming network on its grid."""
        weights = np.zeros(1, dtype_of(Weights))[0]
        for part, name, layer in self._layers():
            weights[part][name] = torch.cat([layer.weight.T, layer.bias[None]]).numpy(force=True)
        network, limit = weights["network"], sizes.MAX_WEIGHT
        for name in network.dtype.names:
            values = TABLES[name].numpy() if name in TABLES else network[name].clip(-limit, limit)
            network[name] = np.round(values * sizes.GRID) / sizes.GRID
        return weights

    def adopt(self, weights: Any) -> None:
        for part, name, layer in self._layers():
            matrix = torch.tensor(weights[part][name])
            layer.load_state_dict({"weight": matrix[:-1].T, "bias": matrix[-1]})

    def _layers(self) -> list[tuple[str, str, Any]]:
        return [(part, *entry) for part, layers in self.named_children() for entry in layers.named_children()]
