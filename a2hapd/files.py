"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from a2hapd.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes `path`'s place when the block succeeds. Until then an earlier one stays as it is."""
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(target)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if partial.exists():
            partial.unlink()


def check_replaceable(path: Path, opening: str, kind: str) -> None:
    """Refuse, before any work is done, to write over anything but an earlier output of the same kind."""
    if path.is_dir() or not (path.exists() or os.access(path.resolve().parent, os.W_OK)):
        raise UserError(f"cannot write {path}: it is a folder, or its folder is missing or read-only")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if file.read(len(opening.encode())) != opening.encode():
                raise UserError(f"{path} exists and is not {kind}; choose another name")
