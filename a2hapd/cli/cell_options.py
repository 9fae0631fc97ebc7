"""Flags that describe a simulated cell, shared by `simulate`, `capacity` and `report`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from a2hapd.config import Config
from a2hapd.ran.profile import BUILT_IN, change_profile, load_profile
from a2hapd.ran.settings import Profile

if TYPE_CHECKING:
    from a2hapd.sim.scenario import Scenario

RAN_HELP = f"a radio profile: {', '.join(BUILT_IN)}, a TOML file or a plug-in"


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise ArgumentTypeError(f"needs a whole number from {least} to {most}, not {text!r}")
        return int(text)

    return parse


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=whole_number(0, 2**32), default=0, metavar="K", help="fixes every draw (default: 0)"
    )


def add_cell_options(parser: ArgumentParser, default_cell: str) -> None:
    parser.add_argument("traces", nargs="*", type=Path, metavar="TRACE", help="default: a synthetic scene")
    add = parser.add_argument_group(f"the cell (default: {default_cell})").add_argument
    add("--ran", metavar="PROFILE", help=RAN_HELP)
    add("--capacity", type=int, metavar="C", help="resource blocks a tick on the uplink")
    add("--bler", type=float, metavar="P", help="block error rate of the uplink; with --ran, of both links")
    add(
        "--delay-ms", type=float, metavar="T", help="fixed delay each way, on top of the profile's random one"
    )
    add("--block-bytes", type=int, metavar="B", help="count blocks by real packet size, not one a packet")
    add("--scheduler", choices=("random", "urgent-first"), help="which packets a full uplink serves")
    add("--together", action="store_true", help="start all users at once on the first row")
    add("--ideal", action="store_true", help="tell the receiver which case of Eq. 9 holds, as the paper does")
    add(
        "--score",
        choices=("bound", "paper"),
        default="bound",
        help="the reliability that must meet the target",
    )
    add_seed(parser)


def add_worker_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", type=whole_number(1, 1024), metavar="N", help="processes (default: all cores)"
    )
    parser.add_argument("--dask", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")


def scenario_from(arguments: Namespace, config: Config, **default_uplink: Any) -> "Scenario":
    """`default_uplink` holds settings for where there is no `--ran`."""
    from a2hapd.sim.scenario import Scenario
    from a2hapd.traces.reader import load_trace
    from a2hapd.traces.scenes import builtin_scene

    uplink = {"capacity_blocks": arguments.capacity, "block_bytes": arguments.block_bytes}
    uplink |= {"scheduler": arguments.scheduler, "bler": arguments.bler}
    both = {"delay_ms": arguments.delay_ms, "bler": arguments.bler if arguments.ran else None}
    base = (
        load_profile(arguments.ran)
        if arguments.ran
        else change_profile(Profile(), {"uplink": default_uplink})
    )
    given = {
        name: {key: value for key, value in table.items() if value is not None}
        for name, table in (("uplink", uplink), ("both", both))
    }
    return Scenario(
        profile=change_profile(base, given, "the cell"),
        traces=tuple(map(load_trace, arguments.traces)) or (builtin_scene(),),
        settings=config,
        ticks=config.duration_ticks,
        seed=arguments.seed,
        together=arguments.together,
        ideal=arguments.ideal,
        score=arguments.score,
    )
