"""Runs that are held back from training, and packet rates on them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from a2hapd.codec.model import build_model
from a2hapd.errors import UserError
from a2hapd.traces.trace import Trace
from a2hapd.training.replay import replay
from a2hapd.units import TICKS_PER_S

MIN_TICKS = 500


def hold_back(traces: Sequence[Trace], share: float) -> tuple[list[Trace], list[Trace]]:
    """Runs to train on, and whole runs to validate on, evenly spread. A lone run gives up its end."""
    distinct = list({hash(trace.force_n.tobytes()): trace for trace in traces}.values())
    for trace in distinct:
        if len(trace) < MIN_TICKS:
            raise UserError(
                f"{trace.name} lasts {len(trace)} ms; training needs runs of {MIN_TICKS} ms or more"
            )
    if len(distinct) == 1:
        cut = len(distinct[0]) - max(round(len(distinct[0]) * share), MIN_TICKS // 5)
        return [_part(distinct[0], slice(cut), "start")], [_part(distinct[0], slice(cut, None), "end")]
    count = min(max(round(len(distinct) * share), 1), len(distinct) - 1)
    held = [int((index + 0.5) * len(distinct) / count) for index in range(count)]
    return [trace for index, trace in enumerate(distinct) if index not in held], [distinct[i] for i in held]


def _part(trace: Trace, rows: slice, name: str) -> Trace:
    arrays: dict[str, Any] = {
        key: getattr(trace, key)[rows] for key in ("position_m", "velocity_m_s", "force_n")
    }
    return replace(trace, name=f"the {name} of {trace.name}", **arrays)


def packet_rate(weights: Any, estimator: str, weber: float, traces: Sequence[Trace]) -> float:
    """Packets a second, each sent once, exactly when the bound would break, with no heartbeat."""
    models = build_model(weights, estimator, weber)
    packets = sum(int(replay(models, trace)["sent"].sum()) for trace in traces)
    return packets / sum(map(len, traces)) * TICKS_PER_S
