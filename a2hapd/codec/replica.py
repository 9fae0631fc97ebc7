"""A lock-step state with a memory: a past tick's input can be corrected, and the present recomputed.

The present state never waits for that. A draft replays from the last snapshot before the
correction, a few ticks at a time, and replaces the present state once it has caught up.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.predictor import Model, Update, predict
from a2hapd.codec.rules import Rules, configure_rules
from a2hapd.codec.settings import CodecSettings
from a2hapd.codec.state import State, begin_tick, reset, show_without_update, take_update
from a2hapd.compiled import Array, Struct, Vector, kernel

LOG_TICKS = 1024
SNAPSHOT_TICKS = 8
NO_TICK = -(2**62)

_SNAPSHOTS = LOG_TICKS // SNAPSHOT_TICKS
_REPLAY_BUDGET_TICKS = {"compiled": 64, "torchscript": 2}  # each well under half a tick's time


class Entry(Struct):
    """One tick's inputs."""

    command: Annotated[NDArray[np.int32], 6]  # position and velocity, as quantised for the wire
    update: Update
    update_tick: int  # the update counts only if this is the entry's own tick
    keyframe: bool  # the update starts from the initial state, whatever came before
    oracle_n: Vector  # the true force, under `rules.ideal`


class Replica(Struct):
    rules: Rules
    replay_budget_ticks: int
    state: State
    next_tick: int
    draft: State
    draft_tick: int  # the next tick to replay, or NO_TICK if the state is up to date
    log: Annotated[Array[Entry], LOG_TICKS]
    snapshots: Annotated[Array[State], _SNAPSHOTS]  # each taken just before its tick


def configure_replica(replica: Replica, settings: CodecSettings) -> None:
    configure_rules(replica.rules, settings)
    has_network = settings.estimator_in_use == "varxhap"
    replica.replay_budget_ticks = _REPLAY_BUDGET_TICKS[settings.engine if has_network else "compiled"]
    replica.draft_tick = NO_TICK
    np.asarray(replica.log)["update_tick"] = NO_TICK


@kernel
def entry_at(replica: Replica, tick: int) -> Entry:
    return replica.log[tick % LOG_TICKS]


@kernel
def snapshot_at(replica: Replica, tick: int) -> State:
    """The state before `tick`, which is a multiple of SNAPSHOT_TICKS."""
    return replica.snapshots[tick // SNAPSHOT_TICKS % _SNAPSHOTS]


@kernel
def is_current_before(replica: Replica, tick: int) -> bool:
    """Whether every correction to a tick before this one has been worked in."""
    return replica.draft_tick == NO_TICK or replica.draft_tick > tick


@kernel
def amend(replica: Replica, tick: int) -> None:
    """Take note that the log's entry for `tick` has changed."""
    if tick < replica.next_tick and is_current_before(replica, tick):
        replica.draft_tick = tick - tick % SNAPSHOT_TICKS
        replica.draft = snapshot_at(replica, tick)


@kernel
def _run_tick(replica: Replica, state: State, model: Model, tick: int) -> None:
    if tick % SNAPSHOT_TICKS == 0:
        replica.snapshots[tick // SNAPSHOT_TICKS % _SNAPSHOTS] = state
    entry = entry_at(replica, tick)
    updated = entry.update_tick == tick
    if updated and entry.keyframe:
        reset(state)
    begin_tick(state, replica.rules, model, entry.command)
    if updated:
        take_update(state, model, entry.update)
    elif replica.rules.ideal:
        show_without_update(state, replica.rules, entry.oracle_n)


@kernel
def step(replica: Replica, model: Model) -> None:
    """Replay what the budget allows, then compute the next tick from its entry in the log."""
    if replica.draft_tick != NO_TICK:
        stop_tick = min(replica.next_tick, replica.draft_tick + replica.replay_budget_ticks)
        for tick in range(replica.draft_tick, stop_tick):
            _run_tick(replica, replica.draft, model, tick)
        replica.draft_tick = stop_tick
        if stop_tick == replica.next_tick:
            replica.state = replica.draft
            replica.draft_tick = NO_TICK
    _run_tick(replica, replica.state, model, replica.next_tick)
    replica.next_tick += 1


@kernel
def rehearse(replica: Replica, model: Model) -> None:
    """Only before the first tick, while the draft is idle. A cold TorchScript step takes most of a tick."""
    predict(replica.draft.predictor, model, entry_at(replica, 0).command)


@kernel
def restart_at_keyframe(replica: Replica, model: Model) -> None:
    """Compute the last tick again from the initial state, ready for a keyframe's update."""
    replica.draft_tick = NO_TICK
    reset(replica.state)
    begin_tick(replica.state, replica.rules, model, entry_at(replica, replica.next_tick - 1).command)
