"""Chooses the columns and units of each signal, or says what is ambiguous and which option settles it."""

from collections import defaultdict
from typing import NamedTuple

from a2hapd.errors import UserError
from a2hapd.traces.names import AXES, UNITS, meaning_of
from a2hapd.traces.table import quoted

_OWN_STEMS = {"position": "pos", "velocity": "vel", "force": "force"}  # of this product's files

Axes = dict[str, int]  # the column of each axis that the file has; the key "" if its one axis has no name


class Choice(NamedTuple):
    """What the user said about one quantity."""

    columns: str | None = None
    unit: str | None = None  # a key of UNITS[quantity]
    scale: float | None = None


class Choices(NamedTuple):
    time: Choice = Choice()
    position: Choice = Choice()
    velocity: Choice = Choice()
    force: Choice = Choice()
    rate_hz: float | None = None  # in place of a time column


class Source(NamedTuple):
    """Where one axis of one quantity comes from."""

    quantity: str
    axis: int
    column: int
    factor: float  # to SI units
    clock: int | None  # its time column; None at a given rate


def settle(option: str) -> str:
    return f"settle it with 'a2hapd convert --{option}'"


class Columns:
    def __init__(self, names: list[str], choices: Choices) -> None:
        self._names, self._choices = names, choices
        self._meanings = [meaning_of(name) for name in names]
        self.notes: list[str] = []  # what was inferred, for the user to see

    def sources(self) -> list[Source]:
        """Position first, then velocity if there is any, then force."""
        sources: list[Source] = []
        for quantity, axes in self._signals().items():
            choice = getattr(self._choices, quantity)
            # A column without a unit is in SI units, unless its neighbours or its position are not.
            peers = [*axes.values(), *(source.column for source in sources if quantity == "velocity")]
            units = {self._meanings[index].unit for index in peers}
            if quantity == "velocity" and self._choices.position.unit:
                units.add(self._choices.position.unit)
            for axis, index in sorted(axes.items()):
                factor = self._factor(quantity, index, choice, units <= {"", "m", "m/s", "n"})
                sources.append(Source(quantity, AXES.index(axis), index, factor, self._clock(index)))
        return sources

    def time_unit_s(self, clock: int | None) -> float | None:
        if clock is None:
            return 1 / (self._choices.rate_hz or 1)
        named = self._choices.time.unit or self._meanings[clock].unit
        return self._factor("time", clock, self._choices.time, False) if named else None

    def label(self, *indices: int) -> str:
        return quoted([self._names[i] or f"column {i + 1}" for i in indices])

    def describe(self, source: Source) -> str:
        factor = f" × {source.factor:g}" if source.factor != 1 else ""
        return f"{source.quantity} {AXES[source.axis]}: {self.label(source.column)}{factor}"

    def _signals(self) -> dict[str, Axes]:
        chosen = {quantity: getattr(self._choices, quantity).columns for quantity in _OWN_STEMS}
        found = {quantity: self._axes(quantity, columns) for quantity, columns in chosen.items()}
        for quantity in ("force", "position"):
            if not found[quantity]:
                raise self._missing(quantity, f"{quantity} X,Y,Z")
        named = {axis for axes in found.values() for axis in axes} - {""} or {"x"}
        for quantity, axes in found.items():
            if "" in axes and len(named) == 1:
                axes[min(named)] = axes.pop("")
            elif "" in axes and quantity == "velocity" and chosen[quantity] is None:
                axes.clear()  # a speed, with no direction
            elif "" in axes:
                raise UserError(f"{self.label(axes[''])} names no axis; {settle(f'{quantity} X,Y,Z')}")
            elif quantity != "velocity" and "," not in (chosen[quantity] or ""):
                for axis in sorted(named - set(axes)):
                    self._allow_missing(quantity, axis, len(axes))
        return found

    def _clock(self, signal: int) -> int | None:
        """The time column of a signal: in a nested file, the one nearest to it."""
        if self._choices.rate_hz:
            return None
        if (chosen := self._choices.time.columns) is None:
            times = [i for i, meaning in enumerate(self._meanings) if meaning.quantity == "time"]
        else:
            times = [i for i, name in enumerate(self._names) if name.endswith(f".{chosen}")]
            times = [self._find(chosen)] if self._matches(chosen) or not times else times
        if not times:
            raise self._missing("time", "time COLUMN' or '--rate HZ")

        def rank(index: int) -> tuple[int, bool, bool]:
            parent, stem = self._names[index].rpartition(".")[0], self._meanings[index].stem
            return len(parent) * self._names[signal].startswith(f"{parent}."), stem == "time", stem != "tick"

        top = max(map(rank, times))
        best = [i for i in times if rank(i) == top]
        if len(best) > 1:
            raise UserError(f"time could be any of {self.label(*best)}; {settle('time COLUMN')}")
        return best[0]

    def _factor(self, quantity: str, index: int, choice: Choice, si_if_unnamed: bool) -> float:
        unit, scale = choice.unit or self._meanings[index].unit, 1.0 if choice.scale is None else choice.scale
        # An ending "_in" may mean input as well as inches.
        if unit in UNITS[quantity] and (choice.unit or not self._names[index].lower().endswith("_in")):
            return UNITS[quantity][unit] * scale
        if si_if_unnamed if not unit else choice.scale is not None:
            return scale
        what = f"is in {quoted([unit])}, not a sure unit of {quantity}" if unit else "alone has no unit"
        by_scale = f"' or '--{quantity}-scale FACTOR" if unit and quantity in ("position", "force") else ""
        raise UserError(f"{self.label(index)} {what}; {settle(f'{quantity}-unit UNIT{by_scale}')}")

    def _axes(self, quantity: str, chosen: str | None) -> Axes:
        if chosen is None:
            return self._recognise(quantity, list(range(len(self._names))))
        if chosen == "none":
            return {}
        if "," not in chosen and not self._matches(chosen):
            under = [i for i, name in enumerate(self._names) if name.startswith(chosen)]
            topic = [i for i in under if self._names[i].startswith(f"{chosen}.")] or under
            if axes := self._recognise(quantity, topic):
                return axes
            if 1 <= len(topic) <= len(AXES):
                return dict(zip(AXES, topic, strict=False))
        parts = [part.strip() for part in chosen.split(",")]
        if len(parts) > len(AXES):
            raise UserError(f"--{quantity} takes at most three columns, not {len(parts)}")
        if len(parts) == 1:
            index = self._find(parts[0])
            return {axis if (axis := self._meanings[index].axis) in AXES else "": index}
        return {axis: self._find(part) for axis, part in zip(AXES, parts, strict=False) if part}

    def _recognise(self, quantity: str, among: list[int]) -> Axes:
        groups: dict[tuple[str, bool, bool], list[int]] = defaultdict(list)
        for index in among:
            meaning = self._meanings[index]
            if meaning.quantity == quantity:
                groups[meaning.stem, meaning.axis in AXES, bool(meaning.axis)].append(index)
        if not groups:
            return {}
        # This product's own names settle it. Otherwise only a magnitude gives way, to a signal with axes.
        own = groups.get((_OWN_STEMS[quantity], True, True))
        rivals = [group for key, group in groups.items() if key[2]] or list(groups.values())
        lettered = {self._meanings[i].axis for rival in rivals for i in rival} & {*AXES}
        if own and len(own) >= len(lettered):
            rivals = [own]
        group = rivals[0]
        axes = [self._meanings[i].axis for i in group]
        if axes in (["0"], ["0", "1"], ["0", "1", "2"], ["1", "2", "3"]):
            axes = list(AXES[: len(axes)])
        if len(rivals) > 1 or len(set(axes)) < len(axes) or not set(axes) <= {*AXES, ""}:
            suspects = self.label(*(index for rival in rivals for index in rival))
            raise UserError(f"{quantity} could be any of {suspects}; {settle(f'{quantity} X,Y,Z')}")
        return dict(zip(axes, group, strict=True))

    def _allow_missing(self, quantity: str, axis: str, axes_found: int) -> None:
        """One axis beside three is a load cell or a slide. Two beside three is more likely a lost column."""
        unread = [i for i, said in enumerate(self._meanings) if not said.quantity and said.axis == axis]
        if unread or axes_found == 2:
            doubt = f", unless it is {self.label(*unread)}" if unread else ""
            option = settle(f"{quantity} X,Y,Z")
            raise UserError(f"no column for {quantity}_{axis}{doubt}; {option}, where an empty axis is zero")
        self.notes.append(f"no column for {quantity}_{axis}; it is taken as zero")

    def _matches(self, wanted: str) -> list[int]:
        exact = [i for i, name in enumerate(self._names) if name == wanted]
        alike = [i for i, name in enumerate(self._names) if name.casefold() == wanted.casefold()]
        return exact or alike or [i for i in range(len(self._names)) if str(i + 1) == wanted]

    def _find(self, wanted: str) -> int:
        matches = self._matches(wanted)
        if len(matches) != 1:
            raise UserError(
                f"{'several columns are' if matches else 'no column is'} named {quoted([wanted])}; "
                "'a2hapd convert --list' shows their names and numbers"
            )
        return matches[0]

    def _missing(self, quantity: str, option: str) -> UserError:
        found = f"among {quoted(self._names)}" if any(self._names) else "(no header was found)"
        return UserError(f"no {quantity} column {found}; {settle(option)}")
