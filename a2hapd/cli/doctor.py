"""a2hapd doctor"""

import textwrap
from argparse import ArgumentParser, Namespace

from a2hapd.cli.options import add_options, config_from
from a2hapd.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, "bind", "connect", "key_file", "metrics", "estimator", "engine", "model")


def run(arguments: Namespace) -> None:
    config = config_from(arguments)
    from a2hapd.daemon.checkup import check_up

    failures = 0
    for finding in check_up(config):
        failures += finding.level == "FAIL"
        lead = f"{finding.level:<5} {finding.topic:<14}"
        for text in filter(None, (finding.fact, finding.advice)):
            lines = textwrap.wrap(text, 80, break_long_words=False, break_on_hyphens=False)
            for line in lines:
                print(lead, line, flush=True)
                lead = " " * len(lead)
    if failures:
        raise UserError("a daemon would not run with these settings: mend what is marked FAIL")
