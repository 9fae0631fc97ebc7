"""What the teleoperator knows of the link's losses, and the copies and pauses that follow from it.

Congestion and block errors both look like loss, but call for opposite answers. They are told apart
by time. The link's usual loss is the least of the last half minute, and is met with copies. A rise
above it is taken for congestion, so extra copies neither feed that nor outlast it.
"""

import math
from typing import Annotated

from a2hapd.compiled import Array, Struct, kernel
from a2hapd.units import TARGET_RELIABILITY

MAX_COPIES = 3
MAX_PAUSE_TICKS = 20

_LEAST_LOSS = 1e-3  # one user sends too little to ever prove a lower rate
_CHANCE_LOSS = 0.6  # this much of an update, more or less, in a stretch is no evidence
_STRETCHES = 4
_FIRST_STRETCH_UPDATES, _STRETCH_UPDATES = 64, 256
_RECENT_UPDATES = 32
_FRESH_PACKETS = 100
_SUDDEN_RISE, _SETTLED_RISE = 0.025, 0.01
_ALWAYS_CONGESTED = 0.25
_POOR_LOSS = 0.6
_OUTAGE_UPDATES = 8
# Failed ticks that one update may be expected to cost: a share of the target, at 40 updates a second.
_FAILURE_BUDGET_TICKS = 0.3 * (1 - TARGET_RELIABILITY) / 0.04


class Stretch(Struct):
    """Some updates in a row. A run of lost ones counts once, since copies do not help against that."""

    updates: int
    lost: float  # each update adds the share of its copies that were lost, unless several and all were
    lost_together: int  # updates that lost more than one copy


class Protection(Struct):
    current: Stretch
    past: Annotated[Array[Stretch], _STRETCHES]
    stretches: int
    usual: Stretch  # the past one with the least loss
    fresh_loss: float  # of recent packets, counting a run of losses once
    recent_loss: float  # of recent updates, counting all
    mean_loss: float  # the share of packets that the link is losing
    updates: int
    congested: bool
    poor: bool  # so much is lost that the operator should not trust the estimate
    lost_in_a_row: int  # updates of which no copy arrived
    feedback_ticks: int  # from sending an update to knowing its fate
    jitter_seed: int  # keeps a cell's users from retrying in step


@kernel
def observe_delivery(protection: Protection, sent: int, arrived: int) -> None:
    """Count an update's copies, and how many of them came in time to be played."""
    lost = 1 - arrived / sent
    protection.updates += 1
    protection.mean_loss += (lost - protection.mean_loss) / min(protection.updates, _STRETCH_UPDATES)
    protection.recent_loss += (lost - protection.recent_loss) / _RECENT_UPDATES
    if arrived and protection.lost_in_a_row >= _OUTAGE_UPDATES:  # an outage that has ended is no poor link
        protection.recent_loss = protection.fresh_loss
    protection.poor = protection.recent_loss > _POOR_LOSS / (1.5 if protection.poor else 1)
    if protection.lost_in_a_row == 0:
        _learn_usual_loss(protection, lost if arrived or sent == 1 else 0.0, sent - arrived > 1)
        _watch_for_congestion(protection, lost, sent)
    protection.lost_in_a_row = 0 if arrived else protection.lost_in_a_row + 1


@kernel
def _watch_for_congestion(protection: Protection, lost: float, sent: int) -> None:
    usual = (protection.usual.lost + _CHANCE_LOSS) / protection.usual.updates
    raised = min(2 * usual + _SUDDEN_RISE, _ALWAYS_CONGESTED)
    fresh_loss = protection.fresh_loss + (lost - protection.fresh_loss) * sent / _FRESH_PACKETS
    protection.fresh_loss = min(fresh_loss, 1.5 * raised)  # or worse congestion would take longer to forget
    protection.congested = fresh_loss > raised - protection.congested * (_SUDDEN_RISE - _SETTLED_RISE)


@kernel
def _learn_usual_loss(protection: Protection, lost: float, together: bool) -> None:
    current = protection.current
    current.updates += 1
    current.lost += lost
    current.lost_together += together
    if protection.stretches == 0:
        protection.usual = current
    if current.updates < min(_FIRST_STRETCH_UPDATES * (1 + protection.stretches), _STRETCH_UPDATES):
        return
    # Copies that are lost together far more often than by chance share a full tick or a fade.
    if current.lost_together > 1 + 3 * MAX_COPIES * current.lost**2 / current.updates:
        current.lost = 0.0
    protection.past[protection.stretches % _STRETCHES] = protection.usual = current
    protection.stretches += 1
    for index in range(min(protection.stretches, _STRETCHES)):
        other = protection.past[index]
        if other.lost / other.updates < protection.usual.lost / protection.usual.updates:
            protection.usual = other
    current.updates, current.lost, current.lost_together = 0, 0.0, 0


@kernel
def copies_for(protection: Protection, exposure_ticks: float) -> int:
    """Copies of an update whose loss is expected to fail this many ticks."""
    if protection.congested or protection.poor or exposure_ticks <= _FAILURE_BUDGET_TICKS:
        return 1
    chance_loss = _CHANCE_LOSS * (3 if protection.stretches < 2 else 1)  # the least of one is a poor guide
    proven = (protection.usual.lost - chance_loss) / max(protection.usual.updates, _RECENT_UPDATES)
    needed = math.log(_FAILURE_BUDGET_TICKS / exposure_ticks) / math.log(max(proven, _LEAST_LOSS))
    return min(math.ceil(needed), MAX_COPIES)


@kernel
def scatter_ticks(protection: Protection, span_ticks: int, tick: int) -> int:
    """From 0 to just under the span, and different for each user."""
    return ((tick + protection.jitter_seed) * 2654435761 >> 16) % span_ticks


@kernel
def pause_ticks(protection: Protection, failures_in_a_row: int, tick: int) -> int:
    """How long to wait after sending. Retrying every tick would keep a congested cell down for good."""
    if failures_in_a_row < 2:
        return 0
    longest = min(1 << min(failures_in_a_row - 1, 5), MAX_PAUSE_TICKS)
    return longest + scatter_ticks(protection, longest, tick) // 2
