import re
from pathlib import Path

import pytest

from a2hapd.config import load_config
from a2hapd.errors import UserError


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "a2hapd.toml"
    file.write_text('weber = 0.2\nkappa = 0.2\nbind = "ipc://a"\n[safety]\nmax_force_n = 5\nramp_ms = 7\n')
    monkeypatch.setenv("A2HAPD_KAPPA", "0.3")
    monkeypatch.setenv("A2HAPD_WEBER", "0.3")
    monkeypatch.setenv("A2HAPD_SAFETY__MAX_FORCE_N", "6")
    config = load_config(file, {"weber": "0.4", "connect": "ipc://b"})
    assert (config.weber, config.kappa, config.safety.max_force_n, config.safety.ramp_ms) == (0.4, 0.3, 6, 7)
    assert (config.bind, config.connect) == (None, "ipc://b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("webber = 0", "unknown setting 'webber' in .*did you mean 'weber'"),
        ("[safety]\nmax_force_n = -1", "safety.max_force_n in .*greater than 0"),
        ("duration = inf", "duration in .*finite"),
        ("lead = true\npolicy = 'jnd'", "lead predicts with VarxHAP, which policy jnd does not run"),
        ("weber = ", "not valid TOML"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    file = tmp_path / "a2hapd.toml"
    file.write_text(text)
    with pytest.raises(UserError, match=message):
        load_config(file, {})


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[1] / "docs").glob("*.md"))
    keys = []
    for name, value in load_config(None, {}).model_dump(by_alias=True).items():
        keys += value if isinstance(value, dict) else [name]
    assert [key for key in keys if not re.search(rf"[`.]{key}\b", manual)] == []
