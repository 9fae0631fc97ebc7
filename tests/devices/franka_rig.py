"""Runs franky-sim and the bridge together: `unshare --map-root-user --net python franka_rig.py PORT`.

The simulator binds every interface, so it runs only in a network namespace that has none but its own.
It reports no external wrench, so one is injected.
"""

import signal
import socket
import subprocess
import sys

from franky_sim import SimulationServer
from franky_sim.mujoco_simulator import FrankaMujocoRobot, MujocoSimulator

if [name for _, name in socket.if_nameindex() if subprocess.check_output(["ip", "link", "show", name, "up"])]:
    sys.exit("error: run this in a new network namespace")
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

WRENCH = (1.0, -2.0, -5.0, 0.0, 0.0, 0.0)  # in the arm's own convention: it presses down with 5 N
plain_state = FrankaMujocoRobot.state.fget
FrankaMujocoRobot.state = property(lambda arm: plain_state(arm).replace(O_F_ext_hat_K=WRENCH))

with MujocoSimulator() as simulator:
    arm = simulator.add_robot()
    with SimulationServer(simulator) as server:
        command = ["-m", "a2hapd.devices.franka", arm.hostname, sys.argv[1], "--no-realtime", "--gripper"]
        bridge = subprocess.Popen([sys.executable, *command])
        signal.signal(signal.SIGTERM, lambda *_: bridge.terminate())
        while bridge.poll() is None:
            server.run_once()
        print(f"{arm.hand_width:.4f}")
sys.exit(bridge.returncode)
