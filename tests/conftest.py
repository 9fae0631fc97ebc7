import subprocess
import sys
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
