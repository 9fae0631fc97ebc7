import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from a2hapd.protocol.settings import EndpointSettings
from a2hapd.ran.profile import change_profile, load_profile
from a2hapd.ran.settings import Profile
from a2hapd.sim.confidence import reliability_interval
from a2hapd.sim.run import simulate
from a2hapd.sim.scenario import Scenario
from a2hapd.traces.reader import load_trace
from a2hapd.traces.scenes import builtin_scene
from a2hapd.traces.trace import Trace
from tests.protocol.pair import Pair


@pytest.fixture(scope="module")
def scene():
    return builtin_scene()


def cell(trace, uplink=None, downlink=None, users=1, ticks=None, **settings):
    profile = change_profile(Profile(), {"uplink": uplink or {}, "downlink": downlink or {}})
    return Scenario((trace,), EndpointSettings(**settings), profile, users, ticks)


def summary_of(scenario):
    return simulate(scenario).summary(scenario)


def rows_of(scenario):
    rows = []
    simulate(scenario, lambda stretch: rows.append(stretch.rows))
    return np.concatenate(rows)


def pushing(force_n):
    still = np.zeros((len(force_n), 3))
    return Trace("push", still, still, np.outer(force_n, [1.0, 0, 0]))


@pytest.mark.parametrize("weber", [0.1, 0])
@pytest.mark.parametrize("protection", ["auto", "off"])
def test_a_lossless_link_never_breaks_the_bound(scene, weber, protection):
    summary = summary_of(cell(scene, ticks=8000, weber=weber, protection=protection))
    assert (summary["ticks"], summary["reliability"], summary["playout_delay_ms"]) == (8000, 1, 1)
    assert summary["digests_checked"] > 200 and summary["digest_mismatches"] == summary["resyncs"] == 0
    assert summary["resource_blocks"] == summary["force_packets"] < 8000 / 4
    assert summary["too_short"] and summary["target"] == "open"


def test_every_real_test_trace_keeps_the_bound(data):
    traces = tuple(map(load_trace, sorted((data / "traces/test").glob("*/*.csv"))))
    for weber in (0.1, 0):
        summary = summary_of(Scenario(traces, EndpointSettings(weber=weber)))
        assert (summary["ticks"], summary["reliability"]) == (sum(map(len, traces)), 1)


def test_the_record_scores_as_the_summary_does(a2hapd, data, tmp_path):
    trace, record = data / "traces/test/bilateral/m2-e-rigid.csv", tmp_path / "run.csv"
    options = ("--bler", 0.2, "--protection", "off", "--record", record, "--json", tmp_path / "run.json")
    assert "block error" in a2hapd("simulate", trace, *options).stdout
    summary = json.loads((tmp_path / "run.json").read_text())
    score = runpy.run_path(str(data.parent / "score.py"))["reliability"]
    # The scorer allows 0.1 mN for rounding, so it may pass a tick on the very edge.
    lenient = score(trace, record, 0.1)
    assert summary["reliability"] <= lenient < min(summary["reliability"] + 2 / summary["ticks"], 1)
    score.__globals__["ROUNDING_N"] = 0
    assert summary["reliability"] == pytest.approx(score(trace, record, 0.1), abs=1e-9)
    assert load_trace(record).force_n == pytest.approx(load_trace(trace).force_n, abs=1e-4)


@pytest.mark.parametrize("delay_ms", [0, 4.5])
def test_one_user_decides_as_the_endpoints_do_under_another_driver(scene, delay_ms):
    def network(direction, now_ms, words):
        return [] if direction == "force" and now_ms >= 300 and (now_ms - 300) % 37 < 4 else [delay_ms]

    endpoints = Pair(scene, network, ticks=4000).run()
    outages = [{"start_s": 0.3, "duration_s": 0.004, "every_s": 0.037}]
    scenario = cell(scene, {"delay_ms": delay_ms, "events": outages}, {"delay_ms": delay_ms}, ticks=4000)
    rows, summary = rows_of(scenario), summary_of(scenario)
    assert summary["force_packets_dropped"]["outage"] > 5
    assert summary["force_packets"] == endpoints.teleoperator.stats.force_packets
    for field in ("packets", "shown_n", "output_n"):
        assert (rows[field] == endpoints.operator_rows[field]).all()


@pytest.mark.parametrize(
    ("cause", "uplink", "settings"),
    [
        ("block_error", {"bler": 0.1}, {}),
        ("congestion", {"capacity_blocks": 1}, {}),
        ("outage", {"events": [{"start_s": 0.5, "duration_s": 0.1}]}, {}),
        ("late", {"jitter_ms": 2.5}, {"playout_delay_ms": 2}),
        ("estimation", {}, {"policy": "a2hap", "a2hap": {"sigma_base_n": 10}}),
    ],
)
def test_failures_go_to_their_cause(scene, cause, uplink, settings):
    failures = summary_of(cell(scene, uplink, users=10, ticks=1000, protection="off", **settings))["failures"]
    assert failures[cause] == sum(failures.values()) > 0


def test_a_seed_replays_and_users_start_apart_unless_told(scene):
    scenario = cell(scene, {"capacity_blocks": 8}, users=30, ticks=1500)
    first = summary_of(scenario)
    assert first == summary_of(scenario) != summary_of(replace(scenario, seed=1)) | {"seed": 0}
    together = summary_of(replace(scenario, together=True))
    assert together["failures"]["congestion"] > 10 + 5 * first["failures"]["congestion"]


@pytest.mark.parametrize(("capacity", "used"), [(100, 20), (8, 8)])
def test_blocks_per_tick_are_those_of_the_full_cell(scene, capacity, used):
    scenario = cell(scene, {"capacity_blocks": capacity}, users=20, ticks=1000, policy="every-sample")
    assert summary_of(scenario)["resource_blocks_per_tick"] == used


def test_urgent_first_spares_the_updates_that_matter(scene):
    random, urgent = (
        summary_of(cell(scene, {"capacity_blocks": 3, "scheduler": scheduler}, users=120, ticks=2000))
        for scheduler in ("random", "urgent-first")
    )
    assert 1 - urgent["reliability"] < (1 - random["reliability"]) / 3


def test_a_long_delay_with_duplicates_keeps_lock_step(scene):
    link = {"delay_ms": 60, "jitter_ms": 5, "duplicates": 0.2, "block_bytes": 16}
    summary = summary_of(cell(scene, link, link, users=2, ticks=2000))
    assert 125 < summary["playout_delay_ms"] < 150 and summary["reliability"] > 0.99
    assert summary["digests_checked"] > 50 and summary["digest_mismatches"] == 0
    assert 1 <= summary["resource_blocks"] * 16 / summary["force_bytes"] < 1.5


def test_a_plugin_shapes_the_simulation(scene, radio_plugins):
    summary = summary_of(replace(cell(scene, ticks=1000), profile=load_profile("tunnel")))
    assert summary["force_packets_dropped"]["block_error"] > 0 and summary["playout_delay_ms"] == 5


def test_only_the_ideal_receiver_knows_that_an_update_was_lost():
    """Eq. 9 on a ramp that stops: a real receiver follows its line on, the ideal one holds."""
    ramp = pushing(np.minimum(1 + 0.15 * np.arange(40), 3.1))
    lost = {"events": [{"start_s": 0.002, "duration_s": 0.001}]}
    scenario = cell(ramp, lost, policy="xhap", estimator="linear", max_silence_ms=0)
    ideal, real = (rows_of(replace(scenario, ideal=ideal)) for ideal in (True, False))
    assert ideal["packets"][:4].tolist() == [1, 1, 0, 1]
    assert ideal["shown_n"][:4, 0] == pytest.approx([1, 1.15, 1.3, 1.45])  # success, and estimate on error
    assert len(set(ideal["shown_n"][20:, 0])) == 1 < len(set(real["shown_n"][20:, 0]))  # replay


def test_the_papers_score_counts_every_lost_jnd_update_and_no_held_sample():
    steps = pushing(np.repeat([10, 10.5, 0.02, 0.05], 10))  # 10.5 is held; 0.05 is lost, but within 0.1 N
    summary = summary_of(cell(steps, {"events": [{"start_s": 0.03, "duration_s": 0.001}]}, policy="jnd"))
    assert (summary["reliability"], summary["paper_reliability"]) == (1, 39 / 40)
    estimated = summary_of(cell(pushing(10 + 0.02 * np.arange(40)), estimator="linear", max_silence_ms=10))
    assert estimated["paper_reliability"] == 1


def test_the_interval_covers_bursty_failures():
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(400):  # 20 bursts of 10 failed ticks on average, in a million
        batches = [int(random.geometric(0.1, bursts).sum()) for bursts in random.poisson(0.2, 100)]
        low, high = reliability_interval(batches, 1_000_000, 1)
        covered += low <= 1 - 200e-6 <= high
    assert covered >= 0.93 * 400
    assert 1 - reliability_interval([0] * 100, 1_000_000, 1)[0] == pytest.approx(3.69e-6, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--users", 0], "whole number from 1"),
        (["--bler", 2], "uplink.bler"),
        (["--ran", "wifi"], "one of congested"),
        (["--users", 2, "--record", "run.csv"], "for one user"),
        (["notes.csv", "--record", "notes.csv"], "would overwrite"),
        (["--record", "notes.csv"], "is not an earlier record"),
        (["--json", "notes.csv"], "is not a JSON summary"),
        (["notes.csv", "--json", "run.json"], "notes.csv"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(a2hapd, tmp_path, monkeypatch, arguments, message):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    (tmp_path / "notes.csv").write_text("mine")
    result = a2hapd("simulate", *arguments, cwd=tmp_path)
    assert result.returncode and message in result.stderr and result.stderr.count("\n") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
