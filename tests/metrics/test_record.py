import resource
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2hapd.compiled import allocate
from a2hapd.errors import UserError
from a2hapd.metrics.record import RecordWriter, record_columns
from a2hapd.protocol.telemetry import Row
from a2hapd.traces.reader import load_trace
from a2hapd.traces.scenes import builtin_scene

EVERYTHING = record_columns(true_force=True, output=True)


def rows_of(count):
    rows = allocate(Row, count)
    rows["tick"] = np.arange(count)
    return rows


def test_a_record_with_the_true_force_is_a_trace(tmp_path):
    scene, rows = builtin_scene(), rows_of(10_000)
    for field in ("position_m", "velocity_m_s", "force_n"):
        rows[field] = getattr(scene, field)[: len(rows)]
    with RecordWriter(tmp_path / "run.csv", EVERYTHING) as record:
        record.write(rows[:7])
        record.write(rows[7:])
    trace = load_trace(tmp_path / "run.csv")
    for field, step in (("position_m", 1e-6), ("velocity_m_s", 1e-5), ("force_n", 1e-4)):
        assert np.abs(getattr(trace, field) - rows[field]).max() <= step * 0.501


def test_columns_that_a_side_does_not_know_are_left_out(tmp_path):
    with RecordWriter(tmp_path / "run.csv", record_columns(true_force=False, output=True)) as record:
        rows = rows_of(2)
        rows[1].shown_n, rows[1].sigma_n, rows[1].packets = (-0.00004, -0.5, 120), np.nan, 2
        record.write(rows)
    assert (tmp_path / "run.csv").read_text().splitlines() == [
        "tick,shown_x,shown_y,shown_z,output_x,output_y,output_z,sigma,packets,link_state",
        "0,0.0000,0.0000,0.0000,0.0000,0.0000,0.0000,0.0000,0,0",
        "1,0.0000,-0.5000,120.0000,0.0000,0.0000,0.0000,nan,2,0",
    ]


@given(st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=20), st.integers(-5, 10**11))
def test_values_on_the_wires_grid_are_kept_exactly(tmp_path_factory, steps, first_tick):
    path, rows = tmp_path_factory.getbasetemp() / "grid.csv", rows_of(len(steps))
    rows["tick"] += first_tick
    rows["shown_n"][:, 1] = np.array(steps) / 1e4
    with RecordWriter(path, EVERYTHING) as record:
        record.write(rows)
    table = np.genfromtxt(path, delimiter=",", names=True, ndmin=1)
    assert (table["shown_y"] == rows["shown_n"][:, 1]).all()
    assert (table["tick"] == rows["tick"]).all()


def test_a_run_with_no_rows_changes_nothing(tmp_path):
    (tmp_path / "old.csv").write_text("yesterday")
    for name in ("old.csv", "new.csv"):
        RecordWriter(tmp_path / name, EVERYTHING).close()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "yesterday"}


def test_a_full_disk_leaves_whole_rows(tmp_path):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with RecordWriter(tmp_path / "run.csv", EVERYTHING) as record:
        record.write(rows_of(10))
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
        try:
            with pytest.raises(UserError, match="cannot write the record"):
                record.write(rows_of(1000))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
    assert len(np.loadtxt(tmp_path / "run.csv", delimiter=",", skiprows=1)) == 10
