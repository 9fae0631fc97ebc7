import json

import numpy as np
import pytest

from a2hapd.devices.hand import PRESSED_MM, Hand, open_hand, path_through
from a2hapd.devices.registry import open_robot_device
from a2hapd.devices.settings import MappingSettings
from a2hapd.devices.wall import Wall
from a2hapd.protocol.settings import EndpointSettings
from a2hapd.ran.settings import Profile
from a2hapd.sim.run import simulate
from a2hapd.sim.scenario import Scenario
from a2hapd.traces.reader import load_trace
from a2hapd.traces.scenes import builtin_scene
from a2hapd.units import BUTTONS
from benchmarks.stability import OFF, free_drag_n, press, press_after_stirring, run, slow_push

LIMITS = {2: (0.001, 0.005), 12: (0.001, 0.005), 50: (0.001, 0.025), 100: (0.003, 0.075)}  # m, J


def assert_steady(felt, round_trip_ms):
    motion_m, energy_j = LIMITS[round_trip_ms]
    assert felt["mean_force_n"] == pytest.approx(5, rel=0.1)
    assert felt["motion_m"] < motion_m and felt["force_step_rms_n"] < 0.25
    assert felt["energy_given_j"] < energy_j


@pytest.mark.parametrize("lead", [False, True])
@pytest.mark.parametrize("round_trip_ms", LIMITS)
def test_a_press_on_a_stiff_wall_settles(round_trip_ms, lead):
    result = press(round_trip_ms, lead=lead)
    assert result.summary["playout_delay_ms"] == pytest.approx(round_trip_ms, abs=0.1)
    assert result.summary["digest_mismatches"] == 0
    assert_steady(result.grip.summary(), round_trip_ms)


@pytest.mark.parametrize("round_trip_ms", [12, 100])
def test_energy_absorbed_earlier_buys_no_oscillation(round_trip_ms):
    felt = press_after_stirring(round_trip_ms)
    assert felt["absorbed_j"] > 1
    assert_steady(felt, round_trip_ms)


@pytest.mark.parametrize("round_trip_ms", [12, 100])
def test_without_passivity_control_it_oscillates(round_trip_ms):
    felt = press(round_trip_ms, **OFF).grip.summary()
    assert felt["motion_m"] > 0.01 and felt["energy_given_j"] > 1


@pytest.mark.parametrize("round_trip_ms", [12, 100])
def test_free_motion_has_no_drag(round_trip_ms):
    assert free_drag_n(round_trip_ms) < 0.1


def test_on_a_short_link_the_wall_feels_as_stiff_as_it_is():
    assert slow_push(2)[0] == pytest.approx(2000, rel=0.15)


def test_limits_and_passivity_hold_at_the_handle_whatever_the_mapping():
    """Half the motion and twice the force leave the wall's stiffness; the handle's -x is the robot's down."""
    mapping = MappingSettings(motion_scale=0.5, force_scale=2, rotation_deg=(0, -90, 0))
    path_m = path_through([(0.5, PRESSED_MM - 10, 0)])
    result = run(12, Hand(path_m), Wall(), 5000, mapping=mapping)
    assert_steady(result.grip.summary(), 12)
    assert result.grip.series()[1][-1] == pytest.approx([5, 0, 0], abs=0.3)

    weak = Hand(path_m)
    weak.max_force_n, weak.max_slew_n_per_ms = 3.3, 0.05
    force_n = run(12, weak, Wall(), 1500, mapping=mapping).grip.series()[1]
    assert np.linalg.norm(force_n, axis=1).max() == pytest.approx(3.3)
    assert np.linalg.norm(np.diff(force_n, axis=0), axis=1).max() == pytest.approx(0.05)


def test_a_clutch_frees_the_hand_and_leaves_the_robot_where_it_was():
    class Clutching(Hand):
        def read(self, tick, command):
            super().read(tick, command)
            command[BUTTONS] = 1500 <= tick < 3000

    hand = Clutching(path_through([(0.5, 0, PRESSED_MM), (1.2, 0, PRESSED_MM), (0.5, 50, 30)]))
    wall = Wall()
    result = run(12, hand, wall, 4500, mapping=MappingSettings(clutch_button=0))
    assert not result.grip.series()[1][1545:3000].any()
    assert result.rows["force_n"][1500:3000, 2] == pytest.approx(5, abs=0.5)
    assert abs(wall.pose()[0]) < 0.001 and result.rows["output_n"][-1, 2] > 0.5


def test_the_robot_does_not_follow_a_hand_that_has_lost_its_force():
    class FailingSensor(Wall):
        def step(self, tick, target, force_n):
            super().step(tick, target, force_n)
            force_n *= np.nan if tick > 2000 else 1

    wall = FailingSensor()
    position_m, force_n, _ = run(12, open_hand("press"), wall, 3000).grip.series()
    assert not force_n[2200:].any() and position_m[-1, 2] < -0.022
    assert wall.pose()[2] == pytest.approx(-0.0125, abs=0.001)


def test_dragging_over_a_mujoco_table_does_not_bounce():
    pytest.importorskip("mujoco")
    position_m, force_n, _ = run(12, open_hand("drag"), open_robot_device("mujoco:tap"), 4000).grip.series()
    assert np.ptp(position_m[1500:, 2]) < 0.001 and np.ptp(position_m[1500:, 0]) > 0.04
    assert force_n[1500:, 2].mean() == pytest.approx(5, rel=0.1)


def assert_output_is_shown(trace):
    rows = []
    simulate(Scenario((trace,), EndpointSettings(), Profile()), lambda stretch: rows.append(stretch.rows))
    ramped = np.concatenate(rows)[100:]
    assert (ramped["output_n"] == ramped["shown_n"]).all(), trace.name


def test_on_a_clean_link_the_scene_is_output_as_shown():
    assert_output_is_shown(builtin_scene())


def test_on_a_clean_link_every_real_test_trace_is_output_as_shown(data):
    files = sorted((data / "traces/test").glob("*/*.csv"))
    assert files
    for file in files:
        assert_output_is_shown(load_trace(file))


def test_the_command_line_closes_the_loop(a2hapd, tmp_path):
    record, summary = tmp_path / "press.csv", tmp_path / "press.json"
    result = a2hapd("simulate", "--hand", "press", "--ran", "midband", "--record", record, "--json", summary)
    assert result.returncode == 0 and "synthetic" in result.stdout and "mJ" in result.stdout
    assert_steady(json.loads(summary.read_text())["handle"], 50)
    assert load_trace(record).force_n[-1] == pytest.approx([0, 0, 5], abs=0.5)

    refused = a2hapd("simulate", "--robot", f"port:{tmp_path / 'robot'}")
    assert refused.returncode != 0 and "must be simulated" in refused.stderr
