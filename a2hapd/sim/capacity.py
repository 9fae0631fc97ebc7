"""The most users that meet the reliability target.

A count that passes takes a full set of runs, and one that fails is dropped as soon as it has used
up its failures. So the search starts from too many users, and lets each failure rate say how
far to step.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from a2hapd.errors import UserError
from a2hapd.ran.radio import mean_free_blocks
from a2hapd.ran.settings import Direction, Profile
from a2hapd.sim.limits import MAX_USERS
from a2hapd.sim.outcome import Outcome
from a2hapd.sim.run import simulate
from a2hapd.sim.scenario import Scenario
from a2hapd.sim.workers import Workers
from a2hapd.units import TARGET_RELIABILITY

RUNS = 4  # independent cells for each count of users
RESOLUTION = 0.03
USER_TICKS_PER_RUN = 1_000_000

_LEAST_TICKS = 3000
_PILOT_USERS, _PILOT_TICKS = 100, 1500
_GUESSED_LOAD = 0.85  # of capacity
_STEEPNESS = 12  # near the limit, failures grow about as this power of the number of users


def find_capacity(
    scenario: Scenario, workers: Workers = map, report: Callable[[dict[str, Any]], object] | None = None
) -> dict[str, Any]:
    """The summary at the most users that pass, or at one if none do, with `users` and every trial."""
    trials: dict[int, dict[str, Any]] = {}
    passed, failed, users = 0, MAX_USERS + 1, _guess(scenario)
    while failed - passed > max(1, RESOLUTION * passed):
        trials[users] = trial = try_users(replace(scenario, users=users), workers)
        if report:
            report(trial)
        passed, failed = (users, failed) if trial["passed"] else (passed, users)
        users = _next_count(trial, scenario.score, passed, failed)
    kept = ("users", "passed", "ticks", "reliability", "paper_reliability", "failures", "force_packets_per_s")
    listed = [{key: trial[key] for key in kept} for trial in trials.values()]
    return trials[passed or 1] | {"users": passed, "trials": listed}


def _next_count(trial: dict[str, Any], score: str, passed: int, failed: int) -> int:
    failures = trial["paper_failures" if score == "paper" else "failures"]
    excess = max(sum(failures.values()) / trial["ticks"] / (1 - TARGET_RELIABILITY), 0.1)
    aim = trial["users"] / excess ** (1 / _STEEPNESS)
    if trial["passed"]:
        aim = max(aim, passed * (1 + RESOLUTION), passed + 1)
    else:
        aim = min(aim, math.ceil(failed / (1 + RESOLUTION)), failed - 1)
        if not passed and 4 * failures["congestion"] < sum(failures.values()):
            aim = max(failed / 8, 1)  # fewer users will hardly help, so find that out quickly
    if not passed < int(aim) < failed:
        aim = math.sqrt(passed * failed)
    return max(int(aim), passed + 1)


def try_users(scenario: Scenario, workers: Workers = map) -> dict[str, Any]:
    """The summary over `RUNS` cells, or over as much of them as it took to fail, with `passed`."""
    ticks = scenario.ticks or max(math.ceil(USER_TICKS_PER_RUN / scenario.users), _LEAST_TICKS)
    allowed = round((1 - TARGET_RELIABILITY) * RUNS * scenario.users * ticks, 3)
    runs = [replace(scenario, ticks=ticks, seed=scenario.seed * RUNS + run) for run in range(RUNS)]
    total = Outcome()
    for outcome in workers(partial(simulate, max_failures=allowed), runs):
        total.add(outcome)
        if total.failures[scenario.score].total() > allowed:
            break
    return total.summary(scenario) | {"passed": total.failures[scenario.score].total() <= allowed}


def _guess(scenario: Scenario) -> int:
    free_blocks, block_bytes = mean_free_blocks(scenario.profile, scenario.seed)
    if math.isinf(free_blocks):
        raise UserError("the uplink has no capacity limit, so any number of users fits; give --capacity")
    unlimited = Profile(uplink=Direction(block_bytes=block_bytes or None))
    pilot = replace(scenario, profile=unlimited, users=_PILOT_USERS, ticks=_PILOT_TICKS, together=False)
    counts = simulate(pilot).counts
    load = counts["resource_blocks"] / counts["ticks"]
    return round(min(max(_GUESSED_LOAD * free_blocks / load, 1), MAX_USERS))
