import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of third-party recordings, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the third-party recordings (../shared/data) are not beside this checkout")
    return DATA


@pytest.fixture(scope="session")
def a2hapd():
    """Runs the command line as a user would; no outcome may show a traceback."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "a2hapd", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture
def radio_plugins(tmp_path, monkeypatch):
    """Installs two radio plug-ins, here and for child processes: `tunnel` and `broken`."""
    (tmp_path / "lab_radio.py").write_text(
        "class Tunnel:\n"
        "    def __init__(self, direction, seed): self.up = direction == 'uplink'\n"
        "    def conditions(self, tick): return {'delay_ms': 2, 'bler': self.up and 500 <= tick < 600}\n"
        "class Broken(Tunnel):\n"
        "    def conditions(self, tick): return {'bler': 7}\n"
    )
    info = tmp_path / "lab_radio-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-radio\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[a2hapd.ran]\ntunnel = lab_radio:Tunnel\nbroken = lab_radio:Broken"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")


def pytest_addoption(parser):
    parser.addoption("--schedules", type=int, default=60, help="how many random fault schedules to run")


def pytest_generate_tests(metafunc):
    if "schedule_seed" in metafunc.fixturenames:
        metafunc.parametrize("schedule_seed", range(metafunc.config.getoption("schedules")))


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, timeout_s=60):
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline_s, "timed out"
            time.sleep(0.05)

    return wait
