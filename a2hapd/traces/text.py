"""Reads columns of numbers from delimited text.

numpy's parser is used, not a dataframe library's: it adds no memory and no threads to a daemon.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from a2hapd.errors import UserError
from a2hapd.traces.layout import HEAD_LINES, NO_DATA, Layout, find_layout, split
from a2hapd.traces.table import MAX_ROWS, Column, Table, quoted

MAX_LINE_CHARACTERS = 65_536
_BLOCK_CHARACTERS = 1 << 18
# Swapped, not replaced, so that a point among decimal commas (a thousands mark) is an error.
_SWAP_MARKS = str.maketrans(",.", ".,")


def open_text(path: Path) -> Table:
    head = list(islice((line for block in _blocks(path) for line in block), HEAD_LINES))
    if not any(map(str.strip, head)):
        raise UserError("the file is empty")
    layout = find_layout(head)
    line_numbers: list[NDArray[np.int64]] = []

    def read(wanted: Sequence[int]) -> list[Column]:
        # Every column is declared, so that a row with a cell too many or too few is an error.
        cells = np.dtype([(str(i), "f8" if i in wanted else "U0") for i in range(len(layout.names))])
        parts, seen, rows = [], 0, 0
        for block in _blocks(path):
            kept = [
                i
                for i in range(max(0, layout.skipped_lines - seen), len(block))
                if block[i][:1].isdigit() or not (NO_DATA.match(block[i]) or block[i] == layout.header)
            ]
            if kept:
                line_numbers.append(np.array(kept) + seen + 1)
                parts.append(_parse_or_explain([block[i] for i in kept], line_numbers[-1], layout, cells))
            seen, rows = seen + len(block), rows + len(kept)
            if rows > MAX_ROWS:
                raise UserError(f"more than {MAX_ROWS:,} rows; split the file")
        return [np.concatenate([part[str(i)] for part in parts]) for i in wanted]

    return Table(layout.names, read, lambda row: f"line {np.concatenate(line_numbers)[row]}")


def _blocks(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(_BLOCK_CHARACTERS) + file.readline(MAX_LINE_CHARACTERS + 1):
            if "\0" in text:
                raise UserError("not UTF-8 text; save it as CSV in UTF-8 (or .mat, .npz or .mcap)")
            lines = text.removesuffix("\n").split("\n")
            if max(map(len, lines)) > MAX_LINE_CHARACTERS:
                raise UserError(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters")
            yield lines


def _parse(lines: list[str], layout: Layout, cells: np.dtype[Any]) -> NDArray[Any]:
    separator = layout.separator
    if layout.decimal_comma:
        lines = "\n".join(lines).translate(_SWAP_MARKS).split("\n")
        separator = separator.translate(_SWAP_MARKS)
    rows = np.loadtxt(
        lines, cells, comments=None, delimiter=separator.strip(" ") or None, quotechar='"', ndmin=1
    )
    if len(rows) != len(lines):
        raise ValueError("an open quote took in the next line")
    return rows


def _parse_or_explain(
    lines: list[str], numbers: NDArray[np.int64], layout: Layout, cells: np.dtype[Any]
) -> NDArray[Any]:
    try:
        return _parse(lines, layout, cells)
    except ValueError:
        if len(lines) == 1:
            raise UserError(f"line {numbers[0]} {_fault(lines[0], layout, cells)}") from None
    half = len(lines) // 2
    halves = (slice(half), slice(half, None))
    return np.concatenate([_parse_or_explain(lines[part], numbers[part], layout, cells) for part in halves])


def _fault(line: str, layout: Layout, cells: np.dtype[Any]) -> str:
    found = split(line, layout.separator)
    if len(found) == len(layout.names):
        for i, (name, cell) in enumerate(zip(layout.names, found, strict=True)):
            try:
                if cells[i].kind == "f":
                    float(cell.translate(_SWAP_MARKS) if layout.decimal_comma else cell)
            except ValueError:
                what = f"has {quoted([cell])}" if cell else "is empty"
                mark = "comma" if layout.decimal_comma else "point"
                column = quoted([name]) if name else i + 1
                return f"{what} in column {column}, which needs a number (with a decimal {mark}, if any)"
    return f"is not a row of {len(layout.names)} numbers: {quoted([line])} has {len(found)} cells"
