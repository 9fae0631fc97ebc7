"""The robot's endpoint. Each tick it applies a command, then decides whether to send the force.

A driver passes each command packet to `receive_commands`. Whenever `wake_time_ns` has come, it calls
`begin_step`, moves the robot to `motion_stage.target`, fills `force_n`, calls `finish_step`, and sends
`packet` as many times as that returns. Steps go on while the link is down, to bring the robot to rest.
"""

from typing import Annotated

from a2hapd.codec.fitter import Fitter, compose_update, observe
from a2hapd.codec.gate import Gate, configure_gate, decide, mean_sigma_n
from a2hapd.codec.predictor import Model
from a2hapd.codec.protection import MAX_PAUSE_TICKS, loss_rate, pause_ticks
from a2hapd.codec.replica import LOG_TICKS, NO_TICK, configure_replica, entry_at
from a2hapd.codec.rules import BOUNDED
from a2hapd.codec.state import take_update
from a2hapd.compiled import Array, Floats, Ints, Struct, Vector, kernel
from a2hapd.protocol import wire
from a2hapd.protocol.inbox import Inbox, clear_inbox, has_command, store_command, take_command
from a2hapd.protocol.ledger import (
    COVERED,
    HELD_BACK,
    SUPPRESSED,
    Ledger,
    close_ticks,
    missing_receipts,
    open_row,
    take_receipt,
)
from a2hapd.protocol.mirror import (
    Mirror,
    advance,
    begin_epoch,
    check_digest,
    clear_mirror,
    correct_command,
    is_unsure,
    take_report,
)
from a2hapd.protocol.playout import MAX_BUFFER_TICKS, CommandClock, early_ns, observe_command, slew
from a2hapd.protocol.settings import MAX_DELAY_TICKS, EndpointSettings
from a2hapd.protocol.telemetry import LINK_DOWN, LINK_POOR, LINK_UP, Row, Stats
from a2hapd.protocol.wire import (
    Block,
    Packet,
    begin_packet,
    datagram_bytes,
    put,
    read_block,
    restore_command,
    skip_block,
)
from a2hapd.safety.motion import MotionStage, configure_motion_stage, limit_motion
from a2hapd.units import COMMAND_SIZE, TICK_NS, TICK_S, VELOCITY
from a2hapd.vectors import all_finite, bound_n, copy, distance, fill

_MAX_CATCH_UP_TICKS = 20  # after a longer stall of this process, the ticks missed are skipped
_GIVE_UP_TICKS = 120  # without commands for this long, no more force is sent, and the operator fades
_CLOSING_KEEPALIVE_TICKS = 10
_CLOSING_TICKS = 2 * MAX_DELAY_TICKS  # how long the last receipts are waited for
_NEVER = 2**31


class Teleoperator(Struct):
    force_n: Vector
    motion_stage: MotionStage
    packet: Packet
    stats: Stats
    finished: bool

    tick: int  # of the step under way, or of the last one that played a tick
    playing: bool  # the step under way plays a tick, and does not just keep the robot safe
    next_tick: int
    session_ticks: int  # this side's own limit
    end_tick: int
    final_tick: int  # the operator's last tick, once it has said so
    stepped_ns: int
    clock: CommandClock

    command: Annotated[Floats, COMMAND_SIZE]
    missing_ticks: int
    too_slow: bool
    sent_tick: int
    retry_tick: int  # no update before this one
    keyframe_tick: int  # no keyframe for its own sake before this one

    block: Block
    gate: Gate
    fitter: Fitter
    inbox: Inbox
    mirror: Mirror
    ledger: Ledger


def configure_teleoperator(
    teleoperator: Teleoperator, settings: EndpointSettings, ticks: int | None, start: Floats | None, seed: int
) -> None:
    """`ticks` is how many to play, or None for no end. `start` is the robot's pose, or None for a trace.

    Call `begin_session` next.
    """
    configure_replica(teleoperator.mirror.replica, settings)
    configure_gate(teleoperator.gate, settings, seed)
    configure_motion_stage(teleoperator.motion_stage, settings.safety, start)
    teleoperator.session_ticks = wire.MAX_TICK if ticks is None else ticks


@kernel
def begin_session(teleoperator: Teleoperator, rows: Array[Row]) -> None:
    """Forget the last operator: the next may count its ticks from anywhere."""
    ledger = teleoperator.ledger
    close_ticks(ledger, teleoperator.stats, rows, ledger.next_tick)
    ledger.open_tick = ledger.next_tick = 0
    ledger.heard_tick = -1
    clear_inbox(teleoperator.inbox)
    clear_mirror(teleoperator.mirror)
    teleoperator.clock.started = teleoperator.too_slow = teleoperator.finished = False
    teleoperator.next_tick = teleoperator.sent_tick = NO_TICK
    teleoperator.retry_tick = teleoperator.keyframe_tick = NO_TICK
    teleoperator.final_tick = wire.MAX_TICK
    teleoperator.missing_ticks = _NEVER


@kernel
def receive_commands(teleoperator: Teleoperator, words: Ints, now_ns: int) -> None:
    stats, block, mirror = teleoperator.stats, teleoperator.block, teleoperator.mirror
    receipts_at = skip_block(words, wire.COMMAND_HEADER)
    repairs_at = skip_block(words, receipts_at)
    if skip_block(words, repairs_at) != len(words):
        stats.rejected_packets += 1
        return
    read_block(words, wire.COMMAND_HEADER, block)
    if block.newest_tick >= 0 and teleoperator.final_tick == wire.MAX_TICK:
        stats.command_packets += 1
        stats.command_bytes += datagram_bytes(words)
    if block.newest_tick >= teleoperator.inbox.newest_tick:
        teleoperator.too_slow = words[wire.COMMAND_FLAGS] & wire.TOO_SLOW != 0
    if words[wire.COMMAND_FLAGS] & wire.FINAL:
        teleoperator.final_tick = block.newest_tick
    _take_commands(teleoperator, now_ns)

    for start in (repairs_at, receipts_at):
        read_block(words, start, block)
        for age in range(block.count - 1, -1, -1):
            tick, weber = block.newest_tick - age, mirror.replica.rules.weber
            take_receipt(teleoperator.ledger, stats, teleoperator.gate, weber, tick, block.rows[age])
    if block.count and block.newest_tick > mirror.reported_tick and teleoperator.clock.started:
        feedback_ticks = max(teleoperator.next_tick - block.newest_tick, 1)
        teleoperator.gate.protection.feedback_ticks = feedback_ticks
        stats.playout_delay_ticks = teleoperator.inbox.newest_tick - block.newest_tick
    take_report(mirror, block.newest_tick, words[wire.HELD_MASK])
    check_digest(mirror, stats, words[wire.SETTLED_TICK], words[wire.DIGEST])


@kernel
def _take_commands(teleoperator: Teleoperator, now_ns: int) -> None:
    block, inbox, clock = teleoperator.block, teleoperator.inbox, teleoperator.clock
    first_new_tick = max(inbox.newest_tick + 1, block.newest_tick - block.count + 1)
    for age in range(block.count):
        tick = block.newest_tick - age
        if store_command(inbox, tick, block.rows[age]) and tick < teleoperator.next_tick:
            teleoperator.stats.late_packets += tick >= 0
            correct_command(teleoperator.mirror, tick, block.rows[age])
    if first_new_tick <= block.newest_tick:
        if teleoperator.next_tick == NO_TICK:
            teleoperator.end_tick = max(block.newest_tick, 0) + teleoperator.session_ticks
        if block.newest_tick - teleoperator.next_tick > MAX_BUFFER_TICKS:
            teleoperator.next_tick, clock.started = block.newest_tick, False
        # After a gap, only the newest command says how late the path is.
        contiguous = clock.started and has_command(inbox, first_new_tick - 1)
        observe_command(clock, first_new_tick if contiguous else block.newest_tick, now_ns)


@kernel
def _play_time_ns(teleoperator: Teleoperator) -> int:
    clock, tick = teleoperator.clock, teleoperator.next_tick
    return clock.origin_ns + tick * TICK_NS - early_ns(clock) * has_command(teleoperator.inbox, tick)


@kernel
def _is_waiting(teleoperator: Teleoperator) -> bool:
    """Whether no tick is due soon: there is no link, or its delay has just grown."""
    return (
        not teleoperator.clock.started or _play_time_ns(teleoperator) > teleoperator.stepped_ns + 3 * TICK_NS
    )


@kernel
def wake_time_ns(teleoperator: Teleoperator) -> int:
    return teleoperator.stepped_ns + TICK_NS if _is_waiting(teleoperator) else _play_time_ns(teleoperator)


@kernel
def begin_step(teleoperator: Teleoperator, now_ns: int) -> None:
    inbox, stats = teleoperator.inbox, teleoperator.stats
    teleoperator.playing = not _is_waiting(teleoperator)
    if teleoperator.playing:
        overdue_ticks = (now_ns - teleoperator.clock.origin_ns) // TICK_NS - teleoperator.next_tick
        skipped_ticks = overdue_ticks if overdue_ticks > _MAX_CATCH_UP_TICKS else 0
        teleoperator.tick = teleoperator.next_tick + skipped_ticks
        teleoperator.next_tick = teleoperator.tick + 1
        teleoperator.stepped_ns = now_ns
        stats.late_ticks += skipped_ticks + (overdue_ticks >= 1 and teleoperator.tick >= 0)
        slew(teleoperator.clock)
        take_command(inbox, teleoperator.tick)
    else:
        teleoperator.stepped_ns = max(teleoperator.stepped_ns + TICK_NS, now_ns - TICK_NS // 2)
    age_ticks = teleoperator.tick - inbox.latest_tick
    usable = teleoperator.playing and not teleoperator.too_slow and not inbox.latest[wire.ABSENT]
    if usable and teleoperator.tick < teleoperator.end_tick and age_ticks <= teleoperator.missing_ticks:
        teleoperator.missing_ticks = age_ticks
        restore_command(inbox.latest, teleoperator.command)
    else:
        teleoperator.missing_ticks = min(teleoperator.missing_ticks + 1, _NEVER)
    limited = limit_motion(teleoperator.motion_stage, teleoperator.command, teleoperator.missing_ticks)
    stats.limited_ticks += (
        limited and teleoperator.playing and 0 <= teleoperator.tick <= _last_tick(teleoperator)
    )
    stats.safety_state = teleoperator.motion_stage.state


@kernel
def _last_tick(teleoperator: Teleoperator) -> int:
    return min(teleoperator.end_tick - 1, teleoperator.final_tick)


@kernel
def finish_step(teleoperator: Teleoperator, model: Model, rows: Array[Row]) -> int:
    """Return how many copies of `packet` to send."""
    tick, stats = teleoperator.tick, teleoperator.stats
    silent = not teleoperator.playing or tick - teleoperator.inbox.latest_tick > _GIVE_UP_TICKS
    stats.link_state = LINK_DOWN if silent else LINK_POOR if teleoperator.gate.protection.poor else LINK_UP
    if not teleoperator.playing:
        return 0
    if tick < 0:
        _pack_force(teleoperator, 0)  # a probe, by which the operator sizes its buffer
        return 1
    if tick > _last_tick(teleoperator):
        return _close(teleoperator, rows)
    copies = _encode_force(teleoperator, model, rows, not silent and all_finite(teleoperator.force_n))
    heartbeat_ticks = teleoperator.mirror.replica.rules.heartbeat_ticks
    if copies == 0 and 0 < 2 * heartbeat_ticks <= tick - teleoperator.sent_tick:
        _pack_force(teleoperator, wire.KEEPALIVE)  # keeps a path through NAT open, but not the force on
        copies = 1
    _count_tick(teleoperator, copies)
    return copies


@kernel
def _encode_force(teleoperator: Teleoperator, model: Model, rows: Array[Row], may_send: bool) -> int:
    tick, mirror, gate, true_n = (
        teleoperator.tick,
        teleoperator.mirror,
        teleoperator.gate,
        teleoperator.force_n,
    )
    state, rules, entry = mirror.replica.state, mirror.replica.rules, entry_at(mirror.replica, tick)
    advance(mirror, model, teleoperator.inbox, tick)
    copies, held_back = 0, False
    if may_send:
        observe(teleoperator.fitter, model, state.predictor, entry.command, true_n)
        forced = mirror.lost and tick >= teleoperator.keyframe_tick
        copies = decide(gate, rules, state, true_n, forced, is_unsure(mirror))
        held_back = copies > 0 and tick < teleoperator.retry_tick and gate.protection.lost_in_a_row > 0
    wrong = distance(true_n, state.predictor.shown_n) > bound_n(state.predictor.shown_n, rules.weber)
    status = HELD_BACK if held_back else SUPPRESSED if wrong and copies == 0 and may_send else COVERED
    row = open_row(teleoperator.ledger, teleoperator.stats, rows, tick, status)
    row.sigma_n = mean_sigma_n(state.predictor.sigma_n)
    if copies and not held_back:
        row.packets = 1 if teleoperator.missing_ticks > wire.MIN_DEPTH else copies
        _send_update(teleoperator, model)
    copy(teleoperator.command, row.position_m)
    copy(teleoperator.command[VELOCITY:], row.velocity_m_s)
    if all_finite(true_n):
        copy(true_n, row.force_n)
    copy(state.predictor.shown_n, row.shown_n)  # until a receipt says what was played
    row.link_state = teleoperator.stats.link_state
    teleoperator.stats.sigma_n = row.sigma_n
    return row.packets


@kernel
def _send_update(teleoperator: Teleoperator, model: Model) -> None:
    tick, mirror, protection = teleoperator.tick, teleoperator.mirror, teleoperator.gate.protection
    state, rules, entry = mirror.replica.state, mirror.replica.rules, entry_at(mirror.replica, tick)
    entry.keyframe = mirror.lost
    flags = wire.KEYFRAME * mirror.lost | wire.MISMATCH * mirror.mismatched
    if entry.keyframe:
        teleoperator.stats.resyncs += teleoperator.stats.updates > 0
        begin_epoch(mirror, model, teleoperator.inbox)
        pause = pause_ticks(protection, mirror.unconfirmed_keyframes, tick)
        teleoperator.keyframe_tick = tick + max(pause, MAX_PAUSE_TICKS * is_unsure(mirror))
    if rules.policy == BOUNDED and rules.protected:
        teleoperator.retry_tick = tick + pause_ticks(protection, protection.lost_in_a_row, tick)
    compose_update(teleoperator.fitter, model, state.predictor, teleoperator.force_n, entry.update)
    fill(entry.update.words[entry.update.size :], 0)
    take_update(state, model, entry.update)
    entry.update_tick = tick
    mirror.sent[tick % LOG_TICKS] = True
    teleoperator.stats.updates += 1
    _pack_force(teleoperator, flags)
    for word in entry.update.words[: entry.update.size]:
        put(teleoperator.packet, word)


@kernel
def _pack_force(teleoperator: Teleoperator, flags: int) -> None:
    packet, ledger, tick = teleoperator.packet, teleoperator.ledger, teleoperator.tick
    missing = missing_receipts(ledger, tick > _last_tick(teleoperator))
    begin_packet(packet)
    put(packet, tick)
    put(packet, flags | wire.POOR * teleoperator.gate.protection.poor)
    put(packet, teleoperator.inbox.depth)
    put(packet, tick - ledger.open_tick if missing else 0)
    put(packet, missing)
    teleoperator.sent_tick = tick


@kernel
def _close(teleoperator: Teleoperator, rows: Array[Row]) -> int:
    """Past the last tick: wait for the last receipts, and ask for those that went missing."""
    ledger, last_tick = teleoperator.ledger, _last_tick(teleoperator)
    waited_ticks = teleoperator.tick - last_tick
    ledger.next_tick = min(ledger.next_tick, last_tick + 1)  # ticks played before the end was known
    close_ticks(ledger, teleoperator.stats, rows, ledger.next_tick if waited_ticks > _CLOSING_TICKS else 0)
    teleoperator.finished = ledger.open_tick >= ledger.next_tick
    if teleoperator.finished or waited_ticks % _CLOSING_KEEPALIVE_TICKS:
        return 0
    _pack_force(teleoperator, wire.KEEPALIVE)
    return 1


@kernel
def _count_tick(teleoperator: Teleoperator, copies: int) -> None:
    stats, packet, gate = teleoperator.stats, teleoperator.packet, teleoperator.gate
    stats.suppressed_ticks += copies == 0
    if copies:
        stats.force_packets += copies
        stats.repeated_packets += copies - 1
        stats.force_bytes += copies * datagram_bytes(packet.words[: packet.size])
    stats.loss_rate, stats.congested = loss_rate(gate.protection), gate.protection.congested
    stats.controller_decay = gate.controller.decay_per_tick
    stats.controller_sigma_base_n = gate.controller.sigma_base_n
    stats.jitter_s = teleoperator.clock.jitter_ns / TICK_NS * TICK_S
