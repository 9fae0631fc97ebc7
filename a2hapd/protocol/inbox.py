"""The teleoperator's buffer of commands, which arrive repeated, out of order, or never."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.replica import NO_TICK
from a2hapd.compiled import Ints, Struct, kernel
from a2hapd.protocol import wire
from a2hapd.units import POSITION_STEPS_PER_M, TICKS_PER_S, VELOCITY, VELOCITY_STEPS_PER_M_S
from a2hapd.vectors import copy, fill

_RING_TICKS = 256
_MAX_GUESS_TICKS = 20
_DEPTH_DECAY_TICKS = 2000
_VELOCITY_STEPS_PER_POSITION_STEP = VELOCITY_STEPS_PER_M_S * TICKS_PER_S // POSITION_STEPS_PER_M


class Inbox(Struct):
    newest_tick: int
    latest_tick: int  # of the newest command that has come due
    latest: Annotated[NDArray[np.int32], wire.COMMAND_WIDTH]
    depth: int  # how many commands each packet is asked to repeat
    ticks: Annotated[Ints, _RING_TICKS]
    rows: Annotated[NDArray[np.int32], _RING_TICKS, wire.COMMAND_WIDTH]


@kernel
def clear_inbox(inbox: Inbox) -> None:
    inbox.newest_tick = inbox.latest_tick = NO_TICK
    inbox.depth = wire.MIN_DEPTH
    fill(inbox.ticks, NO_TICK)


@kernel
def has_command(inbox: Inbox, tick: int) -> bool:
    return bool(inbox.ticks[tick % _RING_TICKS] == tick)


@kernel
def store_command(inbox: Inbox, tick: int, row: NDArray[np.int32]) -> bool:
    """Return whether the command is news."""
    if inbox.ticks[tick % _RING_TICKS] >= tick:
        return False
    inbox.ticks[tick % _RING_TICKS] = tick
    copy(row, inbox.rows[tick % _RING_TICKS])
    inbox.newest_tick = max(inbox.newest_tick, tick)
    return True


@kernel
def take_command(inbox: Inbox, tick: int) -> None:
    """Make `latest` this tick's command or, failing that, the newest recent one before it."""
    for earlier in range(tick, max(inbox.latest_tick, tick - _MAX_GUESS_TICKS), -1):
        if has_command(inbox, earlier):
            inbox.latest_tick = earlier
            copy(inbox.rows[earlier % _RING_TICKS], inbox.latest)
            break
    if tick % _DEPTH_DECAY_TICKS == 0:
        inbox.depth = max(inbox.depth - 1, wire.MIN_DEPTH)


@kernel
def extrapolate(inbox: Inbox, tick: int, command: NDArray[np.int32]) -> None:
    """The estimator's input: `latest`, carried forward to `tick`."""
    copy(inbox.latest, command)
    age_ticks = min(tick - inbox.latest_tick, _MAX_GUESS_TICKS)
    for axis in range(3):
        command[axis] += command[VELOCITY + axis] * age_ticks // _VELOCITY_STEPS_PER_POSITION_STEP
