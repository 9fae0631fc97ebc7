"""A profile made into a channel, and the conditions that it meets as time passes."""

from typing import Any, cast

import numpy as np

from a2hapd.compiled import Floats, Ints, allocate
from a2hapd.ran.channel import CONDITION_TICKS, FATES, UNLIMITED, Channel, Conditions, UserPath
from a2hapd.ran.measured import MAHIMAHI_BYTES, read_histogram, read_mahimahi
from a2hapd.ran.plugin import Plugin
from a2hapd.ran.profile import DIRECTIONS
from a2hapd.ran.settings import MAX_BLOCKS, MAX_QUEUE_MS, Direction, Profile
from a2hapd.units import TICKS_PER_S

MAX_PREPARED_TICKS = CONDITION_TICKS - MAX_QUEUE_MS
_TRACE_BLOCK_BYTES = 30  # divides Mahimahi's 1500
_TRACE_QUEUE_MS = 100


class Radio:
    """One direction. Call `prepare` for some ticks, then the kernel `carry` on `channels[0]` and `paths`."""

    def __init__(self, profile: Profile, direction: str, seed: int, users: int = 1) -> None:
        settings: Direction = getattr(profile, direction)
        self._settings = settings
        self._random = np.random.default_rng([seed, DIRECTIONS.index(direction)])
        self._plugin = Plugin(profile.plugin, direction, seed) if profile.plugin else None
        self._trace_ms = read_mahimahi(settings.capacity_trace) if settings.capacity_trace else None
        self._prepared = 0
        self.paths = allocate(UserPath, users)
        self.channels = allocate(Channel)

        channel, traced = self.channels[0], self._trace_ms is not None
        channel.chance.state = self._random.integers(1 << 64, dtype=np.uint64)
        channel.burst_ticks = settings.burst_ms
        channel.gap_ticks = settings.burst_ms * (1 / settings.burst_loss - 1) if settings.burst_loss else 0
        channel.duplicates = settings.duplicates
        channel.urgent_first = settings.scheduler == "urgent-first"
        channel.block_bytes = self._block_bytes = settings.block_bytes or traced * _TRACE_BLOCK_BYTES
        self._queue_ticks = traced * _TRACE_QUEUE_MS if settings.queue_ms is None else settings.queue_ms
        channel.queue_ticks = self._queue_ticks
        shares, delays_ms = _delay_distribution(settings)
        channel.delay_points = len(shares)
        channel.delay_shares[: len(shares)] = shares
        channel.delays_ms[: len(shares)] = delays_ms
        self._conditions = cast(Any, channel.conditions)

    def prepare(self, tick: int, count: int) -> None:
        """Work out the conditions until `count` ticks past `tick`; at most MAX_PREPARED_TICKS past."""
        end = max(self._prepared, tick + count + self._queue_ticks)
        ticks, self._prepared = np.arange(max(self._prepared, end - CONDITION_TICKS), end), end
        rows = cast(Any, allocate(Conditions, len(ticks)))
        rows["bler"], rows["delay_ms"] = self._settings.bler, self._settings.delay_ms
        rows["background_blocks"] = self._random.poisson(self._settings.background_blocks, len(ticks))
        share = self._scripted_share(ticks)
        rows["capacity_blocks"], rows["outage"] = self._capacity_blocks(ticks) * share + 1e-9, share == 0
        if self._plugin:
            for row, each in zip(rows, ticks.tolist(), strict=True):
                for key, value in self._plugin.conditions(each).items():
                    row[key] = value
        self._conditions[ticks % CONDITION_TICKS] = rows

    def totals(self) -> dict[str, int]:
        totals = self.channels[0].totals
        names = ("ticks", "blocks_used", "blocks_available", "blocks_background")
        packets = dict(zip(FATES, totals.packets.tolist(), strict=True))
        return {name: int(getattr(totals, name)) for name in names} | packets

    def _capacity_blocks(self, ticks: Ints) -> Ints | int:
        if self._trace_ms is None:
            return self._settings.capacity_blocks or UNLIMITED
        times_ms, period_ms = self._trace_ms
        at = ticks % period_ms
        chances = np.searchsorted(times_ms, at, "right") - np.searchsorted(times_ms, at)
        return chances * MAHIMAHI_BYTES // self._block_bytes

    def _scripted_share(self, ticks: Ints) -> Floats:
        share = np.ones(len(ticks))
        for event in self._settings.events:
            since = ticks - round(event.start_s * TICKS_PER_S)
            within = since % round(event.every_s * TICKS_PER_S) if event.every_s else since
            share[(since >= 0) & (within < round(event.duration_s * TICKS_PER_S))] *= event.capacity_share
        return share


def _delay_distribution(settings: Direction) -> tuple[Floats, Floats]:
    if settings.delay_histogram:
        return read_histogram(settings.delay_histogram)
    points = ((0, 0), (100, settings.jitter_ms)) if settings.jitter_ms else settings.delay_percentiles
    percents, delays_ms = np.reshape(points, (-1, 2)).T
    return percents / 100, delays_ms


def mean_free_blocks(profile: Profile, seed: int) -> tuple[float, int]:
    """The uplink's blocks a tick that others leave, over its first seconds; and a block's bytes, or 0."""
    radio = Radio(profile, "uplink", seed)
    radio.prepare(0, MAX_PREPARED_TICKS)
    rows = np.asarray(radio.channels[0].conditions)[:MAX_PREPARED_TICKS]
    free_blocks = float(np.mean(rows["capacity_blocks"] - rows["background_blocks"]))
    return np.inf if free_blocks > MAX_BLOCKS else free_blocks, int(radio.channels[0].block_bytes)
