"""Reliability, by its one definition."""

import math

from a2hapd.compiled import Floats, kernel
from a2hapd.protocol.telemetry import Row, Stats
from a2hapd.vectors import bound_n, distance


@kernel
def is_wrong(true_n: Floats, shown_n: Floats, weber: float) -> bool:
    return not distance(true_n, shown_n) <= bound_n(shown_n, weber)


@kernel
def score(stats: Stats, row: Row, weber: float) -> bool:
    """Count a tick whose true, shown and output forces are known. Return whether it failed."""
    error_n = distance(row.force_n, row.shown_n)
    failed = is_wrong(row.force_n, row.shown_n, weber)
    stats.scored_ticks += 1
    stats.failed_ticks += failed
    stats.failed_output_ticks += is_wrong(row.force_n, row.output_n, weber)
    if math.isfinite(error_n):
        stats.error_n = error_n
        stats.worst_error_n = max(stats.worst_error_n, error_n)
    return failed
