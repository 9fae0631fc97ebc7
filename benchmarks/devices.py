"""What each device costs a tick, and what a port's client costs to import. Run on an idle machine.

python benchmarks/devices.py
"""

import importlib.util
import subprocess
import sys
import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from itertools import count

import numpy as np

from a2hapd.devices.port import Command, OperatorClient, RobotClient
from a2hapd.devices.registry import open_operator_device, open_robot_device

MOTION = Command((0.1, 0.2, 0.3), (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0))
command, force_n, ticks = np.zeros(12), np.zeros(3), count()


def show(name, tick):
    calls = 2000
    print(f"{name:<42}{np.median(timeit.repeat(tick, number=calls, repeat=15)) / calls * 1e6:6.1f} µs")


def open_beside(opener, spec, exchange):
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(opener, spec)
        while not wait([opening], 0.001).done:
            exchange()
    return closing(opening.result())


def main(folder):
    # Both ends run in turn, so that every read finds a new message.
    hold = partial(OperatorClient(f"{folder}/a", max_force_n=5, max_slew_n_per_ms=1).exchange, MOTION)
    with open_beside(open_operator_device, f"port:{folder}/a", hold) as handle:
        show(
            "handle's port, with its Python client",
            lambda: (hold(), handle.read(0, command), handle.write(force_n)),
        )
    report = partial(RobotClient(f"{folder}/b").exchange, MOTION, (0.0, 0.0, 1.0))
    with open_beside(open_robot_device, f"port:{folder}/b", report) as robot:
        show("robot's port, with its Python client", lambda: (report(), robot.step(0, command, force_n)))

    handle, robot = open_operator_device("scene"), open_robot_device("scene")
    show("trace: read", lambda: handle.read(next(ticks), command))
    show("trace: step", lambda: robot.step(next(ticks), command, force_n))
    if importlib.util.find_spec("mujoco"):
        robot = open_robot_device("mujoco:push")
        command[:] = 0
        command[[0, 2]] = 0.02, -0.012
        show("mujoco:push, touching table and box", lambda: robot.step(next(ticks), command, force_n))

    program = (
        "import time; t = time.perf_counter(); import a2hapd.devices.port; print(time.perf_counter() - t)"
    )
    import_s = np.median([float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(5)])
    print(f"{'importing the Python client':<42}{import_s * 1e3:6.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        main(folder)
