"""What a radio profile can say about each direction."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from a2hapd.settings import Section

MAX_DELAY_MS = 2000
MAX_QUEUE_MS = 2000
MAX_DELAY_POINTS = 2048
MAX_BLOCKS = 1_000_000

Share = Annotated[float, Field(ge=0, le=1)]
DelayMs = Annotated[float, Field(ge=0, le=MAX_DELAY_MS)]
Percent = Annotated[float, Field(ge=0, le=100)]


class Event(Section):
    """A scripted drop in capacity."""

    start_s: float = Field(ge=0, le=1e9, description="when it first begins")
    duration_s: float = Field(ge=0.001, le=1e9, description="how long it lasts")
    every_s: float | None = Field(default=None, ge=0.001, le=1e9, description="its period, if it repeats")
    capacity_share: Share = Field(default=0, description="the share of capacity that is left; 0 is an outage")


class Direction(Section):
    """One direction of the radio link. The defaults lose nothing and take no time."""

    bler: Share = Field(default=0, description="chance that a packet is lost, independent for each copy")
    burst_loss: float = Field(
        default=0, ge=0, le=0.5, description="share of a user's ticks that lie in bursts"
    )
    burst_ms: float = Field(
        default=3, ge=1, le=10_000, description="mean length of a burst, which loses everything"
    )
    duplicates: Share = Field(default=0, description="chance that a packet arrives twice")

    delay_ms: DelayMs = Field(default=0, description="fixed delay, added to any of the next three")
    jitter_ms: DelayMs = Field(default=0, description="further delay, uniform from 0 to this")
    delay_percentiles: tuple[tuple[Percent, DelayMs], ...] = Field(
        default=(),
        max_length=MAX_DELAY_POINTS,
        description="[percent, ms] pairs from 0 to 100, joined by lines",
    )
    delay_histogram: Path | None = Field(
        default=None, description="rows of a bin's lower edge in ms, and its weight"
    )

    capacity_blocks: int | None = Field(
        default=None, ge=1, le=MAX_BLOCKS, description="resource blocks a tick"
    )
    capacity_trace: Path | None = Field(
        default=None, description="a Mahimahi trace; packets then count by size"
    )
    background_blocks: float = Field(
        default=0, ge=0, le=MAX_BLOCKS, description="others' mean load a tick (Poisson)"
    )
    block_bytes: int | None = Field(
        default=None, ge=1, le=65_536, description="unset: a packet takes one block"
    )
    scheduler: Literal["random", "urgent-first"] = Field(default="random", description="who is served first")
    queue_ms: int | None = Field(
        default=None,
        ge=0,
        le=MAX_QUEUE_MS,
        description="longest wait for capacity; unset: 0, or 100 with a trace",
    )
    events: tuple[Event, ...] = Field(default=(), max_length=1000, description="capacity drops and outages")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        points = self.delay_percentiles
        if sum(map(bool, (self.jitter_ms, points, self.delay_histogram))) > 1:
            raise ValueError("give only one of jitter_ms, delay_percentiles and delay_histogram")
        rising = all(a[0] <= b[0] and a[1] <= b[1] for a, b in pairwise(points))
        if points and not (rising and points[0][0] == 0 and points[-1][0] == 100):
            raise ValueError("delay_percentiles must rise, from percent 0 to percent 100")
        if self.capacity_blocks and self.capacity_trace:
            raise ValueError("give only one of capacity_blocks and capacity_trace")
        needs_capacity = self.background_blocks or any(event.capacity_share for event in self.events)
        if needs_capacity and not (self.capacity_blocks or self.capacity_trace):
            raise ValueError("background_blocks and capacity_share need capacity_blocks or capacity_trace")
        return self


class Profile(Section):
    """Force goes up, commands go down."""

    uplink: Direction = Field(default_factory=Direction)
    downlink: Direction = Field(default_factory=Direction)
    plugin: str | None = Field(default=None, description="an entry point in the group a2hapd.ran")
