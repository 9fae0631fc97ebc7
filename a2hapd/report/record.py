"""The report on one run."""

import math
from dataclasses import replace

import numpy as np

from a2hapd.protocol.telemetry import LINK_UP
from a2hapd.report.figure import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SILVER, Figure, Panel, Series
from a2hapd.report.page import Report
from a2hapd.report.run import Run, Values
from a2hapd.sim.confidence import reliability_interval
from a2hapd.traces.names import AXES
from a2hapd.units import BOUND_FLOOR_N, FORCE_STEPS_PER_N, TICK_S, TICKS_PER_S
from a2hapd.wording import bound_in_words, percent

MOST_POINTS = 1500
CLOSE_UP_TICKS = 500
_ROUNDING_N = 1 / FORCE_STEPS_PER_N  # a record's last digit
_FORCES = {"force": ("true", SILVER), "shown": ("shown", BLUE), "output": ("output", ORANGE)}


def record_report(run: Run, subject: str, weber: float) -> Report:
    fields, notes = dict(run.fields), list(run.notes)
    highlights = [("Duration", f"{len(run) * TICK_S:,.10g} s", f"{len(run):,} ticks")]
    if "force" in fields and np.isfinite(fields["force"]).any():
        fields["error"], fields["bound"] = _error_and_bound_n(fields["force"], fields["shown"], weber)
        highlights += _accuracy(fields, run.first_tick, weber)
        notes.insert(0, f"A tick is right if its error is within the bound: {bound_in_words(weber)}.")
        if unknown := np.count_nonzero(np.isnan(fields["error"])):
            notes.append(f"Counted as wrong: {unknown:,} ticks that lack the true or the shown force.")
        if "output" not in fields:
            notes.append(
                "While the link was down, a teleoperator's record has only its guess of the shown force. "
                "Add the operator's record to score what was played then."
            )
    else:
        notes.append("This record lacks the true force. Add the teleoperator's record to see the error.")
    if "packets" in fields:
        updates = np.count_nonzero(fields["packets"] > 0)
        remark = f"none on {1 - updates / len(run):.1%} of ticks"
        highlights.append(("Updates", f"{updates / len(run) * TICKS_PER_S:.1f} /s", remark))
    if down := np.count_nonzero(fields.get("link_state", LINK_UP) != LINK_UP):
        notes.append(f"The link was not up, or was too poor to trust, for {down * TICK_S:,.10g} s.")
    if "output" in fields:
        changed = (np.abs(fields["output"] - fields["shown"]) > 2 * _ROUNDING_N).any(axis=0)
        fields["output"] = np.where(changed, fields["output"], np.nan)

    figures = [_timeline("run", "The whole run", Run(run.first_tick, fields, []))]
    if len(run) > CLOSE_UP_TICKS:
        figures.append(_close_up(Run(run.first_tick, fields, [])))
    return Report("Run report", subject, figures, highlights, notes=notes)


def _error_and_bound_n(true_n: Values, felt_n: Values, weber: float) -> tuple[Values, Values]:
    bound_n = np.maximum(BOUND_FLOOR_N, weber * np.linalg.norm(felt_n, axis=0))
    return np.linalg.norm(true_n - felt_n, axis=0), bound_n


def _accuracy(fields: dict[str, Values], first_tick: int, weber: float) -> list[tuple[str, str, str]]:
    scored = {"Reliability": (fields["error"], fields["bound"])}
    if "output" in fields:
        scored["Output reliability"] = _error_and_bound_n(fields["force"], fields["output"], weber)
    highlights = []
    for label, (error_n, bound_n) in scored.items():
        wrong = ~(error_n <= bound_n + _ROUNDING_N)
        batches = [int(part.sum()) for part in np.array_split(wrong, min(100, len(wrong) // 250 + 1))]
        low, high = reliability_interval(batches, len(wrong), 1)
        remark = f"{sum(batches):,} wrong; 95% interval {percent(low)} to {percent(high)}"
        highlights.append((label, percent(1 - sum(batches) / len(wrong)), remark))
    if np.isnan(fields["error"]).all():
        return highlights
    worst = int(np.nanargmax(fields["error"]))
    remark = f"at {(first_tick + worst) * TICK_S:.3f} s; bound {fields['bound'][worst]:.3f} N"
    return [*highlights, ("Largest error", f"{fields['error'][worst]:.3f} N", remark)]


def _close_up(run: Run) -> Figure:
    if "error" in run.fields:
        what, interest = "the largest error against the bound", run.fields["error"] / run.fields["bound"]
    else:
        what, interest = "the largest force", np.linalg.norm(run.fields["shown"], axis=0)
    start = int(np.clip(np.nan_to_num(interest).argmax() - CLOSE_UP_TICKS // 2, 0, len(run) - CLOSE_UP_TICKS))
    fields = {name: values[..., start : start + CLOSE_UP_TICKS] for name, values in run.fields.items()}
    return _timeline(
        "close-up", f"Around {what}", replace(run, first_tick=run.first_tick + start, fields=fields)
    )


def _timeline(name: str, title: str, run: Run) -> Figure:
    fields, span = run.fields, math.ceil(len(run) / MOST_POINTS)
    starts = np.arange(0, len(run), span)
    time_s = (run.first_tick + starts) * TICK_S

    def peak(label: str, colour: str, values: Values) -> Series:
        return Series(label, colour, time_s, np.fmax.reduceat(values, starts))

    def extent(label: str, colour: str, values: Values) -> Series:
        if span == 1:
            return peak(label, colour, values)
        return Series(
            label, colour, time_s, None, np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        )

    forces = {field: look for field, look in _FORCES.items() if np.isfinite(fields.get(field, np.nan)).any()}
    moving = [i for i in range(3) if any((np.abs(fields[field][i]) > 0).any() for field in forces)]
    panels = [
        Panel(f"Force {AXES[i]} (N)", [extent(*look, fields[field][i]) for field, look in forces.items()])
        for i in moving or [0]
    ]
    if "error" in fields and span == 1:
        pair = [peak("bound", GREY, fields["bound"]), peak("error", RED, fields["error"])]
        panels.append(Panel("Error (N)", pair, scale="from zero"))
    elif "error" in fields:
        # A span's largest error and its bound may be ticks apart, so they are divided first.
        ratio = peak("peak", RED, fields["error"] / fields["bound"])
        panels.append(Panel("Error ÷ bound", [ratio], {"bound": 1.0}, "from zero"))
    if "sigma" in fields and (fields["sigma"] > 0).any():
        panels.append(Panel("Uncertainty (N)", [extent("σ̂", PURPLE, fields["sigma"])], scale="from zero"))
    if "packets" in fields:
        panels.append(_traffic(run, span))
    caption = "Every tick."
    if span > 1:
        caption = (
            f"Each point spans {span:,} ticks and shows their least and greatest value, so no peak is lost."
        )
    if "output" in forces:
        caption += " Output is drawn where the safety stage changed the shown force."
    return Figure(name, title, caption, "Time (s)", panels)


def _traffic(run: Run, span: int) -> Panel:
    packets = np.nan_to_num(run.fields["packets"])
    updates = np.sign(packets)
    counts = {"updates": (GREEN, updates)}
    if "played" in run.fields:
        counts = {
            "packets sent": (GREEN, packets),
            "updates played": (INK, np.nan_to_num(run.fields["played"])),
        }
    elif packets.max() > 1:
        counts = {"packets": (GREEN, packets), "updates": (INK, updates)}
    # A rate over a few ticks is only noise.
    starts = np.arange(0, len(run), span if span == 1 else max(span, min(100, 8 * span)))
    time_s = (run.first_tick + starts) * TICK_S
    if span == 1:
        marks = [
            Series(label, colour, time_s[n > 0], n[n > 0], style="dots")
            for label, (colour, n) in counts.items()
        ]
        return Panel("Per tick", marks, scale="from zero")
    length_s = np.diff(starts, append=len(run)) * TICK_S
    rates = [
        Series(label, colour, time_s, np.add.reduceat(n, starts, dtype=float) / length_s)
        for label, (colour, n) in counts.items()
    ]
    return Panel("Per second", rates, scale="from zero")
