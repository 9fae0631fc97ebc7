"""How force answers motion near the last update: a surface with friction, a spring and a damper.

The sender fits the numbers, and the network decides tick by tick how far to trust each part.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.triples import pack, unpack
from a2hapd.compiled import Floats, Struct, Vector, kernel
from a2hapd.units import POSITION_STEPS_PER_M, VELOCITY_STEPS_PER_M_S
from a2hapd.vectors import copy, dot, norm

# A motion is position, velocity and smoothed velocity, in wire steps so that smoothing is exact.
SPEED, SMOOTH, MOTION = 3, 6, 9
SMOOTHING = 7 / 8
M, M_S = 1 / POSITION_STEPS_PER_M, 1 / VELOCITY_STEPS_PER_M_S

# The responses, each scaled so that its gain is about one or less; then the two other scalars.
PRESS, PRESS_RATE, FRICTION, SHEAR, SPRING, DAMPER, SLOW_DAMPER, RESPONSES = range(8)
LAG, DEPTH = 7, 8
LAG_UNIT_S, DEPTH_UNIT_N = 0.01, 4.0
RATE_UNIT_S, SPRING_UNIT_N_M, DAMPER_UNIT_N_S_M = 0.005, 100.0, 10.0
SLIP_M_S = 0.005  # friction is fully turned well above this speed
MATERIAL_WORDS = 6


class Material(Struct):
    stiffness_n_m: Vector  # the gradient of the contact force's size
    direction: Vector  # of the contact force
    scalars: Annotated[Floats, 9]
    anchor: Annotated[Floats, MOTION]  # the motion at the update
    normal: Vector  # along the stiffness
    anchor_slip: Vector


class Response(Struct):
    """The material at one motion."""

    change_n: Annotated[Floats, RESPONSES, 3]  # since the anchor, before the gains
    depth_n: float  # the contact force's size; below zero, the gap to the surface
    travel_m: float  # along the normal, like the next two
    speed_m_s: float
    smooth_m_s: float
    slip: Vector  # direction of sliding, fading to zero at rest


@kernel
def squash(value: float) -> float:
    """Like a signed logarithm, from square roots alone."""
    root = math.sqrt(1.0 + abs(value))
    return value / (root * math.sqrt(root))


@kernel
def follow_command(motion: Floats, command: NDArray[np.int32], started: bool) -> None:
    for i in range(SMOOTH):
        motion[i] = command[i]
    for i in range(3):
        behind = (motion[SMOOTH + i] - motion[SPEED + i]) * SMOOTHING if started else 0.0
        motion[SMOOTH + i] = motion[SPEED + i] + int(behind)


@kernel
def _find_slip(normal: Floats, motion: Floats, slip: Floats) -> float:
    """Returns the smoothed speed along the normal."""
    sinking_m_s = dot(normal, motion[SMOOTH:]) * M_S
    for i in range(3):
        slip[i] = motion[SMOOTH + i] * M_S - sinking_m_s * normal[i]
    scale = 1 / math.sqrt(dot(slip, slip) + SLIP_M_S * SLIP_M_S)
    for i in range(3):
        slip[i] *= scale
    return sinking_m_s


@kernel
def anchor_material(material: Material, motion: Floats) -> None:
    copy(motion, material.anchor)
    scale = 1 / (norm(material.stiffness_n_m) + 1e-9)
    for i in range(3):
        material.normal[i] = material.stiffness_n_m[i] * scale
    _find_slip(material.normal, motion, material.anchor_slip)


@kernel
def respond(material: Material, motion: Floats, response: Response) -> None:
    normal, anchor, change = material.normal, material.anchor, response.change_n
    for i in range(3):
        change[SPRING, i] = (motion[i] - anchor[i]) * (M * SPRING_UNIT_N_M)
        change[DAMPER, i] = (motion[SPEED + i] - anchor[SPEED + i]) * (M_S * DAMPER_UNIT_N_S_M)
        change[SLOW_DAMPER, i] = (motion[SMOOTH + i] - anchor[SMOOTH + i]) * (M_S * DAMPER_UNIT_N_S_M)
    response.travel_m = dot(normal, change[SPRING]) * (1 / SPRING_UNIT_N_M)
    response.speed_m_s = dot(normal, motion[SPEED:]) * M_S
    response.smooth_m_s = _find_slip(normal, motion, response.slip)

    stiffness_n_m = dot(material.stiffness_n_m, normal)
    lag_m = material.scalars[LAG] * dot(normal, change[SLOW_DAMPER]) * (LAG_UNIT_S / DAMPER_UNIT_N_S_M)
    rate_m = dot(normal, change[DAMPER]) * (RATE_UNIT_S / DAMPER_UNIT_N_S_M)
    anchor_n = material.scalars[DEPTH] * DEPTH_UNIT_N
    response.depth_n = anchor_n + stiffness_n_m * (response.travel_m + lag_m)
    pressed_n = max(response.depth_n, 0.0)
    rate_n = stiffness_n_m * rate_m * min(pressed_n, 1.0)
    for i in range(3):
        change[PRESS, i] = material.direction[i] * (pressed_n - max(anchor_n, 0.0))
        change[PRESS_RATE, i] = material.direction[i] * rate_n
        change[FRICTION, i] = pressed_n * (response.slip[i] - material.anchor_slip[i])
        change[SHEAR, i] = change[SPRING, i] - normal[i] * response.travel_m * SPRING_UNIT_N_M


@kernel
def pack_material(material: Material, words: NDArray[np.int32], spare: Floats) -> None:
    # Stiffness gets a second word: a tilt of a thousandth is felt when sliding along a hard wall.
    words[0] = pack(material.stiffness_n_m)
    unpack(words[0], spare)
    for i in range(3):
        spare[i] = material.stiffness_n_m[i] - spare[i]
    words[1], words[2] = pack(spare), pack(material.direction)
    for i in range(3):
        words[3 + i] = pack(material.scalars[3 * i :])


@kernel
def unpack_material(material: Material, words: NDArray[np.int32], motion: Floats) -> None:
    unpack(words[0], material.stiffness_n_m)
    unpack(words[1], material.normal)
    for i in range(3):
        material.stiffness_n_m[i] += material.normal[i]
        unpack(words[3 + i], material.scalars[3 * i :])
    unpack(words[2], material.direction)
    anchor_material(material, motion)
