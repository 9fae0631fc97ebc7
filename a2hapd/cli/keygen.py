"""`a2hapd keygen FILE`"""

import argparse
from pathlib import Path

from a2hapd.protocol.keys import create_key_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="where to write the key; must not exist")


def run(arguments: argparse.Namespace) -> None:
    create_key_file(arguments.file)
    print(f"Wrote {arguments.file}. Copy it to the other host, and give it to both daemons with --key-file.")
