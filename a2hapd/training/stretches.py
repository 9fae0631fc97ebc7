"""Training examples, made with the gate and losses in the loop. A stretch is the ticks after an update."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from a2hapd.codec.course import IDLE_SHARE, TRENDS, TRENDS_AT, trend_ramp
from a2hapd.codec.encoder import Evidence
from a2hapd.codec.network import BRANCH_INPUTS, FEATURES, STEPS, Singles
from a2hapd.codec.predictor import Model, Predictor, advance
from a2hapd.compiled import Array, Ints, Struct, allocate, kernel
from a2hapd.traces.trace import Trace
from a2hapd.training.replay import Link, Tick, play_tick, ticks_of

STRETCHES_PER_TICK = 0.05  # at most, so that noisy traces do not crowd out the rest
LOSS_RATE = 0.02

# A row describes one tick of a stretch, with forces in bounds.
SHAPES_AT = 2 * FEATURES
RAMPS_AT = SHAPES_AT + 3 * TRENDS_AT
CHANGE_AT = RAMPS_AT + TRENDS
ROW = CHANGE_AT + 3


class Start(Struct):
    """An update that arrived."""

    tick: int
    predictor: Predictor
    evidence: Evidence


class Stretches(NamedTuple):
    """All but `rows` have an entry for each stretch. Forces are in units of the bound at the update."""

    lengths: Ints
    clues: Singles
    vectors: Singles
    shares: Singles
    level: Singles
    unit_n: Singles
    weber: Singles
    rows: Annotated[Singles, ROW]


@kernel
def _find_starts(links: Array[Link], models: Array[Model], ticks: Array[Tick], starts: Array[Start]) -> int:
    link, count = links[0], 0
    for index in range(len(ticks)):
        if play_tick(link, models[0], ticks[index]):
            start = starts[count]
            start.tick, start.predictor, start.evidence = index, link.predictor, link.fitter.evidence
            count += 1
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
        predictor = starts[index].predictor
        for age in range(1, lengths[index] + 1):
            tick, row = ticks[starts[index].tick + age], rows[filled]
            units[index] = unit_n = advance(predictor, model, tick.command)
            for i in range(FEATURES):
                row[i], row[FEATURES + i] = inputs[i], inputs[BRANCH_INPUTS + i]
            for trend in range(TRENDS):
                row[RAMPS_AT + trend] = trend_ramp(trend, age)
            for axis in range(3):
                for shape in range(TRENDS_AT):
                    row[SHAPES_AT + 3 * shape + axis] = shapes_n[shape, axis] / unit_n
                row[CHANGE_AT + axis] = (tick.true_n[axis] - predictor.level_n[axis]) / unit_n
            filled += 1


def draw_link(random: np.random.Generator, models: Array[Model]) -> Array[Link]:
    """Sets the model's bound, and returns a fresh link, as varied as those in use."""
    models[0].weber = random.choice([0.0, 0.1, random.uniform(0.02, 0.2)], p=[0.4, 0.5, 0.1])
    links = allocate(Link)
    if random.random() < 0.4:
        links[0].margin, links[0].heartbeat_ticks = random.uniform(0.6, 1.0), 50
    else:
        links[0].margin = 1.0
    return links


def collect_stretches(random: np.random.Generator, models: Array[Model], trace: Trace) -> Stretches:
    ticks, links = ticks_of(trace), draw_link(random, models)
    ticks["lost"] = random.random(len(ticks)) < LOSS_RATE
    found: Any = allocate(Start, len(ticks))
    found = found[: _find_starts(links, models, ticks[:-1], found)]
    intervals = np.diff(found["tick"], append=len(ticks))
    kept = random.permutation(len(found))[: 1 + int(STRETCHES_PER_TICK * len(ticks))]
    starts = found[kept]
    # Each runs on past the next update: it should learn to last longer, and to cover a loss.
    lengths = np.minimum(intervals[kept] * 3 // 2 + 8, np.minimum(len(ticks) - 1 - starts["tick"], STEPS))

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
    return Stretches._make([lengths, *(values.astype(np.float32) for values in by_stretch), rows])
