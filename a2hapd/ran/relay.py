"""One direction of the relay: datagrams go in, and come out when the radio model says. Given the time."""

import heapq

from a2hapd.compiled import Array, allocate, kernel
from a2hapd.ran.channel import DELIVERED, DUPLICATED, Channel, Packet, UserPath, carry
from a2hapd.ran.radio import Radio
from a2hapd.units import TICK_NS

MAX_HELD_DATAGRAMS = 32_768
_PREPARED_TICKS = 64


@kernel
def _carry_one(
    channels: Array[Channel], paths: Array[UserPath], tick: int, packets: Array[Packet], size_bytes: int
) -> tuple[int, float, float]:
    """A size of zero only lets time pass."""
    packet = packets[0]
    packet.size_bytes = size_bytes
    carry(channels[0], paths, tick, packets, min(size_bytes, 1))
    return packet.fate, packet.delay_ms, packet.second_delay_ms


class Lane:
    """Times are in ns from the start of the profile's script."""

    def __init__(self, radio: Radio) -> None:
        self._radio = radio
        self._packets = allocate(Packet)
        self._prepared = 0
        self._held: list[tuple[int, int, bytes]] = []
        self._offered = self._offered_bytes = self._overflows = 0
        self.pass_time(0)

    def pass_time(self, now_ns: int) -> None:
        """Keeps the totals of available blocks right while no packet comes."""
        self._carry(now_ns, 0)

    def offer(self, datagram: bytes, now_ns: int) -> None:
        self._offered += 1
        self._offered_bytes += len(datagram)
        if len(self._held) >= MAX_HELD_DATAGRAMS:
            self._overflows += 1
            return
        fate, *delays_ms = self._carry(now_ns, len(datagram))
        for delay_ms in delays_ms[: (fate == DELIVERED) + 2 * (fate == DUPLICATED)]:
            heapq.heappush(self._held, (now_ns + round(delay_ms * 1e6), self._offered, datagram))

    def take_due(self, now_ns: int) -> bytes | None:
        return heapq.heappop(self._held)[2] if self._held and self._held[0][0] <= now_ns else None

    def next_due_ns(self, latest_ns: int) -> int:
        return min(self._held[0][0], latest_ns) if self._held else latest_ns

    def totals(self) -> dict[str, int]:
        totals = self._radio.totals()
        return {
            "packets": self._offered,
            "bytes": self._offered_bytes,
            "dropped_by_block_error": totals["block_error"],
            "dropped_by_congestion": totals["congestion"] + self._overflows,
            "dropped_by_outage": totals["outage"],
        } | {name: count for name, count in totals.items() if name.startswith("blocks_")}

    def _carry(self, now_ns: int, size_bytes: int) -> tuple[int, float, float]:
        radio, tick = self._radio, now_ns // TICK_NS
        if tick >= self._prepared:
            radio.prepare(tick, _PREPARED_TICKS)
            self._prepared = tick + _PREPARED_TICKS
        return _carry_one(radio.channels, radio.paths, tick, self._packets, size_bytes)
