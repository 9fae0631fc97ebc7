"""Bridges a Franka arm to a local device port, under Cartesian impedance control.

Poses and forces are in the arm's base frame. This has been tried against a simulator, never on an arm.
"""

import argparse
import math
import signal
import sys
from typing import Any

from a2hapd.devices.port import Command, RobotClient
from a2hapd.units import TICK_S

try:
    import franky
except ImportError:
    sys.exit("error: the Franka bridge needs franky-control: pip install 'a2hapd[franka]'")

_TURN_STIFFNESS_N_M_RAD = 30.0
_POSTURE_STIFFNESS_N_M_RAD = 10.0  # keeps the elbow from drifting
_MAX_STIFFNESS_N_M = 3000.0
_GRASP_BELOW_M, _RELEASE_ABOVE_M = 0.02, 0.03
_GRIPPER_SPEED_M_S = 0.1
_GRASP_FORCE_N = 30.0
_FAULTS = (
    OSError,
    franky.CommandException,
    franky.ControlException,
    franky.GripperException,
    franky.IncompatibleVersionException,
    franky.InvalidOperationException,
    franky.ModelException,
    franky.NetworkException,
    franky.ProtocolException,
    franky.RealtimeException,
)


class Gripper:
    """The Franka Hand cannot follow a stream, and hangs on a move that is blocked: so it grasps or opens."""

    def __init__(self, host: str) -> None:
        self._hand = franky.Gripper(host)
        self._widest_m = float(self._hand.max_width)
        self.opening_m = 0.0 if self._hand.is_grasped else float(self._hand.width)
        self._grasping = self.opening_m < _GRASP_BELOW_M
        self._move: Any = None

    def follow(self, opening_m: float) -> None:
        self.opening_m = opening_m
        grasp = opening_m < (_RELEASE_ABOVE_M if self._grasping else _GRASP_BELOW_M)
        if grasp == self._grasping or (self._move and not self._move.wait(0)):
            return
        self._grasping = grasp
        if grasp:  # an object of any width counts as grasped
            any_m = self._widest_m
            self._move = self._hand.grasp_async(0.0, _GRIPPER_SPEED_M_S, _GRASP_FORCE_N, any_m, any_m)
        else:
            self._move = self._hand.move_async(self._widest_m, _GRIPPER_SPEED_M_S)


def serve(port: RobotClient, arguments: argparse.Namespace) -> None:
    realtime = franky.RealtimeConfig.Ignore if arguments.no_realtime else franky.RealtimeConfig.Enforce
    arm = franky.Robot(arguments.host, realtime_config=realtime)
    gripper = Gripper(arguments.host) if arguments.gripper else None
    # The arm's documentation counts a force that the arm applies as positive: the opposite of a2hapd's.
    sign = 1.0 if arguments.flip_force else -1.0
    with franky.CartesianImpedanceTracker(
        arm,
        translational_stiffness=arguments.stiffness_n_m,
        rotational_stiffness=_TURN_STIFFNESS_N_M_RAD,
        translational_error_clip=[arguments.max_pull_n / arguments.stiffness_n_m] * 3,
        posture_task=franky.PostureTask(arm.state.q, _POSTURE_STIFFNESS_N_M_RAD),
        period=TICK_S,
    ) as tracker:
        while tracker.tick():
            state = arm.state
            x, y, z, w = state.O_T_EE.quaternion
            opening_m = gripper.opening_m if gripper else 0.0
            pose = Command(state.O_T_EE.translation, orientation=(w, x, y, z), gripper_m=opening_m)
            target = port.exchange(pose, sign * state.O_F_ext_hat_K[:3])
            w, x, y, z = target.orientation
            tracker.set_target(
                franky.Affine(target.position_m, (x, y, z, w)), franky.Twist(target.velocity_m_s)
            )
            if gripper:
                gripper.follow(target.gripper_m)
    sys.exit("error: the arm left impedance control")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m a2hapd.devices.franka", description=__doc__)
    add = parser.add_argument
    add("host", help="the arm's address")
    add("port", help="the PATH in the teleoperator's --device port:PATH")
    add("--stiffness-n-m", type=float, default=1000.0, metavar="K", help="of the spring (default 1000)")
    add("--max-pull-n", type=float, default=20.0, metavar="F", help="the spring's, on each axis (default 20)")
    add("--gripper", action="store_true", help="drive the Franka Hand too")
    add("--flip-force", action="store_true", help="for an arm whose force has the other sign")
    add("--no-realtime", action="store_true", help="run without a real-time kernel, as with a simulator")
    arguments = parser.parse_args()
    if not 0 < arguments.stiffness_n_m <= _MAX_STIFFNESS_N_M:
        parser.error(f"--stiffness-n-m must be above 0 and at most {_MAX_STIFFNESS_N_M:g}")
    if not 0 < arguments.max_pull_n < math.inf:
        parser.error("--max-pull-n must be a positive number")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # either signal brings the arm to rest
    try:
        with RobotClient(arguments.port) as port:
            serve(port, arguments)
    except KeyboardInterrupt:
        pass
    except _FAULTS as error:
        sys.exit(f"error: {' '.join(str(error).split())}")


if __name__ == "__main__":
    main()
