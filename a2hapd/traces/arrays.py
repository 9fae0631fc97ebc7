"""Reads MATLAB and numpy files: every numeric vector in them, however nested, is a column."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from a2hapd.errors import UserError
from a2hapd.traces.table import MAX_BYTES, MAX_COLUMNS, MAX_ROWS, Table

MAX_DEPTH = 16


def open_npz(path: Path) -> Table:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise UserError(f"more than {MAX_BYTES / 1e9:g} GB once unpacked")
    with np.load(path, allow_pickle=False) as variables:
        return _table(dict(variables))


def open_mat(path: Path) -> Table:
    from scipy.io import matlab

    if matlab.matfile_version(path)[0] == 2:
        raise UserError("a version 7.3 MAT-file; save it again in MATLAB with save(..., '-v7')")
    with warnings.catch_warnings(action="ignore"):  # about MATLAB objects, which hold no columns
        variables = matlab.loadmat(path, simplify_cells=True)
    return _table({name: value for name, value in variables.items() if not name.startswith("__")})


def _table(variables: dict[str, Any]) -> Table:
    names, columns = [], []
    for name, column in _columns(variables, ()):
        names.append(name)
        columns.append(column)
        if len(names) > MAX_COLUMNS or len(column) > MAX_ROWS:
            raise UserError(f"more than {MAX_COLUMNS} columns or {MAX_ROWS:,} rows")
    return Table(names, lambda wanted: [columns[i].astype(np.float64) for i in wanted])


def _columns(value: Any, path: tuple[object, ...]) -> Iterator[tuple[str, NDArray[Any]]]:
    if len(path) > MAX_DEPTH:
        raise UserError(f"nested more than {MAX_DEPTH} deep")
    children: Any = ()
    if isinstance(value, dict):
        children = value.items()
    elif isinstance(value, list):
        children = enumerate(value)
    elif isinstance(value, np.ndarray):
        value = np.asarray(value).squeeze()
        if value.dtype.names:
            children = ((name, value[name]) for name in value.dtype.names)
        elif value.dtype.kind == "O":
            children = enumerate(value.flat)
        elif value.dtype.kind in "fiu" and value.ndim == 1:
            yield ".".join(map(str, path)), value
        elif value.dtype.kind in "fiu" and value.ndim == 2:  # time runs along the longer side
            children = enumerate(value.T if len(value) >= value.shape[1] else value)
    for key, child in children:
        yield from _columns(child, (*path, key))
