"""a2hapd operator"""

from argparse import ArgumentParser, Namespace

from a2hapd.cli.daemon import add_daemon_options, run_daemon
from a2hapd.cli.options import PLAYOUT


def add_arguments(parser: ArgumentParser) -> None:
    add_daemon_options(parser, *PLAYOUT)


def run(arguments: Namespace) -> None:
    run_daemon("operator", arguments)
