"""Radio models that users write as a Python class, found through the entry point group `a2hapd.ran`."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Protocol

from a2hapd.errors import UserError
from a2hapd.ran.settings import MAX_BLOCKS, MAX_DELAY_MS

GROUP = "a2hapd.ran"
_LIMITS = {
    "bler": 1,
    "delay_ms": MAX_DELAY_MS,
    "capacity_blocks": MAX_BLOCKS,
    "background_blocks": MAX_BLOCKS,
}


class RadioPlugin(Protocol):
    """One is made for each direction, as `Class(direction, seed)`; direction is "uplink" or "downlink"."""

    def conditions(self, tick: int) -> Mapping[str, float]:
        """Any of bler, delay_ms, capacity_blocks and background_blocks. Ticks rise, and are asked early."""


def plugin_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


class Plugin:
    """A user's class, with its mistakes turned into clear errors."""

    def __init__(self, name: str, direction: str, seed: int) -> None:
        self._name = f"radio plug-in {name!r}"
        if name not in plugin_names():
            raise UserError(f"{self._name} is not installed: no such entry point in the group {GROUP}")
        try:
            self._plugin: RadioPlugin = entry_points(group=GROUP)[name].load()(direction, seed)
        except Exception as error:
            raise UserError(f"{self._name} failed to start: {error!r}") from error

    def conditions(self, tick: int) -> Mapping[str, float]:
        try:
            conditions = self._plugin.conditions(tick)
            wrong = [key for key, value in conditions.items() if not 0 <= value <= _LIMITS.get(key, -1)]
        except Exception as error:
            raise UserError(f"{self._name} failed at tick {tick}: {error!r}") from error
        if wrong:
            allowed = ", ".join(f"{key} (0 to {limit})" for key, limit in _LIMITS.items())
            raise UserError(f"{self._name} gave {wrong[0]} = {conditions[wrong[0]]}; it may give {allowed}")
        return conditions
