"""What lies in shared memory, and the kernel with which a tick puts it there."""

from typing import Annotated, Any

from numba import types
from numba.extending import intrinsic

from a2hapd.compiled import Array, Ints, Struct, kernel
from a2hapd.metrics.histogram import BINS, BINS_PER_DECADE, FINEST_NS
from a2hapd.protocol.telemetry import Stats


class Durations(Struct):
    counts: Annotated[Ints, BINS]
    total_ns: int


class Shared(Struct):
    """A daemon's board."""

    published: int  # the newest stats are stats[published % 2]; the other may be half written
    stats: Annotated[Array[Stats], 2]
    lateness: Durations
    work: Durations
    rows_lost: int  # the one field that the side process writes


class Traffic(Struct):
    """One direction through the relay: totals since start. The relay's board is [commands, forces]."""

    packets: int  # that arrived at the relay, whatever became of them
    bytes: int
    dropped_by_block_error: int
    dropped_by_congestion: int
    dropped_by_outage: int
    blocks_used: int  # by this link
    blocks_background: int  # by the cell's other users
    blocks_available: int  # each tick's capacity, summed; stays zero where there is no limit


@kernel
def publish(shared: Shared, stats: Stats, lateness_ns: int, work_ns: int) -> None:
    """Show readers `stats` and the rows that it counts. A negative duration is not counted."""
    _count(shared.lateness, lateness_ns)
    _count(shared.work, work_ns)
    shared.stats[(shared.published + 1) % 2] = stats
    _fence()
    shared.published += 1


@kernel
def _count(durations: Durations, duration_ns: int) -> None:
    if duration_ns >= 0:
        digits, first_bin = duration_ns // FINEST_NS, 0
        while digits >= 1000:
            digits //= 10
            first_bin += BINS_PER_DECADE
        durations.counts[min(first_bin + digits, BINS - 1)] += 1
        durations.total_ns += duration_ns


def _emit_fence(_typing_context: Any) -> Any:
    """Keeps the compiler and the processor from moving earlier stores past later ones."""

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        builder.fence("release")
        return context.get_dummy_value()

    return types.void(), generate


_fence = intrinsic(_emit_fence)
