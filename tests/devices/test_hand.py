import numpy as np
import pytest

from a2hapd.devices.hand import PATHS, Hand
from a2hapd.devices.registry import open_operator_device, open_robot_device
from a2hapd.errors import UserError
from a2hapd.units import COMMAND_SIZE, TICK_S


def move(hand, ticks):
    commands = np.zeros((ticks, COMMAND_SIZE))
    for tick, command in enumerate(commands):
        hand.read(tick, command)
    return commands


def test_a_push_rings_as_the_equation_of_motion_says_in_encoder_counts():
    hand = Hand(np.zeros((1, 3)))
    hand.write(np.array([5.0, 0, 0]))
    commands = move(hand, 1000)
    time_s, ring = TICK_S * np.arange(1, 1001), np.sqrt(1000 - 25)
    exact_m = 0.01 * (1 - np.exp(-5 * time_s) * (np.cos(ring * time_s) + 5 / ring * np.sin(ring * time_s)))
    np.testing.assert_allclose(commands[:, 0], exact_m, atol=12e-6)
    np.testing.assert_allclose(commands[:, 0] * 1e5, np.round(commands[:, 0] * 1e5), atol=1e-9)
    np.testing.assert_allclose(commands[4:, 3], np.gradient(exact_m, TICK_S)[2:-2], atol=0.006)


@pytest.mark.parametrize("name", PATHS)
def test_each_path_repeats_without_a_jump(name):
    commands = move(open_operator_device(f"hand:{name}"), 9000)
    assert np.ptp(commands[:, :3], axis=0).max() > 0.015
    assert np.abs(commands[:, 3:6]).max() < 0.15


def test_the_hand_can_intend_a_trace(tmp_path):
    rows = "".join(f"{t / 1000},{1 + min(t, 200) / 1e4},0,0,0,0,0\n" for t in range(2000))
    (tmp_path / "reach.csv").write_text(f"time,pos_x,pos_y,pos_z,force_x,force_y,force_z\n{rows}")
    commands = move(open_operator_device(f"hand:{tmp_path / 'reach.csv'}"), 2000)
    assert commands[-1, 0] == pytest.approx(0.02, abs=2e-5)


def test_bad_arguments_are_named():
    with pytest.raises(UserError, match="press, tap"):
        open_operator_device("hand:wave")
    for stiffness in ("soft", "-1", "nan"):
        with pytest.raises(UserError, match="N/m"):
            open_robot_device(f"wall:{stiffness}")
