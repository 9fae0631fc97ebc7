"""Flags that several commands share, made from the configuration's own fields."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from a2hapd.config import Config, load_config
from a2hapd.errors import UserError

CODEC = ("policy", "estimator", "engine", "model", "weber", "kappa", "protection", "max_silence_ms")
PLAYOUT = ("playout_delay_ms", "lead")
RUN = ("duration", "record", "json")
DAEMON = ("bind", "connect", "connect_timeout_s", "key_file", "device", "metrics")

_FIELDS = {field.alias or name: field for name, field in Config.model_fields.items()}
_METAVARS = {"bind": "URL", "connect": "URL", "metrics": "HOST:PORT", "device": "NAME[:ARGUMENT]"}
_METAVARS |= dict.fromkeys(("model", "record", "json", "key_file"), "FILE")


def add_options(parser: ArgumentParser, *keys: str) -> None:
    """Add a flag for each of these configuration keys, and `--config` and `--set`."""
    for key in keys:
        field = _FIELDS[key]
        default = "" if field.default is None else f" (default: {field.default})"
        options: dict[str, Any] = {"metavar": _METAVARS.get(key, "N")}
        if get_origin(field.annotation) is Literal:
            options = {"choices": get_args(field.annotation)}
        elif field.annotation is bool:
            options, default = {"action": BooleanOptionalAction}, ""
        flag = f"--{key.replace('_', '-')}"
        parser.add_argument(flag, default=SUPPRESS, help=f"{field.description}{default}", **options)
    parser.add_argument("--config", type=Path, metavar="FILE.toml", help="read settings from a file")
    parser.add_argument(
        "--set", action="append", default=[], metavar="TABLE.KEY=VALUE", help="any setting that has no flag"
    )


def config_from(arguments: Namespace) -> Config:
    flags = {key: value for key, value in vars(arguments).items() if key in _FIELDS and value is not None}
    for assignment in arguments.set:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set needs KEY=VALUE, as in safety.max_force_n=8 (got {assignment!r})")
        flags[key.strip()] = value.strip()
    return load_config(arguments.config, flags)
