"""Small vector operations for kernels. Loops, since numba's array expressions allocate."""

import math
from typing import Any

from numpy.typing import NDArray

from a2hapd.compiled import Floats, kernel
from a2hapd.units import BOUND_FLOOR_N


@kernel
def copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Fill `target` from the start of `source`."""
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def fill(target: NDArray[Any], value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@kernel
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def dot(a: Floats, b: Floats) -> float:
    return float(a[0] * b[0] + a[1] * b[1] + a[2] * b[2])


@kernel
def norm(a: Floats) -> float:
    return math.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])


@kernel
def distance(a: Floats, b: Floats) -> float:
    x, y, z = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    return math.sqrt(x * x + y * y + z * z)


@kernel
def all_finite(values: Floats) -> bool:
    finite = True
    for value in values:
        finite &= math.isfinite(value)
    return finite


@kernel
def bound_n(shown_n: Floats, weber: float) -> float:
    """The largest error that counts as right while `shown_n` is shown."""
    return max(BOUND_FLOOR_N, weber * norm(shown_n))
