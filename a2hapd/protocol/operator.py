"""The person's endpoint. Each tick it plays the force of an earlier tick, then sends a command.

A driver fills `command` (and `true_n`, if it knows that), calls `run_tick`, gives the device
`force_stage.output_n` and sends `packet`. It passes each force packet to `receive_force`.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.gate import mean_sigma_n
from a2hapd.codec.lead import Lead, look_ahead
from a2hapd.codec.predictor import UPDATE_WORDS, Model, force_steps
from a2hapd.codec.replica import (
    LOG_TICKS,
    Replica,
    amend,
    configure_replica,
    entry_at,
    is_current_before,
    rehearse,
    snapshot_at,
    step,
)
from a2hapd.codec.state import digest
from a2hapd.compiled import Array, Floats, Ints, Struct, Vector, kernel
from a2hapd.protocol import wire
from a2hapd.protocol.playout import ForceBuffer, follow_round_trip, observe_round_trip
from a2hapd.protocol.scoring import score
from a2hapd.protocol.settings import MAX_DELAY_TICKS, EndpointSettings
from a2hapd.protocol.telemetry import LINK_DOWN, LINK_POOR, LINK_UP, Row, Stats, next_row
from a2hapd.protocol.wire import Packet, begin_packet, datagram_bytes, put, put_block, quantise_command
from a2hapd.safety.force import FORCE_FADING, FORCE_OFF, ForceStage, configure_force_stage, limit_force
from a2hapd.units import COMMAND_SIZE, POSITION_STEPS_PER_M, TICK_NS, TICK_S, VELOCITY, VELOCITY_STEPS_PER_M_S
from a2hapd.vectors import all_finite, copy, fill, norm

_LINGER_TICKS = 40  # after the last tick and two round trips, for the last receipts to get through


class Operator(Struct):
    command: Annotated[Floats, COMMAND_SIZE]
    true_n: Vector  # NaN unless both sides play the same trace
    force_stage: ForceStage
    packet: Packet
    stats: Stats
    finished: bool

    tick: int  # the next to run
    end_tick: int
    origin_ns: int  # when tick 0 is due; the driver sets it
    buffer: ForceBuffer
    linger_ticks: int

    first_update_tick: int
    newest_force_tick: int
    held_mask: int  # bit k: the log has the update of the tick played k ticks ago
    poor: bool
    depth: int
    repair_tick: int
    repair_end_tick: int

    live: bool
    leads: bool
    lead: Lead
    replica: Replica
    commands: Annotated[NDArray[np.int32], LOG_TICKS, wire.COMMAND_WIDTH]
    true_forces_n: Annotated[Floats, LOG_TICKS, 3]
    copies_held: Annotated[NDArray[np.int32], LOG_TICKS]
    receipts: Annotated[NDArray[np.int32], wire.RECEIPT_TICKS, wire.RECEIPT_WIDTH]


def configure_operator(operator: Operator, settings: EndpointSettings, ticks: int | None, live: bool) -> None:
    """`ticks` is how many to play, or None for no end. `live` says that the device is not a trace."""
    configure_replica(operator.replica, settings)
    passivity = settings.passivity.for_device(live)
    configure_force_stage(operator.force_stage, settings.safety, passivity, settings.max_silence_ms)
    operator.true_n[:] = math.nan
    operator.tick = wire.FIRST_TICK
    operator.end_tick = wire.MAX_TICK if ticks is None else ticks
    operator.buffer.fixed = settings.playout_delay_ms is not None
    operator.buffer.delay_ticks = settings.playout_delay_ms or MAX_DELAY_TICKS
    operator.first_update_tick = wire.MAX_TICK
    operator.newest_force_tick = wire.FIRST_TICK - 1
    operator.depth = wire.MIN_DEPTH
    operator.live, operator.leads = live, settings.lead


@kernel
def run_tick(operator: Operator, model: Model, rows: Array[Row]) -> None:
    _log_command(operator)
    replica = operator.replica
    follow_round_trip(operator.buffer, operator.tick, replica.next_tick > 0)
    stop_tick = min(operator.tick - operator.buffer.delay_ticks + 1, operator.end_tick)
    first_tick = replica.next_tick
    while replica.next_tick < stop_tick:  # once, except while the delay changes
        if replica.next_tick > first_tick:
            _report_tick(operator, rows)
        _play_tick(operator, model)
    _limit_output(operator)
    if replica.next_tick > first_tick:
        _report_tick(operator, rows)
    elif first_tick == 0:
        rehearse(replica, model)
    _pack_commands(operator)
    operator.tick += 1
    operator.linger_ticks += replica.next_tick == operator.end_tick
    lingered = operator.linger_ticks > 2 * operator.buffer.delay_ticks + _LINGER_TICKS
    operator.finished = lingered and norm(operator.force_stage.output_n) == 0


@kernel
def _log_command(operator: Operator) -> None:
    if operator.tick < operator.end_tick:
        row = operator.commands[operator.tick % LOG_TICKS]
        # A hand whose force has faded sinks into what it touched, so the robot must not follow it.
        stage = operator.force_stage
        started = operator.tick > operator.buffer.delay_ticks + stage.fade_after_ticks
        numb = operator.live and started and stage.state in (FORCE_OFF, FORCE_FADING)
        row[wire.ABSENT] = numb or not all_finite(operator.command)
        if row[wire.ABSENT]:
            copy(operator.commands[(operator.tick - 1) % LOG_TICKS], row[: wire.ABSENT])
        else:
            quantise_command(operator.command, row)
        copy(operator.true_n, operator.true_forces_n[operator.tick % LOG_TICKS])


@kernel
def _play_tick(operator: Operator, model: Model) -> None:
    replica, tick = operator.replica, operator.replica.next_tick
    entry = entry_at(replica, tick)
    copy(operator.commands[tick % LOG_TICKS], entry.command)
    step(replica, model)
    operator.held_mask = (operator.held_mask << 1 | (entry.update_tick == tick)) & (2**wire.MASK_TICKS - 1)
    if operator.leads:
        newest_tick = min(operator.tick, operator.end_tick - 1)
        newest_command = operator.commands[newest_tick % LOG_TICKS]
        look_ahead(operator.lead, model, replica.state.predictor, newest_command, newest_tick - tick)


@kernel
def _limit_output(operator: Operator) -> None:
    state, stats = operator.replica.state, operator.stats
    heartbeat_ticks = operator.replica.rules.heartbeat_ticks
    playing = operator.first_update_tick < operator.replica.next_tick and operator.linger_ticks == 0
    poor = operator.poor or operator.buffer.round_trip > MAX_DELAY_TICKS
    usable = playing and not poor and all_finite(operator.command)
    wanted_n = operator.lead.force_n if operator.leads else state.predictor.shown_n
    stats.limited_ticks += playing & limit_force(
        operator.force_stage, wanted_n, state.reference_n, state.silence_ticks, usable, operator.command
    )
    silent = not playing or 0 < 2 * heartbeat_ticks < state.silence_ticks
    if operator.linger_ticks == 0:
        stats.link_state = LINK_DOWN if silent else LINK_POOR if poor else LINK_UP
    stats.safety_state = operator.force_stage.state


@kernel
def _report_tick(operator: Operator, rows: Array[Row]) -> None:
    """Write the row and the receipt for the tick just played."""
    tick, predictor, stats = operator.replica.next_tick - 1, operator.replica.state.predictor, operator.stats
    command, receipt = operator.commands[tick % LOG_TICKS], operator.receipts[tick % wire.RECEIPT_TICKS]
    updated = operator.held_mask & 1
    row = next_row(stats, rows)
    row.tick, row.packets, row.link_state = tick, updated, stats.link_state
    row.sigma_n = stats.sigma_n = mean_sigma_n(predictor.sigma_n)
    copy(operator.true_forces_n[tick % LOG_TICKS], row.force_n)
    copy(predictor.shown_n, row.shown_n)
    copy(operator.force_stage.output_n, row.output_n)
    for axis in range(3):
        row.position_m[axis] = command[axis] / POSITION_STEPS_PER_M
        row.velocity_m_s[axis] = command[VELOCITY + axis] / VELOCITY_STEPS_PER_M_S
        receipt[wire.SHOWN + axis] = force_steps(row.shown_n[axis])
        receipt[wire.OUTPUT_OFFSET + axis] = force_steps(row.output_n[axis]) - receipt[wire.SHOWN + axis]
    receipt[wire.COPIES] = operator.copies_held[tick % LOG_TICKS] if updated else 0
    stats.ticks += 1
    stats.playout_delay_ticks = operator.buffer.delay_ticks
    if all_finite(row.force_n):
        score(stats, row, operator.replica.rules.weber)


@kernel
def _pack_commands(operator: Operator) -> None:
    packet, replica = operator.packet, operator.replica
    newest_tick, played_tick = min(operator.tick, operator.end_tick - 1), replica.next_tick - 1
    settled_tick = played_tick - wire.LATE_TICKS
    declares = settled_tick > 0 and played_tick % wire.DIGEST_TICKS == 0
    declares = declares and is_current_before(replica, settled_tick)
    final, too_slow = newest_tick == operator.end_tick - 1, operator.buffer.round_trip > MAX_DELAY_TICKS
    begin_packet(packet)
    put(packet, wire.FINAL * final | wire.TOO_SLOW * too_slow)
    put(packet, operator.held_mask)
    put(packet, settled_tick if declares else 0)
    put(packet, digest(snapshot_at(replica, settled_tick)) if declares else 0)
    put_block(packet, operator.commands, newest_tick, min(operator.depth, newest_tick + 1 - wire.FIRST_TICK))
    put_block(packet, operator.receipts, played_tick, min(operator.depth, played_tick + 1))
    # The newest of the receipts asked for go first: the oldest may no longer be in the ring.
    wanted = operator.repair_end_tick - max(operator.repair_tick, played_tick + 1 - wire.RECEIPT_TICKS)
    count = min(max(wanted, 0), wire.MAX_DEPTH)
    newest_wanted = operator.repair_end_tick - 1 if count else 0
    operator.repair_end_tick -= put_block(packet, operator.receipts, newest_wanted, count)
    if 0 <= operator.tick < operator.end_tick:
        operator.stats.command_packets += 1
        operator.stats.command_bytes += datagram_bytes(packet.words[: packet.size])


@kernel
def receive_force(operator: Operator, words: Ints, now_ns: int) -> None:
    stats, update_size = operator.stats, len(words) - wire.FORCE_HEADER
    sized = update_size == 0 or 3 <= update_size <= UPDATE_WORDS
    if not (sized and wire.FIRST_TICK <= words[wire.FORCE_TICK] <= wire.MAX_TICK):
        stats.rejected_packets += 1
        return
    tick, flags = words[wire.FORCE_TICK], words[wire.FORCE_FLAGS]
    if 0 <= tick < operator.end_tick:
        stats.force_packets += 1
        stats.force_bytes += datagram_bytes(words)
    # A packet that waited for this process, or left on a free-running clock, does not time the link.
    on_schedule = now_ns < operator.origin_ns + operator.tick * TICK_NS + TICK_NS // 2
    if on_schedule and tick != operator.buffer.last_tick and not flags & wire.KEEPALIVE:
        observe_round_trip(operator.buffer, tick, (now_ns - operator.origin_ns) / TICK_NS - tick)
        stats.round_trip_s = operator.buffer.round_trip * TICK_S
        stats.jitter_s = math.sqrt(operator.buffer.variance) * TICK_S
    if tick > operator.newest_force_tick:
        operator.newest_force_tick = tick
        operator.poor = flags & wire.POOR != 0
        operator.depth = min(max(words[wire.DEPTH], wire.MIN_DEPTH), wire.MAX_DEPTH)
        operator.repair_tick = max(tick - words[wire.REPAIR_AGE], 0)
        repair_end_tick = operator.repair_tick + words[wire.REPAIR_COUNT]
        operator.repair_end_tick = min(repair_end_tick, operator.replica.next_tick)
    if update_size and tick >= 0:
        _take_update(operator, tick, words[wire.FORCE_HEADER :], flags)


@kernel
def _take_update(operator: Operator, tick: int, words: Ints, flags: int) -> None:
    entry, age = entry_at(operator.replica, tick), operator.replica.next_tick - 1 - tick
    if entry.update_tick == tick:
        operator.copies_held[tick % LOG_TICKS] += 1
        return
    operator.stats.late_packets += age >= 0
    if not 2 * wire.LATE_TICKS - LOG_TICKS < age < wire.LATE_TICKS:
        return
    entry.update_tick, entry.keyframe, entry.update.size = tick, flags & wire.KEYFRAME != 0, len(words)
    fill(entry.update.words, 0)
    copy(words, entry.update.words[: len(words)])
    operator.copies_held[tick % LOG_TICKS] = 1
    operator.stats.updates += 1
    operator.stats.resyncs += entry.keyframe and operator.first_update_tick < tick
    operator.stats.digest_mismatches += flags & wire.MISMATCH != 0
    operator.first_update_tick = min(operator.first_update_tick, tick)
    if age >= 0:
        operator.held_mask |= 1 << age
        amend(operator.replica, tick)
