"""A hand holding a tool in a small world: a surface at z = 0, and things on it."""

import math

from a2hapd.compiled import Array, Floats, Struct, Vector, kernel
from a2hapd.units import TICK_S

SUBSTEPS = 4
STEP_S = TICK_S / SUBSTEPS
STRIBECK_M_S = 0.01  # the speed at which static friction has mostly given way
NOMINAL_DEPTH_M = 0.005  # where a hardening surface is as stiff as a linear one


class World(Struct):
    """Parameters, then state. Zero leaves a feature out."""

    hand_kg: float
    hand_n_m: float
    hand_n_s_m: float

    surface_n_m: float
    surface_s_m: float  # Hunt-Crossley damping, which grows with depth, so that contact starts at zero force
    hardening: float  # force grows as depth to the power of one plus this
    relaxing_share: float  # of the elastic force, which fades under a steady load
    relaxation_per_s: float
    curvature_per_m: float  # of a dome
    ridge_m: float
    ridge_rad_m: float
    click_share: float  # of the force, lost where a button buckles
    click_depth_m: float
    friction: float
    stiction: float  # added to `friction` at rest

    box_kg: float
    box_friction_n: float
    fluid_n_s_m: float
    tether_n_m: float
    tether_slack_m: float

    box_x_m: float  # the face that the tool pushes
    box_m_s: float
    relaxed_n: float
    shear_n: Vector
    position_m: Vector
    velocity_m_s: Vector
    force_n: Vector  # on the tool


@kernel
def _touch_surface(world: World) -> None:
    (x, y, z), velocity, shear = world.position_m, world.velocity_m_s, world.shear_n
    phase = world.ridge_rad_m * x
    height = world.ridge_m * math.sin(phase) - 0.5 * world.curvature_per_m * (x * x + y * y)
    slope_x = world.ridge_m * world.ridge_rad_m * math.cos(phase) - world.curvature_per_m * x
    slope_y = -world.curvature_per_m * y
    depth = max(0.0, height - z)
    sinking_m_s = slope_x * velocity[0] + slope_y * velocity[1] - velocity[2]

    elastic_n = world.surface_n_m * depth * (depth / NOMINAL_DEPTH_M) ** world.hardening
    if world.click_share > 0:
        elastic_n *= 1 - world.click_share * math.exp(-((4 * (depth / world.click_depth_m - 1)) ** 2))
    world.relaxed_n += (world.relaxing_share * elastic_n - world.relaxed_n) * world.relaxation_per_s * STEP_S
    normal_n = max(0.0, elastic_n * (1 + world.surface_s_m * sinking_m_s) - world.relaxed_n)

    # Friction is a spring that slips at the Coulomb limit.
    shear[0] -= world.surface_n_m * velocity[0] * STEP_S
    shear[1] -= world.surface_n_m * velocity[1] * STEP_S
    sticking = math.exp(-math.hypot(velocity[0], velocity[1]) / STRIBECK_M_S)
    limit_n, shear_n = normal_n * (world.friction + world.stiction * sticking), math.hypot(shear[0], shear[1])
    if shear_n > limit_n:
        shear[0] *= limit_n / shear_n
        shear[1] *= limit_n / shear_n
    world.force_n[0] += shear[0] - normal_n * slope_x
    world.force_n[1] += shear[1] - normal_n * slope_y
    world.force_n[2] += normal_n


@kernel
def _push_box(world: World) -> None:
    depth = max(0.0, world.position_m[0] - world.box_x_m)
    closing_m_s = world.velocity_m_s[0] - world.box_m_s
    push_n = max(0.0, world.surface_n_m * depth * (1 + world.surface_s_m * closing_m_s))
    friction_n = world.box_friction_n * (1 + world.stiction * math.exp(-world.box_m_s / STRIBECK_M_S))
    world.box_m_s = max(0.0, world.box_m_s + (push_n - friction_n) / world.box_kg * STEP_S)
    world.box_x_m += world.box_m_s * STEP_S
    world.force_n[0] -= push_n


@kernel
def play(worlds: Array[World], aim_m: Floats, position_m: Floats, force_n: Floats) -> None:
    """Pull the hand towards each tick's `aim_m`; fill in where the tool went and what it felt."""
    world = worlds[0]
    position, velocity, force = world.position_m, world.velocity_m_s, world.force_n
    for tick in range(len(aim_m)):
        for _ in range(SUBSTEPS):
            reach_m = math.sqrt(position[0] ** 2 + position[1] ** 2 + position[2] ** 2)
            pull_n_m = world.tether_n_m * max(0.0, 1 - world.tether_slack_m / (reach_m + 1e-9))
            for axis in range(3):
                force[axis] = -world.fluid_n_s_m * velocity[axis] - pull_n_m * position[axis]
            _touch_surface(world)
            if world.box_kg > 0:
                _push_box(world)
            for axis in range(3):
                muscle_n = world.hand_n_m * (aim_m[tick, axis] - position[axis])
                net_n = muscle_n - world.hand_n_s_m * velocity[axis] + force[axis]
                velocity[axis] += net_n / world.hand_kg * STEP_S
                position[axis] += velocity[axis] * STEP_S
        for axis in range(3):
            position_m[tick, axis] = position[axis]
            force_n[tick, axis] = force[axis]
