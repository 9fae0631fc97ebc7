"""a2hapd teleoperator"""

from argparse import ArgumentParser, Namespace

from a2hapd.cli.daemon import add_daemon_options, run_daemon


def add_arguments(parser: ArgumentParser) -> None:
    add_daemon_options(parser)


def run(arguments: Namespace) -> None:
    run_daemon("teleoperator", arguments)
