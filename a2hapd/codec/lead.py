"""The force for now, not for a round trip ago: the operator knows the commands that are still in flight.

A small network weighs what the last update says about those commands. It is no part of lock-step.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.course import TRENDS, Outlook, survey
from a2hapd.codec.layers import activate, dense, mix
from a2hapd.codec.material import MOTION, follow_command, squash
from a2hapd.codec.network import INPUTS, SHAPES
from a2hapd.codec.predictor import VARXHAP, Model, Predictor
from a2hapd.codec.recall import Recall, memorise, recollect
from a2hapd.codec.weights import LEAD_CLUES, LEAD_VECTORS, LEAD_WIDTH
from a2hapd.compiled import Floats, Struct, Vector, kernel
from a2hapd.vectors import bound_n, copy, distance, dot, norm

MAX_HORIZON_TICKS = 100
MEMORY_TICKS = (2, 6, 24)
MEMORIES = len(MEMORY_TICKS)
TRUSTED_SIGMA = 2.0  # in bounds; past it the look ahead fades as 1/σ̂


class Forecast(Struct):
    clues: Annotated[Floats, LEAD_CLUES]
    vectors_n: Annotated[Floats, LEAD_VECTORS, 3]


class Lead(Struct):
    """All zero is the initial state."""

    force_n: Vector
    started: bool
    motion: Annotated[Floats, MOTION]  # of the newest command
    recent_n: Annotated[Floats, MEMORIES, 3]  # running means of the shown force
    recall: Recall

    played: Outlook
    newest: Outlook
    forecast: Forecast
    first: Annotated[Floats, LEAD_WIDTH]
    second: Annotated[Floats, LEAD_WIDTH]
    answers: Annotated[Floats, LEAD_VECTORS]


@kernel
def follow_newest(lead: Lead, predictor: Predictor, newest_command: NDArray[np.int32]) -> None:
    follow_command(lead.motion, newest_command, lead.started)
    for memory in range(MEMORIES):
        rate = 1 / MEMORY_TICKS[memory] if lead.started else 1.0
        for i in range(3):
            lead.recent_n[memory, i] += rate * (predictor.shown_n[i] + 1e-30 - lead.recent_n[memory, i])
    memorise(lead.recall, predictor.motion, predictor.shown_n)
    lead.started = True


@kernel
def prepare_forecast(lead: Lead, model: Model, predictor: Predictor, horizon_ticks: int) -> None:
    course, age, unit_n = predictor.course, predictor.age_ticks, bound_n(predictor.level_n, model.weber)
    clues, vectors, direction = lead.forecast.clues, lead.forecast.vectors_n, course.material.direction
    survey(course, predictor.motion, age, unit_n, lead.played, clues)
    survey(course, lead.motion, age + horizon_ticks, unit_n, lead.newest, clues[INPUTS:])
    recall = lead.recall
    recollect(recall, lead.motion, horizon_ticks)

    reach = horizon_ticks / (horizon_ticks + 12)
    for i in range(3):
        for shape in range(SHAPES):
            vectors[shape, i] = lead.newest.shapes_n[shape, i] - lead.played.shapes_n[shape, i]
        # These four do not change with the horizon, so their differences are zero.
        vectors[5, i] = 4 * reach * lead.played.shapes_n[5, i]
        vectors[6, i] = reach * direction[i] * max(lead.played.response.depth_n, 0.0)
        vectors[SHAPES - TRENDS, i] = reach * course.trends_n[0, i]
        vectors[SHAPES - 1, i] = reach * course.trends_n[2, i]
        for memory in range(MEMORIES):
            vectors[SHAPES + memory, i] = reach * (predictor.shown_n[i] - lead.recent_n[memory, i])
        vectors[-2, i] = reach * (recall.force_n[i] - predictor.shown_n[i])
        vectors[-1, i] = recall.force_n[i] - recall.earlier_n[i]

    clues = clues[2 * INPUTS :]
    for index in range(LEAD_VECTORS):
        clues[index] = squash(dot(vectors[index], direction) / unit_n)
    clues = clues[LEAD_VECTORS:]
    clues[0], clues[1] = squash(horizon_ticks / 4) - 1, squash(min(age, 500) / 4)
    clues[2] = squash(3 * norm(predictor.sigma_n) / unit_n)
    clues[3] = squash(0.3 * dot(predictor.shown_n, direction) / unit_n)
    clues[4] = squash(min(recall.distance, 100.0))
    clues[5] = squash(distance(recall.earlier_n, predictor.shown_n) / unit_n)
    clues[6] = squash(norm(vectors[-1]) / unit_n)


@kernel
def look_ahead(
    lead: Lead, model: Model, predictor: Predictor, newest_command: NDArray[np.int32], horizon_ticks: int
) -> None:
    """Call once a tick, after the played tick has finished. Only VarxHAP can look ahead."""
    copy(predictor.shown_n, lead.force_n)
    follow_newest(lead, predictor, newest_command)
    if model.estimator != VARXHAP or horizon_ticks <= 0:
        return
    prepare_forecast(lead, model, predictor, min(horizon_ticks, MAX_HORIZON_TICKS))
    layers = model.weights.forecaster
    dense(layers.first, lead.forecast.clues, lead.first)
    activate(lead.first)
    dense(layers.second, lead.first, lead.second)
    activate(lead.second)
    dense(layers.last, lead.second, lead.answers)
    mix(lead.answers, lead.forecast.vectors_n, lead.force_n)
    trust = min(1.0, TRUSTED_SIGMA * bound_n(predictor.shown_n, model.weber) / norm(predictor.sigma_n))
    for i in range(3):
        lead.force_n[i] = predictor.shown_n[i] + trust * lead.force_n[i]
