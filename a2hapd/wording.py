"""Phrases that summaries and reports share."""

import math

from a2hapd.units import BOUND_FLOOR_N


def percent(share: float) -> str:
    """Rounded down, so that a miss never reads as 100% or as the target."""
    return f"{math.floor(share * 1e6 + 1e-6) / 1e4:.6g}%"


def bound_in_words(weber: float) -> str:
    if not weber:
        return f"{BOUND_FLOOR_N:g} N (--weber 0)"
    return f"{100 * weber:g}% of the shown force, and at least {BOUND_FLOOR_N:g} N (--weber {weber:g})"
