"""What training minimises: the paper's loss (Eq. 10–13), packets, and miscalibration."""

import torch
from torch import Tensor

from a2hapd.training.batches import Batch
from a2hapd.units import BOUND_FLOOR_N

NOISE_FLOOR_N = 0.005
NLL_WEIGHT, CALIBRATION_WEIGHT = 0.1, 0.05
PAPER_WEIGHT, COVERAGE_WEIGHT, OVERRUN_WEIGHT = 0.3, 2.0, 0.03
LARGEST_RESIDUAL = 2.0  # in bounds; an impact's fourth power would drown everything else
SOFTNESS = 0.15  # of the bound's edge
COVERAGE, COVERAGE_SIGMAS = 0.95, 1.96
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


def total_loss(batch: Batch, change: Tensor, log_variance: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and its main term: minus the mean logarithm of the time to the next update."""
    level, unit_n = batch.level[batch.stretch], batch.unit_n[batch.stretch]
    residual = batch.change - change
    bound = torch.maximum(batch.weber[batch.stretch] * _size(level + change), BOUND_FLOOR_N / unit_n)
    error = _size(residual)

    # A stretch lasts while its worst error so far is within the bound.
    errors = error.new_zeros(len(batch.clues), len(batch.counts))
    worst = errors.index_put((batch.stretch, batch.step), error / bound).cummax(1).values
    lasting = torch.sigmoid(-worst[batch.stretch, batch.step].log() / SOFTNESS)
    packets = -(lasting / (batch.step + 3)).sum() / len(batch.clues)

    reached = (worst[batch.stretch, (batch.step - 1).clamp(0)] < 1) | (batch.step == 0)
    weight = (batch.step + 2).rsqrt()  # or the long calm stretches would outweigh the many short ones
    weight = weight / (weight * reached).sum()
    limited = residual * (LARGEST_RESIDUAL / error.clamp(LARGEST_RESIDUAL))[:, None]
    moving = batch.shares[batch.stretch] > IDLE_BELOW
    mask = active((level + batch.change) * unit_n[:, None], NOISE_FLOOR_N)
    # σ̂ never claims less than a hundredth of a bound here, so that calm ticks do not own the gradient.
    floored = torch.where(moving, log_variance.exp() + 1e-4, 1.0).log()
    paper = paper_loss(limited, floored, mask, NLL_WEIGHT, CALIBRATION_WEIGHT)

    # Quantile regression: least where the interval covers its stated share of errors.
    excess = (residual.detach().abs() / COVERAGE_SIGMAS + 1e-4).log() - 0.5 * log_variance
    coverage = (torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess) * moving).sum(1) / moving.sum(1)
    by_tick = PAPER_WEIGHT * (reached + OVERRUN_WEIGHT) * (paper + error.square().log1p())
    by_tick = by_tick + COVERAGE_WEIGHT * reached * coverage
    return packets + (weight * by_tick).sum(), packets.detach()


def _size(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(1) + 1e-6).sqrt()
