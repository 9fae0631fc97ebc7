"""Limiting of 3-vectors, and unit quaternions as (w, x, y, z), for kernels."""

import math

from a2hapd.compiled import Floats, kernel
from a2hapd.vectors import distance, dot, norm


@kernel
def shorten(vector: Floats, longest: float) -> None:
    length = norm(vector)
    if length > longest:
        for i in range(3):
            vector[i] *= longest / length


@kernel
def keep_near(vector: Floats, centre: Floats, radius: float) -> None:
    """Pull `vector` straight toward `centre` until it is within `radius`."""
    gap = distance(vector, centre)
    if gap > radius:
        for i in range(3):
            vector[i] = centre[i] + (vector[i] - centre[i]) * (radius / gap)


@kernel
def normalise(quaternion: Floats) -> bool:
    """False, with nothing changed, if it is too far from unit length to be an orientation."""
    length = math.sqrt(quaternion[0] ** 2 + quaternion[1] ** 2 + quaternion[2] ** 2 + quaternion[3] ** 2)
    if not 0.5 < length < 2:
        return False
    for i in range(4):
        quaternion[i] /= length
    return True


@kernel
def compose(a: Floats, b: Floats, product: Floats) -> None:
    """Rotation `b`, then `a`. `product` may be either of them."""
    product[0], product[1], product[2], product[3] = (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@kernel
def find_offset(source: Floats, target: Floats, offset: Floats) -> None:
    """The `offset` for which `compose(source, offset)` is `target`."""
    offset[0], offset[1], offset[2], offset[3] = source[0], -source[1], -source[2], -source[3]
    compose(offset, target, offset)


@kernel
def turn_toward(orientation: Floats, goal: Floats, most_rad: float) -> bool:
    """Turn the short way round. True if the goal was too far to reach."""
    cosine = orientation[0] * goal[0] + dot(orientation[1:], goal[1:])
    keep, take = 0.0, math.copysign(1.0, cosine)
    too_far = bool(abs(cosine) < math.cos(most_rad / 2))
    if too_far:
        half_rad = math.acos(abs(cosine))
        keep = math.sin(half_rad - most_rad / 2) / math.sin(half_rad)
        take *= math.sin(most_rad / 2) / math.sin(half_rad)
    for i in range(4):
        orientation[i] = keep * orientation[i] + take * goal[i]
    return too_far
