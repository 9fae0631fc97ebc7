"""What `operator` and `teleoperator` share, which is all but their name."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack

from a2hapd.cli.options import CODEC, DAEMON, RUN, add_options, config_from
from a2hapd.cli.summary import check_outputs, report


def add_daemon_options(parser: ArgumentParser, *own_keys: str) -> None:
    add_options(parser, *DAEMON, *CODEC, *own_keys, *RUN)


def run_daemon(role: str, arguments: Namespace) -> None:
    config = config_from(arguments)
    check_outputs(config, arguments.config, (config.device or "").partition(":")[2])
    from a2hapd.daemon.run import open_daemon, summarise

    daemon = None
    try:
        with ExitStack() as resources:
            daemon = open_daemon(role, config, resources)
            daemon.run()
    finally:
        if daemon and (daemon.stats.ticks or daemon.stopping):
            report(summarise(daemon), config)
