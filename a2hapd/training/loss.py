"""What training minimises: the paper's loss (Eq. 10–13), packets, and miscalibration."""

import numpy as np
import torch
from torch import Tensor

from a2hapd.codec.network import STEP_AGES
from a2hapd.training.batches import Batch
from a2hapd.units import BOUND_FLOOR_N

NOISE_FLOOR_N = 0.005
NLL_WEIGHT, CALIBRATION_WEIGHT = 0.1, 0.05
PAPER_WEIGHT, COVERAGE_WEIGHT, OVERRUN_WEIGHT, LEAD_WEIGHT = 0.3, 3.0, 0.03, 4.0
LARGEST_RESIDUAL = 2.0  # in bounds; an impact's fourth power would drown everything else
SOFTNESS = 0.15  # of the bound's edge
COVERAGE, COVERAGE_SIGMAS = 0.96, 1.96  # aims above 95%, since new runs surprise more than old ones
IDLE_BELOW = 0.01  # an axis with a smaller share of the uncertainty does not move


def active(true_n: Tensor, noise_floor_n: float) -> Tensor:
    """Eq. 10."""
    return true_n.square().sum(-1) > noise_floor_n**2


def paper_loss(
    residual: Tensor, log_variance: Tensor, mask: Tensor, nll_weight: float, calibration_weight: float
) -> Tensor:
    """Eq. 11–13, for each tick."""
    squared, variance = residual.square(), log_variance.exp()
    prediction = squared.sum(-1)
    nll = 0.5 * (squared / variance + log_variance).sum(-1)
    calibration = (squared - variance).square().sum(-1)
    return (prediction + nll_weight * nll + calibration_weight * calibration) * mask


def total_loss(batch: Batch, change: Tensor, log_variance: Tensor, lead_change: Tensor) -> Tensor:
    level, unit_n = batch.level[batch.stretch], batch.unit_n[batch.stretch]
    residual = batch.change - change
    error = _size(residual)
    bound = torch.maximum(batch.weber[batch.stretch] * _size(level + change), BOUND_FLOOR_N / unit_n)
    age = torch.from_numpy(STEP_AGES).to(error)[batch.step]
    ticks = torch.from_numpy(np.diff(STEP_AGES, prepend=0)).to(error)[batch.step]

    # Packets: the logarithm of how long a stretch lasts, which it does while its worst error is in bounds.
    worst = _by_stretch(batch, error / bound).cummax(1).values
    lasting = torch.sigmoid(-_at_end_of_sample(batch, worst).log() / SOFTNESS)
    packets = -(lasting * ticks / (age + 2)).sum() / len(batch.clues)

    reached = (worst[batch.stretch, (batch.step - 1).clamp(0)] < 1) | (batch.step == 0)
    weight = ticks * (age + 1).rsqrt()  # or the long calm stretches would outweigh the many short ones
    moving = batch.shares[batch.stretch] > IDLE_BELOW
    mask = active((level + batch.change) * unit_n[:, None], NOISE_FLOOR_N)
    paper = paper_loss(*_tamed(residual, log_variance, moving), mask, NLL_WEIGHT, CALIBRATION_WEIGHT)
    accuracy = _mean(paper + error.square().log1p(), weight * (reached + OVERRUN_WEIGHT))
    coverage = _mean(_miscoverage(residual.detach(), log_variance, moving), reached * ticks * age**-0.25)

    lead = (4 + (batch.lead_change - lead_change).square().sum(1) / 4).sqrt().mean()
    return packets + PAPER_WEIGHT * accuracy + COVERAGE_WEIGHT * coverage + LEAD_WEIGHT * lead


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum()


def _by_stretch(batch: Batch, values: Tensor) -> Tensor:
    table = values.new_zeros(len(batch.clues), len(batch.counts), *values.shape[1:])
    return table.index_put((batch.stretch, batch.step), values)


def _at_end_of_sample(batch: Batch, worst: Tensor) -> Tensor:
    """A slow sensor holds each sample. Lasting through only a part of one saves no packet."""
    true = _by_stretch(batch, batch.change.sum(1) + 1)
    held = (true == true.roll(-1, 1)) & (torch.arange(true.shape[1], device=true.device) % 32 != 31)
    held[:, -1] = False
    return worst.masked_fill(held, torch.inf).flip(1).cummin(1).values.flip(1)[batch.stretch, batch.step]


def _tamed(residual: Tensor, log_variance: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
    """Rescaled and limited, so that neither an impact nor a dead calm owns the gradient."""
    variance = log_variance.exp()
    scale = variance.detach().sum(1, keepdim=True).clamp(1)
    residual = residual * scale.rsqrt()
    residual = residual * (LARGEST_RESIDUAL / _size(residual).clamp(LARGEST_RESIDUAL))[:, None]
    return residual, torch.where(moving, variance / scale + 1e-2, 1.0).log()


def _miscoverage(residual: Tensor, log_variance: Tensor, moving: Tensor) -> Tensor:
    """Quantile regression: least where the interval covers its stated share of errors."""
    error, interval = residual.abs() + 2e-4, COVERAGE_SIGMAS * (0.5 * log_variance).exp()
    # Any rising scale gives the same quantile. This one is steep near the bound, where errors crowd.
    excess = (error / interval).log() + 2 * (error.clamp(max=1.5) - interval.clamp(max=1.5))
    return (torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess) * moving).sum(1) / moving.sum(1)


def _size(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(1) + 1e-6).sqrt()
