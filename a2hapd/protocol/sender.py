"""The teleoperator's half of a tick that follows the robot's: from a measured force to a packet, or none."""

from typing import Annotated

from a2hapd.codec.fitter import Fitter, compose_update, observe
from a2hapd.codec.gate import Gate, decide, mean_sigma_n
from a2hapd.codec.predictor import Model
from a2hapd.codec.protection import MAX_PAUSE_TICKS, pause_ticks, scatter_ticks
from a2hapd.codec.replica import LOG_TICKS, entry_at
from a2hapd.codec.rules import BOUNDED
from a2hapd.codec.state import take_update
from a2hapd.compiled import Array, Floats, Struct, Vector, kernel
from a2hapd.protocol import wire
from a2hapd.protocol.inbox import Inbox
from a2hapd.protocol.ledger import COVERED, HELD_BACK, SUPPRESSED, Ledger, missing_receipts, open_row
from a2hapd.protocol.mirror import Mirror, advance, begin_epoch, is_unsure
from a2hapd.protocol.scoring import is_wrong
from a2hapd.protocol.telemetry import Row, Stats
from a2hapd.protocol.wire import Packet, begin_packet, datagram_bytes, put
from a2hapd.units import COMMAND_SIZE, VELOCITY
from a2hapd.vectors import all_finite, copy, fill


class Sender(Struct):
    tick: int  # the one being played, or the last that was
    command: Annotated[Floats, COMMAND_SIZE]
    missing_ticks: int  # since the robot had a command of its own tick
    force_n: Vector
    packet: Packet
    stats: Stats

    sent_tick: int
    retry_tick: int  # after losses, no update before this one
    sent_urgent: bool  # the loss of updates that could wait must not delay the first that cannot
    keyframe_tick: int  # no keyframe for its own sake before this one

    gate: Gate
    fitter: Fitter
    inbox: Inbox
    mirror: Mirror
    ledger: Ledger


@kernel
def send_force(sender: Sender, model: Model, rows: Array[Row], linked: bool) -> int:
    """Return how many copies of `packet` to send for this tick."""
    tick = sender.tick
    copies = _encode_force(sender, model, rows, linked and all_finite(sender.force_n))
    heartbeat_ticks = sender.mirror.replica.rules.heartbeat_ticks
    if copies == 0 and 0 < 2 * heartbeat_ticks <= tick - sender.sent_tick:
        pack_header(sender, wire.KEEPALIVE, False)  # keeps a path through NAT open, but not the force on
        copies = 1
    _count_tick(sender, copies)
    return copies


@kernel
def _encode_force(sender: Sender, model: Model, rows: Array[Row], may_send: bool) -> int:
    tick, mirror, gate, true_n = (sender.tick, sender.mirror, sender.gate, sender.force_n)
    state, rules, entry = mirror.replica.state, mirror.replica.rules, entry_at(mirror.replica, tick)
    was_in_step = not mirror.lost
    advance(mirror, model, sender.inbox, tick)
    if was_in_step and mirror.lost:  # an outage does this to a whole cell at once
        scatter = scatter_ticks(gate.protection, MAX_PAUSE_TICKS, tick)
        sender.keyframe_tick = max(sender.keyframe_tick, tick + scatter)
    copies, held_back = 0, False
    if may_send:
        observe(sender.fitter, model, entry.command, true_n)
        forced = mirror.lost and tick >= sender.keyframe_tick
        copies = decide(gate, rules, state, true_n, forced, is_unsure(mirror))
        paused = tick < sender.retry_tick and gate.protection.lost_in_a_row > 0
        held_back = copies > 0 and paused and (sender.sent_urgent or not gate.urgent)
    wrong = is_wrong(true_n, state.predictor.shown_n, rules.weber)
    status = HELD_BACK if held_back else SUPPRESSED if wrong and copies == 0 and may_send else COVERED
    row = open_row(sender.ledger, sender.stats, rows, tick, status)
    row.sigma_n = mean_sigma_n(state.predictor.sigma_n)
    if copies and not held_back:
        row.packets = 1 if sender.missing_ticks > wire.MIN_DEPTH else copies
        _send_update(sender, model)
    copy(sender.command, row.position_m)
    copy(sender.command[VELOCITY:], row.velocity_m_s)
    if all_finite(true_n):
        copy(true_n, row.force_n)
    copy(state.predictor.shown_n, row.shown_n)  # until a receipt says what was played
    row.link_state = sender.stats.link_state
    sender.stats.sigma_n = row.sigma_n
    return row.packets


@kernel
def _send_update(sender: Sender, model: Model) -> None:
    tick, mirror, protection = sender.tick, sender.mirror, sender.gate.protection
    state, rules, entry = mirror.replica.state, mirror.replica.rules, entry_at(mirror.replica, tick)
    entry.keyframe = mirror.lost
    flags = wire.KEYFRAME * mirror.lost | wire.MISMATCH * mirror.mismatched
    if entry.keyframe:
        sender.stats.resyncs += sender.stats.updates > 0
        begin_epoch(mirror, model, sender.inbox)
        pause = pause_ticks(protection, mirror.unconfirmed_keyframes, tick)
        sender.keyframe_tick = tick + max(pause, MAX_PAUSE_TICKS * is_unsure(mirror))
    if rules.policy == BOUNDED and rules.protected:
        sender.retry_tick = tick + pause_ticks(protection, protection.lost_in_a_row, tick)
        sender.sent_urgent = sender.gate.urgent
    compose_update(sender.fitter, model, sender.force_n, entry.update)
    fill(entry.update.words[entry.update.size :], 0)
    take_update(state, model, entry.update)
    entry.update_tick = tick
    mirror.sent[tick % LOG_TICKS] = True
    sender.stats.updates += 1
    pack_header(sender, flags, False)
    for word in entry.update.words[: entry.update.size]:
        put(sender.packet, word)


@kernel
def pack_header(sender: Sender, flags: int, ended: bool) -> None:
    packet, ledger, tick = sender.packet, sender.ledger, sender.tick
    missing = missing_receipts(ledger, ended)
    begin_packet(packet)
    put(packet, tick)
    put(packet, flags | wire.POOR * sender.gate.protection.poor)
    put(packet, sender.inbox.depth)
    put(packet, tick - ledger.open_tick if missing else 0)
    put(packet, missing)
    sender.sent_tick = tick


@kernel
def _count_tick(sender: Sender, copies: int) -> None:
    stats, packet, gate = sender.stats, sender.packet, sender.gate
    stats.suppressed_ticks += copies == 0
    if copies:
        stats.force_packets += copies
        stats.repeated_packets += copies - 1
        stats.force_bytes += copies * datagram_bytes(packet.words[: packet.size])
    stats.loss_rate, stats.congested = gate.protection.mean_loss, gate.protection.congested
    stats.controller_decay = gate.controller.decay_per_tick
    stats.controller_sigma_base_n = gate.controller.sigma_base_n
