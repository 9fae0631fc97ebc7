"""The terminal view of `a2hapd status`: a verdict, then a column for each role."""

from typing import NamedTuple

from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from a2hapd.metrics.scrape import Scrape
from a2hapd.units import TICKS_PER_S
from a2hapd.wording import percent

_MAX_LATE_SHARE = 0.001
_CAUSES = {
    "estimation": "the estimate left the bound",
    "loss": "packets were lost or late",
    "congestion": "the network is congested",
    "unconfirmed": "the operator was not heard from",
}


class Window(NamedTuple):
    """Two scrapes of one role, some seconds apart."""

    old: Scrape
    new: Scrape

    def gain(self, name: str, **labels: str) -> float:
        now, before = self.new.value(name, **labels), self.old.value(name, **labels)
        return now - before if now >= before else now  # less: the daemon was restarted

    def rate(self, name: str, **labels: str) -> float:
        return self.gain(name, **labels) / (self.new.at_s - self.old.at_s)

    def p99(self, histogram: str) -> str:
        count, shorter = self.gain(f"{histogram}_count"), ""
        for bucket in self.new.find(f"{histogram}_bucket")[:-1]:
            shorter = _duration(float(bucket.labels["le"]))
            if self.gain(f"{histogram}_bucket", le=bucket.labels["le"]) >= 0.99 * count:
                return f"< {shorter}" if count else ""
        return f"> {shorter}"


def render(windows: dict[str, Window]) -> Group:
    roles = sorted(windows, key=lambda role: (role == "relay", role))
    columns = {role: (_relay if role == "relay" else _daemon)(windows[role]) for role in roles}
    table = Table("", *(Column(_plain(role)) for role in columns), box=None, pad_edge=False, padding=(0, 2))
    for row in dict.fromkeys(row for role in roles for row in columns[role]):
        if any(cells := [column.get(row, "") for column in columns.values()]):
            table.add_row(Text(row, "dim"), *map(_plain, cells))
    return Group(_verdict(windows), "", table)


def _verdict(windows: dict[str, Window]) -> Text:
    daemons = {role: windows[role] for role in ("teleoperator", "operator") if role in windows}
    if not daemons:
        return Text("Relaying", "bold")
    for role, window in daemons.items():
        if (state := window.new.state("link_state")) != "up":
            why = "too many packets are lost" if state == "poor" else f"the {role} does not hear its peer"
            return _plain(f"Link {state}: {why}", "bold red")
    problems = []
    scorer = next(iter(daemons.values()))
    if failed := scorer.gain("failed_ticks_total"):
        cause = max(_CAUSES, key=lambda cause: scorer.gain("failures_total", cause=cause))
        why = f", mostly because {_CAUSES[cause]}" if scorer.gain("failures_total") else ""
        problems.append(f"{failed:,.0f} recent ticks failed{why}")
    for role, window in daemons.items():
        if window.gain("late_ticks_total") > _MAX_LATE_SHARE * window.gain("ticks_total"):
            problems.append(f"the {role}'s ticks start late (see 'a2hapd doctor')")
        if window.new.value("record_rows_lost_total"):
            problems.append(f"the {role}'s record is missing rows")
    if problems:
        return Text("Link up, but " + "; ".join(problems), "bold yellow")
    unscored = "" if scorer.new.find("scored_ticks_total") else "; the teleoperator scores its reliability"
    return Text(f"Link up{unscored}" if unscored else "Link good", "bold green")


def _daemon(window: Window) -> dict[str, str]:
    now = window.new

    def known(name: str, text: str) -> str:
        return text if now.find(name) else ""

    def count(name: str) -> str:
        return known(name, f"{now.value(name):,.0f} ({window.rate(name):,.0f}/s)")

    def seconds(name: str) -> str:
        return known(name, _duration(now.value(name)))

    error = f"{now.value('force_error_newtons'):.3f}, max {now.value('force_error_max_newtons'):.2f} N"
    return {
        "Running": _info(now, "policy", "estimator"),
        "Link, safety": f"{now.state('link_state')}, {now.state('safety_state')}",
        "Played": f"{now.value('ticks_total') / TICKS_PER_S:,.1f} s",
        "Reliability": known("reliability_ratio", percent(now.value("reliability_ratio"))),
        "Failed ticks": count("failed_ticks_total"),
        "Error": known("force_error_newtons", error),
        "Uncertainty": f"{now.value('sigma_newtons'):.3f} N",
        "Sent": _traffic(window, "sent"),
        "Received": _traffic(window, "received"),
        "Lost": count("packets_lost_total"),
        "Late packets": count("packets_late_total"),
        "Rejected": count("packets_rejected_total"),
        "Round trip": seconds("round_trip_seconds"),
        "Playout delay": seconds("playout_delay_seconds"),
        "Jitter": seconds("jitter_seconds"),
        "Late ticks": count("late_ticks_total"),
        "Lateness p99": window.p99("tick_lateness_seconds"),
        "Work p99": window.p99("tick_work_seconds"),
        "Real-time": "yes" if now.value("realtime") else "no",
        "Resyncs": count("resyncs_total"),
    }


def _relay(window: Window) -> dict[str, str]:
    used, available = (
        window.rate(f"resource_blocks_{which}_total", direction="force") / TICKS_PER_S
        for which in ("used", "available")
    )
    dropped = "packets_dropped_total"
    return {
        "Running": _info(window.new, "profile"),
        "Received": f"{window.rate('packets_received_total'):,.0f}/s",
        "Lost": f"{window.new.value(dropped):,.0f} ({window.rate(dropped):,.0f}/s)",
        "Real-time": "yes" if window.new.value("realtime") else "no",
        "Uplink blocks": f"{used:.2f}" + (f" of {available:.0f}" if available else ""),
    }


def _info(now: Scrape, *labels: str) -> str:
    return ", ".join(now.find("info")[0].labels.get(label, "") for label in labels)


def _traffic(window: Window, verb: str) -> str:
    packets, size = window.rate(f"packets_{verb}_total"), window.rate(f"{verb}_bytes_total")
    return f"{packets:,.0f}/s, {size / 1000:,.0f} kB/s"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.001 else f"{seconds * 1e6:.0f} µs"


def _plain(text: str, style: str = "") -> Text:
    """Text from another process is neither markup nor a terminal's control codes."""
    return Text("".join(filter(str.isprintable, text)), style)
