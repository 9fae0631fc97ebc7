"""One configuration from three places: a TOML file, then the environment, then flags."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from a2hapd.devices.settings import MappingSettings
from a2hapd.errors import UserError
from a2hapd.host import RealtimeSettings
from a2hapd.protocol.settings import EndpointSettings
from a2hapd.units import TICK_S, TICKS_PER_S

ENVIRONMENT_PREFIX = "A2HAPD_"


class Config(EndpointSettings):
    """Each top-level key is also a flag."""

    bind: str | None = Field(None, description="wait for the peer at udp://HOST:PORT, tcp://… or ipc://PATH")
    connect: str | None = Field(None, description="look for the peer at this address")
    connect_timeout_s: float = Field(10, ge=0, description="give up looking after this long; 0 for never")
    key_file: Path | None = Field(None, description="a key from 'a2hapd keygen'; required off loopback")
    device: str | None = Field(None, description="trace:FILE, or another device; default: a synthetic scene")
    duration: float | None = Field(
        None, ge=TICK_S, le=1e9, description="seconds to run; default: a trace plays once"
    )
    record: Path | None = Field(None, description="write a CSV row for each tick")
    json_file: Path | None = Field(None, alias="json", description="write the summary as JSON")
    metrics: str | None = Field(None, description="serve Prometheus metrics at HOST:PORT")
    mapping: MappingSettings = Field(default_factory=MappingSettings)
    realtime: RealtimeSettings = Field(default_factory=RealtimeSettings)

    @property
    def url(self) -> str:
        if bool(self.bind) == bool(self.connect):
            raise UserError("give either --bind URL or --connect URL, as in --bind udp://127.0.0.1:7400")
        return str(self.bind or self.connect)

    @property
    def duration_ticks(self) -> int | None:
        return None if self.duration is None else round(self.duration * TICKS_PER_S)


def load_config(file: Path | None, flags: Mapping[str, object]) -> Config:
    """A key in `flags` names a table's entry with a dot, as in `safety.max_force_n`."""
    values = _read(file) if file else {}
    environment = {
        name.removeprefix(ENVIRONMENT_PREFIX).lower().replace("__", "."): value
        for name, value in os.environ.items()
        if name.startswith(ENVIRONMENT_PREFIX)
    }
    for layer in (environment, flags):
        if "bind" in layer or "connect" in layer:  # they are one choice, so either replaces both
            values.pop("bind", None)
            values.pop("connect", None)
        for key, value in layer.items():
            table, _, name = key.rpartition(".")
            if table and not isinstance(values.get(table), dict):
                values[table] = {}
            (values[table] if table else values)[name] = value
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise UserError(_explain(error, file, environment, flags)) from None


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"{file} is not valid TOML: {error}") from None


def _explain(
    error: ValidationError, file: Path | None, environment: Mapping[str, object], flags: Mapping[str, object]
) -> str:
    problem = error.errors()[0]
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    where = (
        "" if key in flags else " in the environment" if key in environment else f" in {file}" * bool(file)
    )
    if problem["type"] != "extra_forbidden":
        reason = problem["msg"].removeprefix("Value error, ")
        given = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r})"
        return f"{key or 'the configuration'}{where}: {reason[0].lower()}{reason[1:]}{given}"
    known = []
    for name, value in Config().model_dump(by_alias=True).items():
        known += [name, *(f"{name}.{inner}" for inner in value)] if isinstance(value, dict) else [name]
    close = difflib.get_close_matches(key.lower(), known, n=1)
    return f"unknown setting {key!r}{where}" + (f"; did you mean {close[0]!r}?" if close else "")
