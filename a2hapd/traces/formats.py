"""Opens a file by its ending, and turns whatever goes wrong with it into one line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from a2hapd.errors import UserError
from a2hapd.traces.arrays import open_mat, open_npz
from a2hapd.traces.table import MAX_BYTES, Table
from a2hapd.traces.text import open_text


@contextmanager
def opened(path: Path) -> Iterator[Table]:
    """Any `UserError` raised while the table is in use gets the file's name."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # absurd numbers meet a limit later
            yield _open(path)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def _open(path: Path) -> Table:
    if (path / "metadata.yaml").is_file():
        return _guarded("ROS 2 bag", _open_bag, path)
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"larger than {MAX_BYTES / 1e9:g} GB; split the file")
    if not path.is_file():
        raise UserError("a folder; name the files in it" if path.is_dir() else "not a regular file")
    match path.suffix.lower():
        case ".npz":
            return _guarded("numpy archive", open_npz, path)
        case ".mat":
            return _guarded("MAT-file", open_mat, path)
        case ".mcap":
            return _guarded("ROS 2 bag", _open_bag, path)
    return open_text(path)


def _open_bag(path: Path) -> Table:
    from a2hapd.traces.bag import open_bag

    return open_bag(path)


def _guarded(kind: str, open_table: Callable[[Path], Table], path: Path) -> Table:
    @contextmanager
    def guard() -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except ImportError:
            raise UserError(f"reading a {kind} needs an extra: pip install 'a2hapd[formats]'") from None
        except Exception as error:  # the libraries raise all sorts on a damaged file
            raise UserError(f"not a readable {kind} ({' '.join(str(error).split())[:150]})") from None

    table = guard()(open_table)(path)
    return Table(table.names, guard()(table.read))
