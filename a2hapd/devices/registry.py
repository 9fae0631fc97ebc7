"""Turns `--device NAME[:ARGUMENT]` into a device: a built-in one, or a package's entry point.

Either way the name leads to a callable that takes ARGUMENT ("" if absent) and returns the device.
"""

import math
import pkgutil
from numbers import Real
from typing import Any, cast

from a2hapd.devices.interface import OperatorDevice, RobotDevice
from a2hapd.errors import UserError

# Imported only when chosen.
BUILT_IN = {
    "operator": {
        "hand": "a2hapd.devices.hand:open_hand",
        "scene": "a2hapd.devices.playback:open_scene_operator",
        "trace": "a2hapd.devices.playback:open_trace_operator",
        "port": "a2hapd.devices.port_devices:PortOperator",
    },
    "robot": {
        "scene": "a2hapd.devices.playback:open_scene_robot",
        "trace": "a2hapd.devices.playback:open_trace_robot",
        "wall": "a2hapd.devices.wall:open_wall",
        "port": "a2hapd.devices.port_devices:PortRobot",
        "mujoco": "a2hapd.devices.mujoco_robot:MujocoRobot",
    },
}
_LIMITS = ("max_force_n", "max_slew_n_per_ms")


def open_operator_device(spec: str | None) -> OperatorDevice:
    """None is the built-in scene."""
    device = _open("operator", spec, ("trace", "read", "write", "close"))
    if device.trace is None:
        for name in _LIMITS:
            limit = getattr(device, name, None)
            if not (isinstance(limit, Real) and 0 < float(limit) < math.inf):
                device.close()
                raise UserError(f"the device {spec!r} must declare {name} as a positive number, not {limit}")
    return cast(OperatorDevice, device)


def open_robot_device(spec: str | None) -> RobotDevice:
    """None is the built-in scene."""
    return cast(RobotDevice, _open("robot", spec, ("trace", "step", "pose", "close")))


def _open(side: str, spec: str | None, members: tuple[str, ...]) -> Any:
    name, _, argument = ("scene" if spec is None else spec).partition(":")
    reference = BUILT_IN[side].get(name) or _find_plug_in(side, name)
    try:
        factory = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError) as error:
        raise UserError(f"the {side} device {name!r} cannot be loaded: {error}") from error
    device = factory(argument)
    if missing := [member for member in members if not hasattr(device, member)]:
        if "close" not in missing:
            device.close()
        raise UserError(f"the {side} device {name!r} lacks {', '.join(missing)}")
    return device


def _find_plug_in(side: str, name: str) -> str:
    from importlib.metadata import entry_points  # slow, and built-in devices do without it

    plug_ins = {point.name: point.value for point in entry_points(group=f"a2hapd.{side}_devices")}
    if name not in plug_ins:
        known = ", ".join(sorted({*BUILT_IN[side], *plug_ins}))
        hint = f" (to play a file, write trace:{name})" if "." in name else ""
        raise UserError(f"there is no {side} device {name!r}; choose from {known}{hint}")
    return plug_ins[name]
