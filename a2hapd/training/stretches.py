"""Training examples, made with the gate and losses in the loop. A stretch is the ticks after an update."""

import math
from typing import Any, NamedTuple

import numpy as np

from a2hapd.codec.course import IDLE_SHARE, TRENDS, TRENDS_AT, trend_ramp
from a2hapd.codec.encoder import Evidence
from a2hapd.codec.lead import MAX_HORIZON_TICKS, Forecast, Lead, follow_newest, prepare_forecast
from a2hapd.codec.network import BRANCH_INPUTS, FEATURES, STEP_AGES, Singles
from a2hapd.codec.predictor import Model, Predictor, advance
from a2hapd.compiled import Array, Ints, Struct, Vector, allocate, kernel
from a2hapd.traces.trace import Trace
from a2hapd.training.replay import Link, Tick, play_tick, ticks_of

STRETCHES_PER_TICK = 0.05  # at most, so that noisy traces do not crowd out the rest
TICKS_PER_FORECAST = 13
LOSS_RATE = 0.02

# A row describes one step of a stretch, with forces in bounds.
SHAPES_AT = 2 * FEATURES
RAMPS_AT = SHAPES_AT + 3 * TRENDS_AT
CHANGE_AT = RAMPS_AT + TRENDS
ROW = CHANGE_AT + 3


class Start(Struct):
    """An update that arrived."""

    tick: int
    predictor: Predictor
    evidence: Evidence


class Glance(Struct):
    forecast: Forecast
    change_n: Vector  # from the shown force to the true force a horizon later


class Stretches(NamedTuple):
    """All but `rows` have an entry for each stretch. Forces are in units of the bound at the update."""

    lengths: Ints
    clues: Singles
    vectors: Singles
    shares: Singles
    level: Singles
    unit_n: Singles
    weber: Singles
    rows: Singles


class Forecasts(NamedTuple):
    """Forces are in units of the run's usual change over the horizon."""

    clues: Singles
    vectors: Singles
    change: Singles


@kernel
def _play(
    links: Array[Link],
    leads: Array[Lead],
    models: Array[Model],
    ticks: Array[Tick],
    horizon_ticks: int,
    starts: Array[Start],
    glances: Array[Glance],
) -> int:
    """Returns how many starts it found."""
    link, lead, model, count = links[0], leads[0], models[0], 0
    for index in range(len(ticks) - 1):
        if play_tick(link, model, ticks[index]):
            start = starts[count]
            start.tick, start.predictor, start.evidence = index, link.predictor, link.fitter.evidence
            count += 1
        newest = ticks[min(index + horizon_ticks, len(ticks) - 1)]
        follow_newest(lead, link.predictor, newest.command)
        if index % TICKS_PER_FORECAST == 0 and index // TICKS_PER_FORECAST < len(glances):
            prepare_forecast(lead, model, link.predictor, horizon_ticks)
            glance = glances[index // TICKS_PER_FORECAST]
            glance.forecast = lead.forecast
            for axis in range(3):
                glance.change_n[axis] = newest.true_n[axis] - link.predictor.shown_n[axis]
    return count


@kernel
def _roll_out(
    starts: Array[Start],
    lengths: Ints,
    models: Array[Model],
    ticks: Array[Tick],
    rows: Singles,
    units: Singles,
) -> None:
    """What the network would be given after each start, if no further update came."""
    model, filled = models[0], 0
    inputs, shapes_n = model.activations.joined, model.outlook.shapes_n
    for index in range(len(starts)):
        predictor, first = starts[index].predictor, starts[index].tick
        for age in STEP_AGES[: lengths[index]]:
            while predictor.age_ticks < age:
                units[index] = advance(predictor, model, ticks[first + predictor.age_ticks + 1].command)
            true_n, row = ticks[first + age].true_n, rows[filled]
            for i in range(FEATURES):
                row[i], row[FEATURES + i] = inputs[i], inputs[BRANCH_INPUTS + i]
            for trend in range(TRENDS):
                row[RAMPS_AT + trend] = trend_ramp(trend, age)
            for axis in range(3):
                for shape in range(TRENDS_AT):
                    row[SHAPES_AT + 3 * shape + axis] = shapes_n[shape, axis] / units[index]
                row[CHANGE_AT + axis] = (true_n[axis] - predictor.level_n[axis]) / units[index]
            filled += 1


def collect(random: np.random.Generator, models: Array[Model], trace: Trace) -> tuple[Stretches, Forecasts]:
    """Play the trace once, with a bound, gate and round trip drawn from those in use."""
    models[0].weber = random.choice([0.0, 0.1, random.uniform(0.02, 0.2)], p=[0.4, 0.5, 0.1])
    links, ticks = allocate(Link), ticks_of(trace)
    links[0].margin, links[0].heartbeat_ticks = (
        (random.uniform(0.6, 1), 50) if random.random() < 0.4 else (1, 0)
    )
    ticks["lost"][1:] = random.random(len(ticks) - 1) < LOSS_RATE
    horizon_ticks = min(math.ceil(random.lognormal(math.log(14), 1.0)), MAX_HORIZON_TICKS, len(ticks) // 2)

    starts: Any = allocate(Start, len(ticks))
    glances: Any = allocate(Glance, (len(ticks) - horizon_ticks) // TICKS_PER_FORECAST)
    starts = starts[: _play(links, allocate(Lead), models, ticks, horizon_ticks, starts, glances)]
    usual_n = math.sqrt(np.square(glances["change_n"]).sum(1).mean()) + 0.1
    forecasts = (
        glances["forecast"]["clues"],
        glances["forecast"]["vectors_n"] / usual_n,
        glances["change_n"] / usual_n,
    )
    return _stretches(random, models, ticks, starts), Forecasts._make(map(np.float32, forecasts))


def _stretches(random: np.random.Generator, models: Array[Model], ticks: Any, found: Any) -> Stretches:
    intervals = np.diff(found["tick"], append=len(ticks))
    kept = random.permutation(len(found))[: 1 + int(STRETCHES_PER_TICK * len(ticks))]
    starts = found[kept]
    # Each runs on past the next update: it should learn to last longer, and to cover a loss.
    ages = np.minimum(intervals[kept] * 3 // 2 + 8, len(ticks) - 1 - starts["tick"])
    lengths = np.searchsorted(STEP_AGES, ages, side="right")

    rows, unit_n = np.empty((lengths.sum(), ROW), np.float32), np.empty(len(starts), np.float32)
    _roll_out(starts, lengths, models, ticks, rows, unit_n)
    shares = np.abs(starts["predictor"]["course"]["shares"]) + IDLE_SHARE
    by_stretch = (
        starts["evidence"]["clues"],
        starts["evidence"]["vectors_n"] / unit_n[:, None, None],
        shares / np.linalg.norm(shares, axis=1, keepdims=True),
        starts["predictor"]["level_n"] / unit_n[:, None],
        unit_n,
        np.full(len(starts), models[0].weber),
    )
    return Stretches._make([lengths, *map(np.float32, by_stretch), rows])
