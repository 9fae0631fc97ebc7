"""The teleoperator's copy of the operator's replica, kept true by what the operator reports.

It assumes that each update arrives and guesses each missing command, then amends on news. When it
can no longer know the operator's state it is `lost`, and the next update is a keyframe: both sides
start a new epoch from the initial state.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.predictor import Model
from a2hapd.codec.replica import (
    LOG_TICKS,
    NO_TICK,
    Replica,
    amend,
    entry_at,
    is_current_before,
    restart_at_keyframe,
    snapshot_at,
    step,
)
from a2hapd.codec.state import digest
from a2hapd.compiled import Struct, kernel
from a2hapd.protocol import wire
from a2hapd.protocol.inbox import Inbox, extrapolate, has_command
from a2hapd.protocol.telemetry import Stats
from a2hapd.vectors import copy

_HOLE_TICKS = 8  # a command missing for this long is given up
_MAX_REPLAY_TICKS = 128  # further behind than this, a keyframe is quicker than the replay
_HORIZON_TICKS = LOG_TICKS - 2 * wire.MASK_TICKS


class Mirror(Struct):
    lost: bool
    mismatched: bool  # lost because the digests differed
    epoch_tick: int  # of the latest keyframe
    unconfirmed_keyframes: int
    guessed_tick: int  # the epoch's first tick whose command is not known
    unsettled_tick: int  # the epoch's first tick whose update has no final fate
    reported_tick: int  # the newest that the operator is known to have played
    replica: Replica
    sent: Annotated[NDArray[np.int8], LOG_TICKS]


@kernel
def clear_mirror(mirror: Mirror) -> None:
    mirror.lost = True
    mirror.epoch_tick = mirror.reported_tick = mirror.replica.next_tick = NO_TICK
    mirror.unconfirmed_keyframes = 0


@kernel
def advance(mirror: Mirror, model: Model, inbox: Inbox, tick: int) -> None:
    """Compute what the operator will show for `tick` if it gets no update."""
    replica, entry = mirror.replica, entry_at(mirror.replica, tick)
    behind = replica.draft_tick != NO_TICK and tick - replica.draft_tick > _MAX_REPLAY_TICKS
    mirror.lost |= tick != replica.next_tick or behind or tick - mirror.unsettled_tick > _HORIZON_TICKS
    if not mirror.lost:
        _note_known_commands(mirror, inbox, tick + 1)
        if tick - mirror.guessed_tick >= _HOLE_TICKS:
            mirror.lost = True
            inbox.depth = min(2 * inbox.depth, wire.MAX_DEPTH)
    if mirror.lost:
        replica.next_tick, replica.draft_tick = tick, NO_TICK
    extrapolate(inbox, tick, entry.command)
    entry.update_tick = NO_TICK
    mirror.sent[tick % LOG_TICKS] = False
    step(replica, model)


@kernel
def _note_known_commands(mirror: Mirror, inbox: Inbox, stop_tick: int) -> None:
    while mirror.guessed_tick < stop_tick and has_command(inbox, mirror.guessed_tick):
        mirror.guessed_tick += 1


@kernel
def is_unsure(mirror: Mirror) -> bool:
    replica = mirror.replica
    return mirror.lost or mirror.guessed_tick < replica.next_tick or replica.draft_tick != NO_TICK


@kernel
def begin_epoch(mirror: Mirror, model: Model, inbox: Inbox) -> None:
    """The tick just advanced to gets a keyframe."""
    tick = mirror.replica.next_tick - 1
    restart_at_keyframe(mirror.replica, model)
    mirror.lost = mirror.mismatched = False
    mirror.epoch_tick = mirror.guessed_tick = mirror.unsettled_tick = tick
    mirror.unconfirmed_keyframes += 1
    _note_known_commands(mirror, inbox, tick + 1)


@kernel
def correct_command(mirror: Mirror, tick: int, row: NDArray[np.int32]) -> None:
    """A command has come after its tick was computed from a guess."""
    if not mirror.lost and tick >= mirror.guessed_tick:
        copy(row, entry_at(mirror.replica, tick).command)
        amend(mirror.replica, tick)


@kernel
def take_report(mirror: Mirror, played_tick: int, held_mask: int) -> None:
    """Bring the log in line with the updates that the operator holds."""
    if played_tick < mirror.reported_tick:
        return
    mirror.reported_tick = played_tick
    if mirror.lost:
        return
    for tick in range(mirror.unsettled_tick, min(played_tick + 1, mirror.replica.next_tick)):
        age, final = played_tick - tick, True
        if mirror.sent[tick % LOG_TICKS]:
            held = age < wire.MASK_TICKS and held_mask >> age & 1 == 1
            if age >= wire.MASK_TICKS or (tick == mirror.epoch_tick and not held):
                mirror.lost = True
                return
            if tick == mirror.epoch_tick:
                mirror.unconfirmed_keyframes = 0
            entry = entry_at(mirror.replica, tick)
            if held != (entry.update_tick == tick):
                entry.update_tick = tick if held else NO_TICK
                amend(mirror.replica, tick)
            final = held or age >= wire.LATE_TICKS
        mirror.unsettled_tick += final and tick == mirror.unsettled_tick


@kernel
def check_digest(mirror: Mirror, stats: Stats, settled_tick: int, operator_digest: int) -> None:
    """Compare states, but only where every input is known: anything less gives false alarms."""
    replica = mirror.replica
    known_tick = min(mirror.guessed_tick, mirror.unsettled_tick, replica.next_tick - 1)
    logged = max(mirror.epoch_tick, replica.next_tick - _HORIZON_TICKS) < settled_tick <= known_tick
    if logged and not mirror.lost and is_current_before(replica, settled_tick):
        mirror.lost = mirror.mismatched = digest(snapshot_at(replica, settled_tick)) != operator_digest
        stats.digests_checked += 1
        stats.digest_mismatches += mirror.lost
