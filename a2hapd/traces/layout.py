"""Works out, from a text file's first lines, its separator, its decimal mark and its header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from a2hapd.errors import UserError
from a2hapd.traces.names import is_unit, meaning_of
from a2hapd.traces.table import MAX_COLUMNS

HEAD_LINES = 200
SEPARATORS = (",", ";", "\t", "|", " ")  # a space stands for any run of blanks

NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A)
# Empty rows, rulers and comments; but a spreadsheet's #N/A or #DIV/0! is a broken row.
NO_DATA = re.compile(r'[-=\s,;|"]*$|[\s"]*(?:#(?!N/A|[A-Z/0]+[!?])|%|//)')
_COMMENT_MARK = re.compile(r"^\s*(?:#+|%+|//)\s*")
_SPACED_NAMES = (
    re.compile(r"\S+(?: [(\[]\S*[)\]])?"),  # Fx (N) Fy (N)
    re.compile(r"\S+(?: [xyzXYZ]\b)?(?: [(\[]\S*[)\]])?"),  # Force X (N) Force Y (N)
    re.compile(r"\S+(?: \S+)*"),  # aligned, with two blanks or more between names
)


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal_comma: bool
    names: list[str]  # one for each cell of a row
    header: str  # the line, which may come again where files were joined
    skipped_lines: int


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def find_layout(head: list[str]) -> Layout:
    lines = {i: line for i, line in enumerate(head) if not NO_DATA.match(line)}
    sample = list(lines.values())[-20:]
    separator = max(SEPARATORS, key=lambda mark: sum(len(_numbers(split(line, mark))) for line in sample))
    cells = {i: split(line, separator) for i, line in lines.items()}
    numbers = {i: found for i, row in cells.items() if len(found := _numbers(row)) >= 2}
    if not numbers:
        raise UserError(f"no row of numbers in the first {HEAD_LINES} lines")
    width = Counter(len(cells[i]) for i in reversed(numbers)).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise UserError(f"{width} columns; the limit is {MAX_COLUMNS}")
    rows = [i for i in numbers if len(cells[i]) == width]
    first = next(i for i in rows if 2 * len(numbers[i]) > len(numbers[rows[-1]]))
    digits = "".join(number for i in rows for number in numbers[i])
    decimal_comma = digits.count(",") > digits.count(".") or (separator == ";" and "." not in digits)

    above = {
        i: _split_names(_COMMENT_MARK.sub("", line), separator, width)
        for i, line in enumerate(head[:first])
        if i not in numbers and line.strip()
    }
    at = max(reversed(above), key=lambda i: _likeness_to_header(above[i], width), default=None)
    if at is None or not any(_likeness_to_header(above[at], width)):
        return Layout(separator, decimal_comma, [""] * width, "", min(numbers))

    names, skipped = above[at], at + 1
    if any(names[width:]) or any(any(cells[i][len(names) :]) for i in rows[:1]):
        raise UserError(f"line {at + 1} names {len(names)} columns, but line {first + 1} has {width}")
    names = (names + [""] * width)[:width]
    if _are_units(units := above.get(at + 1, [])):
        if len(units) < len(above[at]) and separator == " ":
            raise UserError(f"line {at + 2} has units for only some columns; put each in its column's name")
        for i, unit in enumerate(units[:width]):
            names[i] += f" ({bare})" if (bare := unit.strip("()[]- ")) else ""
        skipped += 1
    return Layout(separator, decimal_comma, names, head[at], skipped)


def _numbers(cells: list[str]) -> list[str]:
    return list(filter(NUMBER.fullmatch, cells))


def _split_names(line: str, separator: str, width: int) -> list[str]:
    ways = [split(line, separator)]
    if separator == " ":
        ways += [pattern.findall(line) for pattern in _SPACED_NAMES]
    ways += [split(line, other) for other in SEPARATORS[:-1]]
    return next((names for names in ways if len(names) == width), ways[0])


def _are_units(cells: list[str]) -> bool:
    return sum(map(is_unit, cells[:MAX_COLUMNS])) >= 2 and not _numbers(cells)


def _likeness_to_header(names: list[str], width: int) -> tuple[bool, int]:
    """Whether there is a name for most columns, and how many of the names are known."""
    if _are_units(names) and all(is_unit(name) or not meaning_of(name).quantity for name in names):
        return False, 0
    known = sum(bool(meaning_of(name).quantity) for name in names[:MAX_COLUMNS])
    fits = len(names) == width and 2 * sum(map(bool, names)) > width
    return fits or known >= 3, known if fits or known >= 3 else 0
