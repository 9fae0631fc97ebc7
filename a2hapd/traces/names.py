"""What a column's name says: the quantity, the axis and the unit."""

import re
from typing import NamedTuple

from a2hapd.units import TICK_S

AXES = ("x", "y", "z")


def _spellings(factors: dict[str, float]) -> dict[str, float]:
    """A spelled-out word may also be plural."""
    singular = {word: factor for words, factor in factors.items() for word in words.split()}
    return singular | {f"{word}s": factor for word, factor in singular.items() if len(word) > 2}


_TIME_S = _spellings(
    {
        "s sec second": 1,
        "ms msec milli millisecond": 1e-3,
        "us usec micro microsecond": 1e-6,
        "ns nsec nano nanosec nanosecond": 1e-9,
        "min minute": 60,
        "tick": TICK_S,
    }
)
_LENGTH_M = _spellings(
    {
        "m meter metre": 1,
        "cm centimeter centimetre": 1e-2,
        "mm millimeter millimetre": 1e-3,
        "um micron micrometer micrometre": 1e-6,
        "in inch inches": 0.0254,
    }
)
_FORCE_N = _spellings(
    {
        "n newton": 1,
        "mn millinewton": 1e-3,
        "kn kilonewton": 1e3,
        "lbf lb lbs pound": 4.4482216152605,
        "kgf": 9.80665,
    }
)
_PER_S = ("/s", "/sec", "/per/s", "ps", "s", "s^-1")
# In lower case, with what each is in SI units.
UNITS = {
    "time": _TIME_S,
    "position": _LENGTH_M,
    "velocity": {unit + per: m for unit, m in _LENGTH_M.items() for per in _PER_S},
    "force": _FORCE_N,
}
# Endings that look like a unit that cannot be converted. Reading past them would misread the column.
_OTHER_UNITS = _spellings({"rad radian rad/s deg degree deg/s nm dm ft v mv volt count g gf kg cn dan oz": 0})

_QUANTITIES = {
    word: quantity
    for quantity, words in {
        "position": "position positions pos p pose translation displacement disp",
        "velocity": "velocity velocities vel v twist",
        "force": "force forces frc f wrench",
    }.items()
    for word in words.split()
}
_TIME_WORDS = {"time", "times", "t", "timestamp", "timestamps", "stamp", "tstamp", "ts", "elapsed", "tout"}
_NOT_LINEAR = {"orientation", "rotation", "rot", "quat", "angular", "ang", "torque", "moment", "accel"}

_LONGEST_NAME = 300
_BRACKETED = re.compile(r"[(\[](?!(?:\d+|[xyzXYZ])[)\]])([^()\[\]]*)[)\]]|\s(?:/|in\s)\s*(\S+)$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z]|[XYZ](?![A-Za-z]))")
_JOINED = re.compile("({0})([xyz])|([xyz])({0})".format("|".join(_QUANTITIES)))


class Meaning(NamedTuple):
    quantity: str  # a key of UNITS, or "" if the name says none
    axis: str  # one of AXES, a number, or ""
    unit: str  # as `plain_unit` spells it, or ""
    stem: str  # what the axes of one signal have in common


def plain_unit(text: str) -> str:
    return text.lower().replace(" ", "").replace("\N{MICRO SIGN}", "u").replace("μ", "u")


def is_unit(text: str) -> bool:
    unit = plain_unit(text.strip("()[] "))
    return unit in _OTHER_UNITS or any(unit in units for units in UNITS.values())


def meaning_of(name: str) -> Meaning:
    name = name[:_LONGEST_NAME]
    bracketed = _BRACKETED.search(name)
    words = _words(_BRACKETED.sub(" ", name))
    unit = plain_unit(bracketed[1] or bracketed[2] or "") if bracketed else _pop_unit(words)
    if not words:
        return Meaning("", "", unit, "")
    if words[-1] in _TIME_WORDS:
        return Meaning("time", "", unit, "_".join(words))
    if len(words) == 1 and words[0] in _TIME_S:
        return Meaning("time", "", unit or words[0], words[0])

    lettered = [i for i, word in enumerate(words) if word in AXES]
    axis = words.pop(lettered[-1]) if lettered else words.pop() if words[-1].isdecimal() else ""
    quantity = _quantity(words, axis)
    if quantity and not unit and _QUANTITIES.keys() & words[:-1]:  # before the axis, as in pos_mm_x
        unit = _pop_unit(words)
    return Meaning(quantity, axis, unit, "_".join(words))


def _pop_unit(words: list[str]) -> str:
    for count in range(min(3, len(words) - 1), 0, -1):
        if is_unit(ending := "/".join(words[-count:])):
            del words[-count:]
            if words[-1] == "in" and len(words) > 1:  # time_in_ms
                words.pop()
            return ending
    return ""


def _words(name: str) -> list[str]:
    words: list[str] = []
    for word in re.findall(r"[^\W\d_]+|\d+", _CAMEL_HUMP.sub(" ", name)):
        joined = _JOINED.fullmatch(word.lower())
        words += filter(None, joined.groups()) if joined else [plain_unit(word)]
    return words


def _quantity(words: list[str], axis: str) -> str:
    if not words:
        return "position" if axis in AXES else ""
    last = max((i for i, word in enumerate(words) if word in _QUANTITIES), default=-1)
    if last < (0 if axis else len(words) - 1) or "joint" in words:
        return ""
    return "" if _NOT_LINEAR & set(words[max(0, last - 1) :]) else _QUANTITIES[words[last]]
