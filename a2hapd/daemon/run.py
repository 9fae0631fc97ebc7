"""One daemon from start to summary."""

import importlib
import sys
from contextlib import ExitStack
from typing import Any

from a2hapd.config import Config
from a2hapd.daemon.base import Daemon
from a2hapd.daemon.link import key_for

Summary = dict[str, Any]

_COUNTS = (
    *("ticks", "force_packets", "force_bytes", "command_packets", "command_bytes", "updates", "late_ticks"),
    *("late_packets", "rejected_packets", "limited_ticks", "resyncs", "digest_mismatches"),
)
_TELEOPERATOR_COUNTS = (
    *("repeated_packets", "lost_packets", "digests_checked"),
    *("failed_by_estimation", "failed_by_loss", "failed_by_congestion", "failed_unconfirmed"),
)


def open_daemon(role: str, config: Config, resources: ExitStack, board: int | None = None) -> Daemon:
    """Each side imports only its own kernels."""
    key_for(config)  # a bad address or key is refused before a device is waited for
    _skip_blas_probe()
    if role == "operator":
        from a2hapd.daemon.operator import OperatorDaemon

        return OperatorDaemon(config, resources, board)
    from a2hapd.daemon.teleoperator import TeleoperatorDaemon

    return TeleoperatorDaemon(config, resources, board)


def _skip_blas_probe() -> None:
    """Where SciPy is installed, numba loads its BLAS just to see if it can: 0.2 s and 30 MB for nothing."""
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules["scipy.linalg"]


def summarise(daemon: Daemon) -> Summary:
    """What `--json` writes. Reliability is there only if this side knew the true force."""
    stats, config = daemon.stats, daemon.config
    summary: Summary = {"policy": config.policy, "estimator": config.estimator_in_use, "weber": config.weber}
    if daemon.trace:
        summary |= {"trace": daemon.trace.name, "synthetic": daemon.trace.synthetic}
    if stats.scored_ticks:
        summary |= {
            "reliability": float(1 - stats.failed_ticks / stats.scored_ticks),
            "output_reliability": float(1 - stats.failed_output_ticks / stats.scored_ticks),
            "failed_ticks": int(stats.failed_ticks),
            "worst_error_n": float(stats.worst_error_n),
        }
    counts = _COUNTS + _TELEOPERATOR_COUNTS if daemon.role == "teleoperator" else _COUNTS
    summary |= {name: int(getattr(stats, name)) for name in counts}
    summary["playout_delay_ms"] = int(stats.playout_delay_ticks)
    if daemon.role == "operator":
        summary["round_trip_ms"] = round(float(stats.round_trip_s) * 1000, 3)
    return summary | daemon.observer.timing()
