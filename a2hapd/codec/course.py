"""What a VarxHAP update says beyond the force, and the network's inputs that follow from it.

The network sees only sizes and projections, and answers with weights for force vectors. So the estimate
turns with the rig's frame and ignores its origin. An update is self-contained: it restarts the network.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.material import (
    DAMPER,
    DEPTH,
    DEPTH_UNIT_N,
    FRICTION,
    M_S,
    MATERIAL_WORDS,
    PRESS,
    PRESS_RATE,
    SHEAR,
    SLOW_DAMPER,
    SMOOTH,
    SPRING,
    Material,
    Response,
    respond,
    squash,
    unpack_material,
)
from a2hapd.codec.network import BRANCH_INPUTS, CODE, FEATURES, INPUTS, SHAPES, on_grid
from a2hapd.codec.triples import unpack
from a2hapd.compiled import Floats, Struct, Vector, kernel
from a2hapd.units import BOUND_FLOOR_N
from a2hapd.vectors import dot, norm

# Trends are force vectors that the sender's encoder chose: an offset, a slope and a transient.
TRENDS = 3
TRENDS_AT = SHAPES - TRENDS

# Where each part lies among an update's words.
MATERIAL_WORD = 3
SHARES_WORD = MATERIAL_WORD + MATERIAL_WORDS
TRENDS_WORD = SHARES_WORD + 1
CODE_WORD = TRENDS_WORD + TRENDS
VARXHAP_WORDS = CODE_WORD + CODE // 3

IDLE_SHARE = 0.001


class Course(Struct):
    material: Material
    shares: Vector  # of the uncertainty, by axis
    trends_n: Annotated[Floats, TRENDS, 3]
    code: Annotated[Floats, CODE]


class Outlook(Struct):
    """Scratch space: a course at one motion and age."""

    response: Response
    shapes_n: Annotated[Floats, SHAPES, 3]


@kernel
def unpack_course(course: Course, words: NDArray[np.int32], motion: Floats) -> None:
    unpack_material(course.material, words[MATERIAL_WORD:], motion)
    unpack(words[SHARES_WORD], course.shares)
    for trend in range(TRENDS):
        unpack(words[TRENDS_WORD + trend], course.trends_n[trend])
    for word in range(CODE // 3):
        unpack(words[CODE_WORD + word], course.code[3 * word :])


@kernel
def trend_ramp(trend: int, age_ticks: int) -> float:
    """A slope levels off, so that a long silence cannot run away."""
    if trend == 1:
        return age_ticks / (4 + age_ticks / 16)
    return 1.0 if trend == 0 else age_ticks / (age_ticks + 4)


@kernel
def survey(
    course: Course, motion: Floats, age_ticks: int, bound_n: float, outlook: Outlook, inputs: Floats
) -> None:
    """Fill the outlook's shapes and the network's inputs. `bound_n` is the bound at the update."""
    material, response, shapes = course.material, outlook.response, outlook.shapes_n
    respond(material, motion, response)
    gains, change, direction = material.scalars, response.change_n, material.direction
    anchor_n = gains[DEPTH] * DEPTH_UNIT_N
    spring_n = dot(material.stiffness_n_m, material.normal) * response.travel_m
    for i in range(3):
        for part in (PRESS, PRESS_RATE, FRICTION, SHEAR, SPRING):
            shapes[part, i] = gains[part] * change[part, i]
        shapes[SPRING, i] += gains[DAMPER] * change[DAMPER, i] + gains[SLOW_DAMPER] * change[SLOW_DAMPER, i]
        shapes[5, i] = direction[i] * 2 * bound_n
        shapes[6, i] = direction[i] * 0.25 * max(anchor_n, 0.0)
        shapes[7, i] = direction[i] * 0.25 * spring_n
    for trend in range(TRENDS):
        ramp = trend_ramp(trend, age_ticks)
        for i in range(3):
            shapes[TRENDS_AT + trend, i] = course.trends_n[trend, i] * ramp

    inputs[0] = dot(shapes[PRESS], direction) / bound_n
    inputs[1] = (dot(shapes[PRESS_RATE], direction) + dot(shapes[SPRING], direction)) / bound_n
    inputs[2] = norm(shapes[FRICTION]) / bound_n
    inputs[3] = norm(shapes[SHEAR]) / bound_n
    inputs[4] = 0.3 * response.depth_n / bound_n
    inputs[5] = 0.3 * anchor_n / bound_n
    inputs[6] = bound_n / BOUND_FLOOR_N - 1
    moving = inputs[BRANCH_INPUTS:]
    moving[0] = response.travel_m / 0.0005
    moving[1] = response.speed_m_s / 0.02
    moving[2] = (response.speed_m_s - response.smooth_m_s) / 0.005
    moving[3] = (response.smooth_m_s - dot(material.normal, material.anchor[SMOOTH:]) * M_S) / 0.01
    moving[4] = norm(response.slip)
    moving[5] = dot(response.slip, material.anchor_slip)
    moving[6] = 5 * norm(change[SHEAR])
    for i in range(FEATURES):
        inputs[i], moving[i] = squash(inputs[i]), squash(moving[i])
    for i in range(CODE):
        inputs[FEATURES + i] = course.code[i]
    for i in range(INPUTS):
        inputs[i] = on_grid(inputs[i])
