"""`a2hapd simulate`: one user or a whole cell, in virtual time."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from dataclasses import replace

from a2hapd.cli.cell_options import add_cell_options, scenario_from, whole_number
from a2hapd.cli.closed_loop import add_loop_options, run_loop
from a2hapd.cli.options import CODEC, PLAYOUT, RUN, add_options, config_from
from a2hapd.cli.summary import check_outputs, write_json
from a2hapd.errors import UserError
from a2hapd.sim.limits import MAX_USERS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--users",
        type=whole_number(1, MAX_USERS),
        default=1,
        metavar="N",
        help="sharing the cell (default: 1)",
    )
    add_cell_options(parser, "no loss, no delay, no limit")
    add_loop_options(parser)
    add_options(parser, *CODEC, *PLAYOUT, *RUN)


def run(arguments: Namespace) -> None:
    config = config_from(arguments)
    check_outputs(config, arguments.config, arguments.ran, *arguments.traces)
    if arguments.hand is not None or arguments.robot is not None:
        run_loop(arguments, config)
        return
    if config.record and arguments.users > 1:
        raise UserError("--record is for one user; leave out --users")
    scenario = replace(scenario_from(arguments, config), users=arguments.users)

    from a2hapd.metrics.record import RecordWriter, record_columns
    from a2hapd.sim.run import Stretch, simulate
    from a2hapd.sim.wording import describe, progress_bar

    with ExitStack() as stack:
        columns = record_columns(true_force=True, output=True)
        record = stack.enter_context(RecordWriter(config.record, columns)) if config.record else None
        bar = stack.enter_context(progress_bar())
        task = bar.add_task("simulating", total=scenario.users * scenario.ticks_per_user)

        def watch(stretch: Stretch) -> None:
            bar.advance(task, stretch.tallies["played"].sum())
            if record:
                record.write(stretch.rows)

        summary = simulate(scenario, watch).summary(scenario)
    write_json(summary, config)
    print(describe(summary, scenario))
