"""A real Prometheus, with the shipped configuration, watches a loopback through a drop in capacity."""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from a2hapd.metrics.families import HELP

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
PROFILE = """
[uplink]
delay_ms = 1
capacity_blocks = 24
background_blocks = 12
events = [{ start_s = 2, duration_s = 2, every_s = 4, capacity_share = 0.25 }]
"""
needs_prometheus = pytest.mark.skipif(not shutil.which("prometheus"), reason="Prometheus is not installed")


def get(port, path):
    with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as response:
        return response.read().decode()
    return ""


@pytest.fixture(scope="module")
def run(tmp_path_factory, free_port, wait_for):
    folder, metrics, web = tmp_path_factory.mktemp("prometheus"), free_port(), free_port()
    config = (DEPLOY / "prometheus" / "prometheus.yml").read_text()
    (folder / "prometheus.yml").write_text(config.replace(":9471", f":{metrics}").replace(": 1s", ": 250ms"))
    shutil.copy(DEPLOY / "prometheus" / "alerts.yml", folder)
    (folder / "drop.toml").write_text(PROFILE)

    def query(expression, at_s):
        answer = get(web, "/api/v1/query?" + urlencode({"query": expression, "time": at_s}))
        return [float(found["value"][1]) for found in json.loads(answer)["data"]["result"]] if answer else []

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
    prometheus = subprocess.Popen(["prometheus", *flags, f"--web.listen-address=127.0.0.1:{web}"], cwd=folder)
    try:
        wait_for(lambda: query("up", time.time()))
        flags = ["--ran", folder / "drop.toml", "--json", folder / "run.json", "--metrics", str(metrics)]
        with subprocess.Popen(
            [sys.executable, "-m", "a2hapd", "loopback", "--duration", "6", *flags]
        ) as loop:
            played = 'a2hapd_scored_ticks_total{role="teleoperator"} > 5000'
            wait_for(lambda: query(played, time.time()) or loop.poll() is not None, timeout_s=280)
            during_s, page = time.time(), get(metrics, "/metrics")
        assert loop.returncode == 0
        wait_for(lambda: query("up == 0", time.time()))
        summary = json.loads((folder / "run.json").read_text())
        yield SimpleNamespace(query=query, during_s=during_s, page=page, summary=summary)
    finally:
        prometheus.kill()
        prometheus.wait()


@needs_prometheus
def test_every_dashboard_query_returns_data(run):
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    assert len(expressions) > 30
    for expression in expressions:
        filled = expression.replace("$link", "a2hapd").replace("$__rate_interval", "4s")
        values = run.query(filled.replace("$__range", "5m"), run.during_s)
        assert values and all(value == value for value in values), expression


@needs_prometheus
def test_the_drop_shows(run):
    def extreme(which, expression):
        return run.query(f"{which}_over_time(({expression})[1m:250ms])", run.during_s)[0]

    available = 'rate(a2hapd_resource_blocks_available_total{direction="force"}[1s]) / 1000 > 0'
    assert extreme("max", available) > 20
    assert extreme("min", available + ' and on () a2hapd_ticks_total{role="operator"} > 2000') < 9
    assert extreme("max", 'a2hapd_packets_dropped_total{direction="force", cause="congestion"}') > 0
    assert extreme("max", "a2hapd_packets_lost_total") > 0


@needs_prometheus
def test_the_last_scrape_equals_the_summary(run):
    def final(series):
        return sum(run.query(f"last_over_time(a2hapd_{series}[10m])", time.time()))

    counters = {
        "ticks": 'ticks_total{role="operator"}',
        "reliability": 'reliability_ratio{role="operator"}',
        "failed_ticks": 'failed_ticks_total{role="operator"}',
        "force_packets": 'packets_sent_total{direction="force"}',
        "force_bytes": 'sent_bytes_total{direction="force"}',
        "command_packets": 'packets_sent_total{direction="command"}',
        "lost_packets": "packets_lost_total",
        "late_ticks": "late_ticks_total",
        "resyncs": 'resyncs_total{role="teleoperator"}',
        "digest_mismatches": 'digest_mismatches_total{role="teleoperator"}',
    }
    assert {key: final(series) for key, series in counters.items()} == {
        key: run.summary[key] for key in counters
    }
    assert final('resource_blocks_used_total{role="teleoperator"}') >= run.summary["force_packets"]


@needs_prometheus
def test_promtool_passes_metrics_configuration_and_alerts(run):
    for command in ("check metrics", "check config prometheus.yml", "test rules alerts_test.yml"):
        options = {"input": run.page, "cwd": DEPLOY / "prometheus", "capture_output": True, "text": True}
        result = subprocess.run(["promtool", *command.split()], **options)
        assert result.returncode == 0, result.stdout + result.stderr
    served = set(re.findall(r"^# TYPE a2hapd_(\w+)", run.page, re.MULTILINE))
    assert served == set(HELP)
    assert set(re.findall(r"a2hapd_(\w+)", (DEPLOY / "prometheus" / "alerts.yml").read_text())) <= served


def test_the_manual_lists_every_metric():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs" / "monitoring.md").read_text()))
    assert set(HELP) <= listed


def test_the_dashboard_is_what_its_generator_prints():
    printed = subprocess.check_output([sys.executable, DEPLOY / "grafana" / "dashboard.py"], text=True)
    assert printed == (DEPLOY / "grafana" / "dashboard.json").read_text()
