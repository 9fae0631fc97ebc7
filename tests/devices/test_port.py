"""What crosses the port, for the Python client and the C client alike."""

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2hapd.devices import port
from a2hapd.devices.port import Command
from a2hapd.devices.port_devices import PortOperator, PortRobot, rejoin
from a2hapd.errors import UserError

LIMITS = {"max_force_n": 30.0, "max_slew_n_per_ms": 12.0}
MOTION = Command((0.1, 0.2, 0.3), (1.0, 2.0, 3.0), (0.5, 0.5, -0.5, 0.5), 0.04, 5)
FLAT = [0.1, 0.2, 0.3, 1.0, 2.0, 3.0, 0.5, 0.5, -0.5, 0.5, 0.04, 5]
STILL = MOTION._replace(velocity_m_s=(0.0, 0.0, 0.0), buttons=0)
FORCE_N = (1.0, -2.0, 0.25)


def read(device):
    command = np.zeros(12)
    device.read(0, command)
    return command


def step(device, target):
    force_n = np.zeros(3)
    device.step(0, np.array(target, float), force_n)
    return force_n


@pytest.fixture
def handle(bench):
    client = bench.client(**LIMITS)
    return client, bench.device(PortOperator, client, MOTION)


@pytest.fixture
def robot(bench):
    client = bench.client()
    return client, bench.device(PortRobot, client, STILL, FORCE_N)


def test_handle_declares_limits_and_the_newest_values_cross(bench, handle):
    client, device = handle
    assert (device.max_force_n, device.max_slew_n_per_ms, device.trace) == (30, 12, None)
    device.write(np.ones(3))
    bench.pass_ms(1)
    device.write(np.array(FORCE_N))
    client.exchange(Command((9, 9, 9)))
    assert client.exchange(MOTION) == FORCE_N
    assert read(device).tolist() == FLAT


def test_both_watchdogs_bite_at_15_ms(bench, handle):
    client, device = handle
    device.write(np.array(FORCE_N))
    bench.pass_ms(14.9)
    assert (client.exchange(MOTION), client.live) == (FORCE_N, True)
    bench.pass_ms(0.1)
    assert (client.exchange(MOTION), client.live) == ((0, 0, 0), False)
    bench.pass_ms(14.9)
    assert read(device).tolist() == FLAT
    bench.pass_ms(0.1)
    assert np.isnan(read(device)).all()


def test_after_a_stall_the_force_comes_back_within_the_declared_slew(bench, handle):
    client, device = handle
    felt_n = []
    for gap_ms in (1, 1, 1, 15, 0, 0, 1, 1):
        bench.pass_ms(gap_ms)
        device.write(np.array([0, 0, 30.0]))
        felt_n.append(client.exchange(MOTION)[2])
    assert felt_n == pytest.approx([12, 24, 30, 12, 12, 12, 24, 30])


def test_a_closed_daemon_gives_zero_force_at_once_and_a_new_one_is_found(bench, handle):
    client, device = handle
    device.write(np.array(FORCE_N))
    device.close()
    assert client.exchange(MOTION) == (0, 0, 0)
    assert not bench.path.exists()
    bench.device(PortOperator, client, MOTION).write(np.ones(3))
    assert client.exchange(MOTION) == (1, 1, 1)


def test_a_client_may_restart_but_not_with_other_limits(bench, handle):
    client, device = handle
    client.close()
    assert np.isnan(read(device)).all()
    again = bench.client(**LIMITS)
    again.exchange(MOTION)
    assert read(device).tolist() == FLAT
    again.close()
    bench.client(max_force_n=1.0, max_slew_n_per_ms=12.0).exchange(MOTION)
    with pytest.raises(UserError, match="other limits"):
        read(device)


def test_a_half_written_message_is_never_read(bench, handle):
    client, device = handle
    device.write(np.array(FORCE_N))
    client.exchange(MOTION)
    old = bench.path.read_bytes()
    bench.pass_ms(1)
    device.write(np.full(3, 7.0))
    new = bench.path.read_bytes()
    cuts = [cut for cut in range(port.SIZE) if new[:cut] + old[cut:] not in (old, new)]
    assert len(cuts) > 100
    with bench.path.open("r+b", buffering=0) as file:
        for cut in cuts:
            file.seek(0)
            file.write(new[:cut] + old[cut:])
            assert client.exchange(MOTION) == FORCE_N


def test_a_force_from_before_a_reboot_is_never_shown(bench, handle):
    client, device = handle
    bench.pass_ms(5000)
    device.write(np.array(FORCE_N))
    bench.pass_ms(-4000)
    assert client.exchange(MOTION) == (0, 0, 0)
    bench.pass_ms(4001)
    assert client.exchange(MOTION) == (0, 0, 0)


def test_robot_holds_its_first_pose_until_there_is_a_daemon(bench):
    client = bench.client()
    client.exchange(Command((math.nan,) * 3), FORCE_N)
    assert client.exchange(MOTION, FORCE_N) == STILL
    assert client.exchange(Command((9, 9, 9)), FORCE_N) == STILL


def test_robot_follows_its_targets_and_holds_the_last(bench, robot):
    client, device = robot
    step(device, device.pose())
    moved = [0.101, *FLAT[1:]]
    assert tuple(step(device, moved)) == FORCE_N
    assert client.exchange(STILL, FORCE_N)[:2] == ((0.101, 0.2, 0.3), (1, 2, 3))
    bench.pass_ms(15)
    assert client.exchange(STILL, FORCE_N) == STILL._replace(position_m=(0.101, 0.2, 0.3))


def test_a_quiet_or_faulty_robot_has_no_force_and_gets_no_target(bench, robot):
    client, device = robot
    bench.pass_ms(15)
    assert np.isnan(step(device, FLAT)).all()
    client.exchange(STILL, (math.inf, 0, 0))
    assert np.isnan(step(device, FLAT)).all()
    client.exchange(STILL, FORCE_N)
    assert not client.live


@pytest.mark.parametrize(("gap_ms", "resumes_at_m"), [(50, 0.1), (500, -0.2)])
def test_a_robot_that_comes_back_does_not_jump_to_where_the_operator_went(bench, robot, gap_ms, resumes_at_m):
    client, device = robot
    step(device, device.pose())
    bench.pass_ms(gap_ms)
    far = [0.35, *FLAT[1:]]
    step(device, far)
    elsewhere = STILL._replace(position_m=(-0.2, 0.2, 0.3))
    client.exchange(elsewhere, FORCE_N)
    step(device, far)
    assert client.exchange(elsewhere, FORCE_N).position_m[0] == pytest.approx(resumes_at_m)


@given(st.floats(-0.2, 0.2), st.lists(st.floats(-0.01, 0.01), max_size=40))
def test_rejoining_is_never_faster_than_the_target_and_ends_in_step(gap, steps):
    def command(x):
        return np.array([x, 0, 0, 0, 0, 0, math.cos(x / 2), 0, 0, math.sin(x / 2), x, 0])

    sent, previous, x = command(gap), command(0.0), 0.0
    for change in [*steps, *[0.01] * 45, *[-0.01] * 45]:
        x += change
        before = sent.copy()
        rejoin(sent, previous, command(x))
        assert abs(sent[0] - before[0]) <= abs(change) + 1e-9
        assert min(before[0], x) <= sent[0] <= max(before[0], x)
        assert np.linalg.norm(sent[6:10] - before[6:10]) <= abs(change) / 2 + 1e-6
    assert sent == pytest.approx(command(x), abs=1e-7)


def test_the_client_is_one_file_that_needs_only_the_standard_library():
    program = f"import runpy; print(runpy.run_path({port.__file__!r})['VERSION'])"
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", program], text=True) == "1\n"
