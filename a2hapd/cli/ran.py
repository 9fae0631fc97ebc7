"""`a2hapd ran`: relay two daemons' packets through an emulated radio network."""

from argparse import ArgumentParser, Namespace

from a2hapd.cli.cell_options import RAN_HELP, add_seed
from a2hapd.cli.options import add_options, config_from
from a2hapd.cli.summary import check_outputs, write_json
from a2hapd.errors import UserError
from a2hapd.ran.profile import load_profile

_SIDES = ("operator", "teleoperator")


def add_arguments(parser: ArgumentParser) -> None:
    for side in _SIDES:
        either = parser.add_mutually_exclusive_group(required=True)
        either.add_argument(f"--bind-{side}", metavar="URL", help=f"wait here for the {side} to connect")
        either.add_argument(f"--connect-{side}", metavar="URL", help=f"where the {side} has bound")
    parser.add_argument("--ran", default="ideal", metavar="PROFILE", help=f"{RAN_HELP} (default: ideal)")
    add_seed(parser)
    add_options(parser, "metrics", "json")


def run(arguments: Namespace) -> None:
    if arguments.connect_operator and arguments.connect_teleoperator:
        raise UserError("two daemons that both bind never call each other; let one connect to the relay")
    config = config_from(arguments)
    profile = load_profile(arguments.ran)
    check_outputs(config, arguments.config, arguments.ran)

    from a2hapd.daemon.relay import Address, run_relay

    def address(side: str) -> Address:
        bound = getattr(arguments, f"bind_{side}")
        return bound or getattr(arguments, f"connect_{side}") or "", bound is not None

    totals = run_relay(
        address("operator"),
        address("teleoperator"),
        profile,
        name=arguments.ran,
        seed=arguments.seed,
        metrics=config.metrics,
        realtime=config.realtime,
    )
    write_json(totals, config)
    for direction, cargo in (("downlink", "command"), ("uplink", "force")):
        counts = totals[direction]
        causes = {name: count for name, count in counts.items() if name.startswith("dropped_")}
        drops = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in causes.items())
        print(f"{direction}: {counts['packets']:,} {cargo} packets; {drops}")
