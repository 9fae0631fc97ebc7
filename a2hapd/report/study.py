"""The report on a study: the paper's figures 3 to 7, for every policy."""

from itertools import takewhile
from typing import Any

import numpy as np

from a2hapd.codec.rules import POLICIES
from a2hapd.report.figure import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SILVER,
    SKY,
    Figure,
    Panel,
    Series,
)
from a2hapd.report.page import Report
from a2hapd.sim.scenario import Scenario
from a2hapd.traces.names import AXES
from a2hapd.units import TARGET_RELIABILITY, TICK_S, TICKS_PER_S
from a2hapd.wording import bound_in_words, percent

Summary = dict[str, Any]
Study = dict[str, dict[str, Any]]  # as `sim.study.run_study` gives it

ESTIMATE_TICKS = 1000
BLOCKS_SPAN_TICKS = 20

_COLOURS = {
    "bounded": BLUE,
    "a2hap": RED,
    "xhap": ORANGE,
    "jnd": GREEN,
    "every-sample": GREY,
    "bounded, linear": SKY,
    "bounded, hold": PURPLE,
}
_INTERVALS = (
    "Bars are 95% intervals that allow for bursts. "
    "A point at 100% had no failure; its bar shows what its run can support."
)


def study_report(study: Study, scenario: Scenario) -> Report:
    uplink, traces = scenario.profile.uplink, scenario.traces
    prefix = "paper_" if scenario.score == "paper" else ""
    names = ", ".join(trace.name for trace in traces[:4]) + (
        f" and {len(traces) - 4} more" * (len(traces) > 4)
    )
    base = f"{scenario.users} users"
    figures = [
        _estimate(study["estimate"]),
        Figure(
            "reliability-by-error-rate",
            "Figure 4. Reliability by block error rate",
            f"{base}. {_INTERVALS}",
            "Block error rate",
            [_reliability(study["by_bler"], "bler", prefix)],
            log_x=True,
        ),
        _blocks(study["blocks"], uplink.capacity_blocks, base),
        Figure(
            "reliability-by-users",
            "Figure 6. Reliability by users",
            f"Block error rate {uplink.bler:g}. {_INTERVALS}",
            "Users",
            [_reliability(study["by_users"], "users", prefix)],
        ),
        _rate(study["by_users"]),
    ]
    capacity = f"{uplink.capacity_blocks} blocks" if uplink.capacity_blocks else "not fixed"
    highlights = [
        ("Uplink capacity", capacity, f"a tick; scheduler: {uplink.scheduler}"),
        ("Block error rate", f"{uplink.bler:g}", "except in figure 4"),
        ("Users", str(scenario.users), "started together" if scenario.together else "at random offsets"),
        ("Estimator", scenario.settings.estimator, "ideal receiver" if scenario.ideal else "real receiver"),
        ("Traces", f"{sum(map(len, traces)) * TICK_S:.0f} s", f"played in a loop; seed {scenario.seed}"),
    ]
    return Report("Cell study", names, figures, highlights, _table(study, prefix), _notes(study, scenario))


def _notes(study: Study, scenario: Scenario) -> list[str]:
    right = f"its error is within the bound: {bound_in_words(scenario.settings.weber)}"
    if scenario.score == "paper":
        right = "it shows an update, a sample held inside the deadband, or an estimate within 0.1 N"
    points = [point for sweep in ("by_bler", "by_users") for run in study[sweep].values() for point in run]
    notes = [
        f"A tick is right if {right}.",
        f"The table is for {scenario.users} users. Its last column is the most users tried up to which "
        f"every run reached {percent(TARGET_RELIABILITY)}, with a ? if the interval leaves that open. "
        "'a2hapd capacity' searches with longer runs.",
        "Figures are numbered as in the A²HAP paper, whose traces and hyperparameters differ from these.",
    ]
    if short := sum(point["too_short"] for point in points):
        notes.append(
            f"{short} of {len(points)} runs are too short to support {percent(TARGET_RELIABILITY)}, "
            "even with no failure. Raise --duration."
        )
    if any(trace.synthetic for trace in scenario.traces):
        notes.append("The data is synthetic. Name your own traces to get figures for your rig.")
    return notes


def _table(study: Study, prefix: str) -> list[list[str]]:
    rows = [
        [
            "Policy",
            "Reliability",
            "95% interval",
            "Most failures by",
            "Packets/s per user",
            "Force kB/s",
            "Command kB/s",
            "Blocks a tick",
            "Users at target",
        ]
    ]
    for policy, summary in study["blocks"].items():
        failures, user_s = summary[f"{prefix}failures"], summary["ticks"] / TICKS_PER_S
        rows.append(
            [
                policy,
                percent(summary[f"{prefix}reliability"]),
                " to ".join(map(percent, summary[f"{prefix}reliability_interval"])),
                max(failures, key=failures.get).replace("_", " ") if any(failures.values()) else "–",
                f"{summary['force_packets_per_s']:.1f}",
                *(f"{summary[f'{way}_bytes'] / user_s / 1000:.1f}" for way in ("force", "command")),
                f"{summary['resource_blocks_per_tick']:.2f}",
                _users_at_target(study["by_users"][policy], prefix),
            ]
        )
    return rows


def _users_at_target(points: list[Summary], prefix: str) -> str:
    served = list(takewhile(lambda point: point[f"{prefix}reliability"] >= TARGET_RELIABILITY, points))
    if not served:
        return f"under {points[0]['users']}"
    return f"{served[-1]['users']}{'' if served[-1]['target'] == 'met' else '?'}"


def _estimate(runs: dict[str, Any]) -> Figure:
    true_n = np.array(next(iter(runs.values()))["force_n"])
    axis = int(true_n.std(axis=0).argmax())
    ticks = min(ESTIMATE_TICKS, len(true_n))
    start = int(np.lib.stride_tricks.sliding_window_view(true_n[:, axis], ticks).std(axis=1).argmax())
    panels, sigmas = [], []
    for policy, run in runs.items():
        tick, shown_n, sigma_n, packets = (
            np.array(run[name][start : start + ticks]) for name in ("tick", "shown_n", "sigma_n", "packets")
        )
        time_s, shown_n, colour = tick * TICK_S, shown_n[:, axis], _COLOURS[policy]
        series = [Series("true", SILVER, time_s, true_n[start : start + ticks, axis])]
        if policy not in ("jnd", "every-sample"):  # these show no estimate
            series.append(
                Series("shown ± 2σ̂", colour, time_s, shown_n, shown_n - 2 * sigma_n, shown_n + 2 * sigma_n)
            )
            sigmas.append(Series(policy, colour, time_s, sigma_n))
        else:
            series.append(Series("shown", colour, time_s, shown_n))
        if policy != "every-sample":
            series.append(Series("update", INK, time_s[packets > 0], shown_n[packets > 0], style="dots"))
        panels.append(Panel(f"{policy} (N)", series))
    panels.append(Panel("σ̂ (N)", sigmas, scale="from zero"))
    caption = (
        f"Force along {AXES[axis]} for one user, in the liveliest second near the start of the first trace."
    )
    return Figure("estimate", "Figure 3. The estimate and its uncertainty", caption, "Time (s)", panels)


def _reliability(sweep: dict[str, list[Summary]], by: str, prefix: str) -> Panel:
    series = []
    for policy, points in sweep.items():
        low, high = np.transpose([point[f"{prefix}reliability_interval"] for point in points])
        x, value = ([point[key] for point in points] for key in (by, f"{prefix}reliability"))
        series.append(Series(policy, _COLOURS[policy], x, value, low, high, "points"))
    return Panel("Reliability", series, {"target": TARGET_RELIABILITY}, "nines")


def _blocks(runs: dict[str, Summary], capacity: int | None, base: str) -> Figure:
    panels = []
    for policy in POLICIES:
        summary = runs[policy]
        blocks = np.array(summary["blocks_by_tick"], float)
        starts = np.arange(0, len(blocks), BLOCKS_SPAN_TICKS)
        total, low, high = (join.reduceat(blocks, starts) for join in (np.add, np.minimum, np.maximum))
        mean = total / np.diff(starts, append=len(blocks))
        label = f"mean {summary['resource_blocks_per_tick']:.2f}"
        series = Series(label, _COLOURS[policy], starts * TICK_S, mean, low, high)
        panels.append(Panel(policy, [series], {"capacity": capacity} if capacity else {}, "from zero"))
    caption = (
        f"{base}. The line is the mean of {BLOCKS_SPAN_TICKS} ticks; the band is their least and greatest."
    )
    return Figure("blocks-per-tick", "Figure 5. Resource blocks per tick", caption, "Time (s)", panels)


def _rate(sweep: dict[str, list[Summary]]) -> Figure:
    series = []
    for policy, points in sweep.items():
        users, rate = ([point[key] for point in points] for key in ("users", "force_packets_per_s"))
        series.append(Series(policy, _COLOURS[policy], users, rate, style="points"))
    return Figure(
        "rate-by-users",
        "Figure 7. Transmission rate by users",
        "Every force packet counts: updates, extra copies and heartbeats, whether they arrived or not.",
        "Users",
        [Panel("Packets a second per user", series, scale="log")],
    )
