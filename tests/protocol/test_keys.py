import pytest

from a2hapd.errors import UserError
from a2hapd.protocol.keys import create_key_file, load_key

VERSION_1 = "a2hapd-key-v1:" + bytes(range(32)).hex()


def saved(tmp_path, text, mode=0o600):
    path = tmp_path / "key"
    path.write_text(text)
    path.chmod(mode)
    return path


def test_keygen_writes_a_private_key_once(a2hapd, tmp_path):
    path = tmp_path / "key"
    assert a2hapd("keygen", path, umask=0).returncode == 0
    key = load_key(path)
    assert (len(key), path.stat().st_mode & 0o777) == (32, 0o600)
    again = a2hapd("keygen", path)
    assert again.returncode == 1
    assert "never overwritten" in again.stderr
    assert load_key(path) == key
    create_key_file(tmp_path / "other")
    assert load_key(tmp_path / "other") != key


def test_keygen_does_not_follow_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(UserError, match="already exists"):
        create_key_file(tmp_path / "link")
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o440])
@pytest.mark.parametrize("ending", ["", "\n", " \r\n\r\n"])
def test_a_version_1_key_loads(tmp_path, mode, ending):
    assert load_key(saved(tmp_path, VERSION_1 + ending, mode)) == bytes(range(32))


@pytest.mark.parametrize(
    ("text", "mode", "cause"),
    [
        (VERSION_1, 0o644, "open to every user"),
        (VERSION_1, 0o602, "open to every user"),
        (VERSION_1[:-1], 0o600, "damaged"),
        ("", 0o600, "not a key file"),
        ("hunter2", 0o600, "not a key file"),
        (VERSION_1.replace("v1", "v2"), 0o600, "later a2hapd"),
    ],
)
def test_a_bad_key_file_is_named_and_not_shown(tmp_path, text, mode, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        load_key(saved(tmp_path, text, mode))
    assert "0a0b0c" not in str(refusal.value)


def test_a_missing_key_file_is_named(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        load_key(tmp_path / "absent")
