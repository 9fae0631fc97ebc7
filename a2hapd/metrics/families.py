"""Every Prometheus metric: its name, its meaning and where on a board it comes from."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from prometheus_client import Metric

from a2hapd import __version__
from a2hapd.metrics.board import Board
from a2hapd.metrics.histogram import EDGES_NS
from a2hapd.units import TARGET_RELIABILITY, TICK_S

PREFIX = "a2hapd_"

# A name that ends in _total is a counter, one in HISTOGRAMS is a histogram, and the rest are gauges.
HELP = {
    "info": "Always 1; its labels give the version, the model and the settings",
    "realtime": "1 if the tick runs at real-time priority",
    "link_state": "1 for the link's present state",
    "safety_state": "1 for the safety stage's present state",
    "ticks_total": "Ticks played",
    "scored_ticks_total": "Ticks scored against the true force",
    "failed_ticks_total": "Scored ticks shown outside the bound, or never confirmed",
    "failed_output_ticks_total": "Scored ticks outside the bound after the safety stage",
    "failures_total": "Failed ticks, by cause",
    "reliability_ratio": "Share of scored ticks shown within the bound, since start",
    "reliability_target_ratio": "The reliability that the link aims for",
    "limited_ticks_total": "Ticks that the safety stage changed",
    "late_ticks_total": "Ticks that started more than one tick late",
    "packets_sent_total": "Packets sent, repeats and heartbeats included",
    "packets_received_total": "Packets received",
    "sent_bytes_total": "Bytes in the packets sent",
    "received_bytes_total": "Bytes in the packets received",
    "updates_total": "Distinct force updates sent or received",
    "packets_suppressed_total": "Ticks for which no force packet was needed",
    "packets_repeated_total": "Extra copies of force updates",
    "packets_lost_total": "Force packets that the operator did not get",
    "packets_late_total": "Updates (operator) or commands (teleoperator) that missed their tick",
    "packets_rejected_total": "Packets that were unauthentic, replayed, oversized or malformed",
    "packets_dropped_total": "Packets that the relay dropped, by cause",
    "resource_blocks_used_total": "Resource blocks that this link took; for a daemon, one a force packet",
    "resource_blocks_background_total": "Resource blocks that the cell's other users took",
    "resource_blocks_available_total": "Each tick's capacity in resource blocks, summed; absent if unlimited",
    "resyncs_total": "Times that the two estimators restarted from a known state",
    "digests_checked_total": "Comparisons of the two estimators' states",
    "digest_mismatches_total": "Comparisons that found them different",
    "record_rows_lost_total": "Rows that could not be written to the record",
    "force_error_newtons": "Distance between true and shown force at the latest scored tick",
    "force_error_max_newtons": "The largest such distance since start",
    "sigma_newtons": "The estimator's uncertainty",
    "controller_decay": "The controller's decay rate, lambda",
    "controller_sigma_base_newtons": "The controller's base threshold on uncertainty",
    "controller_congested": "1 while the controller takes loss for congestion, and backs off",
    "loss_ratio": "Recent share of force packets lost",
    "round_trip_seconds": "From a command sent to its force received",
    "jitter_seconds": "Variation in the delay of arriving packets",
    "playout_delay_seconds": "From a command sent to its force played",
    "tick_lateness_seconds": "How long after its time a tick started",
    "tick_work_seconds": "How long a tick's work took",
}
HISTOGRAMS = {"tick_lateness_seconds": "lateness", "tick_work_seconds": "work"}

_BUCKETS_US = np.array([10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 100_000])
_BUCKET_BINS = np.searchsorted(EDGES_NS, _BUCKETS_US * 1000)

Sample = tuple[str, dict[str, str], Any]  # name, labels, value


def collect(boards: Iterable[Board]) -> list[Metric]:
    families: dict[str, Metric] = {}
    for board in boards:
        role = {"role": board.header.role}
        for name, labels, value in _samples(board):
            if name not in families:
                kind = (
                    "histogram" if name in HISTOGRAMS else "counter" if name.endswith("_total") else "gauge"
                )
                families[name] = Metric(PREFIX + name.removesuffix("_total"), HELP[name], kind)
            if name in HISTOGRAMS:
                _add_histogram(families[name], role, value)
            else:
                families[name].add_sample(PREFIX + name, labels | role, float(value))
    return list(families.values())


def _samples(board: Board) -> Iterator[Sample]:
    yield "info", {"version": __version__} | board.header.info, 1
    yield "realtime", {}, board.is_realtime()
    if board.header.role == "relay":
        for direction, traffic in zip(("command", "force"), board.array("shared").copy(), strict=True):
            yield from _relay(traffic, {"direction": direction})
        return
    stats, shared = board.stats(), board.array("shared")[0]
    for field, states in board.header.states.items():
        for value, state in states.items():
            yield field, {"state": state}, stats[field] == value
    for name, field in HISTOGRAMS.items():
        yield name, {}, shared[field]
    yield "record_rows_lost_total", {}, shared.rows_lost
    yield from _either_side(stats)
    if board.header.role == "operator":
        yield from _operator(stats)
    else:
        yield from _teleoperator(stats)
    if stats.scored_ticks or board.header.role == "teleoperator":
        yield from _score(stats)


def _either_side(stats: Any) -> Iterator[Sample]:
    for field in ("ticks", "limited_ticks", "late_ticks", "updates", "resyncs"):
        yield f"{field}_total", {}, stats[field]
    yield "digest_mismatches_total", {}, stats.digest_mismatches
    yield "packets_late_total", {}, stats.late_packets
    yield "packets_rejected_total", {}, stats.rejected_packets
    yield "sigma_newtons", {}, stats.sigma_n
    yield "jitter_seconds", {}, stats.jitter_s


def _operator(stats: Any) -> Iterator[Sample]:
    yield from _packets(stats, sent="command", received="force")
    yield "round_trip_seconds", {}, stats.round_trip_s
    yield "playout_delay_seconds", {}, stats.playout_delay_ticks * TICK_S


def _teleoperator(stats: Any) -> Iterator[Sample]:
    yield from _packets(stats, sent="force", received="command")
    for cause in ("estimation", "loss", "congestion"):
        yield "failures_total", {"cause": cause}, stats[f"failed_by_{cause}"]
    yield "failures_total", {"cause": "unconfirmed"}, stats.failed_unconfirmed
    yield "packets_suppressed_total", {}, stats.suppressed_ticks
    yield "packets_repeated_total", {}, stats.repeated_packets
    yield "packets_lost_total", {}, stats.lost_packets
    yield "resource_blocks_used_total", {"direction": "force"}, stats.force_packets
    yield "digests_checked_total", {}, stats.digests_checked
    yield "loss_ratio", {}, stats.loss_rate
    yield "controller_decay", {}, stats.controller_decay
    yield "controller_sigma_base_newtons", {}, stats.controller_sigma_base_n
    yield "controller_congested", {}, stats.congested


def _packets(stats: Any, **directions: str) -> Iterator[Sample]:
    for verb, direction in directions.items():
        yield f"packets_{verb}_total", {"direction": direction}, stats[f"{direction}_packets"]
        yield f"{verb}_bytes_total", {"direction": direction}, stats[f"{direction}_bytes"]


def _score(stats: Any) -> Iterator[Sample]:
    for field in ("scored_ticks", "failed_ticks", "failed_output_ticks"):
        yield f"{field}_total", {}, stats[field]
    if stats.scored_ticks:
        yield "reliability_ratio", {}, 1 - stats.failed_ticks / stats.scored_ticks
    yield "reliability_target_ratio", {}, TARGET_RELIABILITY
    yield "force_error_newtons", {}, stats.error_n
    yield "force_error_max_newtons", {}, stats.worst_error_n


def _relay(traffic: Any, direction: dict[str, str]) -> Iterator[Sample]:
    yield "packets_received_total", direction, traffic["packets"]
    yield "received_bytes_total", direction, traffic["bytes"]
    for cause in ("block_error", "congestion", "outage"):
        yield "packets_dropped_total", direction | {"cause": cause}, traffic[f"dropped_by_{cause}"]
    yield "resource_blocks_used_total", direction, traffic["blocks_used"]
    yield "resource_blocks_background_total", direction, traffic["blocks_background"]
    if traffic["blocks_available"]:
        yield "resource_blocks_available_total", direction, traffic["blocks_available"]


def _add_histogram(family: Metric, labels: dict[str, str], durations: Any) -> None:
    running = np.cumsum(durations["counts"])
    bounds_s = [*(str(bound_us / 1e6) for bound_us in _BUCKETS_US), "+Inf"]
    counts = [*running[_BUCKET_BINS - 1], running[-1]]
    for bound_s, count in zip(bounds_s, counts, strict=True):
        family.add_sample(f"{family.name}_bucket", labels | {"le": bound_s}, float(count))
    family.add_sample(f"{family.name}_count", labels, float(running[-1]))
    family.add_sample(f"{family.name}_sum", labels, durations["total_ns"] / 1e9)
