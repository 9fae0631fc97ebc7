"""Two keyed daemons in their own network namespaces, through `a2hapd ran` in a third. Needs root.

    python benchmarks/soak.py [--minutes 10] [--kills 5] [--ran urllc]

First they play the built-in synthetic scene, with records and metrics on, while their memory is watched.
Then this process is the handle and the robot, on device ports, and each daemon in turn gets `kill -9`
and is restarted. Prints JSON.
"""

import argparse
import json
import math
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from processes import Process, free_address, run_ahead_of_other_programs

from a2hapd.devices.port import Command, OperatorClient, RobotClient
from a2hapd.protocol.keys import create_key_file

ROLES = ("teleoperator", "operator")
WATCH_S = 0.6  # after a kill, well past the time by which all must be still


class Network:
    """Where each daemon runs, and how it finds the other."""

    def __init__(self, folder, stack, ran):
        self.folder, self.stack, self.relay = folder, stack, None
        create_key_file(folder / "key")
        if ran == "none":
            self.namespaces = {}
            self.urls = dict.fromkeys(ROLES, "udp://{}:{}".format(*free_address()))
        else:
            self._join_through_relay(ran)

    def _join_through_relay(self, ran):
        def ip(words):
            subprocess.run(["ip", *words.split()], check=True)

        self.namespaces = {name: f"a2hapd-{os.getpid()}-{name}" for name in (*ROLES, "ran")}
        for namespace in self.namespaces.values():
            ip(f"netns add {namespace}")
            self.stack.callback(ip, f"netns delete {namespace}")
            ip(f"-n {namespace} link set lo up")
        middle = self.namespaces["ran"]
        for subnet, role in enumerate(ROLES):
            ip(f"-n {middle} link add {role} type veth peer name {role} netns {self.namespaces[role]}")
            for host, namespace in enumerate((middle, self.namespaces[role]), 1):
                ip(f"-n {namespace} address add 10.0.{subnet}.{host}/24 dev {role}")
                ip(f"-n {namespace} link set {role} up")
        self.urls = {"teleoperator": "udp://10.0.0.2:7400", "operator": "udp://10.0.1.1:7400"}
        sides = "--bind-operator", self.urls["operator"], "--connect-teleoperator", self.urls["teleoperator"]
        self.relay = self.stack.enter_context(Process("ran", *sides, "--ran", ran, namespace=middle))
        self.relay.wait_ready()

    def start(self, role, *options):
        side = "--bind" if role == "teleoperator" else "--connect"
        options += "--key-file", self.folder / "key", "--connect-timeout-s", 0
        daemon = Process(role, side, self.urls[role], *options, namespace=self.namespaces.get(role))
        return self.stack.enter_context(daemon)


def soak(network, seconds):
    daemons = {}
    for role in ROLES:
        outputs = "--record", network.folder / f"{role}.csv", "--json", network.folder / f"{role}.json"
        metrics = "--metrics", "{}:{}".format(*free_address())
        daemons[role] = network.start(role, "--duration", seconds, *outputs, *metrics).wait_ready()
    watched = daemons | ({"ran": network.relay} if network.relay else {})
    results = {name: {"memory_mb": []} for name in watched}
    started = time.monotonic()
    for tenth in range(1, 11):
        time.sleep(started + tenth * (seconds - 1) / 10 - time.monotonic())
        for name, process in watched.items():
            results[name]["memory_mb"].append(process.memory_mb())
    for role, daemon in daemons.items():
        results[role]["link_losses"] = daemon.count("link down") + daemon.count("too poor")
    for role, daemon in daemons.items():
        summary = daemon.summary()
        for name in "ticks", "reliability", "resyncs", "digest_mismatches", "late_ticks":
            results[role][name] = summary.get(name)
    return results


class Rig:
    """A handle that never stops circling, and a robot that always feels 5 N."""

    def __init__(self, folder, stack):
        self._handle = stack.enter_context(
            OperatorClient(folder / "operator.port", max_force_n=10, max_slew_n_per_ms=1)
        )
        self._robot = stack.enter_context(RobotClient(folder / "teleoperator.port"))
        self._pose = Command((0.0, 0.0, 0.0))
        self.pushing = self.moving = False
        self.released_s = self.stopped_s = 0.0  # the end of the latest force, and of the latest motion

    def run_until(self, condition):
        deadline_s = time.monotonic() + 300
        while not condition():
            time.sleep(0.001)
            now_s = time.monotonic()
            if now_s > deadline_s:
                raise TimeoutError("the link did not come up")
            x, y = 0.02 * math.cos(3 * now_s), 0.02 * math.sin(3 * now_s)
            force_n = self._handle.exchange(Command((x, y, 0.0), (-3 * y, 3 * x, 0.0)))
            before, self._pose = self._pose, self._robot.exchange(self._pose, (0.0, 0.0, 5.0))
            step_m = math.dist(before.position_m, self._pose.position_m)
            if self.pushing:
                self.released_s = time.monotonic()
            if self.moving:
                self.stopped_s = time.monotonic()
            self.pushing, self.moving = any(force_n), step_m > 0

    def run_for(self, seconds):
        end_s = time.monotonic() + seconds
        self.run_until(lambda: time.monotonic() > end_s)

    def run_until_linked(self):
        self.run_until(lambda: self.pushing and self.moving)


def kill_each(network, rounds):
    def start(role):
        return network.start(role, "--device", f"port:{network.folder}/{role}.port")

    rig = Rig(network.folder, network.stack)
    daemons = {role: start(role) for role in ROLES}
    results = {}
    for role in ROLES * rounds:
        rig.run_until(lambda: all(daemon.ready_s() for daemon in daemons.values()))
        rig.run_until_linked()
        rig.run_for(0.5)
        rig.run_until_linked()
        killed_s = time.monotonic()
        daemons[role].popen.kill()
        rig.run_for(WATCH_S)
        spans_s = {
            "force_zero_ms": math.inf if rig.pushing else rig.released_s - killed_s,
            "robot_still_ms": math.inf if rig.moving else rig.stopped_s - killed_s,
        }
        daemons[role] = start(role)
        rig.run_until(lambda role=role: daemons[role].ready_s())
        rig.run_until_linked()
        spans_s["ready_to_force_and_motion_ms"] = time.monotonic() - daemons[role].ready_s()
        for name, span_s in spans_s.items():
            results.setdefault(f"{role} killed", {}).setdefault(name, []).append(round(span_s * 1000, 0))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--kills", type=int, default=5, help="of each daemon")
    parser.add_argument("--ran", default="urllc", help="a profile; 'none' is plain loopback, without root")
    arguments = parser.parse_args()
    run_ahead_of_other_programs()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        network = Network(Path(folder), stack, arguments.ran)
        results = soak(network, 60 * arguments.minutes) if arguments.minutes else {}
        results |= kill_each(network, arguments.kills)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
