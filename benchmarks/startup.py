"""How long `--help` and a daemon with a warm cache take to be ready, and the daemon's memory."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

from processes import Process

RUNS = 5


def help_s():
    started_s = time.monotonic()
    subprocess.run([sys.executable, "-m", "a2hapd", "--help"], stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started_s


def run_pair(folder):
    """For each role, with a record and metrics: seconds until ready, and memory once linked."""
    with ExitStack() as stack:
        daemons, ready_s = {}, {}
        for role, side, port in (("teleoperator", "--bind", 19472), ("operator", "--connect", 19471)):
            options = [side, "udp://127.0.0.1:17400", "--metrics", port, "--record", f"{folder}/{role}.csv"]
            started_s = time.monotonic()
            daemons[role] = stack.enter_context(Process(role, *options)).wait_ready()
            ready_s[role] = daemons[role].ready_s() - started_s
        time.sleep(2)
        figures = {role: (ready_s[role], daemon.memory_mb()) for role, daemon in daemons.items()}
    time.sleep(0.5)  # for the side processes to free their ports
    return figures


if __name__ == "__main__":
    print(f"a2hapd --help: {statistics.median(help_s() for _ in range(RUNS)):.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        runs = [run_pair(folder) for _ in range(RUNS + 1)][1:]  # the first may compile
    for role in runs[0]:
        ready_s, memory_mb = map(statistics.median, zip(*(run[role] for run in runs), strict=True))
        print(f"{role}: ready in {ready_s:.2f} s; {memory_mb:.0f} MB with its side process")
