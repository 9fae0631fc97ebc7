"""Packets on their way: one pool for the cell, and for each receiver a list in order of arrival."""

from a2hapd.compiled import Array, Struct, kernel
from a2hapd.protocol.wire import Packet
from a2hapd.vectors import copy

NONE = 0  # so the pool's first slot is never used, and a zeroed list is empty
NEVER_NS = 2**62


class Flight(Struct):
    next: int  # in its list
    at_ns: int  # when it was sent, then when it arrives
    tick: int  # the sender's
    packet: Packet


class Pool(Struct):
    """Freed slots are used first, so only as much memory is touched as is ever in flight at once."""

    free: int
    touched: int


class Arrivals(Struct):
    first: int
    last: int


@kernel
def launch(pool: Pool, flights: Array[Flight], packet: Packet, tick: int, now_ns: int) -> int:
    slot = pool.free
    if slot == NONE:
        slot = pool.touched = pool.touched + 1
    else:
        pool.free = flights[slot].next
    flight = flights[slot]
    flight.at_ns, flight.tick, flight.packet.size = now_ns, tick, packet.size
    copy(packet.words, flight.packet.words[: packet.size])
    return slot


@kernel
def release(pool: Pool, flights: Array[Flight], slot: int) -> None:
    flights[slot].next, pool.free = pool.free, slot


@kernel
def schedule(arrivals: Arrivals, flights: Array[Flight], slot: int, delay_ms: float) -> None:
    flight = flights[slot]
    flight.at_ns += int(delay_ms * 1e6)
    before, after = NONE, arrivals.first
    if after != NONE and flights[arrivals.last].at_ns <= flight.at_ns:
        before, after = arrivals.last, NONE
    while after != NONE and flights[after].at_ns <= flight.at_ns:
        before, after = after, flights[after].next
    flight.next = after
    if before == NONE:
        arrivals.first = slot
    else:
        flights[before].next = slot
    if after == NONE:
        arrivals.last = slot


@kernel
def next_arrival_ns(arrivals: Arrivals, flights: Array[Flight]) -> int:
    return NEVER_NS if arrivals.first == NONE else flights[arrivals.first].at_ns


@kernel
def land(arrivals: Arrivals, pool: Pool, flights: Array[Flight]) -> Flight:
    """The next to arrive. It is valid until the next `launch`."""
    slot = arrivals.first
    arrivals.first = flights[slot].next
    release(pool, flights, slot)
    return flights[slot]
