import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from a2hapd.compiled import allocate
from a2hapd.errors import UserError
from a2hapd.metrics.address import parse_address
from a2hapd.metrics.observer import RING_ROWS, Observer
from a2hapd.metrics.scrape import scrape
from a2hapd.metrics.shared import publish
from a2hapd.protocol.telemetry import LINK_UP, Stats


def observe(record=None, port=None, role="operator", **info):
    return Observer(role, record=record, knows_true_force=False, metrics=port and str(port), info=info)


def play(observer, stats, count):
    ticks = stats.rows_written + np.arange(count)
    observer.rows["tick"][ticks % len(observer.rows)] = ticks
    stats.rows_written = stats.ticks = stats.rows_written + count
    publish(observer.shared[0], stats, 0, 0)


def ticks_in(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=0, dtype=int).tolist()


def test_rows_survive_the_ring_wrapping(tmp_path, wait_for):
    path, stats = tmp_path / "run.csv", allocate(Stats)[0]
    observer = observe(path)
    play(observer, stats, RING_ROWS * 2 // 3)
    wait_for(lambda: path.stat().st_size)
    play(observer, stats, RING_ROWS * 2 // 3)
    observer.close()
    assert ticks_in(path) == list(range(stats.rows_written))


def test_overwritten_rows_are_reported_and_never_written_wrong(tmp_path):
    observer, stats = observe(tmp_path / "run.csv"), allocate(Stats)[0]
    play(observer, stats, 2 * RING_ROWS)
    with pytest.raises(UserError, match="fell behind") as error:
        observer.close()
    ticks = ticks_in(tmp_path / "run.csv")
    assert ticks == list(range(ticks[0], 2 * RING_ROWS))
    assert f"{ticks[0]} rows are missing" in str(error.value)


def test_a_full_disk_and_a_blocked_log_stop_neither_ticks_nor_metrics(free_port, wait_for):
    unread, blocked = os.pipe()
    stderr, port, stats = os.dup(2), free_port(), allocate(Stats)[0]
    os.dup2(blocked, 2)
    observer = observe(Path("/dev/full"), port)
    os.dup2(stderr, 2)
    for _ in range(5000):
        observer.log("x" * 1000)
    play(observer, stats, 50)
    wait_for(lambda: scrape(str(port))["operator"].value("record_rows_lost_total") == 50)
    play(observer, stats, 25)
    assert scrape(str(port))["operator"].value("ticks_total") == 75
    with pytest.raises(UserError, match="No space left on device; 75 rows are missing"):
        observer.close()
    for fd in (unread, blocked, stderr):
        os.close(fd)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_record_outlives_the_tick_process(tmp_path, free_port, number):
    port, kill = free_port(), "os.kill" if number == signal.SIGKILL else "os.killpg"
    script = f"""
import os, runpy
globals().update(runpy.run_path({__file__!r}))
observer = observe(Path({str(tmp_path / "run.csv")!r}), {port})
observer.log("last words")
play(observer, allocate(Stats)[0], 1234)
{kill}(os.getpid(), {int(number)})
"""
    # The side process holds stderr, so this returns only once it has gone too.
    ended = subprocess.run(
        [sys.executable, "-c", script], stderr=subprocess.PIPE, process_group=0, timeout=60
    )
    assert (ended.returncode, ended.stderr) == (-number, b"last words\n")
    assert ticks_in(tmp_path / "run.csv") == list(range(1234))
    socket.create_server(("127.0.0.1", port)).close()


def test_a_taken_port_or_a_bad_path_is_refused_and_clobbers_nothing(tmp_path):
    (tmp_path / "old.csv").write_text("yesterday")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for name in ("old.csv", "new.csv"):
            with pytest.raises(UserError, match=r"cannot serve metrics on .* already in use"):
                observe(tmp_path / name, taken.getsockname()[1])
    with pytest.raises(UserError, match=r"cannot write the record .* No such file"):
        observe(tmp_path / "absent" / "run.csv")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "yesterday"}


def test_an_address_without_a_host_stays_on_this_host():
    assert parse_address("9471") == parse_address(":9471") == ("127.0.0.1", 9471)
    assert parse_address("[::1]:80") == ("::1", 80)
    for bad in ("localhost", ":0", ":65536", "http://localhost:9471", ":-1"):
        with pytest.raises(UserError, match="is not HOST:PORT"):
            parse_address(bad)


def test_quantiles_are_within_one_percent():
    observer, stats = observe(), allocate(Stats)[0]
    durations_ns = np.random.default_rng(0).lognormal(11, 2, 5000).astype(int)
    for duration_ns in durations_ns:
        publish(observer.shared[0], stats, int(duration_ns), -1)
    observer.close()
    timing = observer.timing()
    for name, share in (("p50", 0.5), ("p99", 0.99), ("max", 1)):
        exact_us = np.quantile(durations_ns, share, method="inverted_cdf") / 1000
        assert exact_us - 0.01 <= timing[f"lateness_{name}_us"] <= exact_us * 1.011
    assert timing["work_max_us"] == 0


def test_status_names_the_cause_and_shows_labels_as_text(a2hapd, free_port):
    port, stats = free_port(), allocate(Stats)[0]
    observer = observe(port=port, role="teleoperator", policy='[red]"x\x1b[2J\n', estimator="hold")
    stats.link_state = LINK_UP
    command = [sys.executable, "-m", "a2hapd", "status", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as status:
        while status.poll() is None:
            stats.scored_ticks += 10
            stats.failed_ticks += 1
            stats.failed_by_congestion += 1
            publish(observer.shared[0], stats, 30_000, 2_000_000)
            time.sleep(0.005)
        shown = status.stdout.read()
    observer.close()
    assert "mostly because the network is congested" in " ".join(shown.split())
    for text in ('[red]"x[2J, hold', "90%", "< 50 µs", "< 5 ms"):
        assert text in shown
    assert f"no daemon answers at 127.0.0.1:{port}" in a2hapd("status", port).stderr
