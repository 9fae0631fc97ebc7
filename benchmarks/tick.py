"""The 1 kHz loop against its peers and its limit: round trip, CPU and late ticks. Needs an idle machine.

Contenders take turns, in several rounds, so that a noisy spell cannot favour one; each figure is the median
of the rounds. `--endurance` instead runs the daemons and the empty loop at the same time, for late ticks.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

DAEMONS = [(name, "compiled") for name in ("udp", "rawudp", "tcp", "ipc")] + [("udp", "torchscript")]
OBVIOUS, ZENOH, DEFAULT = "zmq.asyncio + float TorchScript", "Zenoh, no codec", "a2hapd udp, compiled"
CONTENDERS = {
    **{f"a2hapd {name}, {engine}": ["a2hapd", name, engine, "1"] for name, engine in DAEMONS},
    f"{DEFAULT}, usual updates": ["a2hapd", "udp", "compiled", "50"],
    OBVIOUS: ["obvious"],
    ZENOH: ["zenoh"],
    "bare ZeroMQ UDP": ["zeromq"],
    "bare UDP": ["udp"],
    "empty timerfd loop": ["empty"],
}


def cpu_ns(pid):
    """Of a process, its threads and its children."""
    total = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        total += int((task / "schedstat").read_text().split()[0])
        total += sum(map(cpu_ns, (task / "children").read_text().split()))
    return total


def start(contender, seconds, pinned=False):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    sides = []
    for role, cpu in zip(("teleoperator", "operator"), sorted(os.sched_getaffinity(0))[-2:], strict=True):
        script = Path(__file__).with_name("contenders.py")
        command = [sys.executable, script, contender[0], role, str(port), str(seconds), *contender[1:]]
        command = ["taskset", "-c", str(cpu), *command] if pinned else command
        sides.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))
        sides[-1].stdout.readline()
    return sides


def finish(sides):
    teleoperator, operator = sides
    report = operator.stdout.readline()
    teleoperator.terminate()
    for side in sides:
        side.communicate()
    if not report:
        sys.exit(f"this failed: {' '.join(map(str, operator.args))}")
    return json.loads(report)


def measure(contender, seconds, pinned):
    sides = start(contender, seconds, pinned)
    time.sleep(0.5)
    before_ns, started_ns = sum(cpu_ns(side.pid) for side in sides), time.monotonic_ns()
    time.sleep(seconds - 1)
    share = (sum(cpu_ns(side.pid) for side in sides) - before_ns) / (time.monotonic_ns() - started_ns)
    report = finish(sides)
    return [*report["round_trip_us"], share * 1000, report["late_ticks"]]


def compare(names, seconds, rounds, pinned):
    runs = [{name: measure(CONTENDERS[name], seconds, pinned) for name in names} for _ in range(rounds)]
    print("| Contender | Round trip p50 (µs) | p99 (µs) | CPU per tick, both sides (µs) | Late ticks |")
    print("|---|---|---|---|---|")
    medians = {}
    for name in names:
        *columns, late = zip(*(run[name] for run in runs), strict=True)
        medians[name] = [None if None in column else statistics.median(column) for column in columns]
        cells = " | ".join("" if value is None else f"{value:.0f}" for value in medians[name])
        print(f"| {name} | {cells} | {sum(late)} of {rounds * seconds * 1000:,.0f} |")
    for ours in (DEFAULT, "a2hapd rawudp, compiled", f"{DEFAULT}, usual updates"):
        for peer in (OBVIOUS, ZENOH, "bare UDP"):
            if ours in medians and peer in medians:
                pairs = zip(("p50", "p99", "CPU"), medians[ours], medians[peer], strict=True)
                ratios = ", ".join(f"{label} {theirs / mine:.2f}" for label, mine, theirs in pairs if mine)
                print(f"{peer} / {ours}: {ratios}")


def endure(seconds):
    names = (f"{DEFAULT}, usual updates", "empty timerfd loop")
    for name, sides in [(name, start(CONTENDERS[name], seconds)) for name in names]:
        print(f"{name}: {finish(sides)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6, help="for each contender in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--only", default="", help="run the contenders whose names contain one of these|words"
    )
    parser.add_argument("--pin", action="store_true", help="give each side of every contender one CPU")
    parser.add_argument("--endurance", type=float, metavar="SECONDS")
    arguments = parser.parse_args()
    if arguments.endurance:
        endure(arguments.endurance)
    else:
        chosen = [name for name in CONTENDERS if any(word in name for word in arguments.only.split("|"))]
        compare(chosen, arguments.seconds, arguments.rounds, arguments.pin)
