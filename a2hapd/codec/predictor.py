"""The force estimate that both sides compute in lock-step."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.compiled import Struct, Vector, kernel
from a2hapd.units import FORCE_STEPS_PER_N, MAX_FORCE_N
from a2hapd.vectors import clamp

HOLD, LINEAR, VARXHAP = range(3)
COMPILED, TORCHSCRIPT = range(2)
UPDATE_WORDS = 20


class Model(Struct):
    estimator: int
    engine: int
    weber: float


class Predictor(Struct):
    """All lock-step state. All zero is the initial state."""

    estimate_n: Vector
    sigma_n: Vector
    shown_n: Vector  # the caller sets it at the end of every tick
    level_n: Vector
    slope_n: Vector
    drift_n: Vector
    age_ticks: int


class Update(Struct):
    size: int
    words: Annotated[NDArray[np.int32], UPDATE_WORDS]  # the force in wire steps, then the estimator's own


@kernel
def force_steps(force_n: float) -> int:
    return math.floor(clamp(force_n, -MAX_FORCE_N, MAX_FORCE_N) * FORCE_STEPS_PER_N + 0.5)


@kernel
def predict(predictor: Predictor, model: Model, command: NDArray[np.int32]) -> None:
    predictor.age_ticks += 1
    for axis in range(3):
        line_n = predictor.level_n[axis] + predictor.slope_n[axis] * predictor.age_ticks
        predictor.estimate_n[axis] = force_steps(line_n) / FORCE_STEPS_PER_N
        predictor.sigma_n[axis] = 0.005 + predictor.drift_n[axis] * math.sqrt(predictor.age_ticks)


@kernel
def apply_update(predictor: Predictor, model: Model, update: Update) -> None:
    for axis in range(3):
        force_n = clamp(update.words[axis] / FORCE_STEPS_PER_N, -MAX_FORCE_N, MAX_FORCE_N)
        surprise_n = abs(force_n - predictor.estimate_n[axis])
        predictor.drift_n[axis] = 0.5 * surprise_n / math.sqrt(max(predictor.age_ticks, 1))
        predictor.level_n[axis] = force_n
        predictor.slope_n[axis] = 0.0
        if model.estimator != HOLD and update.size >= 7:
            predictor.slope_n[axis] = update.words[3 + axis] / FORCE_STEPS_PER_N / max(update.words[6], 1)
    predictor.age_ticks = 0
