import logging
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a2hapd.errors import UserError
from a2hapd.traces.reader import load_trace

HEADER = "time,pos_x,pos_y,pos_z,force_x,force_y,force_z"
TIME_S = np.arange(300) / 1000
POSITION_M = np.round(0.05 * np.sin(TIME_S[:, None] * [3, 5, 7] + 1), 7)
FORCE_N = np.round(4 * np.cos(TIME_S[:, None] * [20, 30, 40]), 4)


def text(header=HEADER, separator=",", time=TIME_S, position=POSITION_M, force=FORCE_N):
    rows = np.column_stack([time, position, force])
    return "\n".join([header, *(separator.join(f"{value:.16g}" for value in row) for row in rows), ""])


def edited(line, new, source=None):
    lines = (source or text()).split("\n")
    lines[line - 1] = new
    return "\n".join(lines)


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "run.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_trace(path)

    return load


CLEAN = text()
MM = POSITION_M * 1000
SAME_RUN = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "comma and space": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": "\n".join(
        ",".join(f'"{cell}"'.replace(".", ",") for cell in line.split(",")) for line in CLEAN.split()
    ),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title rows": "Run 12, 2024\nRate,1000,Gain,2.5\nOperator: A;B,,,,,,\n\n" + CLEAN,
    "comments": "# rig 2\n# " + CLEAN.replace("\n0.1,", "\n% contact, 1, 2\n0.1,") + "# end\n",
    "empty rows": CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "trailing separator": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "header again": CLEAN.replace("\n0.1,", f"\n{HEADER}\n0.1,"),
    "text column": "\n".join(f'"a, b",{line}' for line in CLEAN.split()),
    "row numbers": "\n".join(f"{i - 1 if i else ''},{line}" for i, line in enumerate(CLEAN.split())),
    "upper case": CLEAN.upper(),
    "other order": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.split()),
    "short names": text("t,x,y,z,Fx,Fy,Fz"),
    "camel case": text("timeStamp,posX,posY,posZ,ForceX,ForceY,ForceZ"),
    "numbered": text("t,p[0],p[1],p[2],force1,force2,force3"),
    "dotted": text("%time," + ",".join(f"{a}.{b}" for a in ("pose.position", "wrench.force") for b in "xyz")),
    "units in brackets": text(
        "Time [µs] Position X (mm) Position Y (mm) Position Z (mm) Fx (mN) Fy (mN) Fz (mN)",
        " ",
        TIME_S * 1e6,
        MM,
        FORCE_N * 1000,
    ),
    "units as endings": text("t_ms,x_mm,y_mm,z_mm,fx_N,fy_N,fz_N", ",", TIME_S * 1000, MM),
    "units in words": text(
        "time_in_ms,x_millimetres,y_millimetres,z_millimetres,fx,fy,fz", ",", TIME_S * 1000, MM
    ),
    "row of units": text(HEADER + "\nms,mm,mm,mm,N,N,N", ",", TIME_S * 1000, MM),
    "unix time": text(time=TIME_S + 1.7e9),
    "unix nanoseconds": text(time=TIME_S * 1e9 + 1.7e18),
    "jitter": text(time=TIME_S + np.random.default_rng(0).uniform(-4e-4, 4e-4, 300)),
    "coarse clock": text(time=np.arange(300) // 10 / 100),
    "2 kHz": text(HEADER, ",", np.arange(600) / 2000, POSITION_M.repeat(2, 0), FORCE_N.repeat(2, 0)),
}


@pytest.mark.parametrize("form", SAME_RUN)
def test_a_run_reads_the_same_however_it_was_saved(load, form):
    trace = load(SAME_RUN[form])
    np.testing.assert_allclose(trace.position_m, POSITION_M, rtol=1e-12)
    np.testing.assert_allclose(trace.force_n, FORCE_N, rtol=1e-12)
    assert trace.position_m.flags.c_contiguous and trace.velocity_m_s.flags.c_contiguous


REFUSED = {
    "the file is empty": "\n",
    "no row of numbers": HEADER,
    "at least two rows": "\n".join(CLEAN.split()[:2]),
    "not UTF-8": CLEAN.encode("utf-16"),
    "line 40 has NaN in 'force_y'": edited(40, "0.038,0,0,0,0,nan,0"),
    "line 40 has an infinite": edited(40, "0.038,0,0,0,0,1e999,0"),
    "line 2 has 'oops' in column 'pos_x'": edited(2, "0,oops,0,0,0,0,0"),
    "line 9 has '#N/A'": edited(9, "#N/A,0,0,0,0,0,0"),
    "line 250 is empty in column 'force_z'": edited(250, "0.248,0,0,0,0,0,"),
    "line 2 is not a row of 7": edited(2, "0,0,0"),
    "line 250 is not a row of 7": edited(250, "0.248,0,0,0,0,5,0,0"),
    "line 7 has '1.234'.*decimal comma": edited(7, "0,005;0;0;0;1.234;0;0", SAME_RUN["decimal commas"]),
    "names 7 columns, but line 2 has 8": text(time=np.column_stack([TIME_S, TIME_S])),
    "time goes back at line 40": edited(40, "0.001,0,0,0,0,0,0"),
    "time never advances": text(time=TIME_S * 0),
    "gap of 60 s before line 102": text(time=TIME_S + 59.999 * (TIME_S > 0.0995)),
    "rises by 0.1 a row.*--time-unit": text(time=TIME_S * 100),
    "1 s apart, outside 10 Hz": text(HEADER.replace("time", "time (s)"), time=TIME_S * 1000),
    "hours is over 2": text("t (s),x,fx", ",", np.arange(80_000) / 10, np.zeros(80_000), np.zeros(80_000)),
    "line 40 has 20000 N.*--force-unit": edited(40, "0.038,0,0,0,20000,0,0"),
    "hardly be in metres.*--position-unit": text(position=MM),
    "no force column among 'time'.*--force": text("time,x,y,z,a,b,c"),
    "no header was found": CLEAN.split("\n", 1)[1],
    "no time column.*--rate": text(HEADER.replace("time", "n")),
    "position could be any of 'master_pos_x', 'slave_pos_x'": text("t,master_pos_x,slave_pos_x,a,fx,b,c"),
    "position could be any of 'pos_x', 'py'": text("t,pos_x,py,a,force_x,fy,b"),
    "force could be any of 'fx', 'FX'": text("t,x,y,z,fx,FX,fz"),
    "time could be any of": text("robot_time,host_time,x,y,fx,fy,a"),
    "no column for force_z; .*--force": text(HEADER.replace("force_z", "other")),
    "no column for force_y, unless it is 'froce_y'": text(HEADER.replace("force_y", "froce_y")),
    "'Force' names no axis": text("t,x,y,z,Force,a,b"),
    "is in 'rad'.*--position-scale": text("t,pos_x_rad,a,b,fx,c,d"),
    "is in 'in'": text("t,pos_x_in,a,b,fx,c,d"),
    "'y' alone has no unit": text("t,x (mm),y,z,fx,fy,fz"),
    "'vx' alone has no unit.*--velocity-unit": text("t,x (mm),vx,a,fx,b,c"),
    "longer than 65,536": CLEAN + "1," * 100_000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_or_ambiguous_file_is_refused_with_its_cause(load, message):
    with pytest.raises(UserError, match=f"run.csv: .*{message}"):
        load(REFUSED[message])


def test_what_is_no_readable_file_is_refused(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        load_trace(tmp_path / "absent.csv")
    with pytest.raises(UserError, match="a folder"):
        load_trace(tmp_path)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(3_000_000_000)
    with pytest.raises(UserError, match="larger than 2 GB"):
        load_trace(tmp_path / "huge.csv")


def test_a_fault_deep_in_a_long_file_is_placed_on_its_line(load):
    rows = [f"{tick / 1000},0,0,0,1,2,3" for tick in range(40_000)]
    rows[35_000] = "35,0,0,0,nan,0,0"
    with pytest.raises(UserError, match="line 70003 has NaN"):
        load("\n\n".join([HEADER, *rows]))


def test_an_inferred_time_unit_is_announced(load, caplog):
    with caplog.at_level(logging.WARNING):
        assert len(load(CLEAN)) == 300 and not caplog.text
        assert len(load(text(time=TIME_S * 1000))) == 300
    assert "taken as ms, which makes 1000 Hz" in caplog.text


def test_a_slow_log_is_held_between_samples(load):
    trace = load(text("t,z,Force (N)", ",", TIME_S * 10, TIME_S, FORCE_N[:, 0]))
    assert np.array_equal(trace.force_n[:, 2], FORCE_N[:, 0].repeat(10)[:-9])
    assert not trace.force_n[:, :2].any()
    np.testing.assert_allclose(trace.velocity_m_s[10:, 2], 0.1)


def test_derived_velocity_is_causal_and_right(load):
    whole, start = load(CLEAN), load("\n".join(CLEAN.split()[:101]))
    assert np.array_equal(whole.velocity_m_s[:100], start.velocity_m_s)
    exact = 0.05 * np.cos(TIME_S[:, None] * [3, 5, 7] + 1) * [3, 5, 7]
    np.testing.assert_allclose(whole.velocity_m_s[4:], exact[4:], atol=0.006)


def test_a_record_reads_as_its_true_force(load):
    vectors = [f"{name}_{axis}" for name in ("pos", "vel", "shown", "force", "output") for axis in "xyz"]
    header = ",".join(["tick", "time", *vectors, "sigma", "force_packets"])
    rest = np.column_stack([POSITION_M * 2, FORCE_N + 1, FORCE_N, FORCE_N * np.nan, TIME_S, TIME_S])
    trace = load(text(header, ",", np.column_stack([np.arange(300), TIME_S]), POSITION_M, rest))
    assert np.array_equal(trace.force_n, FORCE_N) and np.array_equal(trace.velocity_m_s, POSITION_M * 2)


@settings(max_examples=150)
@given(
    st.sampled_from(sorted(SAME_RUN)), st.lists(st.tuples(st.integers(0, 400), st.text(',;\t "\n#.-(]e0x')))
)
def test_a_damaged_file_gives_a_finite_trace_or_one_line(tmp_path_factory, form, edits):
    content = "\n".join(SAME_RUN[form].split("\n")[:12])
    for at, new in edits:
        content = content[:at] + new + content[at + 1 :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(content, encoding="utf-8")
    try:
        trace = load_trace(path)
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite([trace.position_m, trace.velocity_m_s, trace.force_n]).all()


def test_real_traces_keep_every_row(data):
    for path in sorted(data.glob("traces/test/*/*.csv")):
        rows, trace = np.loadtxt(path, delimiter=",", skiprows=1), load_trace(path)
        assert np.array_equal(trace.position_m, rows[:, 1:4]) and np.array_equal(trace.force_n, rows[:, -3:])


def test_reading_text_imports_nothing_heavy(tmp_path):
    (tmp_path / "run.csv").write_text(CLEAN)
    script = (
        "import pathlib, sys; from a2hapd.traces.reader import load_trace;"
        "load_trace(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "run.csv"], text=True).split()
    assert not {"polars", "scipy", "rosbags", "numba"} & set(modules)
