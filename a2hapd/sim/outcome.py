"""What a simulation counted, and the summary that follows from it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from a2hapd.sim.blame import CAUSES
from a2hapd.sim.confidence import reliability_interval
from a2hapd.sim.scenario import Scenario
from a2hapd.units import TARGET_RELIABILITY, TICKS_PER_S

SCORES = ("bound", "paper")


@dataclass
class Outcome:
    """Of one run, or of several runs of the same kind."""

    counts: Counter[str] = field(default_factory=Counter)
    peaks: dict[str, float] = field(default_factory=dict)
    failures: dict[str, Counter[str]] = field(default_factory=lambda: {score: Counter() for score in SCORES})
    batches: dict[str, list[int]] = field(default_factory=lambda: {score: [] for score in SCORES})

    def add(self, other: "Outcome") -> None:
        self.counts.update(other.counts)
        self.raise_peaks(**other.peaks)
        for score in SCORES:
            self.failures[score].update(other.failures[score])
            self.batches[score] += other.batches[score]

    def raise_peaks(self, **values: float) -> None:
        self.peaks |= {name: max(value, self.peaks.get(name, 0)) for name, value in values.items()}

    def summary(self, scenario: Scenario) -> dict[str, Any]:
        counts, ticks = self.counts, self.counts["ticks"]
        seconds, delay_ticks = ticks / TICKS_PER_S, counts["delay_ticks"] / ticks
        scored = {score: self._scored(score, delay_ticks) for score in SCORES}
        low, high = scored[scenario.score]["reliability_interval"]
        return {
            "policy": scenario.settings.policy,
            "estimator": scenario.settings.estimator_in_use,
            "synthetic": any(trace.synthetic for trace in scenario.traces),
            "users": scenario.users,
            "seed": scenario.seed,
            "ticks": ticks,
            **scored["bound"],
            **{f"paper_{name}": value for name, value in scored["paper"].items()},
            "output_reliability": 1 - counts["failed_output_ticks"] / ticks,
            "target": "met"
            if low >= TARGET_RELIABILITY
            else "missed"
            if high < TARGET_RELIABILITY
            else "open",
            "too_short": reliability_interval([], ticks, delay_ticks)[0] < TARGET_RELIABILITY,
            **{name: counts[name] for name in _PLAIN_COUNTS},
            "force_packets_per_s": counts["force_packets"] / seconds,
            "resource_blocks_per_tick": counts["full_tick_blocks"] / max(counts["full_ticks"], 1),
            "force_packets_dropped": {cause: counts[f"uplink_{cause}"] for cause in CAUSES[2:]},
            "command_packets_dropped": {cause: counts[f"downlink_{cause}"] for cause in CAUSES[2:]},
            "playout_delay_ms": delay_ticks,
            **self.peaks,
        }

    def _scored(self, score: str, delay_ticks: float) -> dict[str, Any]:
        failures, ticks = self.failures[score], self.counts["ticks"]
        return {
            "reliability": 1 - failures.total() / ticks,
            # A loss can go unmended for as long as the playout delay.
            "reliability_interval": list(reliability_interval(self.batches[score], ticks, delay_ticks)),
            "failures": {cause: failures[cause] for cause in CAUSES},
        }


OPERATOR_COUNTS = ("command_packets", "command_bytes", "limited_ticks")
TELEOPERATOR_COUNTS = (
    "force_packets",
    "force_bytes",
    "updates",
    "repeated_packets",
    "resyncs",
    "digests_checked",
    "digest_mismatches",
)
_PLAIN_COUNTS = (*TELEOPERATOR_COUNTS, "resource_blocks", *OPERATOR_COUNTS)
