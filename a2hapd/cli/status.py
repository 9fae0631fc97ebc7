"""a2hapd status"""

import time
from argparse import ArgumentParser, Namespace
from collections import deque
from contextlib import suppress

from a2hapd.errors import UserError

_DEFAULT_ADDRESS = "127.0.0.1:9471"
_REFRESH_S = 0.5
_WINDOW_SCRAPES = 11  # so rates and the verdict cover the last 5 s


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "addresses",
        nargs="*",
        metavar="HOST:PORT",
        help=f"each daemon's --metrics address (default: {_DEFAULT_ADDRESS})",
    )
    parser.add_argument("--metrics", action="append", default=[], metavar="HOST:PORT", help="the same")
    parser.add_argument("--once", action="store_true", help="print once and end, as when piped")


def run(arguments: Namespace) -> None:
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.text import Text

    from a2hapd.metrics.scrape import Scrape, scrape
    from a2hapd.metrics.view import Window, render

    addresses = arguments.addresses + arguments.metrics or [_DEFAULT_ADDRESS]
    history: deque[dict[str, Scrape]] = deque(maxlen=_WINDOW_SCRAPES)

    def look() -> RenderableType:
        roles = [pair for address in addresses for pair in scrape(address).items()]
        if len(dict(roles)) < len(roles):
            raise UserError("two of those addresses serve the same role: watch one link at a time")
        windows = {}
        for role, new in roles:
            if old := next((past[role] for past in history if role in past), None):
                windows[role] = Window(old, new)
        history.append(dict(roles))
        return render(windows) if windows else "Starting"

    look()
    time.sleep(_REFRESH_S)
    console = Console()
    if arguments.once or not console.is_terminal:
        console.print(look())
        return
    with Live(console=console, auto_refresh=False) as live, suppress(KeyboardInterrupt):
        while True:
            try:
                live.update(look(), refresh=True)
            except UserError as error:  # it may be restarting
                history.clear()
                live.update(Text(str(error), "bold red"), refresh=True)
            time.sleep(_REFRESH_S)
