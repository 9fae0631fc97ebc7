"""What a daemon needs of a device. A class need not inherit from these: having the members is enough.

Units are SI. A command is `COMMAND_SIZE` floats at the offsets in `a2hapd.units`: position (m),
velocity (m/s), orientation (unit quaternion w, x, y, z; all zero for none), gripper opening (m) and
buttons (a bit mask).

Each device speaks in one fixed, right-handed frame of its own, for motion and force alike. The
operator's mapping settings turn the handle's frame into the robot's.

Force (N) is the force on the robot's tool from the environment, and the hand is shown it unchanged.
A tool that is pressed down on a table reports an upward force, and the handle pushes the hand up.

`read`, `write` and `step` run inside the 1 ms tick, so they must not block or keep their arrays.
"""

from typing import Protocol

from a2hapd.compiled import Floats
from a2hapd.traces.trace import Trace


class OperatorDevice(Protocol):
    """The handle that a person holds."""

    trace: Trace | None  # None for a live device
    # What the hardware can safely show. A live device must declare both.
    max_force_n: float | None
    max_slew_n_per_ms: float | None

    def read(self, tick: int, command: Floats) -> None:
        """Fill all of `command`. Ticks below 0 are link set-up. NaN means "no command": the robot stops."""

    def write(self, force_n: Floats) -> None:
        """Push on the hand with this force, which has passed the safety stage."""

    def close(self) -> None:
        """Leave the hardware safe: no force."""


class RobotDevice(Protocol):
    """The robot, with its force sensor."""

    trace: Trace | None  # None for a live device

    def step(self, tick: int, target: Floats, force_n: Floats) -> None:
        """Move toward `target`, a command that has passed the safety stage, and fill `force_n`.

        A tick may repeat or skip. NaN means "no measurement": the operator's force fades out.
        """

    def pose(self) -> Floats | None:
        """Where the tool is now, as a command; None for a trace. Motion starts from here."""

    def close(self) -> None:
        """Leave the hardware safe: holding still."""
