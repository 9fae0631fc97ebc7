import tomllib
from pathlib import Path

import numpy as np
import pytest

from a2hapd.devices.registry import open_operator_device, open_robot_device
from a2hapd.errors import UserError

PLUG_IN = Path(__file__).parents[2] / "examples" / "plugin"


@pytest.fixture
def plug_ins(tmp_path, monkeypatch):
    """The example package's entry points, as installing it leaves them, and some faulty ones."""
    groups = tomllib.loads((PLUG_IN / "pyproject.toml").read_text())["project"]["entry-points"]
    groups["a2hapd.operator_devices"] |= {"absent": "no_such_module:X", "robot": "lab_devices:TetheredRobot"}
    lines = [line for name, group in groups.items() for line in (f"[{name}]", *map("=".join, group.items()))]
    folder = tmp_path / "lab_devices-1.0.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Name: lab-devices\n")
    (folder / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(PLUG_IN)


def test_the_example_plug_ins_work_together(plug_ins):
    handle, robot = open_operator_device("circle"), open_robot_device("tether:200")
    command, force_n = np.full(12, np.nan), np.zeros(3)
    handle.read(250, command)
    robot.step(250, command, force_n)
    handle.write(force_n)
    assert handle.force_n == pytest.approx([0, -2, 0])
    assert robot.pose() == pytest.approx(command)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("nothing", "choose from .*circle.*trace"),
        ("run.csv", "write trace:run.csv"),
        ("trace", "needs a file"),
        ("scene:3", "takes no argument"),
        ("absent", "cannot be loaded"),
        ("robot:1", "lacks read, write"),
    ],
)
def test_a_bad_device_gets_its_cause(plug_ins, spec, cause):
    with pytest.raises(UserError, match=cause):
        open_operator_device(spec)


@pytest.mark.parametrize("limit", [None, 0, float("nan"), float("inf"), "3"])
def test_a_live_handle_must_declare_its_limits(plug_ins, monkeypatch, limit):
    monkeypatch.setattr("lab_devices.CircleHandle.max_slew_n_per_ms", limit)
    with pytest.raises(UserError, match="must declare max_slew_n_per_ms"):
        open_operator_device("circle")


def test_a_trace_rests_during_set_up_then_plays_its_rows_and_goes_on(tmp_path):
    path = tmp_path / "a:b.csv"
    rows = [f"{i / 1000},{1 + i / 1e4},0,0,0.1,0,0,0,0,{i / 100}" for i in range(100)]
    path.write_text("\n".join(["time,pos_x,pos_y,pos_z,vel_x,vel_y,vel_z,force_x,force_y,force_z", *rows]))
    handle, robot = open_operator_device(f"trace:{path}"), open_robot_device(f"trace:{path}")
    assert (len(handle.trace), len(robot.trace), robot.pose()) == (100, 100, None)

    played = np.full((1005, 15), np.nan)
    for tick, row in enumerate(played, -5):
        handle.read(tick, row[:12])
        robot.step(tick, row[:12], row[12:])
    assert (played[:5] == [1] + [0] * 14).all()
    expected = np.array([[1 + i / 1e4, 0.1, i / 100] for i in range(100)])
    assert played[5:105, [0, 3, 14]] == pytest.approx(expected)
    assert np.abs(np.diff(played[:, 0])).max() < 0.001
    assert (played[105:, 0] == played[104, 0]).any()


def test_the_default_is_the_synthetic_scene():
    assert open_operator_device(None).trace.synthetic
    assert np.array_equal(open_robot_device(None).trace.force_n, open_robot_device("scene").trace.force_n)
