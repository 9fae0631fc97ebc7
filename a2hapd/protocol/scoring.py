"""Reliability, by its one definition."""

import math

from a2hapd.compiled import kernel
from a2hapd.protocol.telemetry import Row, Stats
from a2hapd.vectors import bound_n, distance


@kernel
def score(stats: Stats, row: Row, weber: float) -> bool:
    """Count a tick whose true, shown and output forces are known. Return whether it failed."""
    error_n = distance(row.force_n, row.shown_n)
    failed = not error_n <= bound_n(row.shown_n, weber)
    stats.scored_ticks += 1
    stats.failed_ticks += failed
    stats.failed_output_ticks += not distance(row.force_n, row.output_n) <= bound_n(row.output_n, weber)
    if math.isfinite(error_n):
        stats.error_n = error_n
        stats.worst_error_n = max(stats.worst_error_n, error_n)
    return failed
