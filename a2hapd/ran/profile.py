"""Finds a profile by name: built in, a TOML file, or a plug-in."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from a2hapd.errors import UserError
from a2hapd.ran.plugin import plugin_names
from a2hapd.ran.settings import Profile

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "profiles").glob("*.toml"))}
DIRECTIONS = ("uplink", "downlink")
MAX_PROFILE_BYTES = 1 << 20

# Alternatives: naming one replaces whichever the base profile had.
_ALTERNATIVES = ({"jitter_ms", "delay_percentiles", "delay_histogram"}, {"capacity_blocks", "capacity_trace"})


def load_profile(name: str) -> Profile:
    if name in BUILT_IN or Path(name).is_file():
        return _read(BUILT_IN.get(name, Path(name)))
    if name in plugin_names():
        return Profile(plugin=name)
    known = ", ".join([*BUILT_IN, *plugin_names()])
    raise UserError(f"no radio profile or file named {name!r}; give a TOML file or one of {known}")


def change_profile(profile: Profile, tables: dict[str, Any], source: str = "radio profile") -> Profile:
    """`profile` with the settings in `both`, then those in `uplink` and `downlink`."""
    merged, tables = profile.model_dump(exclude_defaults=True), dict(tables)
    for name in ("both", *DIRECTIONS):
        table = tables.pop(name, {})
        if not isinstance(table, dict):
            raise UserError(f"{source}: {name} must be a table, as in [{name}]")
        replaced = {key for group in _ALTERNATIVES if group & table.keys() for key in group}
        for direction in DIRECTIONS if name == "both" else (name,):
            kept = {key: value for key, value in merged.get(direction, {}).items() if key not in replaced}
            merged[direction] = kept | table
    try:
        return Profile.model_validate(merged | tables)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "unknown setting" if first["type"] == "extra_forbidden" else first["msg"]
        place = ".".join(map(str, first["loc"]))
        raise UserError(f"{source}: {place}: {cause.removeprefix('Value error, ')}") from None


def _read(path: Path) -> Profile:
    if path.stat().st_size > MAX_PROFILE_BYTES:
        raise UserError(f"{path}: larger than {MAX_PROFILE_BYTES >> 20} MB, so not a radio profile")
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not a TOML radio profile: {error}") from None
    base = tables.pop("base", None)
    if base is not None and str(base) not in BUILT_IN:
        raise UserError(f"{path}: base must be one of {', '.join(BUILT_IN)}")
    for table in tables.values():
        for key in ("delay_histogram", "capacity_trace"):
            if isinstance(table, dict) and isinstance(table.get(key), str):
                table[key] = path.absolute().parent / table[key]
    return change_profile(load_profile(base) if base else Profile(), tables, str(path))
