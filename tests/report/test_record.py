import base64
import csv
import io
import re

import numpy as np
import pytest

from a2hapd.errors import UserError
from a2hapd.report.page import html_of
from a2hapd.report.record import record_report
from a2hapd.report.run import Run, read_run
from a2hapd.wording import percent

TICKS = np.arange(4000)
TRUE_N = np.round(np.sin(TICKS / 300)[:, None] * [3, 0, 1], 4)


def write(path, ticks, **fields):
    names = [
        f"{name}_{axis}" if values.ndim > 1 else name
        for name, values in fields.items()
        for axis in ("xyz" if values.ndim > 1 else "x")
    ]
    rows = np.column_stack([TICKS, *fields.values()])[ticks]
    np.savetxt(path, rows, "%.10g", ",", header=",".join(["tick", *names]), comments="")
    return path


def report_on(*paths, from_s=-np.inf, to_s=np.inf, weber=0.1):
    return record_report(read_run(list(paths), from_s, to_s), "run", weber)


def highlights(report):
    return {label: figure for label, figure, _ in report.highlights}


@pytest.fixture
def hosts(tmp_path):
    """The teleoperator believes all is well; the operator missed ticks 1000 to 1039 by 0.2 N."""
    played_n = TRUE_N + 0.2 * (TICKS // 40 == 25)[:, None] * [0, 1, 0]
    played_n[2000:2008] += 5
    packets = 1.0 * (TICKS % 20 == 0)
    return (
        write(tmp_path / "operator.csv", TICKS, shown=played_n, output=played_n * 0, packets=packets),
        write(tmp_path / "teleoperator.csv", TICKS, force=TRUE_N, shown=TRUE_N, packets=2 * packets),
    )


def test_two_records_are_scored_on_what_the_operator_played(hosts):
    assert highlights(report_on(hosts[1]))["Reliability"] == "100%"
    for order in (hosts, hosts[::-1]):
        found = highlights(report_on(*order, weber=0))
        assert (found["Reliability"], found["Updates"]) == ("98.8%", "50.0 /s")
        assert found["Largest error"] == f"{5 * 3**0.5:.3f} N"
    assert highlights(report_on(*hosts, from_s=1, to_s=2, weber=0))["Reliability"] == "96%"


def test_a_tick_missing_from_a_record_is_wrong_and_every_omission_is_stated(hosts, tmp_path):
    ticks = np.r_[2000:3000, 100:1610, 2999:3000]
    write(hosts[0], ticks, shown=TRUE_N, output=TRUE_N)
    report = report_on(*hosts)
    assert highlights(report)["Reliability"] == percent(1 - 390 / 2900)
    for statement in ("wrong: 390 ticks", "Left out: 1,100 ticks", "Left out: 1 rows of operator.csv"):
        assert statement in " ".join(report.notes)


def test_without_the_true_force_no_reliability_is_claimed(hosts):
    report = report_on(hosts[0])
    assert "Reliability" not in highlights(report) and "lacks the true force" in html_of(report)


def test_one_bad_tick_in_an_hour_is_in_the_plots_and_the_figures():
    true_n = np.ones((3, 3_600_000))
    shown_n = true_n.copy()
    shown_n[2, 1_234_567] = -7
    report = record_report(Run(0, {"force": true_n, "shown": shown_n}, []), "hour", 0.1)
    assert highlights(report)["Reliability"] == "99.9999%"
    whole, close = (list(csv.DictReader(io.StringIO(figure.as_csv()))) for figure in report.figures)
    assert len(whole) < 15_000 and [row["series"] for row in whole if row["low"] == "-7"] == ["shown"]
    assert [row["Time (s)"] for row in close if row["value"] == "-7"] == ["1234.567"]


@pytest.mark.parametrize(
    ("message", "first", "second"),
    [
        ("not a record.*--study", "time,x,fx\n0,0,0\n", None),
        ("line 3 has no whole number", "tick,shown_x,shown_y,shown_z\n0,0,0,0\nnan,0,0,0\n", None),
        ("span more than", "tick,shown_x,shown_y,shown_z\n0,0,0,0\n1e12,0,0,0\n", None),
        (
            "no tick in common",
            "tick,shown_x,shown_y,shown_z\n0,0,0,0\n",
            "tick,shown_x,shown_y,shown_z\n1,0,0,0\n",
        ),
        (
            "an operator's",
            "tick,shown_x,shown_y,shown_z\n0,0,0,0\n",
            "tick,shown_x,shown_y,shown_z\n0,0,0,0\n",
        ),
    ],
)
def test_what_is_no_record_is_refused(tmp_path, message, first, second):
    paths = [tmp_path / f"{number}.csv" for number in range(2 if second else 1)]
    for path, text in zip(paths, (first, second), strict=False):
        path.write_text(text)
    with pytest.raises(UserError, match=message):
        report_on(*paths)


def test_the_page_stands_alone_holds_its_data_and_keeps_names_as_text(a2hapd, hosts, tmp_path):
    odd = hosts[0].rename(tmp_path / '<img src=x onerror="f()">$a_$.csv')
    result = a2hapd("report", odd, hosts[1], "--csv", tmp_path / "data", "-o", tmp_path / "report.html")
    assert result.returncode == 0 and not result.stderr
    page = (tmp_path / "report.html").read_text()
    assert "<img" not in page and "<script" not in page and "&lt;img" in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'href="([^"]*)"', page))
    downloads = dict(re.findall(r'download="(.*?)" href="data:text/csv;.*?base64,(.*?)"', page))
    assert len(downloads) == page.count("<svg") == 2
    for name, data in downloads.items():
        assert base64.b64decode(data) == (tmp_path / "data" / name).read_bytes()


def test_a_record_is_never_written_over(a2hapd, hosts):
    before = hosts[0].read_bytes()
    result = a2hapd("report", hosts[1], "-o", hosts[0])
    assert "not an earlier report" in result.stderr and hosts[0].read_bytes() == before
