import importlib.util
import math
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from a2hapd.devices.registry import open_robot_device
from a2hapd.safety.geometry import compose

NAMESPACE = ["unshare", "--map-root-user", "--net"]


@pytest.fixture
def rig(tmp_path):
    if not all(map(importlib.util.find_spec, ["franky", "franky_sim"])):
        pytest.skip("franky-control and franky-sim are not installed")
    if subprocess.run([*NAMESPACE, "ip", "link", "set", "lo", "up"]).returncode:
        pytest.skip("this host allows no network namespace, and franky-sim binds every interface")
    command = [*NAMESPACE, sys.executable, Path(__file__).with_name("franka_rig.py"), tmp_path / "port"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        yield process
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def test_the_arm_follows_grasps_reports_its_force_and_stops_cleanly(rig, tmp_path):
    with closing(open_robot_device(f"port:{tmp_path}/port")) as arm:
        start = arm.pose()
        assert start[10] > 0.03

        # The goal is 40 mm up, 30 mm aside, turned 0.3 rad about the vertical, with the gripper shut.
        target, force_n, share = start.copy(), np.zeros(3), 0.0
        move_m, deadline_s = np.array([0, 0.03, 0.04]), time.monotonic() + 60
        while True:
            target[:3] = start[:3] + share * move_m
            turn = np.array([math.cos(0.15 * share), 0, 0, math.sin(0.15 * share)])
            compose(turn, start[6:10], target[6:10])
            target[10] = start[10] * max(1 - 5 * share, 0)
            arm.step(0, target, force_n)
            pose = arm.pose()
            error_m, error_rad = (
                math.dist(pose[:3], target[:3]),
                2 * math.acos(abs(pose[6:10] @ target[6:10]) - 1e-9),
            )
            if np.isfinite(force_n).all():
                if share == 1 and error_m < 0.008 and error_rad < 0.06:
                    break
                share = min(share + 0.001, 1.0)
            assert time.monotonic() < deadline_s, (share, error_m, error_rad)
            time.sleep(0.001)
        assert force_n.tolist() == [-1, 2, 5]

    rig.terminate()
    assert float(rig.communicate(timeout=60)[0]) < start[10] - 0.005
    assert rig.returncode == 0
