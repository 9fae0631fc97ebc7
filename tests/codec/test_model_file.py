import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from a2hapd.codec.model import ABOUT_FILE, DEFAULT_MODEL, WEIGHTS_FILE, load_model, read_model
from a2hapd.errors import UserError

ARCHIVE = DEFAULT_MODEL.read_bytes()


def with_member(ending, content):
    result = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(ARCHIVE)) as old,
        zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, content if name.endswith(ending) else old.read(name))
    return result.getvalue()


def with_weight(value):
    weights = np.frombuffer(read_model(DEFAULT_MODEL).weights.tobytes(), np.float32).copy()
    weights[5] = value
    return with_member(WEIGHTS_FILE, weights.tobytes())


def test_the_default_is_small_and_loads_without_torch():
    assert len(ARCHIVE) < 1_000_000
    script = (
        "import sys; from a2hapd.codec.model import load_model;"
        "load_model(None, 'varxhap', 'compiled', 0.1); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_fingerprint_follows_the_weights_and_not_the_engine(tmp_path):
    (tmp_path / "other.pt").write_bytes(with_weight(7.0))
    default, scripted, other = (
        load_model(path, "varxhap", engine, 0.1)[1]
        for path, engine in ((None, "compiled"), (None, "torchscript"), (tmp_path / "other.pt", "compiled"))
    )
    assert default == scripted != other


DAMAGED = {
    "empty": (lambda: b"", "not a model"),
    "text": (lambda: b"time,pos_x\n", "not a model"),
    "cut short": (lambda: ARCHIVE[:100_000], "damaged"),
    "one bit": (lambda: ARCHIVE[:200_000] + bytes([ARCHIVE[200_000] ^ 1]) + ARCHIVE[200_001:], "damaged"),
    "few weights": (lambda: with_member(WEIGHTS_FILE, bytes(400)), "damaged"),
    "huge": (lambda: with_member(WEIGHTS_FILE, bytes(20 << 20)), "damaged"),
    "not a number": (lambda: with_weight(np.nan), "out of range"),
    "off the grid": (lambda: with_weight(0.1), "out of range"),
    "newer": (lambda: with_member(ABOUT_FILE, json.dumps({"format_version": 2})), "model format 2"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_bad_file_is_refused_by_name(tmp_path, case):
    content, message = DAMAGED[case]
    (tmp_path / "bad.pt").write_bytes(content())
    with pytest.raises(UserError, match=rf"bad\.pt.*{message}"):
        load_model(tmp_path / "bad.pt", "varxhap", "compiled", 0.1)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        load_model(tmp_path / "absent.pt", "varxhap", "compiled", 0.1)


def test_a_script_that_torch_cannot_run_is_refused(tmp_path):
    with (
        zipfile.ZipFile(io.BytesIO(with_weight(6.0))) as source,
        zipfile.ZipFile(tmp_path / "bad.pt", "w") as bad,
    ):
        for name in source.namelist():
            if "/code/" not in name:
                bad.writestr(name, source.read(name))
    with pytest.raises(UserError, match="TorchScript"):
        load_model(tmp_path / "bad.pt", "varxhap", "torchscript", 0.1)
