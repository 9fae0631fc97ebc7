"""Three numbers in one 32-bit word: a shared 5-bit exponent, then a 9-bit mantissa for each."""

import math

from a2hapd.compiled import Floats, kernel
from a2hapd.vectors import clamp

SMALLEST_STEP = 2.0**-20
MAX_MANTISSA = 255


@kernel
def pack(values: Floats) -> int:
    """Values past 5e5 saturate. Trailing zeros keep the word small on the wire."""
    largest = max(abs(values[0]), abs(values[1]), abs(values[2]))
    exponent = 0
    while exponent < 31 and largest > MAX_MANTISSA * SMALLEST_STEP * (1 << exponent):
        exponent += 1
    step, word = SMALLEST_STEP * (1 << exponent), exponent
    for i in range(3):
        mantissa = math.floor(clamp(values[i] / step, -MAX_MANTISSA, MAX_MANTISSA) + 0.5)
        word |= (mantissa & 511) << (5 + 9 * i)
    return (word ^ (1 << 31)) - (1 << 31)


@kernel
def unpack(word: int, values: Floats) -> None:
    step = SMALLEST_STEP * (1 << (word & 31))
    for i in range(3):
        values[i] = ((((word >> (5 + 9 * i)) & 511) ^ 256) - 256) * step
