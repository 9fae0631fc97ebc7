import csv
import json

import pytest

from a2hapd.wording import percent

POLICIES = {"bounded", "a2hap", "xhap", "jnd", "every-sample"}


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_records_report_agrees_with_the_run_that_made_it(a2hapd, tmp_path):
    record, summary = tmp_path / "run.csv", tmp_path / "run.json"
    options = ["--policy", "jnd", "--bler", 0.3, "--duration", 3]
    assert a2hapd("simulate", *options, "--record", record, "--json", summary).returncode == 0
    reliability = json.loads(summary.read_text())["reliability"]
    printed = a2hapd("report", record, "-o", tmp_path / "run.html").stdout
    assert reliability < 1 and printed.split("Reliability")[1].split()[0] == percent(reliability)


def test_a_studys_figures_hold_what_was_simulated(a2hapd, tmp_path):
    options = "--study --duration 0.7 --users 4 --capacity 3 --user-counts 6,2 --blers 0.001,0.1 --jobs 1"
    outputs = ["-o", tmp_path / "study.html", "--csv", tmp_path, "--json", tmp_path / "study.json"]
    result = a2hapd("report", *options.split(), *outputs)
    assert result.returncode == 0 and not result.stderr
    page, study = (tmp_path / "study.html").read_text(), json.loads((tmp_path / "study.json").read_text())
    assert page.count("<svg") == 5 and "synthetic" in page and "too short to support 99.999%" in page

    for name, sweep in [("reliability-by-users", "by_users"), ("reliability-by-error-rate", "by_bler")]:
        plotted = rows(tmp_path / f"{name}.csv")
        assert {row["series"] for row in plotted} >= POLICIES
        points = [point for run in study[sweep].values() for point in run]
        for row, point in zip(plotted, points, strict=True):
            expected = [point["reliability"], *point["reliability_interval"]]
            assert [float(row[key]) for key in ("value", "low", "high")] == pytest.approx(expected, abs=1e-8)
    rates = {row["series"]: float(row["value"]) for row in rows(tmp_path / "rate-by-users.csv")}
    assert rates["every-sample"] == pytest.approx(1000, rel=0.05) and rates["bounded, hold"] < 500
    blocks = rows(tmp_path / "blocks-per-tick.csv")
    assert {row["quantity"] for row in blocks} == POLICIES and max(float(row["high"]) for row in blocks) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("run.csv --bler 0.1", "--bler goes with --study"), ("--study --to 3", "go with a record")],
)
def test_no_option_is_silently_ignored(a2hapd, arguments, message):
    assert message in a2hapd("report", *arguments.split()).stderr
