"""A real-time run's summary: as JSON for programs, and in plain words for people."""

import json
import os
from typing import Any

from a2hapd.config import Config
from a2hapd.errors import UserError
from a2hapd.files import check_replaceable, replacing
from a2hapd.units import BOUND_FLOOR_N, TICKS_PER_S
from a2hapd.wording import percent


def check_outputs(config: Config, *inputs: str | os.PathLike[str] | None) -> None:
    """Before a run, so that it replaces only an earlier run's output, and has somewhere to write."""
    taken = {os.path.realpath(path) for path in (*inputs, config.model, config.key_file) if path}
    for flag, path, opening, kind in (
        ("--record", config.record, "tick,", "an earlier record"),
        ("--json", config.json_file, "{", "a JSON summary"),
    ):
        if path is None:
            continue
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UserError(f"{flag}: cannot write {path}: no such folder, no permission, or not a file")
        if os.path.realpath(path) in taken and (path.is_file() or not path.exists()):
            raise UserError(f"{flag} would overwrite {path}, which this run also uses")
        check_replaceable(path, opening, kind)
        taken.add(os.path.realpath(path))


def write_json(summary: dict[str, Any], config: Config) -> None:
    if config.json_file:
        with replacing(config.json_file) as file:
            file.write(json.dumps(summary, indent=2).encode() + b"\n")


def report(summary: dict[str, Any], config: Config) -> None:
    write_json(summary, config)
    if summary["ticks"]:
        print("\n".join(_describe(summary)))


def _describe(summary: dict[str, Any]) -> list[str]:
    ticks, packets = summary["ticks"], summary["force_packets"]
    seconds = ticks / TICKS_PER_S
    source = summary.get("trace", "a live device")
    if summary.get("synthetic") and "synthetic" not in source:
        source += " (synthetic)"
    lines = {
        "Force packets": f"{packets:,} in {ticks:,} ticks: {1 - packets / ticks:.1%} saved, "
        f"{packets / seconds:.1f} a second, {summary['force_bytes'] / seconds / 1000:.1f} kB/s",
        "Commands": f"{summary['command_packets']:,}, {summary['command_bytes'] / seconds / 1000:.0f} kB/s",
    }
    if "reliability" in summary:
        bound = f"{BOUND_FLOOR_N} N" + (f" or {summary['weber'] * 100:g}%" if summary["weber"] else "")
        lines["Reliability"] = (
            f"{percent(summary['reliability'])} of ticks within {bound} of the true force "
            f"({summary['failed_ticks']:,} were not)"
        )
        lines["After safety"] = (
            f"{percent(summary['output_reliability'])}, "
            f"with {summary['limited_ticks']:,} ticks ramped or limited"
        )
        lines["Worst error"] = f"{summary['worst_error_n']:.3f} N"
    lines["Delay"] = f"{summary['playout_delay_ms']} ms from command to force"
    if "round_trip_ms" in summary:
        lines["Delay"] += f"; the round trip takes {summary['round_trip_ms']:.2f} ms"
    lines["Timing"] = (
        f"{summary['late_ticks']:,} of the ticks over 1 ms late; "
        f"99% began within {summary['lateness_p99_us']:.0f} µs"
    )
    lines["Lock-step"] = f"{summary['digest_mismatches']} digest mismatches, {summary['resyncs']} resyncs"
    title = f"Played {seconds:g} s of {source}, with policy {summary['policy']} and {summary['estimator']}"
    return [title, *(f"  {name:<14} {text}" for name, text in lines.items())]
