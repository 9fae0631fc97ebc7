"""The key file that a pair of daemons share."""

import os
import re
import stat
from pathlib import Path

from a2hapd.errors import UserError

KEY_BYTES = 32
_FORMAT = re.compile(rb"a2hapd-key-v(\d+):(\w*)")


def create_key_file(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise UserError(f"{path} already exists, and a key is never overwritten") from None
    try:
        with os.fdopen(descriptor, "w") as file:
            print(f"a2hapd-key-v1:{os.urandom(KEY_BYTES).hex()}", file=file, flush=True)
            os.fsync(descriptor)
    except OSError:
        path.unlink()  # half a key would block the next attempt
        raise


def load_key(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            mode = os.fstat(file.fileno()).st_mode
            found = _FORMAT.fullmatch(file.read(1024).strip())
    except OSError as error:
        raise UserError(f"cannot read the key file {path}: {error.strerror}") from None
    if found and found[1] != b"1":
        raise UserError(f"{path} is a version {found[1].decode()} key, which needs a later a2hapd")
    if not found or not re.fullmatch(rb"[0-9a-fA-F]{64}", found[2]):
        raise UserError(f"{path} is not a key file, or is damaged; make one with 'a2hapd keygen FILE'")
    # The group may read: systemd's credentials, which it grants by ACL, show as mode 0440.
    if mode & (stat.S_IROTH | stat.S_IWOTH):
        raise UserError(f"the key file {path} is open to every user; run 'chmod 600' on it")
    return bytes.fromhex(found[2].decode())
