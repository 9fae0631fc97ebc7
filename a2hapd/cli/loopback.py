"""a2hapd loopback"""

from argparse import ArgumentParser, Namespace

from rich.console import Console
from rich.progress import BarColumn, Progress

from a2hapd.cli.cell_options import RAN_HELP, add_seed
from a2hapd.cli.options import CODEC, PLAYOUT, RUN, add_options, config_from
from a2hapd.cli.summary import check_outputs, report
from a2hapd.daemon.loopback import Setup, run_loopback
from a2hapd.units import TICKS_PER_S


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("trace", nargs="?", metavar="TRACE", help="default: a built-in synthetic scene")
    parser.add_argument("--transport", choices=("udp", "tcp", "ipc", "rawudp"), default="udp")
    parser.add_argument("--ran", metavar="PROFILE", help=f"go through {RAN_HELP}")
    add_seed(parser)
    parser.add_argument("--operator-device", metavar="NAME[:ARGUMENT]", help="in place of the trace's motion")
    parser.add_argument("--robot-device", metavar="NAME[:ARGUMENT]", help="in place of the trace's force")
    add_options(parser, *CODEC, *PLAYOUT, *RUN, "metrics")


def run(arguments: Namespace) -> None:
    config = config_from(arguments)
    check_outputs(config, arguments.config, arguments.trace)
    trace = None if arguments.trace is None else f"trace:{arguments.trace}"
    devices = arguments.operator_device or trace, arguments.robot_device or trace
    setup = Setup(arguments.transport, *devices, arguments.ran, arguments.seed)
    console = Console(stderr=True)
    with Progress(
        "{task.description}", BarColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task("Starting (the first run compiles for up to a minute)", total=None)

        def show_progress(ticks: int, total_ticks: int | None) -> None:
            if ticks:
                played = f"Playing at 1 kHz: {ticks / TICKS_PER_S:.1f} s"
                progress.update(task, description=played, completed=ticks, total=total_ticks)

        summary, error = run_loopback(config, setup, show_progress)
    if summary:
        report(summary, config)
    if error:
        raise error
