"""`a2hapd capacity`: the most users that meet the reliability target."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from a2hapd.cli.cell_options import add_cell_options, add_worker_options, scenario_from
from a2hapd.cli.options import CODEC, add_options, config_from
from a2hapd.cli.summary import check_outputs, write_json
from a2hapd.sim.limits import MAX_USERS, PAPER_BLER, PAPER_CAPACITY_BLOCKS


def add_arguments(parser: ArgumentParser) -> None:
    add_cell_options(parser, f"the paper's, with {PAPER_CAPACITY_BLOCKS} blocks and BLER {PAPER_BLER}")
    add_worker_options(parser)
    add_options(parser, *CODEC, "playout_delay_ms", "duration", "json")


def run(arguments: Namespace) -> None:
    config = config_from(arguments)
    check_outputs(config, arguments.config, arguments.ran, *arguments.traces)
    scenario = scenario_from(arguments, config, capacity_blocks=PAPER_CAPACITY_BLOCKS, bler=PAPER_BLER)

    from a2hapd.sim.capacity import find_capacity
    from a2hapd.sim.wording import describe, describe_trial, progress_bar
    from a2hapd.sim.workers import open_workers

    def report(trial: dict[str, Any]) -> None:
        print(describe_trial(trial, scenario), file=sys.stderr)

    with open_workers(arguments.jobs, arguments.dask) as workers, progress_bar() as bar:
        bar.add_task("searching", total=None)
        summary = find_capacity(scenario, workers, report)
    write_json(summary, config)
    users = summary["users"]
    found = f"{users} users meet" if users > 1 else "1 user meets" if users else "not even one user meets"
    print(f"Capacity: {found} the target of 99.999%{', and no more are tried' * (users == MAX_USERS)}.")
    print(describe(summary, replace(scenario, users=max(users, 1))))
