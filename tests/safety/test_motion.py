import numpy as np
import pytest
from pydantic import ValidationError

from a2hapd.compiled import allocate, kernel
from a2hapd.errors import UserError
from a2hapd.safety.motion import MOTION_STATES, MotionStage, configure_motion_stage, limit_motion
from a2hapd.safety.settings import SafetySettings
from a2hapd.units import BUTTONS, COMMAND_SIZE, GRIPPER, ORIENTATION, TICK_S, VELOCITY
from a2hapd.vectors import copy

START = np.array([0.4, 0, 0.3, 0, 0, 0, 0, 1, 0, 0, 0.05, 0])
TURN = slice(ORIENTATION, GRIPPER)


@kernel
def _play(stages, commands, missing, targets, limited):
    for t in range(len(commands)):
        limited[t] = limit_motion(stages[0], commands[t], missing[t])
        copy(stages[0].target, targets[t])


def stage_with(start=START, **limits):
    stages = allocate(MotionStage)
    configure_motion_stage(stages[0], SafetySettings(**limits), start)
    return stages


def play(stages, commands, missing=0):
    results = np.zeros_like(commands), np.zeros(len(commands), bool)
    _play(stages, commands, np.zeros(len(commands), int) + missing, *results)
    return results


def along_x(positions_m):
    commands = np.zeros((len(positions_m), COMMAND_SIZE))
    commands[:, 0] = positions_m
    return commands


def test_a_trace_within_the_limits_passes_unchanged():
    phase = np.arange(1000) / 100
    commands = along_x(2 + 0.02 * np.cos(phase))
    commands[:, VELOCITY] = -0.2 * np.sin(phase)
    commands[:, ORIENTATION], commands[:, ORIENTATION + 3] = np.cos(phase / 20), np.sin(phase / 20)
    commands[:, GRIPPER], commands[:, BUTTONS] = 0.03, 5
    targets, limited = play(stage_with(None), commands)
    np.testing.assert_allclose(targets, commands, atol=1e-12)
    assert not limited.any()


def test_the_robot_waits_then_moves_relative_to_where_it_is():
    stages = stage_with()
    assert (play(stages, along_x(np.zeros(50)), missing=10**9)[0] == START).all()
    moved_m = 0.01 * (1 - np.cos(np.arange(300) / 100))
    targets, _ = play(stages, along_x(-7 + moved_m))
    np.testing.assert_allclose(targets[:, 0], START[0] + moved_m, atol=1e-12)
    assert (targets[:, 1:] == START[1:]).all()


def test_missing_commands_stop_it_smoothly_and_it_resumes_without_a_jump():
    stages = stage_with()
    missing = np.maximum(np.arange(200) - 99, 0)
    targets, _ = play(stages, along_x(0.3 * TICK_S * np.arange(200)), missing)
    speed_m_s = np.diff(targets[:, 0], prepend=0)[100:] / TICK_S
    np.testing.assert_allclose(speed_m_s, np.interp(missing[100:], [20, 50], [0.3, 0]), atol=1e-9)
    assert MOTION_STATES[stages[0].state] == "stopped"

    elsewhere = along_x(np.full(100, 0.07))
    elsewhere[:, TURN], elsewhere[:, GRIPPER] = [0.6, 0, 0.8, 0], 0.08
    np.testing.assert_allclose(play(stages, elsewhere)[0] - targets[-1], 0, atol=1e-12)


def test_a_small_step_is_caught_up_without_overshoot_and_a_jump_is_ignored():
    targets, _ = play(stage_with(), along_x(np.repeat([0, 0.01, 0.2], 100)))
    assert targets[:, 0].max() < START[0] + 0.01002
    np.testing.assert_allclose(targets[150:, 0], START[0] + 0.01)


def test_turns_are_about_the_shared_axes_and_the_gripper_follows_once_moved():
    commands = along_x(np.zeros(1500))
    commands[:, TURN] = 1, 0, 0, 0
    commands[1:, TURN], commands[1:, GRIPPER] = [-(0.5**0.5), 0, 0, -(0.5**0.5)], 0.02
    targets, limited = play(stage_with(), commands)
    assert targets[-1, ORIENTATION:BUTTONS] == pytest.approx([0, 0.5**0.5, 0.5**0.5, 0, 0.02])
    assert limited.sum() == int(np.pi / 2 / 1.5 / TICK_S)


def test_a_bad_start_or_workspace_is_refused():
    with pytest.raises(UserError, match="outside"):
        stage_with(workspace_m=((0, 0, 0), (0.1, 1, 1)))
    with pytest.raises(UserError, match="not finite"):
        stage_with(START * np.nan)
    with pytest.raises(ValidationError, match="lowest corner"):
        SafetySettings(workspace_m=((0, 2, 0), (1, 1, 1)))


def test_limits_hold_for_any_input():
    ticks, slack = 4000, 1 + 1e-6
    for seed in range(100):
        random = np.random.default_rng(seed)
        speed, acceleration, reach = 10 ** random.uniform([-1, 0, -2.5], [0.5, 2, -0.5])
        held = random.choice([1, 10, 200])
        steps = random.normal(0, 10 ** random.uniform(-5, -1.5), (ticks // held, COMMAND_SIZE))
        commands = steps.repeat(held, axis=0).cumsum(axis=0)
        commands[:, TURN] = random.normal(0, 0.5, (ticks // held, 4)).repeat(held, axis=0)
        commands[:, VELOCITY:ORIENTATION] *= 100
        commands.flat[random.integers(0, commands.size, 8)] = [np.nan, np.inf, -np.inf, 1e300] * 2
        missing = np.concatenate([np.arange(n) for n in random.choice([1] * 300 + [15, 30, 200], ticks)])
        stages = stage_with(max_speed_m_s=speed, max_acceleration_m_s2=acceleration, reach_m=reach)
        targets = np.vstack([START, START, play(stages, commands, missing[:ticks])[0]])

        assert np.isfinite(targets).all(), seed
        velocity = np.diff(targets[:, :3], axis=0) / TICK_S
        assert np.abs(targets[:, :3] - START[:3]).max() <= reach * slack, seed
        assert np.linalg.norm(velocity, axis=1).max() <= speed * slack, seed
        assert np.linalg.norm(targets[:, VELOCITY:ORIENTATION], axis=1).max() <= speed * slack, seed
        assert np.abs(np.diff(velocity, axis=0)).max() / TICK_S <= acceleration * slack, seed
        cosines = (targets[1:, TURN] * targets[:-1, TURN]).sum(axis=1)
        assert 2 * np.arccos(cosines.min()) / TICK_S <= 1.5 * slack, seed
        assert np.abs(np.diff(targets[:, GRIPPER])).max() / TICK_S <= 0.1 * slack, seed
        assert targets[:, GRIPPER].min() >= 0, seed
