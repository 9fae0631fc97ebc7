import numpy as np
import pytest

from a2hapd.devices.mapping import map_operator_device, map_robot_device
from a2hapd.devices.registry import open_robot_device
from a2hapd.devices.settings import MappingSettings
from a2hapd.devices.wall import Wall
from a2hapd.errors import UserError
from a2hapd.units import BUTTONS, COMMAND_SIZE


class Handle:
    trace, max_force_n, max_slew_n_per_ms = None, 3.3, 1.0

    def __init__(self):
        self.command = np.zeros(COMMAND_SIZE)

    def read(self, tick, command):
        command[:] = self.command

    def write(self, force_n):
        self.force_n = force_n.copy()


class BiasedWall(Wall):
    bias_n = (0.5, -1.0, 9.0)

    def step(self, tick, target, force_n):
        super().step(tick, target, force_n)
        force_n += self.bias_n if tick != -3 else np.nan


def read(device):
    command = np.zeros(COMMAND_SIZE)
    device.read(0, command)
    return command


def test_default_settings_wrap_nothing():
    handle, wall = Handle(), Wall()
    assert map_operator_device(handle, MappingSettings()) is handle
    assert map_robot_device(wall, MappingSettings()) is wall


def test_motion_is_turned_and_scaled_and_force_only_turned_back():
    handle = Handle()
    mapped = map_operator_device(handle, MappingSettings(motion_scale=2, rotation_deg=(90, 0, 90)))
    handle.command[:] = 1, 2, 3, 4, 5, 6, 0.6, 0.8, 0, 0, 0.03, 5
    assert read(mapped) == pytest.approx([6, 2, 4, 12, 8, 10, 0.6, 0, 0.8, 0, 0.03, 5])
    mapped.write(np.array([3.0, 1, 2]))
    assert handle.force_n == pytest.approx([1, 2, 3])
    assert (mapped.max_force_n, mapped.max_slew_n_per_ms) == (3.3, 1)


def test_a_clutch_sends_no_command_and_then_carries_on_from_where_it_was():
    handle = Handle()
    mapped = map_operator_device(handle, MappingSettings(clutch_button=1))
    sent = []
    for x_m, buttons in [(0.1, 1), (0.2, 2), (0.5, 3), (np.nan, 0), (0.6, 0), (0.7, 0)]:
        handle.command[0], handle.command[BUTTONS] = x_m, buttons
        sent.append(read(mapped)[0])
    np.testing.assert_allclose(sent, [0.1, np.nan, np.nan, np.nan, 0.1, 0.2])


def test_the_sensor_is_tared_then_scaled():
    robot = map_robot_device(BiasedWall(), MappingSettings(tare_ms=5, force_scale=0.5))
    target, force_n = robot.pose(), np.zeros(3)
    target[2] = -0.011
    robot.step(0, target, force_n)
    assert force_n == pytest.approx([0, 0, 1])


def test_a_dead_sensor_or_a_trace_cannot_be_tared():
    dead = BiasedWall()
    dead.bias_n = np.nan
    with pytest.raises(UserError, match="no reading"):
        map_robot_device(dead, MappingSettings(tare_ms=5))
    with pytest.raises(UserError, match="live robot"):
        map_robot_device(open_robot_device(None), MappingSettings(tare_ms=5))
