"""What the sender remembers of the true force and the motion."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.material import M_S, MOTION, SMOOTH, M, follow_command
from a2hapd.compiled import Floats, Ints, Struct, Vector, kernel
from a2hapd.units import FORCE_STEPS_PER_N
from a2hapd.vectors import distance, dot, norm

# The past is read as means over bins of growing width; these are their edges, in ticks before now.
EDGES = np.array([0, 1, 2, 3, 4, 5, 6, 8, 11, 15, 21, 30, 44, 66, 100, 160, 255])
BINS = len(EDGES) - 1
RING = 256
FORCE, SAMPLE = MOTION, MOTION + 3  # a sample is a motion, then a force

ECHO_LAGS = np.array([0, 1, 2, 3, 4, 6, 9, 13])
ECHOES, RECENT = len(ECHO_LAGS), 16
CONTACT_N = 1.6  # a force of this size counts half as contact
MEMORY_TICKS = (30, 250)
MEMORIES = len(MEMORY_TICKS)
MOMENTS = 7  # position, smoothed velocity, size of the contact force


class History(Struct):
    ticks: int
    motion: Annotated[Floats, MOTION]
    force_n: Vector
    totals: Annotated[Ints, RING, SAMPLE]  # running sums in wire steps; they may wrap

    steps_n: Annotated[Floats, RECENT, 3]  # changes of force from tick to tick
    echoes_n2: Annotated[Floats, ECHOES]  # their autocovariance
    energy_n2: Vector  # their recent mean square
    long_energy_n2: Vector
    held_ticks: int  # since the force last changed: some sensors are slower than the tick
    period_ticks: float

    smooth_n: Vector
    rest_n: Vector  # what the sensor reads out of contact
    rest_weight: float
    contact_n: Vector  # the mean force of recent contact
    contact_weight: float
    means: Annotated[Floats, MEMORIES, MOMENTS]  # during contact only, so a surface is not forgotten
    covariances: Annotated[Floats, MEMORIES, MOMENTS, MOMENTS]
    deviation: Annotated[Floats, MOMENTS]


@kernel
def _towards(mean: float, value: float, rate: float) -> float:
    return mean + rate * (value + 1e-30 - mean)  # never decays into slow subnormal numbers


@kernel
def _track_changes(history: History, force_steps: NDArray[np.int32]) -> None:
    step_n = history.steps_n[history.ticks % RECENT]
    for i in range(3):
        force_n = force_steps[i] / FORCE_STEPS_PER_N
        step_n[i] = force_n - history.force_n[i] if history.ticks else 0.0
        history.force_n[i] = force_n
        history.energy_n2[i] = _towards(history.energy_n2[i], step_n[i] * step_n[i], 1 / 32)
        history.long_energy_n2[i] = _towards(history.long_energy_n2[i], history.energy_n2[i], 1 / 256)
        history.smooth_n[i] = _towards(history.smooth_n[i], force_n, 1 / 16 if history.ticks else 1.0)
    for echo in range(ECHOES):
        product = dot(step_n, history.steps_n[(history.ticks - ECHO_LAGS[echo]) % RECENT])
        history.echoes_n2[echo] = _towards(history.echoes_n2[echo], product, 1 / 128)
    history.held_ticks += 1
    if dot(step_n, step_n) > 0:
        history.period_ticks = _towards(history.period_ticks, min(history.held_ticks, 32), 1 / 8)
        history.held_ticks = 0


@kernel
def _track_rest(history: History) -> None:
    """A force that is small and steady is most likely the sensor's bias."""
    excess = max(norm(history.force_n) - norm(history.rest_n), 0.0) / 0.2
    unrest = distance(history.force_n, history.smooth_n) / 0.3
    weight = 1 / ((1 + excess**4) * (1 + unrest**2))
    history.rest_weight = min(history.rest_weight + weight, 3000)
    for i in range(3):
        history.rest_n[i] = _towards(
            history.rest_n[i], history.force_n[i], weight / (history.rest_weight + 1)
        )


@kernel
def _track_contact(history: History) -> None:
    size_n = distance(history.force_n, history.rest_n)
    odds = (size_n / CONTACT_N) ** 4 + 1e-9
    weight = odds / (1 + odds)
    history.contact_weight += weight
    for i in range(3):
        contact_n = history.force_n[i] - history.rest_n[i]
        history.contact_n[i] = _towards(history.contact_n[i], contact_n, weight / MEMORY_TICKS[-1])
    for memory in range(MEMORIES):
        rate = weight / min(history.contact_weight, MEMORY_TICKS[memory])
        mean, covariance, deviation = history.means[memory], history.covariances[memory], history.deviation
        for i in range(3):
            deviation[i] = history.motion[i] * M - mean[i]
            deviation[3 + i] = history.motion[SMOOTH + i] * M_S - mean[3 + i]
        deviation[6] = size_n - mean[6]
        for i in range(MOMENTS):
            mean[i] = _towards(mean[i], mean[i] + deviation[i], rate)
            for j in range(MOMENTS):
                covariance[i, j] = _towards(covariance[i, j], (1 - rate) * deviation[i] * deviation[j], rate)


@kernel
def remember(history: History, command: NDArray[np.int32], force_steps: NDArray[np.int32]) -> None:
    follow_command(history.motion, command, history.ticks > 0)
    _track_changes(history, force_steps)
    _track_rest(history)
    _track_contact(history)
    # The first sample stands for all time before it.
    for tick in range(history.ticks if history.ticks else 1 - RING, history.ticks + 1):
        before, total = history.totals[(tick - 1) % RING], history.totals[tick % RING]
        for i in range(SAMPLE):
            total[i] = before[i] + (int(history.motion[i]) if i < FORCE else force_steps[i - FORCE])
    history.ticks += 1


@kernel
def read_bins(history: History, bins: Floats) -> None:
    """Fill each row with a bin's mean motion in wire steps, and its mean force in newtons."""
    for index in range(BINS):
        newer = history.totals[(history.ticks - 1 - EDGES[index]) % RING]
        older = history.totals[(history.ticks - 1 - EDGES[index + 1]) % RING]
        scale = 1 / (EDGES[index + 1] - EDGES[index])
        for i in range(SAMPLE):
            bins[index, i] = (newer[i] - older[i]) * (scale if i < FORCE else scale / FORCE_STEPS_PER_N)


@kernel
def share_changes(history: History, shares: Floats) -> None:
    """How recent changes of force divide among the axes, as a unit vector."""
    for i in range(3):
        # Less than a square root, since errors are rounder than changes.
        shares[i] = (history.energy_n2[i] + history.long_energy_n2[i]) ** 0.4
    size = norm(shares)
    for i in range(3):
        shares[i] /= size
