"""Reads one record, or joins two hosts' records by tick."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from a2hapd.errors import UserError
from a2hapd.traces.formats import opened
from a2hapd.traces.names import AXES
from a2hapd.traces.table import MAX_ROWS, quoted
from a2hapd.units import TICK_S

Values = NDArray[np.float64]

_FIELDS = {
    **{vector: [f"{vector}_{axis}" for axis in AXES] for vector in ("force", "shown", "output")},
    **{name: [name] for name in ("tick", "sigma", "packets", "link_state")},
}


@dataclass(frozen=True)
class Run:
    """Each field's last index is the tick, with none skipped. What no record holds is NaN."""

    first_tick: int
    fields: dict[str, Values]  # "shown", and what there is of the others and of "played"
    notes: list[str]

    def __len__(self) -> int:
        return int(self.fields["shown"].shape[-1])


def read_run(paths: list[Path], from_s: float, to_s: float) -> Run:
    notes: list[str] = []
    records = [_read_record(path, notes) for path in paths]
    first = max(record["tick"][0] for record in records)
    last = min(record["tick"][-1] for record in records)
    if first > last:
        raise UserError(f"{paths[0]} and {paths[1]} have no tick in common")
    if apart := sum(np.count_nonzero((each["tick"] < first) | (each["tick"] > last)) for each in records):
        notes.append(f"Left out: {apart:,} ticks at the start or the end that only one record has.")
    start, end = max(first, np.round(from_s / TICK_S)), min(last + 1, np.round(to_s / TICK_S))
    if not start < end:
        raise UserError(f"--from and --to leave nothing of {first * TICK_S:g} to {(last + 1) * TICK_S:g} s")
    if end - start > MAX_ROWS:
        raise UserError(f"the ticks span more than {MAX_ROWS:,}; choose a part with --from and --to")
    if end - start <= last - first:
        notes.append(
            f"Every figure on this page is for {start * TICK_S:.10g} to {end * TICK_S:.10g} s alone."
        )

    sides = [_on_every_tick(record, int(start), int(end)) for record in records]
    if len(sides) == 1:
        return Run(int(start), sides[0], notes)
    teleoperator, operator = sorted(sides, key=lambda side: "output" in side)
    if "output" in teleoperator or "output" not in operator or "force" not in teleoperator:
        raise UserError(
            "two records must be an operator's (with output_x) and a teleoperator's (with force_x)"
        )
    if "packets" in operator:
        operator["played"] = operator.pop("packets")
    measured = {name: teleoperator[name] for name in ("force", "packets") if name in teleoperator}
    return Run(int(start), operator | measured, notes)


def _read_record(path: Path, notes: list[str]) -> dict[str, Values]:
    """Rows in the order of their ticks."""
    with opened(path) as table:
        names = [name.lower() for name in table.names]
        present = {field: columns for field, columns in _FIELDS.items() if set(columns) <= set(names)}
        if not {"tick", "shown"} <= set(present):
            raise UserError(
                f"not a record, which has tick and shown_x, y, z: it has {quoted(table.names)}. "
                "Make one with --record, or give --study to run a study on this trace"
            )
        values = table.read([names.index(name) for columns in present.values() for name in columns])
        record = {field: np.stack([values.pop(0) for _ in columns]) for field, columns in present.items()}
        for column in record.values():
            column[~(np.abs(column) < 1e15)] = np.nan
        ticks = record.pop("tick")[0]
        if (broken := ticks != np.floor(ticks)).any():
            raise UserError(f"{table.place(int(broken.argmax()))} has no whole number for its tick")
    if (np.diff(ticks) <= 0).any():
        count, (ticks, rows) = len(ticks), np.unique(ticks, return_index=True)
        record = {field: column[:, rows] for field, column in record.items()}
        if count > len(ticks):
            notes.append(f"Left out: {count - len(ticks):,} rows of {path.name} that repeat a tick.")
    return {field: column[0] if len(column) == 1 else column for field, column in record.items()} | {
        "tick": ticks
    }


def _on_every_tick(record: dict[str, Values], start: int, end: int) -> dict[str, Values]:
    ticks = record.pop("tick")
    rows = slice(*np.searchsorted(ticks, [start, end]))
    if len(ticks[rows]) == end - start:
        return {field: values[..., rows] for field, values in record.items()}
    filled = {field: np.full((*values.shape[:-1], end - start), np.nan) for field, values in record.items()}
    for field, values in record.items():
        filled[field][..., (ticks[rows] - start).astype(int)] = values[..., rows]
    return filled
