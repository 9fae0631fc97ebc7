"""A 95% interval for reliability that respects bursts.

Failures come in clumps: in time, since a loss lasts, and across users, since congestion hits many.
So the run is cut into batches of time. The variance of their failure counts over the mean is the
size of a typical clump, and the number of clumps, not of ticks, is taken as a Poisson count.
"""

import math
from collections.abc import Sequence

_Z = 1.959964


def reliability_interval(
    batch_failures: Sequence[int], ticks: int, least_clump: float
) -> tuple[float, float]:
    """`least_clump` stands in for the size of clumps that were too rare to be seen."""
    failures, batches = sum(batch_failures), len(batch_failures)
    clump = 1.0
    if failures and batches > 1:
        mean = failures / batches
        clump = max(sum((count - mean) ** 2 for count in batch_failures) / (batches - 1) / mean, clump)
    elif failures:
        clump = failures
    # The upper limit allows for one more clump, at least as large as an unseen one could be.
    unseen = max(clump, least_clump)
    most = _gamma_quantile(failures + unseen, failures * clump + unseen**2, _Z)
    fewest = _gamma_quantile(failures, failures * clump, -_Z) if failures else 0.0
    return max(1 - most / ticks, 0.0), 1 - fewest / ticks


def _gamma_quantile(mean: float, variance: float, z: float) -> float:
    """By Wilson and Hilferty's cube."""
    spread = variance / mean**2 / 9
    return mean * max(1 - spread + z * math.sqrt(spread), 0.0) ** 3
