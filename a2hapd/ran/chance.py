"""Seeded random numbers for kernels (SplitMix64). The state is the caller's, so runs replay."""

import math

import numpy as np

from a2hapd.compiled import Struct, kernel

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


class Chance(Struct):
    state: np.uint64


@kernel
def uniform(chance: Chance) -> float:
    """In [0, 1)."""
    chance.state += _STEP
    bits = chance.state
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def geometric(chance: Chance, mean: float) -> int:
    """A run length of at least 1, which each step ends with the same chance."""
    return 1 + int(min(math.log1p(-uniform(chance)) / math.log1p(-1 / mean), 1e15))
