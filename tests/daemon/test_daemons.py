"""The daemons as users run them: processes, sockets and signals. Nothing here needs an idle machine."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from a2hapd.traces.scenes import builtin_scene


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    scene, path = builtin_scene(), tmp_path_factory.mktemp("trace") / "taps.csv"
    table = np.column_stack([np.arange(1200) / 1000, scene.position_m[500:1700], scene.force_n[500:1700]])
    header = "time,pos_x,pos_y,pos_z,force_x,force_y,force_z"
    np.savetxt(path, table, fmt="%.6f", delimiter=",", header=header, comments="")
    return path


@pytest.fixture
def start():
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "a2hapd", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def free_url():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return f"udp://127.0.0.1:{probe.getsockname()[1]}"


def read_record(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def vector(table, prefix):
    return np.column_stack([table[f"{prefix}_{axis}"] for axis in "xyz"])


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [grandchild for child in children for grandchild in (child, *descendants(child))]


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "options",
    ["--transport udp", "--transport tcp", "--transport ipc", "--transport rawudp", "--ran midband"],
)
def test_loopback_plays_a_trace_once_and_scores_what_it_recorded(a2hapd, trace, tmp_path, options):
    record, summary = tmp_path / "record.csv", tmp_path / "summary.json"
    result = a2hapd("loopback", trace, *options.split(), "--record", record, "--json", summary)
    assert result.returncode == 0, result.stderr
    assert "Reliability" in result.stdout
    rows, summary = read_record(record), json.loads(summary.read_text())
    assert rows["tick"].tolist() == list(range(1200))
    shown_n = vector(rows, "shown")
    error_n = np.linalg.norm(vector(read_record(trace), "force") - shown_n, axis=1)
    reliability = np.mean(error_n <= np.maximum(0.1, 0.1 * np.linalg.norm(shown_n, axis=1)))
    assert summary["reliability"] == pytest.approx(reliability)
    assert reliability > 0.8
    assert (summary["ticks"], summary["digest_mismatches"]) == (1200, 0)
    assert summary["digests_checked"] > 0
    assert 20 < summary["force_packets"] < 400


@pytest.mark.parametrize("binder", ["operator", "teleoperator"])
def test_daemons_on_different_engines_stay_in_lock_step(start, trace, tmp_path, binder):
    url, daemons = free_url(), {}
    for role in ("operator", "teleoperator"):
        side = ["--bind", url, "--engine", "torchscript"] if role == binder else ["--connect", url]
        outputs = ["--record", tmp_path / f"{role}.csv", "--json", tmp_path / f"{role}.json"]
        daemons[role] = start(role, *side, "--connect-timeout-s", 0, "--device", f"trace:{trace}", *outputs)
    for process in daemons.values():
        assert process.wait(120) == 0, process.stderr.read()
    summary = json.loads((tmp_path / "teleoperator.json").read_text())
    assert (summary["ticks"], summary["digest_mismatches"]) == (1200, 0)
    assert summary["digests_checked"] > 0
    played, confirmed = (read_record(tmp_path / f"{role}.csv") for role in daemons)
    known = confirmed["link_state"] > 0
    assert known.mean() > 0.5
    assert np.array_equal(vector(played, "shown")[known], vector(confirmed, "shown")[known])


def test_both_sides_name_a_mismatch(start):
    url = free_url()
    daemons = start("teleoperator", "--bind", url, "--weber", 0), start("operator", "--connect", url)
    for process in daemons:
        assert process.wait(120) == 1
        assert "error: the two sides do not match: weber" in process.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_keeps_the_record(start, tmp_path, number):
    record = tmp_path / "record.csv"
    loopback = start("loopback", "--duration", 600, "--record", record)
    wait_until(lambda: record.exists() and record.stat().st_size > 20_000)
    others = descendants(loopback.pid)
    assert len(others) == 4
    os.kill(loopback.pid, number)
    output, errors = loopback.communicate(timeout=60)
    wait_until(lambda: not any(map(is_running, others)), 10)
    assert "Traceback" not in errors
    ticks = read_record(record)["tick"]
    assert ticks.tolist() == list(range(len(ticks)))
    assert number == signal.SIGKILL or f"in {len(ticks):,} ticks" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("loopback absent.csv", "absent.csv"),
        ("loopback --weber nan", "weber"),
        ("loopback --set safety.max_force=3", "did you mean 'safety.max_force_n'"),
        ("loopback --model {trace}", "model"),
        ("loopback {trace} --record {trace}", "would overwrite"),
        ("loopback --json absent/summary.json", "cannot write"),
        ("loopback --max-silence-ms 500", "fade"),
        ("operator", "either --bind URL or --connect URL"),
        ("operator --bind udp://0.0.0.0:7400", "needs a key"),
        ("operator --connect {free} --connect-timeout-s 0.2", "no teleoperator answered"),
        ("ran --connect-operator {free} --connect-teleoperator {free}", "both bind"),
        ("teleoperator --bind {taken}", "already in use"),
    ],
)
def test_bad_input_gets_one_line(a2hapd, trace, arguments, cause):
    with socket.socket(type=socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", 0))
        taken = f"udp://127.0.0.1:{holder.getsockname()[1]}"
        result = a2hapd(*arguments.format(trace=trace, free=free_url(), taken=taken).split())
    errors = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert result.returncode == 1
    assert len(errors) == 1
    assert cause in errors[0]


def test_a_negative_seed_is_refused_before_the_relay_starts(a2hapd):
    result = a2hapd("loopback", "--ran", "urllc", "--seed=-1")
    assert result.returncode == 2
    assert "--seed: needs a whole number" in result.stderr
