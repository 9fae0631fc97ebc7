"""The timer, the real-time set-up, and `a2hapd doctor`."""

import json
import os
import select
import subprocess
import sys
import time
from contextlib import closing

import pytest

from a2hapd.daemon.timer import Timer

PRELUDE = """
import json, os, resource, time, zmq
from pathlib import Path
from a2hapd.daemon.realtime import enter_realtime
from a2hapd.host import RealtimeSettings
socket = zmq.Context().socket(zmq.PAIR)
def policy(thread=0): return os.sched_getscheduler(thread) & ~os.SCHED_RESET_ON_FORK
"""


def in_new_process(script):
    result = subprocess.run([sys.executable, "-c", PRELUDE + script], capture_output=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_timer_is_never_early_and_rearming_forgets_expiries():
    with closing(Timer()) as timer:
        due_ns = time.monotonic_ns() + 5_000_000
        timer.arm(due_ns, period_ns=1_000_000)
        assert select.select([timer], [], [], 10)[0]
        assert time.monotonic_ns() >= due_ns
        time.sleep(0.005)
        assert timer.clear() >= 5
        timer.arm(0)
        assert select.select([timer], [], [], 10)[0]
        timer.arm(due_ns + 10**12)
        assert timer.clear() == 0


def test_both_threads_get_priority_and_a_runaway_loses_it_for_a_while():
    missing, threads, afterwards = in_new_process("""
time.sleep(0.05)
missing = enter_realtime(RealtimeSettings(lock_memory=False, cpus=[max(os.sched_getaffinity(0))]))
names = {int(task.name): (task / "comm").read_text().strip() for task in Path("/proc/self/task").iterdir()}
threads = {name: (policy(thread), os.sched_getparam(thread)[0], len(os.sched_getaffinity(thread)))
           for thread, name in names.items() if thread == os.getpid() or name.startswith("ZMQ")}
while policy() == os.SCHED_FIFO: pass
afterwards = [policy()]
for _ in range(0 if missing else 400):
    if policy() == os.SCHED_OTHER: time.sleep(0.05)
print(json.dumps([missing, threads, [*afterwards, policy()]]))
""")
    if missing:
        pytest.skip(f"this user has {missing[0]}")
    assert threads.pop("ZMQbg/IO/0") == [os.SCHED_FIFO, 40, 1]
    assert [thread for thread in threads.values() if thread[0] == os.SCHED_FIFO] == [[os.SCHED_FIFO, 39, 1]]
    assert afterwards == [os.SCHED_OTHER, os.SCHED_FIFO]


def test_without_privileges_it_runs_and_says_what_that_costs():
    missing = in_new_process("""
settings = RealtimeSettings(cpus=[10**12])
for limit in (resource.RLIMIT_RTPRIO, resource.RLIMIT_MEMLOCK): resource.setrlimit(limit, (0, 0))
if not os.geteuid(): os.setuid(65534)
print(json.dumps(enter_realtime(settings)))
""")
    for line, words in zip(missing, ("realtime.cpus", "ulimit -r", "ulimit -l"), strict=True):
        assert words in line


def test_doctor_measures_a_sound_host(a2hapd, tmp_path):
    a2hapd("keygen", tmp_path / "key")
    result = a2hapd("doctor", "--key-file", tmp_path / "key", "--estimator", "linear")
    assert result.returncode == 0
    for words in ("fingerprint", "late by", "engine takes"):
        assert words in result.stdout
    assert (tmp_path / "key").read_text().strip()[-64:][:8] not in result.stdout


def test_doctor_names_every_fault_at_once(a2hapd, tmp_path):
    (tmp_path / "model.pt").write_text("not a model")
    flags = ["--connect", "udp://192.0.2.1:7400", "--model", tmp_path / "model.pt", "--metrics", "nowhere"]
    result = a2hapd("doctor", *flags, "--set", "max_silence_ms=500")
    failed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert (result.returncode, failed) == (1, ["configuration", "key", "metrics", "model"])
