"""Stretches of unequal length as tensors with no padding: every first tick, then every second, and so on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from a2hapd.codec.network import ATTENDED_LAGS
from a2hapd.compiled import Ints
from a2hapd.training.stretches import CHANGE_AT, RAMPS_AT, SHAPES_AT, Forecasts, Stretches


class Batch(NamedTuple):
    """Forces are in units of the bound at the update."""

    counts: list[int]  # how many stretches last to each step; the longest come first

    clues: Tensor  # for each stretch
    vectors: Tensor
    shares: Tensor
    level: Tensor
    unit_n: Tensor
    weber: Tensor

    stretch: Tensor  # for each tick
    step: Tensor
    attended: Tensor  # the earlier ticks that it attends to; one past the last where there is none
    features: Tensor
    shapes: Tensor
    ramps: Tensor
    change: Tensor  # of the true force since the update

    lead_clues: Tensor  # for each forecast
    lead_vectors: Tensor
    lead_change: Tensor


def shuffled_batches(
    random: np.random.Generator, parts: list[tuple[Stretches, Forecasts]], size: int, passes: int, device: str
) -> Iterator[Batch]:
    """`size` is about how many stretches a batch has."""
    pool = Stretches._make(map(np.concatenate, zip(*(part[0] for part in parts), strict=True)))
    forecasts = [np.concatenate(values) for values in zip(*(part[1] for part in parts), strict=True)]
    count = max(len(pool.lengths) // size, 1)
    for _ in range(passes):
        splits = (
            np.array_split(random.permutation(len(each)), count) for each in (pool.lengths, forecasts[0])
        )
        for stretches, chosen in zip(*splits, strict=True):
            counts, arrays = _lay_out(pool, stretches)
            arrays += [values[chosen] for values in forecasts]
            yield Batch(counts, *(torch.from_numpy(np.ascontiguousarray(a)).to(device) for a in arrays))


def _lay_out(pool: Stretches, chosen: Ints) -> tuple[list[int], list[Any]]:
    chosen = chosen[np.argsort(-pool.lengths[chosen])]
    lengths = pool.lengths[chosen]
    step, stretch = np.nonzero(np.arange(lengths[0])[:, None] < lengths)
    counts = np.bincount(step)
    earlier = step[:, None] - ATTENDED_LAGS
    attended = np.where(
        earlier < 0, len(step), (counts.cumsum() - counts)[earlier.clip(0)] + stretch[:, None]
    )
    rows = pool.rows.take((pool.lengths.cumsum() - pool.lengths)[chosen][stretch] + step, axis=0)
    features, shapes, ramps, change = np.split(rows, [SHAPES_AT, RAMPS_AT, CHANGE_AT], axis=1)
    arrays: list[Any] = [values[chosen] for values in pool[1:-1]]
    arrays += [stretch, step, attended, features, shapes.reshape(len(rows), -1, 3), ramps, change]
    return counts.tolist(), arrays
