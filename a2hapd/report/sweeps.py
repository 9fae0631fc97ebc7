"""Runs a study, with progress."""

from collections.abc import Sequence
from dataclasses import replace

from a2hapd.report.study import Study
from a2hapd.sim.scenario import Scenario
from a2hapd.sim.study import BLERS, USER_COUNTS, run_study
from a2hapd.sim.wording import progress_bar
from a2hapd.sim.workers import Workers


def run_sweeps(
    scenario: Scenario, workers: Workers, user_counts: Sequence[int] | None, blers: Sequence[float] | None
) -> Study:
    """Beside the policies, `bounded` with the simple estimators, which shows what the network adds."""
    user_counts = user_counts or USER_COUNTS
    rivals = ("linear", "hold") if scenario.settings.estimator == "varxhap" else ()
    with progress_bar() as bar:
        task = bar.add_task("every policy", total=None)

        def show(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        study = run_study(scenario, workers, show, user_counts=user_counts, blers=blers or BLERS)
        for estimator in rivals:
            label = f"bounded, {estimator}"
            bar.reset(task, description=label)
            rival = replace(scenario, settings=scenario.settings.model_copy(update={"estimator": estimator}))
            swept = run_study(rival, workers, show, policies=["bounded"], user_counts=user_counts, blers=())
            for sweep in ("by_users", "blocks"):
                study[sweep][label] = swept[sweep]["bounded"]
    return study
