"""One direction of a cell: which of a tick's packets get through, and when.

A packet first competes for resource blocks, then may be hit by a block error, then is delayed.
"""

from typing import Annotated

from a2hapd.compiled import Array, Floats, Ints, Struct, kernel
from a2hapd.ran.chance import Chance, geometric, uniform
from a2hapd.ran.settings import MAX_DELAY_POINTS

DELIVERED = 0
DUPLICATED = 1  # delivered, and again after `second_delay_ms`
BLOCK_ERROR = 2
CONGESTION = 3
OUTAGE = 4
FATES = ("delivered", "duplicated", "block_error", "congestion", "outage")

UNLIMITED = 1 << 40
CONDITION_TICKS = 4096


class Conditions(Struct):
    """What holds for one tick. Scripts, traces and plug-ins write these ahead of time."""

    capacity_blocks: int
    background_blocks: int
    bler: float
    delay_ms: float
    outage: bool


class Packet(Struct):
    user: int
    size_bytes: int
    urgent: bool
    fate: int  # this and the delays are `carry`'s answer
    delay_ms: float
    second_delay_ms: float
    waiting: int  # scratch: the scheduler's list of packets not yet served


class UserPath(Struct):
    """What one user's packets share: bursts, and within a tick their delay."""

    burst_start: int
    burst_end: int
    delay_until: int
    delay_ms: float


class Totals(Struct):
    ticks: int
    blocks_used: int  # by the users' packets, whether or not they then arrived
    blocks_available: int  # capacity, of the ticks where it is limited
    blocks_background: int  # asked for by others
    packets: Annotated[Ints, len(FATES)]


class Channel(Struct):
    burst_ticks: float
    gap_ticks: float  # mean time between bursts; 0: there are none
    duplicates: float
    block_bytes: int  # 0: one block a packet
    urgent_first: bool
    queue_ticks: int
    delay_points: int  # the delay's distribution function, as points joined by lines
    delay_shares: Annotated[Floats, MAX_DELAY_POINTS]
    delays_ms: Annotated[Floats, MAX_DELAY_POINTS]
    conditions: Annotated[Array[Conditions], CONDITION_TICKS]  # a ring, by tick

    chance: Chance
    slots_opened: int  # the last of them is being filled; it runs ahead of time while packets queue
    free_blocks: int
    background_waiting: int
    totals: Totals


@kernel
def carry(channel: Channel, paths: Array[UserPath], tick: int, packets: Array[Packet], count: int) -> None:
    """Decide the fate of `packets[:count]`, sent at `tick`. Ticks may repeat or skip, but not go back."""
    _pass_time(channel, tick)
    urgent = 0
    for i in range(count):
        packets[i].waiting = i
        if channel.urgent_first and packets[i].urgent:
            packets[i].waiting = packets[urgent].waiting
            packets[urgent].waiting = i
            urgent += 1
    for served in range(count):
        if channel.free_blocks < UNLIMITED // 2:
            rivals = (urgent if served < urgent else count) - served
            chosen = served + _draw_next(channel, rivals, served >= urgent)
            packets[served].waiting, packets[chosen].waiting = (
                packets[chosen].waiting,
                packets[served].waiting,
            )
        packet = packets[packets[served].waiting]
        packet.fate = _transmit(channel, paths[packet.user], tick, packet)
        channel.totals.packets[packet.fate] += 1


@kernel
def probe_delay_ms(channel: Channel, tick: int) -> float:
    """A fresh draw of the delay, for a packet that takes no capacity and is never lost."""
    return channel.conditions[tick % CONDITION_TICKS].delay_ms + _draw_delay_ms(channel)


@kernel
def _pass_time(channel: Channel, tick: int) -> None:
    totals = channel.totals
    for passed in range(max(totals.ticks, tick + 1 - CONDITION_TICKS), tick + 1):
        conditions = channel.conditions[passed % CONDITION_TICKS]
        totals.blocks_available += conditions.capacity_blocks % UNLIMITED
        totals.blocks_background += conditions.background_blocks
    totals.ticks = tick + 1
    if channel.slots_opened <= tick:
        _open_slot(channel, tick)


@kernel
def _open_slot(channel: Channel, tick: int) -> None:
    conditions = channel.conditions[tick % CONDITION_TICKS]
    channel.slots_opened = tick + 1
    channel.free_blocks = conditions.capacity_blocks
    channel.background_waiting = conditions.background_blocks


@kernel
def _draw_next(channel: Channel, rivals: int, with_background: bool) -> int:
    """Serve background blocks until the lot falls on one of `rivals` packets, and say which."""
    while True:
        background = channel.background_waiting if with_background and channel.free_blocks else 0
        lot = int(uniform(channel.chance) * (rivals + background))
        if lot < rivals:
            return lot
        channel.background_waiting -= 1
        channel.free_blocks -= 1


@kernel
def _transmit(channel: Channel, path: UserPath, tick: int, packet: Packet) -> int:
    blocks = -(-packet.size_bytes // channel.block_bytes) if channel.block_bytes else 1
    unsent = blocks
    while unsent > channel.free_blocks:
        if channel.slots_opened > tick + channel.queue_ticks:
            return OUTAGE if channel.conditions[tick % CONDITION_TICKS].outage else CONGESTION
        unsent -= channel.free_blocks
        _open_slot(channel, channel.slots_opened)
        # Others' load comes first for a packet that had to wait: it cannot be known who else waited.
        channel.free_blocks = max(0, channel.free_blocks - channel.background_waiting)
        channel.background_waiting = 0
    channel.free_blocks -= unsent
    channel.totals.blocks_used += blocks

    bler = channel.conditions[tick % CONDITION_TICKS].bler
    if _in_burst(channel, path, tick) or (bler and uniform(channel.chance) < bler):
        return BLOCK_ERROR
    if tick >= path.delay_until:
        path.delay_until, path.delay_ms = tick + 1, probe_delay_ms(channel, tick)
    packet.delay_ms = channel.slots_opened - 1 - tick + path.delay_ms
    if channel.duplicates and uniform(channel.chance) < channel.duplicates:
        packet.second_delay_ms = packet.delay_ms + _draw_delay_ms(channel)
        return DUPLICATED
    return DELIVERED


@kernel
def _in_burst(channel: Channel, path: UserPath, tick: int) -> bool:
    """Gilbert's two states, in time rather than in packets: a fade takes all of a tick's copies."""
    if not channel.gap_ticks:
        return False
    while tick >= path.burst_end:
        path.burst_start = path.burst_end + geometric(channel.chance, channel.gap_ticks)
        path.burst_end = path.burst_start + geometric(channel.chance, channel.burst_ticks)
    return tick >= path.burst_start


@kernel
def _draw_delay_ms(channel: Channel) -> float:
    if not channel.delay_points:
        return 0.0
    share = uniform(channel.chance)
    shares, delays_ms = channel.delay_shares, channel.delays_ms
    low, high = 0, channel.delay_points - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if shares[middle] <= share else (low, middle)
    along = (share - shares[low]) / (shares[high] - shares[low])
    return float(delays_ms[low] + along * (delays_ms[high] - delays_ms[low]))
