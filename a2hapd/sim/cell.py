"""A cell in virtual time: each user's two endpoints, as the daemons run them, and the radio between.

Operators tick on the cell's whole milliseconds. Teleoperators step in between, when their own
clocks say so. All that is sent within a millisecond competes for that millisecond's blocks.
"""

from typing import Annotated, NamedTuple

from a2hapd.codec.predictor import Model
from a2hapd.codec.protection import MAX_COPIES
from a2hapd.codec.replica import entry_at
from a2hapd.compiled import Array, Floats, Ints, Struct, kernel
from a2hapd.protocol import wire
from a2hapd.protocol.operator import Operator, receive_force, run_tick
from a2hapd.protocol.scoring import is_wrong
from a2hapd.protocol.telemetry import Row
from a2hapd.protocol.teleoperator import Teleoperator, begin_step, finish_step, receive_commands, wake_time_ns
from a2hapd.protocol.wire import datagram_bytes
from a2hapd.ran.channel import BLOCK_ERROR, DUPLICATED, Channel, Packet, UserPath, carry, probe_delay_ms
from a2hapd.sim.blame import CAUSES, Blame, cause_at, fails_by_paper, note_command_played, note_fate
from a2hapd.sim.flights import (
    NEVER_NS,
    Arrivals,
    Flight,
    Pool,
    land,
    launch,
    next_arrival_ns,
    release,
    schedule,
)
from a2hapd.units import ORIENTATION, TICK_NS, VELOCITY
from a2hapd.vectors import copy, fill

UPLINK, DOWNLINK = range(2)
MAX_STEPS_PER_TICK = 4  # a teleoperator that is further behind catches up over the next ticks
MAX_PACKETS_PER_USER = MAX_STEPS_PER_TICK * MAX_COPIES
MAX_FLIGHTS_PER_USER = 2 * (MAX_PACKETS_PER_USER + 1)  # launched in one tick, duplicates included
FORCE = ORIENTATION  # a row of the script is position, velocity and force


class User(Struct):
    join_tick: int  # the cell's tick at this user's tick 0
    first_row: int
    arrivals: Annotated[Array[Arrivals], 2]  # by direction
    blame: Blame
    operator: Operator
    teleoperator: Teleoperator


class Tally(Struct):
    """One tick of the whole cell. Failures count at the tick where they are played."""

    force_packets: int
    blocks: int
    played: int
    delay_ticks: int  # summed over the ticks played
    longest_delay_ticks: int
    failed: Annotated[Ints, len(CAUSES)]
    failed_by_paper: Annotated[Ints, len(CAUSES)]


class Air(NamedTuple):
    """One direction, and the packets that wait for its verdict in this tick."""

    direction: int
    channels: Array[Channel]
    paths: Array[UserPath]
    packets: Array[Packet]
    slots: Ints


class Cell(NamedTuple):
    users: Array[User]
    models: Array[Model]
    script: Floats
    pools: Array[Pool]
    flights: Array[Flight]
    rows: Array[Row]  # a ring that all operators write, and that is read after each one's tick
    unread_rows: Array[Row]  # the teleoperators'


@kernel
def run_ticks(cell: Cell, uplink: Air, downlink: Air, first_tick: int, tallies: Array[Tally]) -> int:
    """Run a tick for each tally. Return how many were run: fewer if the pool of flights has to grow."""
    for i in range(len(tallies)):
        if is_pool_full(cell):
            return i
        tick, tally = first_tick + i, tallies[i]
        transmit(cell, downlink, tick, run_operators(cell, downlink, tick, tally))
        tally.force_packets = _run_teleoperators(cell, uplink, tick)
        blocks_before = uplink.channels[0].totals.blocks_used
        transmit(cell, uplink, tick, tally.force_packets)
        tally.blocks = uplink.channels[0].totals.blocks_used - blocks_before
    return len(tallies)


@kernel
def is_pool_full(cell: Cell) -> bool:
    return cell.pools[0].touched + MAX_FLIGHTS_PER_USER * len(cell.users) >= len(cell.flights)


@kernel
def _is_running(user: User, tick: int) -> bool:
    return tick - user.join_tick >= wire.FIRST_TICK and user.operator.stats.ticks < user.operator.end_tick


@kernel
def _script_row(cell: Cell, user: User, tick: int) -> int:
    return (user.first_row + max(tick, 0)) % len(cell.script)


@kernel
def run_operators(cell: Cell, downlink: Air, tick: int, tally: Tally) -> int:
    count, now_ns = 0, tick * TICK_NS
    for index in range(len(cell.users)):
        user = cell.users[index]
        if not _is_running(user, tick):
            continue
        operator, own_tick = user.operator, user.operator.tick
        while next_arrival_ns(user.arrivals[UPLINK], cell.flights) <= now_ns:
            flight = land(user.arrivals[UPLINK], cell.pools[0], cell.flights)
            receive_force(operator, flight.packet.words[: flight.packet.size], flight.at_ns)
        row = cell.script[_script_row(cell, user, own_tick)]
        copy(row, operator.command[:FORCE])
        copy(row[FORCE:], operator.true_n)
        if own_tick < 0:
            fill(operator.command[VELOCITY:FORCE], 0)
        if operator.replica.rules.ideal:
            copy(operator.true_n, entry_at(operator.replica, own_tick).oracle_n)
            copy(operator.true_n, entry_at(user.teleoperator.mirror.replica, own_tick).oracle_n)
        rows_before = operator.stats.rows_written
        run_tick(operator, cell.models[0], cell.rows)
        for written in range(rows_before, operator.stats.rows_written):
            _score(user, cell.rows[written % len(cell.rows)], tally)
        count = _send(cell, downlink, count, index, operator.packet, own_tick, now_ns)
    return count


@kernel
def _score(user: User, row: Row, tally: Tally) -> None:
    replica, cause = user.operator.replica, cause_at(user.blame, row)
    tally.played += 1
    tally.delay_ticks += user.operator.buffer.delay_ticks
    tally.longest_delay_ticks = max(tally.longest_delay_ticks, user.operator.buffer.delay_ticks)
    tally.failed[cause] += is_wrong(row.force_n, row.shown_n, replica.rules.weber)
    tally.failed_by_paper[cause] += fails_by_paper(row, replica.state.reference_n, replica.rules)


@kernel
def _run_teleoperators(cell: Cell, uplink: Air, tick: int) -> int:
    count = 0
    for index in range(len(cell.users)):
        user = cell.users[index]
        if not _is_running(user, tick):
            continue
        now_ns = tick * TICK_NS
        for _ in range(MAX_STEPS_PER_TICK):
            now_ns = await_step(cell, user, now_ns, (tick + 1) * TICK_NS)
            if now_ns == NEVER_NS:
                break
            row = cell.script[_script_row(cell, user, user.teleoperator.tick)]
            copy(row[FORCE:], user.teleoperator.force_n)
            count = end_step(cell, uplink, count, index, now_ns)
    return count


@kernel
def await_step(cell: Cell, user: User, now_ns: int, end_ns: int) -> int:
    """Deliver commands until a step is due, and begin it. Return when, or NEVER_NS if not before `end_ns`."""
    teleoperator = user.teleoperator
    while True:
        arrival_ns = next_arrival_ns(user.arrivals[DOWNLINK], cell.flights)
        now_ns = max(now_ns, min(arrival_ns, wake_time_ns(teleoperator)))
        if now_ns >= end_ns:
            return NEVER_NS
        if arrival_ns > now_ns:
            break
        flight = land(user.arrivals[DOWNLINK], cell.pools[0], cell.flights)
        receive_commands(teleoperator, flight.packet.words[: flight.packet.size], now_ns)
    begin_step(teleoperator, now_ns)
    if teleoperator.missing_ticks == 0:
        note_command_played(user.blame, teleoperator.tick)
    return now_ns


@kernel
def end_step(cell: Cell, uplink: Air, count: int, index: int, now_ns: int) -> int:
    """Once the teleoperator has its force. Return how many packets now wait."""
    teleoperator = cell.users[index].teleoperator
    for _ in range(finish_step(teleoperator, cell.models[0], cell.unread_rows)):
        count = _send(cell, uplink, count, index, teleoperator.packet, teleoperator.tick, now_ns)
    return count


@kernel
def _send(cell: Cell, air: Air, count: int, index: int, packet: wire.Packet, tick: int, now_ns: int) -> int:
    """Add a packet to the `count` that wait. Those that set up or close a link are only delayed."""
    user, slot = cell.users[index], launch(cell.pools[0], cell.flights, packet, tick, now_ns)
    if not 0 <= tick < user.operator.end_tick:
        delay_ms = probe_delay_ms(air.channels[0], max(now_ns // TICK_NS, 0))
        schedule(user.arrivals[air.direction], cell.flights, slot, delay_ms)
        return count
    waiting, air.slots[count] = air.packets[count], slot
    waiting.user, waiting.urgent = index, air.direction == UPLINK and user.teleoperator.gate.urgent
    if air.channels[0].block_bytes:
        waiting.size_bytes = datagram_bytes(packet.words[: packet.size])
    return count + 1


@kernel
def transmit(cell: Cell, air: Air, tick: int, count: int) -> None:
    if tick >= 0:
        carry(air.channels[0], air.paths, tick, air.packets, count)
    last_user, last_tick = -1, -1
    for i in range(count):
        verdict, slot = air.packets[i], air.slots[i]
        user, flight = cell.users[verdict.user], cell.flights[slot]
        note_fate(
            user.blame, flight.tick, verdict.fate, (verdict.user, flight.tick) != (last_user, last_tick)
        )
        last_user, last_tick = verdict.user, flight.tick
        if verdict.fate == DUPLICATED:
            twin = launch(cell.pools[0], cell.flights, flight.packet, flight.tick, flight.at_ns)
            schedule(user.arrivals[air.direction], cell.flights, twin, verdict.second_delay_ms)
        if verdict.fate < BLOCK_ERROR:
            schedule(user.arrivals[air.direction], cell.flights, slot, verdict.delay_ms)
        else:
            release(cell.pools[0], cell.flights, slot)
