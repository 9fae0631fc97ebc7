"""The simulated hand on the MuJoCo robot, through the real endpoints and a lossy link, in virtual time."""

import numpy as np
import pytest

from a2hapd.devices.registry import open_operator_device, open_robot_device
from a2hapd.protocol.settings import EndpointSettings
from a2hapd.ran.profile import change_profile
from a2hapd.ran.settings import Profile
from a2hapd.sim.closed_loop import close_loop, stand_in
from a2hapd.sim.scenario import Scenario

pytest.importorskip("mujoco", reason="the mujoco extra is not installed")


def feel(path, scene, round_trip_ms, **settings):
    link = change_profile(Profile(), {"both": {"delay_ms": (round_trip_ms - 1) / 2, "bler": 0.01}})
    scenario = Scenario(stand_in(scene), EndpointSettings(**settings), link, ticks=4000)
    robot, stretches = open_robot_device(f"mujoco:{scene}"), []
    close_loop(
        scenario, open_operator_device(f"hand:{path}"), robot, watch=lambda s: stretches.append(s.rows)
    )
    return np.concatenate(stretches), robot


@pytest.mark.parametrize("round_trip_ms", [2, 12, 50, 100])
def test_a_press_on_the_hard_table_settles(round_trip_ms):
    rows = feel("press", "tap", round_trip_ms)[0][2500:]
    force_n = rows["output_n"][:, 2]
    assert force_n.mean() == pytest.approx(5, rel=0.1)
    assert np.ptp(rows["position_m"][:, 2]) < 0.001
    assert np.diff(force_n).std() < 0.25


def test_without_passivity_control_the_same_press_bounces():
    rows = feel("press", "tap", 12, passivity={"enabled": False})[0][2500:]
    assert np.ptp(rows["position_m"][:, 2]) > 0.01


def test_the_hand_pushes_the_box_and_feels_its_friction():
    rows, robot = feel("push", "push", 2)
    assert robot.data.body("box").xpos[0] > 0.12
    assert rows["output_n"][1200:2200, 0].mean() == pytest.approx(-0.4 * 0.5 * 9.81, rel=0.2)
