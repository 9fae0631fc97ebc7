import numpy as np
import pytest

from a2hapd.devices.registry import open_robot_device
from a2hapd.errors import UserError

pytest.importorskip("mujoco", reason="the mujoco extra is not installed")


def drive(robot, *waypoints_m):
    """A second to each waypoint in turn, from the origin. Returns the force at each tick."""
    corners_m = np.array([(0, 0, 0), *waypoints_m], float)
    forces_n, target = np.zeros((1000 * len(waypoints_m), 3)), np.zeros(12)
    for tick, force_n in enumerate(forces_n):
        leg, ms = divmod(tick, 1000)
        target[3:6] = corners_m[leg + 1] - corners_m[leg]
        target[0:3] = corners_m[leg] + target[3:6] * ms / 1000
        robot.step(tick, target, force_n)
    return forces_n


@pytest.mark.parametrize("scene", ["push", "rigid", "press", "tap"])
def test_in_free_air_the_tool_tracks_and_feels_nothing(scene):
    robot = open_robot_device(f"mujoco:{scene}")
    assert np.abs(drive(robot, (0, 0.05, 0.05))).max() < 0.02
    assert robot.pose()[:6] == pytest.approx([0, 0.05, 0.05, 0, 0.05, 0.05], abs=1e-4)


@pytest.mark.parametrize(
    ("scene", "goal_m", "force_n"),
    [
        ("tap", (0, 0, -0.0125), (0, 0, 4.5)),
        ("press", (0, 0, -0.02), (0, 0, 3.8)),
        ("rigid", (0.035, 0, 0), (-9.2, 0, 0)),
    ],
)
def test_a_surface_pushes_back_on_the_tool(scene, goal_m, force_n):
    assert drive(open_robot_device(f"mujoco:{scene}"), goal_m, goal_m)[-1] == pytest.approx(force_n, abs=0.2)


def test_pushing_the_box_takes_its_sliding_friction():
    robot = open_robot_device("mujoco:push")
    assert drive(robot, (0.06, 0, 0))[600:, 0].mean() == pytest.approx(-0.4 * 0.5 * 9.81, rel=0.1)
    assert robot.data.body("box").xpos[0] == pytest.approx(0.055 + 0.05, abs=0.003)


def test_dragging_gives_steady_friction_without_chatter():
    sliding_n = drive(open_robot_device("mujoco:rigid"), (0, 0, -0.0125), (0, 0.1, -0.0125))[1500:]
    assert sliding_n[:, 1] == pytest.approx(-0.3 * sliding_n[:, 2], rel=0.01)
    assert sliding_n.std(axis=0).max() < 0.01


def test_a_labs_own_scene_keeps_its_own_defaults_joints_and_sensors(tmp_path):
    (tmp_path / "lab.xml").write_text("""<mujoco>
      <default><joint frictionloss="3" range="-.001 .001"/><position ctrlrange="0 .001"/></default>
      <worldbody>
        <geom type="plane" pos="0 0 -0.015" size="1 1 1"/>
        <body pos="1 0 1"><joint name="j"/><geom size="0.1"/></body>
      </worldbody>
      <actuator><motor joint="j"/></actuator><sensor><jointpos joint="j"/></sensor></mujoco>""")
    goal_m = (0, 0, -0.0125)
    force_n = drive(open_robot_device(f"mujoco:{tmp_path}/lab.xml"), goal_m, goal_m)[-1]
    assert force_n == pytest.approx((0, 0, 4.5), abs=0.2)


def test_a_bad_scene_gets_one_line(tmp_path):
    (tmp_path / "bad.xml").write_text("<mujoco><worldbody>")
    for scene, cause in [("", "one of press, push, rigid, tap"), (tmp_path / "bad.xml", "cannot load")]:
        with pytest.raises(UserError, match=cause) as error:
            open_robot_device(f"mujoco:{scene}")
        assert "\n" not in str(error.value)
