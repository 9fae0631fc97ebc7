"""A simulation's progress and summary, for people."""

import sys
from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.progress import Progress

from a2hapd.sim.scenario import Scenario
from a2hapd.units import TICKS_PER_S
from a2hapd.wording import percent

_VERDICTS = {
    "met": "met, with 95% confidence",
    "missed": "missed, with 95% confidence",
    "open": "inside the interval, so neither shown nor ruled out; a longer --duration narrows it",
}


def progress_bar() -> Progress:
    return Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def describe(summary: Mapping[str, Any], scenario: Scenario) -> str:
    ticks, users, traces = summary["ticks"], scenario.users, scenario.traces
    source = traces[0].name if len(traces) == 1 else f"{len(traces)} traces"
    source += " (synthetic)" * (summary["synthetic"] and "synthetic" not in source)
    verdict = _VERDICTS[summary["target"]]
    if summary["too_short"] and summary["target"] == "open":
        verdict = "this run is too short to support it, even with no failure; raise --duration"
    dropped = summary["force_packets_dropped"]

    def kilobytes_per_s(kind: str) -> float:
        return float(summary[f"{kind}_bytes"] * TICKS_PER_S / ticks / 1000)

    lines = {
        "Run": f"{users} user{'s' * (users > 1)} on {source}, {ticks:,} ticks in all",
        "Codec": f"{summary['policy']}, with {summary['estimator']}{', ideal receiver' * scenario.ideal}",
        "Reliability": _reliability(summary, ""),
        "Paper's score": _reliability(summary, "paper_") if scenario.score == "paper" else "",
        "Target 99.999%": verdict,
        "Output": f"{percent(summary['output_reliability'])} reliable after the safety stage",
        "Worst error": f"{summary['worst_error_n']:.3f} N",
        "Force packets": f"{summary['force_packets']:,}: "
        f"{summary['force_packets_per_s']:.1f} a second per user, {kilobytes_per_s('force'):.1f} kB/s",
        "Dropped": _by_cause(dropped) if any(dropped.values()) else "",
        "Commands": f"{summary['command_packets']:,} packets: {kilobytes_per_s('command'):.1f} kB/s per user",
        "Uplink blocks": f"{summary['resource_blocks_per_tick']:.2f} a tick",
        "Playout delay": f"{summary['playout_delay_ms']:.1f} ms, "
        f"at most {summary['longest_playout_delay_ms']}",
    }
    return "\n".join(f"{label:<16}{text}" for label, text in lines.items() if text)


def describe_trial(trial: Mapping[str, Any], scenario: Scenario) -> str:
    reliability = _reliability(trial, "paper_" * (scenario.score == "paper"))
    return f"{trial['users']:>5} users {'pass' if trial['passed'] else 'fail'}: {reliability}"


def _reliability(summary: Mapping[str, Any], prefix: str) -> str:
    low, high = summary[f"{prefix}reliability_interval"]
    failures = summary[f"{prefix}failures"]
    failed = f"failed ticks: {_by_cause(failures)}" if any(failures.values()) else "no tick failed"
    interval = f"95% interval {percent(low)} to {percent(high)}"
    return f"{percent(summary[f'{prefix}reliability'])} ({interval}); {failed}"


def _by_cause(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in counts.items() if count)
