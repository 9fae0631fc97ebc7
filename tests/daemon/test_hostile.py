"""A quick share of the flood and the kills in benchmarks/. Only there are times judged."""

import json
import math
import os
import subprocess
import sys


def benchmark(root, name, options):
    command = [sys.executable, root / "benchmarks" / name, *options.split()]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=500, env=os.environ | {"PYTHONPATH": str(root)}
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_forged_and_replayed_datagrams_are_not_accepted(pytestconfig):
    results = benchmark(pytestconfig.rootpath, "flood.py", "--datagrams 10000")
    for role in "operator", "teleoperator":
        assert 0 < results[role]["accepted"] <= results[role]["genuine"]
        assert results[role]["digest_mismatches"] == 0
    alone = results["teleoperator alone"]
    assert (alone["accepted"], alone["ticks"]) == (0, 0)
    for side in results.values():  # all but what a busy machine still had queued at the end
        assert side["rejected_packets"] + side["dropped_by_kernel"] > 8000
    assert alone["answers_to_stranger"] <= alone["recorded_hellos"]


def test_after_a_kill_force_and_motion_end_and_a_restart_brings_them_back(pytestconfig):
    results = benchmark(pytestconfig.rootpath, "soak.py", "--minutes 0 --kills 1 --ran none")
    assert set(results) == {"operator killed", "teleoperator killed"}
    assert all(math.isfinite(span_ms) for spans in results.values() for [span_ms] in spans.values())
