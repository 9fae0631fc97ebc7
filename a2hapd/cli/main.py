"""Finds the command, imports only that one, and turns bad input into one line."""

import argparse
import importlib
import os
import signal
import sys
from typing import NoReturn

from a2hapd import __version__
from a2hapd.errors import UserError

# Each name is a module beside this one, with `add_arguments(parser)` and `run(arguments)`.
COMMANDS = {
    "loopback": "run both daemons on this host, in real time, and summarise",
    "operator": "run the person's side: send motion, show force",
    "teleoperator": "run the robot's side: apply motion, send force",
    "simulate": "run the same link in virtual time, for one user or a whole cell",
    "capacity": "find the most users that meet the reliability target",
    "report": "write one HTML page about a record or a study",
    "train": "fit a force estimator to your traces",
    "convert": "turn a lab's log file into a trace",
    "ran": "relay packets between two daemons through an emulated radio network",
    "keygen": "write a new key for a pair of daemons",
    "doctor": "check this host, a configuration, its key and its model",
    "status": "watch a running daemon",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see '{self.prog} --help')\n")


def main() -> None:
    parser = _Parser(prog="a2hapd", description="Haptic teleoperation at 1 kHz over real networks.")
    parser.add_argument("--version", action="version", version=f"a2hapd {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    parser.set_defaults(run=lambda _: parser.print_help())
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
            if sys.argv[1:2] == [name]:
                module = importlib.import_module(f"a2hapd.cli.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        arguments = parser.parse_args()
        arguments.run(arguments)
        sys.stdout.flush()
    except UserError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
