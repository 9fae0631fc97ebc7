"""The force estimate that both sides compute in lock-step."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.course import IDLE_SHARE, Course, Outlook, survey, unpack_course
from a2hapd.codec.layers import mix
from a2hapd.codec.material import MOTION, follow_command
from a2hapd.codec.network import (
    OLDEST_TICKS,
    SHAPES,
    STATE,
    STEP_AGES,
    STEP_AT_AGE,
    Activations,
    Singles,
    exp,
    step_compiled,
)
from a2hapd.codec.scripted import step_scripted
from a2hapd.codec.weights import Weights
from a2hapd.compiled import Floats, Struct, Vector, kernel
from a2hapd.units import FORCE_STEPS_PER_N, MAX_FORCE_N
from a2hapd.vectors import bound_n, clamp, copy, norm

HOLD, LINEAR, VARXHAP = range(3)
COMPILED, TORCHSCRIPT = range(2)
UPDATE_WORDS = 16
HOLD_WORDS, LINEAR_WORDS = 3, 7


class Model(Struct):
    """Constant but for its scratch space, so users may share one, but threads may not."""

    estimator: int
    engine: int
    weber: float
    script_handle: int
    activations: Activations
    outlook: Outlook
    words: Annotated[NDArray[np.int32], UPDATE_WORDS]
    weights: Weights


class Predictor(Struct):
    """All lock-step state. All zero is the initial state."""

    estimate_n: Vector
    sigma_n: Vector
    shown_n: Vector  # the caller sets it at the end of every tick
    level_n: Vector  # the last update's force
    age_ticks: int

    slope_n: Vector  # hold and linear: per tick
    drift_n: Vector

    started: int  # VarxHAP
    motion: Annotated[Floats, MOTION]
    course: Course
    state: Annotated[Singles, STATE]


class Update(Struct):
    size: int
    words: Annotated[NDArray[np.int32], UPDATE_WORDS]  # the force in wire steps, then the estimator's own


@kernel
def force_steps(force_n: float) -> int:
    if math.isnan(force_n):
        return 0
    return math.floor(clamp(force_n, -MAX_FORCE_N, MAX_FORCE_N) * FORCE_STEPS_PER_N + 0.5)


@kernel
def advance(predictor: Predictor, model: Model, command: NDArray[np.int32]) -> float:
    """VarxHAP's tick up to the network: fills the model's outlook and inputs. Returns their unit of force."""
    follow_command(predictor.motion, command, predictor.started != 0)
    predictor.started = 1
    predictor.age_ticks += 1
    unit_n = bound_n(predictor.level_n, model.weber)
    inputs = model.activations.joined
    survey(predictor.course, predictor.motion, predictor.age_ticks, unit_n, model.outlook, inputs)
    return unit_n


@kernel
def _step_network(predictor: Predictor, model: Model) -> None:
    scratch, state = model.activations, predictor.state
    step = np.int64(STEP_AT_AGE[min(predictor.age_ticks, OLDEST_TICKS)])
    if predictor.age_ticks != STEP_AGES[step] or predictor.age_ticks == OLDEST_TICKS:
        state = scratch.spare_state
        copy(predictor.state, state)
    if model.engine == COMPILED:
        step_compiled(model.weights.network, scratch, state, int(step))
    else:
        step_scripted(model.script_handle, scratch, state, int(step))


@kernel
def predict(predictor: Predictor, model: Model, command: NDArray[np.int32]) -> None:
    """Once a tick. `command` starts with position and velocity, in wire steps."""
    estimate_n, sigma_n = predictor.estimate_n, predictor.sigma_n
    if model.estimator == VARXHAP:
        unit_n = advance(predictor, model, command)
        _step_network(predictor, model)
        network, scratch = model.weights.network, model.activations
        mix(scratch.outputs, model.outlook.shapes_n, estimate_n)
        for axis in range(3):
            sigma_n[axis] = abs(predictor.course.shares[axis]) + IDLE_SHARE
        scale_n = unit_n * exp(network, 0.5 * scratch.outputs[SHAPES]) / norm(sigma_n)
        for axis in range(3):
            sigma_n[axis] *= scale_n
    else:
        predictor.age_ticks += 1
        for axis in range(3):
            estimate_n[axis] = predictor.slope_n[axis] * predictor.age_ticks
            sigma_n[axis] = 0.005 + predictor.drift_n[axis] * math.sqrt(predictor.age_ticks)
    for axis in range(3):
        estimate_n[axis] = force_steps(predictor.level_n[axis] + estimate_n[axis]) / FORCE_STEPS_PER_N


@kernel
def apply_update(predictor: Predictor, model: Model, update: Update) -> None:
    """After `predict`, on a tick that has an update. Safe for any words; missing ones count as zero."""
    words = model.words
    for i in range(UPDATE_WORDS):
        words[i] = update.words[i] if i < max(update.size, HOLD_WORDS) else 0
    for axis in range(3):
        predictor.level_n[axis] = clamp(words[axis] / FORCE_STEPS_PER_N, -MAX_FORCE_N, MAX_FORCE_N)
    if model.estimator == VARXHAP:
        unpack_course(predictor.course, words, predictor.motion)
        for i in range(STATE):
            predictor.state[i] = 0.0
    else:
        for axis in range(3):
            surprise_n = abs(predictor.level_n[axis] - predictor.estimate_n[axis])
            predictor.drift_n[axis] = 0.5 * surprise_n / math.sqrt(max(predictor.age_ticks, 1))
            if model.estimator == LINEAR:
                predictor.slope_n[axis] = words[3 + axis] / FORCE_STEPS_PER_N / max(words[6], 1)
    predictor.age_ticks = 0
