"""The sweeps behind the paper's figures 3 to 7, for every policy, as plain data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from a2hapd.codec.rules import POLICIES
from a2hapd.ran.profile import change_profile
from a2hapd.sim.run import Stretch, simulate
from a2hapd.sim.scenario import Scenario
from a2hapd.sim.workers import Workers
from a2hapd.units import TICKS_PER_S

USER_COUNTS = (20, 40, 60, 80, 120, 160, 240, 320, 400)
BLERS = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 1e-2)
USER_TICKS_PER_POINT = 500_000  # enough to support 99.999% where none fails

_LEAST_TICKS = 2 * TICKS_PER_S
_SERIES_TICKS = 10 * TICKS_PER_S
_ROW_FIELDS = ("tick", "force_n", "shown_n", "sigma_n", "packets")


def run_study(
    scenario: Scenario,
    workers: Workers = map,
    progress: Callable[[int, int], object] | None = None,
    *,
    policies: Sequence[str] = POLICIES,
    user_counts: Sequence[int] = USER_COUNTS,
    blers: Sequence[float] = BLERS,
) -> dict[str, dict[str, Any]]:
    """Vary `scenario`, whose users and profile are the base case: in the paper 60, 24 blocks, BLER 10⁻³.

    Its `ticks` is the length of each run; None fits that to the number of users. `progress` is given
    the runs done and the runs in all. Each of these keys leads to a dict by policy:

    - `estimate` (figure 3): one user on the first trace. A list for each of `tick`, `force_n` and
      `shown_n` (three axes each), `sigma_n` and `packets` (1 where an update was played).
    - `by_bler` (figure 4): a list of summaries, as `simulate --json` gives them, each with `bler`.
    - `blocks` (figure 5): the base case's summary, with `blocks_by_tick` for its first 10 s.
    - `by_users` (figures 6 and 7): a list of summaries.
    """
    tasks: list[tuple[str, Scenario]] = []
    first = scenario.traces[0]
    ticks = min(scenario.ticks or len(first), _SERIES_TICKS)
    for policy in policies:
        base = replace(scenario, settings=scenario.settings.model_copy(update={"policy": policy}))
        tasks += [("by_users", replace(base, users=users)) for users in user_counts]
        for bler in blers:
            profile = change_profile(base.profile, {"uplink": {"bler": bler}})
            tasks.append(("by_bler", replace(base, profile=profile)))
        tasks.append(("blocks", base))
        tasks.append(("estimate", replace(base, traces=(first,), users=1, ticks=ticks)))

    study: dict[str, dict[str, Any]] = {sweep: {} for sweep, _ in tasks}
    for done, ((sweep, run), point) in enumerate(zip(tasks, workers(_run_point, tasks), strict=True), 1):
        if sweep.startswith("by_"):
            study[sweep].setdefault(run.settings.policy, []).append(point)
        else:
            study[sweep][run.settings.policy] = point
        if progress:
            progress(done, len(tasks))
    return study


def _run_point(task: tuple[str, Scenario]) -> dict[str, Any]:
    sweep, scenario = task
    ticks = scenario.ticks or max(USER_TICKS_PER_POINT // scenario.users, _LEAST_TICKS)
    kept: list[Stretch] = []
    outcome = simulate(
        replace(scenario, ticks=ticks),
        lambda stretch: kept.append(stretch) if stretch.first_tick <= 2 * _SERIES_TICKS else None,
    )
    if sweep == "estimate":
        rows = np.concatenate([stretch.rows for stretch in kept])
        return {name: rows[name].tolist() for name in _ROW_FIELDS}
    point = outcome.summary(scenario) | {"bler": scenario.profile.uplink.bler}
    if sweep == "blocks":
        blocks = np.concatenate([stretch.tallies["blocks"] for stretch in kept])[-kept[0].first_tick :]
        point["blocks_by_tick"] = blocks[: min(ticks, _SERIES_TICKS)].tolist()
    return point
