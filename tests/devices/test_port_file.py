"""Who may use a port's file, and what is refused."""

import os
import stat

import pytest

from a2hapd.devices import port, port_host
from a2hapd.devices.port import Command
from a2hapd.devices.port_devices import PortOperator, PortRobot
from a2hapd.errors import UserError

LIMITS = {"max_force_n": 3.3, "max_slew_n_per_ms": 0.5}
MOTION = Command((0.1, 0.2, 0.3))


def left_behind(version=port.VERSION, side=port.OPERATOR):
    return port.HEADER.pack(port.MAGIC, version, side).ljust(port.SIZE, b"\0")


@pytest.mark.parametrize(("folder_mode", "mode"), [(0o1777, 0o600), (0o755, 0o600), (0o750, 0o660)])
def test_only_a_closed_folder_opens_the_port_to_the_group(bench, folder_mode, mode):
    bench.path.parent.chmod(folder_mode)
    bench.device(PortOperator, bench.client(**LIMITS), MOTION)
    assert stat.S_IMODE(bench.path.stat().st_mode) == mode


def test_a_dead_daemons_file_is_reused_by_one_daemon_and_one_client(bench):
    bench.path.write_bytes(left_behind())
    bench.device(PortOperator, bench.client(**LIMITS), MOTION)
    with pytest.raises(UserError, match="another daemon"):
        PortOperator(str(bench.path))
    with pytest.raises(OSError, match="already has a client"):
        bench.client(**LIMITS)
    assert bench.path.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"time,pos_x\n", "not a device port"),
        (left_behind()[:100], "not a device port"),
        (left_behind(version=2), "layout version"),
        (left_behind(side=port.ROBOT), "is for a robot"),
    ],
    ids=["csv", "cut", "version", "side"],
)
def test_any_other_file_is_refused_and_kept(bench, content, cause):
    bench.path.write_bytes(content)
    with pytest.raises(UserError, match=cause):
        PortOperator(str(bench.path))
    with pytest.raises(OSError, match=cause):
        bench.client(**LIMITS)
    assert bench.path.read_bytes() == content


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_another_users_port_is_trusted_only_in_a_guarded_folder(bench):
    bench.path.write_bytes(left_behind())
    os.chown(bench.path, 12345, 12345)
    with pytest.raises(UserError, match="another user"):
        PortOperator(str(bench.path))
    bench.client(**LIMITS).close()
    bench.path.parent.chmod(0o1777)
    with pytest.raises(OSError, match="another user"):
        bench.client(**LIMITS)


def test_a_handle_must_declare_positive_limits(bench):
    with pytest.raises((ValueError, OSError), match="positive"):
        bench.client(max_force_n=0.0, max_slew_n_per_ms=1.0)


def test_a_path_that_is_no_plain_file_is_refused(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    for path, cause in [("", "needs a path"), (tmp_path, "plain file"), (tmp_path / "link", "plain file")]:
        with pytest.raises(UserError, match=cause):
            PortRobot(str(path))
    assert not (tmp_path / "target").exists()


def test_the_wait_for_a_client_is_announced_and_bounded(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(port_host, "CLIENT_WAIT_S", 0.2)
    monkeypatch.setattr(port_host, "_ANNOUNCE_AFTER_S", 0.0)
    with pytest.raises(UserError, match="no client came"):
        PortOperator(str(tmp_path / "port"))
    assert capsys.readouterr().err.count("waiting") == 1
    assert not list(tmp_path.iterdir())
