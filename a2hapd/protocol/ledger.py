"""The teleoperator's live score: each measured force waits here for the operator's receipt.

A receipt says what was really played. The mirror would not do, since amending it hides the errors.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.controller import observe_outcome
from a2hapd.codec.gate import Gate
from a2hapd.codec.protection import observe_delivery
from a2hapd.compiled import Array, Struct, kernel
from a2hapd.protocol import wire
from a2hapd.protocol.scoring import score
from a2hapd.protocol.telemetry import LINK_DOWN, Row, Stats, next_row
from a2hapd.units import FORCE_STEPS_PER_N

# What is known of an open tick. If it fails, that names the cause.
UNMEASURED, COVERED, SUPPRESSED, HELD_BACK, CONFIRMED = range(5)

_REORDER_TICKS = 8  # a receipt missing for less than this may still come by itself
_MAX_SKIP_TICKS = 10_000


class Ledger(Struct):
    open_tick: int  # the oldest tick not yet written out
    next_tick: int
    heard_tick: int  # of the newest receipt
    rows: Annotated[Array[Row], wire.RECEIPT_TICKS]
    status: Annotated[NDArray[np.int8], wire.RECEIPT_TICKS]


@kernel
def close_ticks(ledger: Ledger, stats: Stats, rows: Array[Row], give_up_before_tick: int) -> None:
    """Write out, in order, the ticks that are confirmed or given up. The latter count as failed."""
    while ledger.open_tick < ledger.next_tick:
        slot = ledger.open_tick % wire.RECEIPT_TICKS
        if ledger.status[slot] != CONFIRMED:
            if ledger.open_tick >= give_up_before_tick and ledger.status[slot] != UNMEASURED:
                return
            stats.scored_ticks += 1
            stats.failed_ticks += 1
            stats.failed_output_ticks += 1
            stats.failed_unconfirmed += 1
            ledger.rows[slot].link_state = LINK_DOWN
        next_row(stats, rows)
        rows[(stats.rows_written - 1) % len(rows)] = ledger.rows[slot]
        stats.ticks += 1
        ledger.open_tick += 1


@kernel
def open_row(ledger: Ledger, stats: Stats, rows: Array[Row], tick: int, status: int) -> Row:
    """The row to fill for `tick`. Ticks skipped on the way repeat the row before them, and fail."""
    if ledger.next_tick == 0 or tick - ledger.next_tick > _MAX_SKIP_TICKS:
        close_ticks(ledger, stats, rows, tick)
        ledger.open_tick = ledger.next_tick = tick
    for opened_tick in range(ledger.next_tick, tick + 1):
        close_ticks(ledger, stats, rows, opened_tick + 1 - wire.RECEIPT_TICKS)
        slot = opened_tick % wire.RECEIPT_TICKS
        ledger.rows[slot] = ledger.rows[(opened_tick - 1) % wire.RECEIPT_TICKS]
        ledger.rows[slot].tick, ledger.rows[slot].packets = opened_tick, 0
        ledger.status[slot] = status if opened_tick == tick else UNMEASURED
        ledger.next_tick = opened_tick + 1
    return ledger.rows[tick % wire.RECEIPT_TICKS]


@kernel
def take_receipt(
    ledger: Ledger, stats: Stats, gate: Gate, weber: float, tick: int, receipt: NDArray[np.int32]
) -> None:
    row, status = ledger.rows[tick % wire.RECEIPT_TICKS], ledger.status[tick % wire.RECEIPT_TICKS]
    if not ledger.open_tick <= tick < ledger.next_tick or status in (CONFIRMED, UNMEASURED):
        return
    ledger.status[tick % wire.RECEIPT_TICKS] = CONFIRMED
    for axis in range(3):
        shown_steps = np.int64(receipt[wire.SHOWN + axis])
        row.shown_n[axis] = shown_steps / FORCE_STEPS_PER_N
        row.output_n[axis] = (shown_steps + receipt[wire.OUTPUT_OFFSET + axis]) / FORCE_STEPS_PER_N
    failed = score(stats, row, weber)
    congested = status != SUPPRESSED and (status == HELD_BACK or gate.protection.congested)
    stats.failed_by_estimation += failed and status == SUPPRESSED
    stats.failed_by_congestion += failed and congested
    stats.failed_by_loss += failed and status == COVERED and not congested
    arrived = min(max(receipt[wire.COPIES], 0), row.packets)
    stats.lost_packets += row.packets - arrived
    if tick > ledger.heard_tick:  # a receipt that had to be asked for again is old news of the link
        ledger.heard_tick = tick
        observe_outcome(gate.controller, failed, congested or (status == COVERED and not gate.guards_loss))
        if row.packets:
            observe_delivery(gate.protection, row.packets, arrived)


@kernel
def missing_receipts(ledger: Ledger, ended: bool) -> int:
    """How many ticks from `open_tick` on it takes to cover every receipt that is overdue."""
    stop_tick = ledger.next_tick if ended else ledger.heard_tick - _REORDER_TICKS
    while stop_tick > ledger.open_tick and ledger.status[(stop_tick - 1) % wire.RECEIPT_TICKS] == CONFIRMED:
        stop_tick -= 1
    return max(stop_tick - ledger.open_tick, 0)
