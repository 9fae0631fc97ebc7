"""What recording, and scraping 10 times a second, add to p99 tick lateness. Needs an idle machine.

Two daemons run bare, then watched, in turns, so that a noisy spell cannot favour one. Each figure is the
median of the rounds.
"""

import argparse
import http.client
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

ROLES = {"teleoperator": "--bind", "operator": "--connect"}
SCRAPE_EVERY_S = 0.1


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def scrape(port):
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=1)) as connection:
        connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})  # as Prometheus does
        return bool(connection.getresponse().read())
    return False


def run(folder, seconds, watched):
    """Each role's p99 lateness in µs, and how many scrapes were answered."""
    url, ports, daemons = f"udp://127.0.0.1:{free_port()}", {role: free_port() for role in ROLES}, []
    for role, flag in ROLES.items():
        flags = [flag, url, "--duration", seconds, "--json", folder / role, "--connect-timeout-s", 120]
        if watched:
            flags += ["--metrics", ports[role], "--record", folder / f"{role}.csv"]
        command = [sys.executable, "-m", "a2hapd", role, *map(str, flags)]
        daemons.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE))
    scrapes = 0
    while daemons[-1].poll() is None and not daemons[0].poll():
        time.sleep(SCRAPE_EVERY_S - time.monotonic() % SCRAPE_EVERY_S)
        scrapes += sum(map(scrape, ports.values())) if watched else 0
    for daemon in daemons:
        daemon.terminate()
    for daemon in daemons:
        if (log := daemon.communicate()[1]) and daemon.returncode > 0:
            sys.exit(log.decode())
    return {role: json.loads((folder / role).read_text())["lateness_p99_us"] for role in ROLES}, scrapes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=6, help="of each run")
    arguments = parser.parse_args()
    bare, watched, scrapes = [], [], 0
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(arguments.rounds):
            for results in (bare, watched):
                lateness_us, answered = run(Path(folder), arguments.seconds, results is watched)
                results.append(lateness_us)
                scrapes += answered
    print(f"p99 tick lateness in µs: median (least to most) of {arguments.rounds} rounds; {scrapes} scrapes")
    for role in ROLES:
        figures = [[result[role] for result in results] for results in (bare, watched)]
        before, after = map(statistics.median, figures)
        cells = [f"{statistics.median(each):.1f} ({min(each):.1f} to {max(each):.1f})" for each in figures]
        print(f"{role:<13} bare {cells[0]:<26} watched {cells[1]:<26} {after / before - 1:+.0%}")


if __name__ == "__main__":
    main()
