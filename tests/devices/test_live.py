"""The examples against real daemons. Each test waits for a state, so a busy host only slows it."""

import math
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest

from a2hapd.devices.port import Command, OperatorClient

EXAMPLES = Path(__file__).parents[2] / "examples"
PATIENCE_S = 240  # the daemons may have to compile first


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES.parent), prepend=":")
    with ExitStack() as stack:

        def start_(*command):
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            return process

        yield start_


@pytest.fixture
def daemon(start, tmp_path):
    def start_daemon(role, device):
        link = ["--bind" if role == "teleoperator" else "--connect", f"ipc://{tmp_path}/link"]
        patient = ["--connect-timeout-s", "0"]
        return start(sys.executable, "-m", "a2hapd", role, "--device", device, *link, *patient)

    return start_daemon


def wait_for(process, condition, count=1):
    """Reads the process's lines until `count` in a row, as lists of words, meet the condition."""
    lines, deadline_s = [], time.monotonic() + PATIENCE_S
    for line in process.stdout:
        lines = [*lines, line.split()][-count:]
        if len(lines) == count and condition(*lines):
            return lines
        assert time.monotonic() < deadline_s, lines
    pytest.fail(f"{process.args} ended")


def moving(*lines):
    return all(a[0] == "live" and a != b for a, b in pairwise(lines))


def still(*lines):
    return all(a[0] == "live" and a == b for a, b in pairwise(lines))


def test_the_python_handle_feels_the_c_robot_and_any_process_may_die(start, daemon, compile_c, tmp_path):
    handle_command = (sys.executable, EXAMPLES / "port_handle.py", tmp_path / "handle")
    robot = start(compile_c(EXAMPLES / "port_robot.c", "-std=c99", "-pedantic"), tmp_path / "robot")
    handle = start(*handle_command)
    teleoperator = daemon("teleoperator", f"port:{tmp_path}/robot")
    daemon("operator", f"port:{tmp_path}/handle")
    wait_for(handle, lambda force: float(force[3]) > 2)

    handle.kill()
    wait_for(robot, moving, 3)
    wait_for(robot, still, 5)
    handle = start(*handle_command)
    wait_for(robot, moving, 3)

    teleoperator.kill()
    wait_for(robot, lambda *lines: lines[0][0] == "holding" and lines[0] == lines[1] == lines[2], 3)
    daemon("teleoperator", f"port:{tmp_path}/robot")
    wait_for(robot, moving, 3)


@pytest.mark.parametrize("victim", ["operator", "robot"])
def test_the_force_ends_when_a_process_is_killed(start, daemon, compile_c, tmp_path, victim):
    robot = start(compile_c(EXAMPLES / "port_robot.c"), tmp_path / "robot")
    daemon("teleoperator", f"port:{tmp_path}/robot")
    operator = daemon("operator", f"port:{tmp_path}/handle")
    with OperatorClient(tmp_path / "handle", max_force_n=2.0, max_slew_n_per_ms=1.0) as port:
        z_m, force_n, deadline_s = 0.0, (0, 0, 0), time.monotonic() + PATIENCE_S
        while force_n[2] < 1.5:
            z_m -= 2e-5 * port.live
            force_n = port.exchange(Command((0, 0, z_m)))
            assert time.monotonic() < deadline_s
            time.sleep(0.001)

        {"operator": operator, "robot": robot}[victim].kill()
        killed_s = time.monotonic()
        while True:
            asked_s = time.monotonic()
            force_n = port.exchange(Command((0, 0, z_m)))
            if not any(force_n) and port.live == (victim == "robot"):
                break
            assert math.hypot(*force_n) <= 2.0 + 1e-9
            assert asked_s - killed_s < (0.02 if victim == "operator" else 10)
            time.sleep(0.001)
