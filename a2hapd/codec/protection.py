"""What the teleoperator knows of the link's losses, and the copies and pauses that follow from it.

Congestion and block errors both look like loss, but call for opposite answers. They are told apart
by time: the link's usual loss is met with copies, and a sudden rise above it is taken for
congestion. That is kept out of the usual loss, so that copies do not outlast it and feed it.
"""

import math

from a2hapd.compiled import Struct, kernel
from a2hapd.units import TARGET_RELIABILITY

MAX_COPIES = 3
MAX_PAUSE_TICKS = 20

_LEAST_LOSS = 1e-3  # one user sends too little to ever prove a lower rate
_CHANCE_LOSSES = 1.5  # so many in the usual window are no evidence of a higher one
_USUAL_UPDATES = 300
_RECENT_UPDATES = 32
_SUDDEN_RISE, _SETTLED_RISE = 0.065, 0.015
_ALWAYS_CONGESTED = 0.25
_LONGEST_CONGESTION_UPDATES = 1000  # loss that backing off has not ended by then is the link's own
_POOR_LOSS = 0.6
_OUTAGE_UPDATES = 8
# Failed ticks that one update may be expected to cost: a share of the target, at 40 updates a second.
_FAILURE_BUDGET_TICKS = 0.3 * (1 - TARGET_RELIABILITY) / 0.04


class Protection(Struct):
    usual_lost: float  # fading sums over updates, congestion left out
    usual_updates: float
    fresh_loss: float  # of recent updates, counting a run of losses once: copies do not help against that
    recent_loss: float  # of recent updates, counting all
    congested: bool
    congested_updates: int
    poor: bool  # so much is lost that the operator should not trust the estimate
    lost_in_a_row: int  # updates of which no copy arrived
    feedback_ticks: int  # from sending an update to knowing its fate
    jitter_seed: int  # keeps a cell's users from retrying in step


@kernel
def loss_rate(protection: Protection) -> float:
    """The share of packets that the link is losing."""
    if protection.congested or protection.poor:
        return protection.recent_loss
    return protection.usual_lost / max(protection.usual_updates, 1.0)


@kernel
def observe_delivery(protection: Protection, sent: int, arrived: int) -> None:
    """Count an update's copies, and how many of them came in time to be played."""
    lost = 1 - arrived / sent
    protection.recent_loss += (lost - protection.recent_loss) / _RECENT_UPDATES
    if arrived and protection.lost_in_a_row >= _OUTAGE_UPDATES:  # an outage that has ended is no poor link
        protection.recent_loss = protection.fresh_loss
    protection.poor = protection.recent_loss > _POOR_LOSS / (1.5 if protection.poor else 1)
    if protection.lost_in_a_row == 0:
        _observe_fresh_loss(protection, lost)
    protection.lost_in_a_row = 0 if arrived else protection.lost_in_a_row + 1


@kernel
def _observe_fresh_loss(protection: Protection, lost: float) -> None:
    protection.fresh_loss += (lost - protection.fresh_loss) / _RECENT_UPDATES
    young = protection.usual_updates < _RECENT_UPDATES  # there is no usual loss yet to rise above
    if not protection.congested:
        # Loss becomes usual only as it ages, so the start of congestion does not get in.
        fade = 1 - 1 / _USUAL_UPDATES
        protection.usual_lost = protection.usual_lost * fade + (lost if young else protection.fresh_loss)
        protection.usual_updates = protection.usual_updates * fade + 1
    protection.congested_updates = protection.congested_updates + 1 if protection.congested else 0
    if protection.congested_updates == _LONGEST_CONGESTION_UPDATES:
        protection.usual_lost = protection.fresh_loss * protection.usual_updates
    usual = protection.usual_lost / protection.usual_updates
    limit = min(2 * usual + (_SETTLED_RISE if protection.congested else _SUDDEN_RISE), _ALWAYS_CONGESTED)
    protection.congested = protection.fresh_loss > limit


@kernel
def copies_for(protection: Protection, exposure_ticks: float) -> int:
    """Copies of an update whose loss is expected to fail this many ticks."""
    if protection.congested or protection.poor or exposure_ticks <= _FAILURE_BUDGET_TICKS:
        return 1
    proven = (protection.usual_lost - _CHANCE_LOSSES) / max(protection.usual_updates, _RECENT_UPDATES)
    needed = math.log(_FAILURE_BUDGET_TICKS / exposure_ticks) / math.log(max(proven, _LEAST_LOSS))
    return min(math.ceil(needed), MAX_COPIES)


@kernel
def pause_ticks(protection: Protection, failures_in_a_row: int, tick: int) -> int:
    """How long to wait after sending. Retrying every tick would keep a congested cell down for good."""
    if failures_in_a_row < 2:
        return 0
    longest = min(1 << min(failures_in_a_row - 1, 5), MAX_PAUSE_TICKS)
    scattered = (tick + protection.jitter_seed) * 2654435761 >> 16
    return longest + scattered % longest // 2
