import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ROLES = ["operator", "teleoperator", "relay"]
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")


@needs_systemd
@pytest.mark.parametrize("role", ROLES)
def test_a_unit_is_valid_and_hardened(role, tmp_path):
    unit = ROOT / "systemd" / f"a2hapd-{role}.service"
    # `verify` wants the program to exist.
    (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/a2hapd/bin/a2hapd", sys.executable))
    verified = subprocess.run(["systemd-analyze", "verify", tmp_path / unit.name], capture_output=True)
    assert (verified.returncode, verified.stderr) == (0, b"")
    rating = ["systemd-analyze", "security", "--offline=true", "--threshold=30", unit]
    assert subprocess.run(rating, capture_output=True).returncode == 0


def start_as_its_unit_says(role, folder, ports, environment):
    """Its own command line and configuration, moved into `folder` and onto loopback."""

    def moved(path):
        text = path.read_text().replace("/etc/a2hapd", str(folder))
        for fixed, port in ports.items():
            for host in ("0.0.0.0", "192.0.2.1", "127.0.0.1"):
                text = text.replace(f"{host}:{fixed}", f"127.0.0.1:{port}")
        return text

    for name in ("operator.toml", "teleoperator.toml"):
        (folder / name).write_text(moved(ROOT / "deploy" / name))
    options = moved(ROOT / "deploy" / "relay.env").partition("\nRELAY_OPTIONS=")[2]
    start = moved(ROOT / "systemd" / f"a2hapd-{role}.service").partition("ExecStart=")[2].splitlines()[0]
    words = start.replace("${CREDENTIALS_DIRECTORY}", str(folder)).replace("$RELAY_OPTIONS", options).split()
    return subprocess.Popen([sys.executable, "-m", "a2hapd", *words[1:]], env=os.environ | environment)


@pytest.mark.parametrize("role", ROLES)
def test_ready_watchdog_and_stopping_reach_a_real_socket(role, a2hapd, tmp_path, free_port):
    a2hapd("keygen", tmp_path / "key")
    ports = {fixed: free_port() for fixed in (7400, 7401, 9471, 9472, 9473)}
    address = f"@a2hapd-test-{os.getpid()}" if role == "relay" else str(tmp_path / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address.replace("@", "\0"))
        systemd.settimeout(240)
        environment = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "200000"}
        daemon = start_as_its_unit_says(role, tmp_path, ports, environment)
        try:
            assert systemd.recv(100) == b"READY=1"
            systemd.settimeout(20)
            assert [systemd.recv(100) for _ in range(3)] == [b"WATCHDOG=1"] * 3

            # With the tick process stopped and its side process alive, the watchdog must go hungry.
            daemon.send_signal(signal.SIGSTOP)
            os.waitpid(daemon.pid, os.WUNTRACED)
            systemd.settimeout(0.2)
            with pytest.raises(TimeoutError):
                for _ in range(20):
                    systemd.recv(100)
            daemon.send_signal(signal.SIGCONT)

            systemd.settimeout(20)
            daemon.terminate()
            while (message := systemd.recv(100)) == b"WATCHDOG=1":
                pass
            assert (message, daemon.wait(30)) == (b"STOPPING=1", 0)
        finally:
            daemon.kill()
            daemon.wait()
