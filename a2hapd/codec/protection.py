"""What the teleoperator knows of the link's losses, and the copies and pauses that follow from it."""

import math

from a2hapd.compiled import Struct, kernel
from a2hapd.units import TARGET_RELIABILITY

MAX_COPIES = 3
MAX_PAUSE_TICKS = 20

# Until losses have been seen, assume one in a thousand packets.
_PRIOR_LOST = 1.0
_PRIOR_SENT = 1000.0
_LONG_WINDOW_PACKETS = 20_000
_SHORT_WINDOW_PACKETS = 32
_CONGESTED_LOSS = 0.15
_POOR_LOSS = 0.6
# Failed ticks that one update may be expected to cost: a share of the target, at 40 updates a second.
_FAILURE_BUDGET_TICKS = 0.3 * (1 - TARGET_RELIABILITY) / 0.04


class Protection(Struct):
    lost_packets: float  # in the long window, leaving out outages and congestion
    sent_packets: float
    recent_loss: float
    congested: bool
    poor: bool  # so much is lost that the operator should not trust the estimate
    lost_in_a_row: int  # updates of which no copy arrived
    feedback_ticks: int  # from sending an update to knowing its fate
    jitter_seed: int  # keeps a cell's users from retrying in step


@kernel
def loss_rate(protection: Protection) -> float:
    return (protection.lost_packets + _PRIOR_LOST) / (protection.sent_packets + _PRIOR_SENT)


@kernel
def observe_delivery(protection: Protection, sent: int, arrived: int) -> None:
    """Count an update's copies, and how many of them came in time to be played."""
    lost = sent - arrived
    if not protection.congested and protection.lost_in_a_row == 0:
        fade = 1 - sent / _LONG_WINDOW_PACKETS
        protection.lost_packets = protection.lost_packets * fade + lost
        protection.sent_packets = protection.sent_packets * fade + sent
    protection.lost_in_a_row = 0 if arrived else protection.lost_in_a_row + 1
    protection.recent_loss += (lost / sent - protection.recent_loss) / _SHORT_WINDOW_PACKETS
    # Each flag clears well below where it is raised, so that it does not flutter.
    protection.congested = protection.recent_loss > _CONGESTED_LOSS / (2 if protection.congested else 1)
    protection.poor = protection.recent_loss > _POOR_LOSS / (1.5 if protection.poor else 1)


@kernel
def copies_for(protection: Protection, exposure_ticks: float) -> int:
    """Copies of an update whose loss is expected to fail this many ticks."""
    if protection.congested or exposure_ticks <= _FAILURE_BUDGET_TICKS:
        return 1
    needed = math.log(_FAILURE_BUDGET_TICKS / exposure_ticks) / math.log(loss_rate(protection))
    return min(math.ceil(needed), MAX_COPIES)


@kernel
def pause_ticks(protection: Protection, failures_in_a_row: int, tick: int) -> int:
    """How long to wait after sending. Retrying every tick would keep a congested cell down for good."""
    if failures_in_a_row < 2:
        return 0
    longest = min(1 << min(failures_in_a_row - 1, 5), MAX_PAUSE_TICKS)
    scattered = (tick + protection.jitter_seed) * 2654435761 >> 16
    return longest + scattered % longest // 2
