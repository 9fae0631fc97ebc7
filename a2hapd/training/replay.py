"""Plays a trace through the real kernels, with the simplest gate: send when the error passes the bound."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.fitter import Fitter, compose_update, observe
from a2hapd.codec.lead import Lead, look_ahead
from a2hapd.codec.predictor import Model, Predictor, Update, apply_update, predict
from a2hapd.compiled import Array, Floats, Struct, Vector, allocate, kernel
from a2hapd.traces.trace import Trace
from a2hapd.units import MAX_POSITION_M, MAX_VELOCITY_M_S, POSITION_STEPS_PER_M, VELOCITY_STEPS_PER_M_S
from a2hapd.vectors import bound_n, copy, distance


class Tick(Struct):
    command: Annotated[NDArray[np.int32], 6]
    true_n: Vector
    lost: bool  # an update sent on this tick does not arrive
    sent: bool
    estimate_n: Vector
    sigma_n: Vector


class Link(Struct):
    predictor: Predictor
    fitter: Fitter
    update: Update
    margin: float  # the share of the bound at which to send
    heartbeat_ticks: int


def ticks_of(trace: Trace) -> Any:
    """A numpy array of `Tick`, ready to be played."""
    ticks: Any = allocate(Tick, len(trace))
    position = trace.position_m.clip(-MAX_POSITION_M, MAX_POSITION_M) * POSITION_STEPS_PER_M
    velocity = trace.velocity_m_s.clip(-MAX_VELOCITY_M_S, MAX_VELOCITY_M_S) * VELOCITY_STEPS_PER_M_S
    ticks["command"], ticks["true_n"] = np.rint(np.hstack([position, velocity])), trace.force_n
    return ticks


@kernel
def play_tick(link: Link, model: Model, tick: Tick) -> bool:
    """Returns whether an update arrived."""
    predictor, fitter = link.predictor, link.fitter
    predict(predictor, model, tick.command)
    observe(fitter, model, tick.command, tick.true_n)
    copy(predictor.estimate_n, tick.estimate_n)
    copy(predictor.sigma_n, tick.sigma_n)
    wrong = distance(tick.true_n, tick.estimate_n) > link.margin * bound_n(tick.estimate_n, model.weber)
    tick.sent = wrong or not fitter.has_sent or 0 < link.heartbeat_ticks <= predictor.age_ticks
    if tick.sent:
        compose_update(fitter, model, tick.true_n, link.update)
    arrived = tick.sent and not tick.lost
    if arrived:
        apply_update(predictor, model, link.update)
    copy(predictor.level_n if arrived else predictor.estimate_n, predictor.shown_n)
    return arrived


@kernel
def _play(links: Array[Link], models: Array[Model], ticks: Array[Tick]) -> None:
    for index in range(len(ticks)):
        play_tick(links[0], models[0], ticks[index])


def replay(models: Array[Model], trace: Trace) -> Any:
    """The trace's ticks, played with no loss, margin or heartbeat."""
    ticks = ticks_of(trace)
    _play(_plain_link(), models, ticks)
    return ticks


@kernel
def _play_ahead(
    links: Array[Link], leads: Array[Lead], models: Array[Model], ticks: Array[Tick], felt_n: Floats
) -> None:
    horizon_ticks = len(ticks) - len(felt_n)
    for index in range(len(felt_n)):
        play_tick(links[0], models[0], ticks[index])
        look_ahead(
            leads[0], models[0], links[0].predictor, ticks[index + horizon_ticks].command, horizon_ticks
        )
        copy(leads[0].force_n, felt_n[index])


def replay_ahead(models: Array[Model], trace: Trace, horizon_ticks: int) -> Floats:
    """What the operator makes of each row from `horizon_ticks` on, while the force runs that far behind."""
    felt_n = np.empty((len(trace) - horizon_ticks, 3))
    _play_ahead(_plain_link(), allocate(Lead), models, ticks_of(trace), felt_n)
    return felt_n


def _plain_link() -> Array[Link]:
    links = allocate(Link)
    links[0].margin = 1.0
    return links
