"""Scaling, rotation, clutch and tare, as a wrapper around each side's device.

Each sits where it cannot undo a safety stage. Motion is mapped at the operator, before the robot's
limits; force is scaled at the robot, before the handle's limits. The link thus carries the robot's
metres and the handle's newtons, and after the force stage comes only a rotation, which changes
neither a force's size nor its work.

A driver wraps its device with `map_operator_device` or `map_robot_device`, and configures the
operator's endpoint with `fit_to_handle`.
"""

import math
import time
from typing import Annotated, Any, cast

import numpy as np

from a2hapd.compiled import Array, Floats, Struct, Vector, allocate, kernel
from a2hapd.devices.interface import OperatorDevice, RobotDevice
from a2hapd.devices.settings import MappingSettings
from a2hapd.errors import UserError
from a2hapd.protocol.settings import EndpointSettings
from a2hapd.traces.trace import Trace
from a2hapd.units import BUTTONS, COMMAND_SIZE, GRIPPER, ORIENTATION, TICK_S, VELOCITY
from a2hapd.vectors import all_finite, dot, fill


def fit_to_handle(
    settings: EndpointSettings, device: OperatorDevice, mapping: MappingSettings
) -> EndpointSettings:
    """`settings` within the device's own limits, and with passivity's in the metres that the link carries."""
    passivity, scale = settings.passivity, mapping.motion_scale
    scaled = {
        "max_stiffness_n_per_m": passivity.max_stiffness_n_per_m / scale,
        "max_damping_n_s_per_m": passivity.max_damping_n_s_per_m / scale,
        "credit_j": passivity.credit_j * scale,
    }
    safety = settings.safety.for_device(device.max_force_n, device.max_slew_n_per_ms)
    return settings.model_copy(update={"safety": safety, "passivity": passivity.model_copy(update=scaled)})


def map_operator_device(device: OperatorDevice, settings: MappingSettings) -> OperatorDevice:
    if settings.motion_scale == 1 and not any(settings.rotation_deg) and settings.clutch_button is None:
        return device
    return _MappedHandle(device, settings)


def map_robot_device(device: RobotDevice, settings: MappingSettings) -> RobotDevice:
    """Taring happens here, with the robot held still, and takes `tare_ms`."""
    if settings.force_scale == 1 and not settings.tare_ms:
        return device
    return _MappedSensor(device, settings)


class _Frame(Struct):
    rotation: Annotated[Floats, 3, 3]  # from the handle's axes to the robot's
    scale: float
    clutch_mask: int
    clutched: bool
    offset_m: Vector
    last_m: Vector  # the last position that was sent


@kernel
def _rotate(rotation: Floats, vector: Floats, scale: float) -> None:
    x, y, z = dot(rotation[0], vector), dot(rotation[1], vector), dot(rotation[2], vector)
    vector[0], vector[1], vector[2] = scale * x, scale * y, scale * z


@kernel
def _to_robot(frames: Array[_Frame], command: Floats) -> None:
    """A held clutch is "no command": the robot stops, the force fades, and both come back gently."""
    frame = frames[0]
    if not all_finite(command):
        return
    if int(command[BUTTONS]) & frame.clutch_mask:
        frame.clutched = True
        fill(command, math.nan)
        return
    _rotate(frame.rotation, command, frame.scale)
    _rotate(frame.rotation, command[VELOCITY:], frame.scale)
    _rotate(frame.rotation, command[ORIENTATION + 1 : GRIPPER], 1.0)  # a turn's axis; its angle stays
    for i in range(3):
        if frame.clutched:
            frame.offset_m[i] = frame.last_m[i] - command[i]
        frame.last_m[i] = command[i] = command[i] + frame.offset_m[i]
    frame.clutched = False


@kernel
def _to_handle(frames: Array[_Frame], force_n: Floats, turned_n: Floats) -> None:
    for i in range(3):
        turned_n[i] = dot(frames[0].rotation[:, i], force_n)


class _MappedHandle:
    def __init__(self, device: OperatorDevice, settings: MappingSettings) -> None:
        self._device, self.trace = device, device.trace
        self.max_force_n, self.max_slew_n_per_ms = device.max_force_n, device.max_slew_n_per_ms
        self._frames, self._turned_n = allocate(_Frame), np.zeros(3)
        frame = self._frames[0]
        frame.rotation[:], frame.scale = _rotation(*np.radians(settings.rotation_deg)), settings.motion_scale
        frame.clutch_mask = 0 if settings.clutch_button is None else 1 << settings.clutch_button
        _to_robot(self._frames, np.zeros(COMMAND_SIZE))  # loads the kernels before the first tick
        _to_handle(self._frames, np.zeros(3), self._turned_n)

    def read(self, tick: int, command: Floats) -> None:
        self._device.read(tick, command)
        _to_robot(self._frames, command)

    def write(self, force_n: Floats) -> None:
        _to_handle(self._frames, force_n, self._turned_n)
        self._device.write(self._turned_n)

    def close(self) -> None:
        self._device.close()


def _rotation(x_rad: float, y_rad: float, z_rad: float) -> Floats:
    rotation = np.eye(3)
    for plane, angle_rad in (([1, 2], x_rad), ([2, 0], y_rad), ([0, 1], z_rad)):
        cosine, sine = math.cos(angle_rad), math.sin(angle_rad)
        rotation[plane] = np.array([[cosine, -sine], [sine, cosine]]) @ rotation[plane]
    return rotation


@kernel
def _rescale(force_n: Floats, zero_n: Floats, scale: float) -> None:
    for i in range(3):
        force_n[i] = scale * (force_n[i] - zero_n[i])


class _MappedSensor:
    trace: Trace | None = None

    def __init__(self, device: RobotDevice, settings: MappingSettings) -> None:
        if device.trace is not None:  # the operator would score the link against the file's own force
            raise UserError("mapping.force_scale and mapping.tare_ms need a live robot, not a trace")
        self._device, self._scale = device, settings.force_scale
        self._zero_n = _measure_zero(device, settings.tare_ms) if settings.tare_ms else np.zeros(3)
        _rescale(np.zeros(3), self._zero_n, self._scale)  # loads the kernel before the first tick

    def step(self, tick: int, target: Floats, force_n: Floats) -> None:
        self._device.step(tick, target, force_n)
        _rescale(force_n, self._zero_n, self._scale)

    def pose(self) -> Floats | None:
        return self._device.pose()

    def close(self) -> None:
        self._device.close()


def _measure_zero(device: RobotDevice, ticks: int) -> Floats:
    still, readings_n = np.array(cast(Any, device.pose()), float), np.zeros((ticks, 3))
    if not np.isfinite(still).all():
        raise UserError("the robot reports a pose that is not finite")
    still[VELOCITY:ORIENTATION] = still[BUTTONS] = 0
    for tick in range(-ticks, 0):
        device.step(tick, still, readings_n[tick])
        time.sleep(TICK_S)
    readings_n = readings_n[np.isfinite(readings_n).all(axis=1)]
    if not len(readings_n):
        raise UserError(f"the force sensor gave no reading in {ticks} ms, so it cannot be tared")
    return cast(Floats, readings_n.mean(axis=0))
