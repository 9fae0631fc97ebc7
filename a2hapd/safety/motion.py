"""The teleoperator's safety stage: from the operator's command to the robot's target.

Motion is relative. Whenever commands begin, come back after a stop, or jump, the operator's present
pose is anchored to the target's, so the robot never makes up for motion that it did not see.
"""

import math
from typing import Annotated

import numpy as np

from a2hapd.compiled import Floats, Struct, Vector, kernel
from a2hapd.errors import UserError
from a2hapd.safety.geometry import compose, find_offset, keep_near, normalise, shorten, turn_toward
from a2hapd.safety.settings import SafetySettings
from a2hapd.units import BUTTONS, COMMAND_SIZE, GRIPPER, MAX_POSITION_M, ORIENTATION, TICK_S, VELOCITY
from a2hapd.vectors import clamp, copy, distance, norm

MOTION_STOPPED = 0
MOTION_FOLLOWING = 1
MOTION_LIMITED = 2  # following, but held back by a limit
MOTION_STOPPING = 3
MOTION_STATES = ("stopped", "following", "limited", "stopping")

_GRIPPER_WAKE_M = 0.001
_ON_GOAL_M = 1e-9


class MotionStage(Struct):
    """Rates are kept per tick: a speed is a step, an acceleration is a change of step."""

    target: Annotated[Floats, COMMAND_SIZE]
    state: int

    max_step_m: float
    max_change_m: float
    stop_change_m: float
    stop_after_ticks: int
    max_jump_m: float
    max_turn_rad: float
    max_gripper_step_m: float
    low_m: Vector
    high_m: Vector
    placed: bool  # until then, the box is relative to the first command

    missed_ticks: int
    last_position_m: Vector  # of the last command
    offset_m: Vector
    goal_m: Vector
    step_m: Vector
    turn_anchored: bool
    turn_offset: Annotated[Floats, 4]
    gripper_awake: bool
    gripper_anchor_m: float
    scratch: Annotated[Floats, 4]


def configure_motion_stage(stage: MotionStage, safety: SafetySettings, start: Floats | None) -> None:
    """`start` is the robot's pose. None (a trace, which has no pose to protect): the first command."""
    stage.max_step_m = safety.max_speed_m_s * TICK_S
    stage.max_change_m = safety.max_acceleration_m_s2 * TICK_S**2
    stage.stop_change_m = min(safety.stop_deceleration_m_s2 * TICK_S**2, stage.max_change_m)
    stage.stop_after_ticks = safety.stop_after_ms
    stage.max_jump_m = safety.max_jump_m
    stage.max_turn_rad = safety.max_turn_rad_s * TICK_S
    stage.max_gripper_step_m = safety.max_gripper_speed_m_s * TICK_S
    stage.low_m[:], stage.high_m[:] = -safety.reach_m, safety.reach_m
    stage.placed = start is not None
    if start is None:
        return
    if not np.isfinite(start).all():
        raise UserError("the robot reports a pose that is not finite")
    position_m = start[:VELOCITY]
    box_m = safety.workspace_m or (position_m - safety.reach_m, position_m + safety.reach_m)
    stage.low_m[:], stage.high_m[:] = box_m
    if (position_m < stage.low_m).any() or (position_m > stage.high_m).any():
        raise UserError(f"the robot is at {position_m.round(4).tolist()} m, outside safety.workspace_m")
    stage.target[:VELOCITY] = position_m
    stage.target[ORIENTATION:BUTTONS] = start[ORIENTATION:BUTTONS]


@kernel
def limit_motion(stage: MotionStage, command: Floats, missing_ticks: int) -> bool:
    """Set `target` for this tick. True if it does not simply follow `command`."""
    following = stage.state == MOTION_FOLLOWING or stage.state == MOTION_LIMITED
    if not _plausible(command) or missing_ticks > (stage.stop_after_ticks if following else 0):
        _stop(stage)
        return True
    if not stage.placed:
        _place(stage, command)
    jump_m = distance(command, stage.last_position_m) - stage.max_step_m * stage.missed_ticks
    if not following or jump_m > stage.max_jump_m:
        _anchor(stage, command)
    stage.missed_ticks = missing_ticks
    copy(command, stage.last_position_m)

    limited = _follow_position(stage, command)
    limited |= _follow_orientation(stage, command)
    limited |= _follow_gripper(stage, command[GRIPPER])
    stage.target[BUTTONS] = command[BUTTONS]
    stage.state = MOTION_LIMITED if limited else MOTION_FOLLOWING
    return limited


@kernel
def _plausible(command: Floats) -> bool:
    plausible = math.isfinite(command[BUTTONS])
    for i in range(BUTTONS):
        plausible &= abs(command[i]) <= MAX_POSITION_M  # false for NaN too
    return plausible


@kernel
def _stop(stage: MotionStage) -> None:
    shorten(stage.step_m, max(norm(stage.step_m) - stage.stop_change_m, 0.0))
    _take_step(stage)
    for i in range(3):
        stage.target[VELOCITY + i] = stage.step_m[i] / TICK_S
    stage.target[BUTTONS] = 0.0
    stage.state = MOTION_STOPPING if norm(stage.step_m) else MOTION_STOPPED


@kernel
def _place(stage: MotionStage, command: Floats) -> None:
    stage.placed = True
    stage.target[GRIPPER] = command[GRIPPER]
    for i in range(3):
        stage.target[i] = command[i]
        stage.low_m[i] += command[i]
        stage.high_m[i] += command[i]


@kernel
def _anchor(stage: MotionStage, command: Floats) -> None:
    for i in range(3):
        stage.offset_m[i] = stage.target[i] - command[i]
        stage.goal_m[i] = stage.target[i]
    stage.turn_anchored = stage.gripper_awake = False
    stage.gripper_anchor_m = command[GRIPPER]


@kernel
def _follow_position(stage: MotionStage, command: Floats) -> bool:
    """Move as the goal moves, and close any lag no faster than braking can undo."""
    target, step_m, change_m = stage.target, stage.scratch[:3], stage.max_change_m
    lag_m = distance(stage.goal_m, target)
    closing = 1.0
    if lag_m > change_m:
        closing = (math.sqrt(change_m * (change_m / 4 + 2 * lag_m)) - change_m / 2) / lag_m
    for i in range(3):
        goal_m = clamp(command[i] + stage.offset_m[i], stage.low_m[i], stage.high_m[i])
        step_m[i] = goal_m - stage.goal_m[i] + closing * (stage.goal_m[i] - target[i])
        stage.goal_m[i] = goal_m
    shorten(step_m, stage.max_step_m)
    keep_near(step_m, stage.step_m, change_m)
    copy(step_m, stage.step_m)
    _take_step(stage)

    limited = False
    for i in range(3):
        limited |= abs(command[i] + stage.offset_m[i] - target[i]) > _ON_GOAL_M
    # The operator's own velocity is smoother than a difference of encoder counts.
    velocity_m_s = stage.scratch[:3]
    for i in range(3):
        velocity_m_s[i] = stage.step_m[i] / TICK_S if limited else command[VELOCITY + i]
    shorten(velocity_m_s, stage.max_step_m / TICK_S)
    copy(velocity_m_s, target[VELOCITY:ORIENTATION])
    return limited


@kernel
def _take_step(stage: MotionStage) -> None:
    """Along each axis, go no faster than leaves room to brake before the workspace ends."""
    change_m = stage.max_change_m
    for i in range(3):
        step_m, position_m = stage.step_m[i], stage.target[i]
        room_m = stage.high_m[i] - position_m if step_m > 0 else position_m - stage.low_m[i]
        if abs(step_m) + step_m * step_m / (2 * change_m) > room_m:
            step_m = math.copysign(math.sqrt(change_m * (change_m + 2 * room_m)) - change_m, step_m)
        stage.target[i] = clamp(position_m + step_m, stage.low_m[i], stage.high_m[i])
        stage.step_m[i] = stage.target[i] - position_m


@kernel
def _follow_orientation(stage: MotionStage, command: Floats) -> bool:
    goal, orientation = stage.scratch, stage.target[ORIENTATION:GRIPPER]
    copy(command[ORIENTATION:], goal)
    if not normalise(goal):
        stage.turn_anchored = False
        return False
    if not normalise(orientation):  # the robot reported none
        copy(goal, orientation)
    if not stage.turn_anchored:
        find_offset(goal, orientation, stage.turn_offset)
        stage.turn_anchored = True
    compose(goal, stage.turn_offset, goal)
    return turn_toward(orientation, goal, stage.max_turn_rad)


@kernel
def _follow_gripper(stage: MotionStage, opening_m: float) -> bool:
    """The opening is absolute, but stays until the operator moves theirs: a resume drops nothing."""
    stage.gripper_awake |= abs(opening_m - stage.gripper_anchor_m) > _GRIPPER_WAKE_M
    if not stage.gripper_awake:
        return False
    now_m, most_m = stage.target[GRIPPER], stage.max_gripper_step_m
    stage.target[GRIPPER] = clamp(max(opening_m, 0.0), now_m - most_m, now_m + most_m)
    return bool(stage.target[GRIPPER] != opening_m)
