"""Why a tick failed, and the paper's own score. The simulator knows what no endpoint can."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.replica import LOG_TICKS
from a2hapd.codec.rules import EVERY_SAMPLE, JND, Rules
from a2hapd.codec.state import leaves_deadband
from a2hapd.compiled import Floats, Struct, kernel
from a2hapd.protocol.telemetry import Row
from a2hapd.ran.channel import BLOCK_ERROR, FATES
from a2hapd.units import BOUND_FLOOR_N
from a2hapd.vectors import distance

# From BLOCK_ERROR on, a cause is the radio model's fate of the same number.
ESTIMATION, LATE = 0, 1
CAUSES = ("estimation", "late", *FATES[BLOCK_ERROR:])


class Blame(Struct):
    """A failure goes to the last mishap since an update was played; if there was none, to the estimate."""

    cause: int
    mishaps: Annotated[NDArray[np.int8], LOG_TICKS]  # by tick


@kernel
def note_fate(blame: Blame, tick: int, fate: int, first_copy: bool) -> None:
    """Of the command of `tick`, then of each copy of its update. If one arrives, it can only be late."""
    if first_copy or blame.mishaps[tick % LOG_TICKS] != LATE:
        blame.mishaps[tick % LOG_TICKS] = max(fate, LATE)


@kernel
def note_command_played(blame: Blame, tick: int) -> None:
    blame.mishaps[tick % LOG_TICKS] = ESTIMATION


@kernel
def cause_at(blame: Blame, row: Row) -> int:
    """Call for each played tick, in order."""
    blame.cause = ESTIMATION if row.packets else blame.mishaps[row.tick % LOG_TICKS] or blame.cause
    return blame.cause


@kernel
def fails_by_paper(row: Row, reference_n: Floats, rules: Rules) -> bool:
    """An update is right, and so is a sample held inside the deadband. An estimate must be within 0.1 N."""
    held = distance(row.shown_n, reference_n) == 0
    if row.packets or (held and not leaves_deadband(row.force_n, reference_n, rules.kappa)):
        return False
    estimates = rules.policy != JND and rules.policy != EVERY_SAMPLE
    return not (estimates and distance(row.force_n, row.shown_n) <= BOUND_FLOOR_N)
