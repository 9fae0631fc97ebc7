import numpy as np
import pytest
import scipy.io
from mcap_ros2.writer import Writer

from a2hapd.errors import UserError
from a2hapd.traces.columns import Choice, Choices
from a2hapd.traces.reader import load_trace, read_trace

TIME_S = np.arange(200) / 1000
POSITION_M = 0.05 * np.sin(TIME_S[:, None] * [3, 5, 7])
FORCE_N = 4 * np.cos(TIME_S[:, None] * [20, 30, 40])


def schema(body, **parts):
    parts |= {
        "std_msgs/Header": "builtin_interfaces/Time stamp\nstring frame_id",
        "builtin_interfaces/Time": "int32 sec\nuint32 nanosec",
    }
    nested = (
        f"\n{'=' * 80}\nMSG: {name if '/' in name else 'geometry_msgs/' + name}\n{text}"
        for name, text in parts.items()
    )
    return f"std_msgs/Header header\n{body}" + "".join(nested)


def write_bag(path, pose_topics, pose_clock_s=0):
    """Written by another library than the one that reads it: poses at 500 Hz, wrenches at 1 kHz."""
    xyz = "float64 x\nfloat64 y\nfloat64 z"
    with path.open("wb") as file, Writer(file) as bag:
        pose = bag.register_msgdef(
            "geometry_msgs/msg/PoseStamped",
            schema(
                "Pose pose",
                Pose="Point position\nQuaternion orientation",
                Point=xyz,
                Quaternion=xyz + "\nfloat64 w",
            ),
        )
        wrench = bag.register_msgdef(
            "geometry_msgs/msg/WrenchStamped",
            schema("Wrench wrench", Wrench="Vector3 force\nVector3 torque", Vector3=xyz),
        )
        for tick in range(200):
            received_ns = 1_700_000_009 * 10**9 + tick * 10**6

            def header(offset_s, tick=tick):
                return {"stamp": {"sec": 1_700_000_000 + offset_s, "nanosec": tick * 10**6}}

            force = {"force": dict(zip("xyz", FORCE_N[tick].tolist(), strict=True)), "torque": {"x": 9.0}}
            bag.write_message("/force_torque", wrench, {"header": header(0), "wrench": force}, received_ns)
            for gain, topic in enumerate(pose_topics if tick % 2 == 0 else [], 1):
                position = dict(zip("xyz", (gain * POSITION_M[tick]).tolist(), strict=True))
                message = {"header": header(pose_clock_s), "pose": {"position": position}}
                bag.write_message(topic, pose, message, received_ns)


def test_a_bags_topics_are_joined_on_their_stamps(tmp_path):
    write_bag(tmp_path / "run.mcap", ["/tool/pose"])
    trace = load_trace(tmp_path / "run.mcap")
    assert np.array_equal(trace.force_n, FORCE_N[:199])
    assert np.array_equal(trace.position_m, POSITION_M[::2].repeat(2, 0)[:199])


def test_a_bag_with_two_poses_on_another_clock_is_settled_by_options(tmp_path):
    bag = tmp_path / "run.mcap"
    write_bag(bag, ["/hand", "/hand2"], pose_clock_s=50)
    with pytest.raises(UserError, match=r"position could be any of '/hand.pose.position.x'.*--position"):
        load_trace(bag)
    with pytest.raises(UserError, match=r"do not overlap.*--time"):
        read_trace(bag, Choices(position=Choice("/hand")))
    trace = read_trace(bag, Choices(position=Choice("/hand2"), time=Choice("received_s"))).trace
    assert np.array_equal(trace.position_m[::2], 2 * POSITION_M[::2])


@pytest.mark.parametrize("name", ["run.npz", "run.mat"])
def test_arrays_are_read_whichever_way_they_lie(tmp_path, name):
    arrays = {"t": TIME_S, "position_m": POSITION_M, "force": FORCE_N.T, "gain": 2.0, "title": "run"}
    path = tmp_path / name
    np.savez(path, **arrays) if name.endswith("npz") else scipy.io.savemat(path, {"log": arrays})
    trace = load_trace(path)
    assert np.array_equal(trace.position_m, POSITION_M) and np.array_equal(trace.force_n, FORCE_N)


def test_an_arrays_name_gives_its_unit(tmp_path):
    np.savez(tmp_path / "run.npz", time_ms=TIME_S * 1000, pos_mm=POSITION_M * 1000, force_mN=FORCE_N * 1000)
    trace = load_trace(tmp_path / "run.npz")
    np.testing.assert_allclose(np.hstack([trace.position_m, trace.force_n]), np.hstack([POSITION_M, FORCE_N]))


@pytest.mark.parametrize("name", ["run.npz", "run.mat", "run.mcap"])
def test_a_damaged_binary_file_gets_one_line(tmp_path, name):
    (tmp_path / name).write_bytes(b"time,force\n" * 50)
    with pytest.raises(UserError, match=f"{name}: not a readable"):
        load_trace(tmp_path / name)


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.savez(tmp_path / "run.npz", t=np.array([{}, {}]))
    with pytest.raises(UserError, match="allow_pickle"):
        load_trace(tmp_path / "run.npz")


def test_columns_units_scale_and_bias_are_applied(a2hapd, tmp_path):
    log, out = tmp_path / "log.txt", tmp_path / "out.csv"
    np.savetxt(log, np.column_stack([FORCE_N[:, 0] / 2 + 1, POSITION_M[:, 1] * 1000]))
    options = "--rate 1000 --position ,,2 --position-unit mm --force ,,1 --force-scale 1/0.5"
    result = a2hapd("convert", log, out, *options.split(), "--force-bias", "0,0,2")
    assert "position z: 'column 2' × 0.001 at 1000 Hz" in result.stdout
    trace = load_trace(out)
    np.testing.assert_allclose(trace.force_n, FORCE_N[:, :1] * [0, 0, 1], atol=1e-9)
    np.testing.assert_allclose(trace.position_m, POSITION_M[:, 1:2] * [0, 0, 1], atol=1e-9)

    assert a2hapd("convert", log, out, *options.split(), "--tare", "0.05").returncode == 0
    assert abs(load_trace(out).force_n[:50].mean()) < 1e-8


def test_neither_a_log_nor_an_earlier_output_is_lost(a2hapd, tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "out.csv"
    log.write_text("t,x,fx\n0,0,1\n0.001,0,2\n")
    assert a2hapd("convert", log, out).returncode == 0
    before = log.read_text(), out.read_text()
    for arguments in [(log, log), (out, log), (out, out), (log, out, "--force", "absent"), (log,)]:
        result = a2hapd("convert", *arguments)
        assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert (log.read_text(), out.read_text()) == before
    assert sorted(tmp_path.iterdir()) == [log, out]


@pytest.mark.parametrize(
    ("native", "same_run", "options"),
    [
        (
            "simulink-scope.mat",
            "bilateral/m2-e-rigid.csv",
            "--position scope.signals.0.values.0 --position-scale 0.075 "
            "--force scope.signals.1.values.1 --force-scale 1/0.075",
        ),
        ("orocos-report.dat", "tool/peg-a1.csv", "--position 2,3,4"),
    ],
)
def test_native_logs_convert_to_the_published_traces(a2hapd, data, tmp_path, native, same_run, options):
    result = a2hapd("convert", data / "native" / native, tmp_path / "out.csv", *options.split())
    assert result.returncode == 0 and not result.stderr
    ours, theirs = load_trace(tmp_path / "out.csv"), load_trace(data / "traces/test" / same_run)
    np.testing.assert_allclose(ours.position_m, theirs.position_m, rtol=0, atol=6e-8)  # their last digit
    np.testing.assert_allclose(ours.force_n, theirs.force_n, rtol=0, atol=6e-5)
