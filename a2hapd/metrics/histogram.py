"""Durations, binned to three significant digits from 10 ns up to 100 s."""

import numpy as np
from numpy.typing import NDArray

FINEST_NS = 10
BINS_PER_DECADE = 900
DECADES = 7

# Bin i holds EDGES_NS[i] <= duration < EDGES_NS[i + 1]; the last also holds anything longer.
EDGES_NS = FINEST_NS * np.concatenate(
    [np.arange(1000), *(np.arange(100, 1000) * 10**decade for decade in range(1, DECADES + 1)), [10**10]]
)
BINS = len(EDGES_NS) - 1


def quantile_s(counts: NDArray[np.int64], share: float) -> float:
    """The duration that `share` of those counted stayed under, within 1%. Zero if none were."""
    running = np.cumsum(counts)
    if not running[-1]:
        return 0.0
    return float(EDGES_NS[np.searchsorted(running, max(1.0, share * running[-1])) + 1] / 1e9)
