"""Fits the material to the sender's history by least squares: first the surface, then each part's gain."""

from typing import Annotated

import numpy as np

from a2hapd.codec.history import BINS, EDGES, FORCE, MEMORIES, MOMENTS, SAMPLE, History, read_bins
from a2hapd.codec.material import (
    DEPTH,
    DEPTH_UNIT_N,
    LAG,
    LAG_UNIT_S,
    M_S,
    RESPONSES,
    SMOOTH,
    M,
    Material,
    Response,
    anchor_material,
    respond,
)
from a2hapd.compiled import Floats, Struct, kernel
from a2hapd.vectors import clamp, distance, dot, norm

COLUMNS = RESPONSES + 1  # the responses, then the force

# The priors, tuned for fewest packets on training traces.
POSITION_NOISE_M, SPEED_NOISE_M_S, SURFACE_NOISE_N = 7e-6, 5e-4, 0.08
USUAL_N_M, USUAL_N_S_M, MAX_LAG_S = 2000.0, 30.0, 0.15
LONG_MEMORY_WEIGHT = 0.25
TOUCH_N = 0.25
USUAL_GAINS = np.array([0.7, 0, 0, 0, 0, 0, 0])
GAIN_SPREADS = np.array([3, 1.5, 0.3, 30, 0.5, 1, 1])
GAIN_MEMORY, GAIN_NOISE_N = 0.85, 0.003
BIN_WEIGHTS = np.diff(EDGES) / (EDGES[:-1] + 2) ** 2.5
BIN_WEIGHTS /= BIN_WEIGHTS.sum()


class Fit(Struct):
    material: Material
    bins: Annotated[Floats, BINS, SAMPLE]
    missed_n: Annotated[Floats, BINS, 3]  # each bin's force, less what the material explains
    unexplained: float  # share of the force's recent variance

    response: Response
    columns: Annotated[Floats, BINS, 3, COLUMNS]
    centre: Annotated[Floats, 3, COLUMNS]
    products: Annotated[Floats, COLUMNS, COLUMNS]
    prior: Annotated[Floats, RESPONSES]
    system: Annotated[Floats, RESPONSES, COLUMNS]


@kernel
def _solve(system: Floats, size: int) -> None:
    """Gauss-Jordan on a positive definite system, whose right side in column `size` becomes the answer."""
    for pivot in range(size):
        scale = 1 / system[pivot, pivot]
        for column in range(pivot + 1, size + 1):
            system[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                for column in range(pivot + 1, size + 1):
                    system[row, column] -= system[row, pivot] * system[pivot, column]
    for row in range(size):
        if not abs(system[row, size]) < 1e9:
            system[row, size] = 0.0


@kernel
def _fit_surface(fit: Fit, history: History) -> None:
    """Regress the contact force's size on motion. Long memories settle what short ones leave open."""
    material, system, size = fit.material, fit.system, MOMENTS - 1
    pooled = fit.products
    pooled.fill(0.0)
    for memory in range(MEMORIES):
        covariance = history.covariances[memory]
        for i in range(size):
            for j in range(MOMENTS):
                system[i, j] = covariance[i, j]
            system[i, i] += POSITION_NOISE_M**2 if i < 3 else SPEED_NOISE_M_S**2
        _solve(system, size)
        missed = covariance[size, size]
        for i in range(size):
            missed -= system[i, size] * covariance[i, size]
        weight = LONG_MEMORY_WEIGHT**memory / (max(missed, 0.0) + SURFACE_NOISE_N**2)
        for i in range(size):
            for j in range(MOMENTS):
                pooled[i, j] += weight * covariance[i, j]
    for i in range(size):
        for j in range(MOMENTS):
            system[i, j] = pooled[i, j]
        system[i, i] += 1 / USUAL_N_M**2 if i < 3 else 1 / USUAL_N_S_M**2
    _solve(system, size)

    stiffness, mean = material.stiffness_n_m, history.means[0]
    for i in range(3):
        stiffness[i] = system[i, size]
    damping = stiffness[0] * system[3, size] + stiffness[1] * system[4, size] + stiffness[2] * system[5, size]
    lag_s = clamp(damping / (dot(stiffness, stiffness) + 1e-9), -MAX_LAG_S, MAX_LAG_S)
    expected_n = mean[6]
    for i in range(3):
        speed_m_s = history.motion[SMOOTH + i] * M_S - mean[3 + i]
        expected_n += stiffness[i] * (history.motion[i] * M - mean[i] + lag_s * speed_m_s)
    size_n = distance(history.force_n, history.rest_n)
    depth_n = size_n if size_n > TOUCH_N else clamp(expected_n, -100.0, size_n)
    material.scalars[LAG], material.scalars[DEPTH] = lag_s / LAG_UNIT_S, depth_n / DEPTH_UNIT_N

    # Out of contact the force has no direction of its own, and the last contact's stands in.
    remembered = TOUCH_N / (norm(history.contact_n) + 1e-9)
    for i in range(3):
        material.direction[i] = history.force_n[i] - history.rest_n[i] + remembered * history.contact_n[i]
    scale = 1 / (norm(material.direction) + 1e-9)
    for i in range(3):
        material.direction[i] *= scale
    anchor_material(material, history.motion)


@kernel
def _gather_products(fit: Fit, history: History) -> None:
    """Weighted covariance of the responses and the force over the bins."""
    fit.centre.fill(0.0)
    fit.products.fill(0.0)
    for index in range(BINS):
        respond(fit.material, fit.bins[index], fit.response)
        weight = BIN_WEIGHTS[index]
        for axis in range(3):
            row = fit.columns[index, axis]
            for i in range(RESPONSES):
                row[i] = fit.response.change_n[i, axis]
            row[RESPONSES] = fit.bins[index, FORCE + axis] - history.force_n[axis]
            for i in range(COLUMNS):
                fit.centre[axis, i] += weight * row[i]
                for j in range(COLUMNS):
                    fit.products[i, j] += weight * row[i] * row[j]
    for i in range(COLUMNS):
        for j in range(COLUMNS):
            for axis in range(3):
                fit.products[i, j] -= fit.centre[axis, i] * fit.centre[axis, j]


@kernel
def _fit_gains(fit: Fit) -> None:
    """Ridge regression towards the last fit, held the more firmly the worse the material explains."""
    gains, products, system = fit.material.scalars, fit.products, fit.system
    for i in range(RESPONSES):
        fit.prior[i] = USUAL_GAINS[i] + GAIN_MEMORY * (gains[i] - USUAL_GAINS[i])
    variance = missed = max(products[RESPONSES, RESPONSES], 0.0)
    for _ in range(2):
        for i in range(RESPONSES):
            for j in range(COLUMNS):
                system[i, j] = products[i, j]
            ridge = (missed + GAIN_NOISE_N**2) / GAIN_SPREADS[i] ** 2
            system[i, i] += ridge
            system[i, RESPONSES] += ridge * fit.prior[i]
        _solve(system, RESPONSES)
        missed = variance
        for i in range(RESPONSES):
            gains[i] = clamp(system[i, RESPONSES], -100.0, 100.0)
        for i in range(RESPONSES):
            missed -= 2 * gains[i] * products[i, RESPONSES]
            for j in range(RESPONSES):
                missed += gains[i] * gains[j] * products[i, j]
        missed = max(missed, 0.0)
    fit.unexplained = missed / (variance + 1e-9)


@kernel
def identify(fit: Fit, history: History) -> None:
    read_bins(history, fit.bins)
    _fit_surface(fit, history)
    _gather_products(fit, history)
    _fit_gains(fit)
    for index in range(BINS):
        for axis in range(3):
            row = fit.columns[index, axis]
            fit.missed_n[index, axis] = row[RESPONSES]
            for i in range(RESPONSES):
                fit.missed_n[index, axis] -= fit.material.scalars[i] * row[i]
