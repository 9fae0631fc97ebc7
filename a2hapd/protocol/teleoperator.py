"""The robot's endpoint. Each tick it applies a command, then decides whether to send the force.

A driver passes each command packet to `receive_commands`. Whenever `wake_time_ns` has come, it calls
`begin_step`, moves the robot to `motion_stage.target`, fills `force_n`, calls `finish_step`, and sends
`packet` as many times as that returns. Steps go on while the link is down, to bring the robot to rest.
"""

from a2hapd.codec.gate import configure_gate
from a2hapd.codec.predictor import Model
from a2hapd.codec.replica import NO_TICK, configure_replica, rehearse
from a2hapd.compiled import Array, Floats, Ints, kernel
from a2hapd.protocol import wire
from a2hapd.protocol.inbox import clear_inbox, has_command, store_command, take_command
from a2hapd.protocol.ledger import close_ticks, take_receipt
from a2hapd.protocol.mirror import check_digest, clear_mirror, correct_command, take_report
from a2hapd.protocol.playout import MAX_BUFFER_TICKS, CommandClock, early_ns, observe_command, slew
from a2hapd.protocol.sender import Sender, pack_header, send_force
from a2hapd.protocol.settings import MAX_DELAY_TICKS, EndpointSettings
from a2hapd.protocol.telemetry import LINK_DOWN, LINK_POOR, LINK_UP, Row
from a2hapd.protocol.wire import Block, datagram_bytes, read_block, restore_command, skip_block
from a2hapd.safety.motion import MotionStage, configure_motion_stage, limit_motion
from a2hapd.units import TICK_NS
from a2hapd.vectors import all_finite

_MAX_CATCH_UP_TICKS = 20  # after a longer stall of this process, the ticks missed are skipped
_GIVE_UP_TICKS = 120  # without commands for this long, no more force is sent, and the operator fades
_CLOSING_KEEPALIVE_TICKS = 10
_CLOSING_TICKS = 2 * MAX_DELAY_TICKS  # how long the last receipts are waited for
_NEVER = 2**31


class Teleoperator(Sender):
    motion_stage: MotionStage
    finished: bool

    playing: bool  # the step under way plays a tick, and does not just keep the robot safe
    next_tick: int
    session_ticks: int  # this side's own limit
    end_tick: int
    final_tick: int  # the operator's last tick, once it has said so
    too_slow: bool
    stepped_ns: int
    clock: CommandClock
    block: Block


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
        if teleoperator.final_tick == wire.MAX_TICK:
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
        stats.jitter_s = teleoperator.clock.jitter_ns / 1e9
        take_command(inbox, teleoperator.tick)
    else:
        teleoperator.stepped_ns = max(teleoperator.stepped_ns + TICK_NS, now_ns - TICK_NS // 2)
    age_ticks = teleoperator.tick - inbox.latest_tick
    usable = teleoperator.playing and not teleoperator.too_slow and not inbox.latest[wire.ABSENT]
    usable &= all_finite(teleoperator.force_n)  # a robot that reports nothing may not be following either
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
        rehearse(teleoperator.mirror.replica, model)
        pack_header(teleoperator, 0, False)  # a probe, by which the operator sizes its buffer
        return 1
    if tick > _last_tick(teleoperator):
        return _close(teleoperator, rows)
    return send_force(teleoperator, model, rows, not silent)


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
    pack_header(teleoperator, wire.KEEPALIVE, True)
    return 1
