"""`a2hapd simulate --hand PATH --robot DEVICE`: devices that push back, in place of traces."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing
from dataclasses import replace

from a2hapd.cli.cell_options import scenario_from
from a2hapd.cli.summary import check_outputs, write_json
from a2hapd.config import Config
from a2hapd.errors import UserError
from a2hapd.units import TICKS_PER_S

_DEFAULT_TICKS = 5 * TICKS_PER_S
_SIMULATED_ROBOTS = ("wall", "mujoco")  # virtual time would drive real hardware past its speed limits


def add_loop_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("a closed loop, in place of traces (default: 5 s)").add_argument
    add("--hand", metavar="PATH", help="a simulated hand's path: press (default), tap, drag, push or a trace")
    add("--robot", metavar="DEVICE", help="what it drives: wall[:N_PER_M] (default) or mujoco:SCENE")


def run_loop(arguments: Namespace, config: Config) -> None:
    path, robot_spec = arguments.hand or "press", arguments.robot or "wall"
    robot_name, _, robot_argument = robot_spec.partition(":")
    if arguments.traces or arguments.users > 1 or arguments.ideal:
        raise UserError("--hand and --robot close one user's loop; leave out traces, --users and --ideal")
    if robot_name not in _SIMULATED_ROBOTS:
        raise UserError(f"--robot must be simulated, wall[:N_PER_M] or mujoco:SCENE, not {robot_spec!r}")
    check_outputs(config, path, robot_argument)

    from a2hapd.devices.hand import open_hand
    from a2hapd.devices.registry import open_robot_device
    from a2hapd.metrics.record import RecordWriter, record_columns
    from a2hapd.sim.closed_loop import close_loop, stand_in
    from a2hapd.sim.grip import Grip
    from a2hapd.sim.run import Stretch
    from a2hapd.sim.wording import describe, progress_bar

    ticks = config.duration_ticks or _DEFAULT_TICKS
    scenario = replace(
        scenario_from(arguments, config), traces=stand_in(f"hand:{path} and {robot_spec}"), ticks=ticks
    )
    with ExitStack() as stack:
        grip, robot = Grip(open_hand(path)), stack.enter_context(closing(open_robot_device(robot_spec)))
        columns = record_columns(true_force=True, output=True)
        record = stack.enter_context(RecordWriter(config.record, columns)) if config.record else None
        bar = stack.enter_context(progress_bar())
        task = bar.add_task("simulating", total=ticks)

        def watch(stretch: Stretch) -> None:
            bar.advance(task, len(stretch.rows))
            if record:
                record.write(stretch.rows)

        summary = close_loop(scenario, grip, robot, config.mapping, watch).summary(scenario)
    write_json(summary | {"handle": grip.summary()}, config)
    print(describe(summary, scenario), grip.describe(), sep="\n")
