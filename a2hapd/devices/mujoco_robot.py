"""`--device mujoco:SCENE`: a simulated tool under Cartesian impedance control, with a force sensor.

The tool is a small ball that starts at the scene's origin, with z up. It moves but does not turn.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np

from a2hapd.compiled import Floats
from a2hapd.errors import UserError
from a2hapd.traces.trace import Trace
from a2hapd.units import COMMAND_SIZE, ORIENTATION, POSITION, TICK_S, VELOCITY

os.environ.setdefault("MUJOCO_GL", "disable")  # nothing is drawn, so load no graphics library
try:
    import mujoco
except ImportError as error:
    raise UserError("the mujoco device needs MuJoCo: pip install 'a2hapd[mujoco]'") from error

SCENES = Path(__file__).with_name("scenes")
_TOOL = Path(__file__).with_name("mujoco_tool.xml")
_UNSTABLE = int(mujoco.mjtWarning.mjWARN_BADQACC)


class MujocoRobot:
    trace: Trace | None = None

    def __init__(self, scene: str) -> None:
        self.model = model = _build(_find(scene))
        self.data = data = mujoco.MjData(model)
        # The tool is added last, so it ends each of these arrays.
        self._position_m, self._velocity_m_s = data.qpos[-3:], data.qvel[-3:]
        self._pull_m, self._sensor_n = data.ctrl[-3:], data.sensordata[-3:]
        # The sensor gives the wrist's force on the tip, which also carries the tip's weight.
        self._weight_n = -model.body("a2hapd/tip").mass * model.opt.gravity
        self._lead_s = model.actuator_biasprm[-3:, 2] / model.actuator_biasprm[-3:, 1]  # damping / stiffness
        self._warnings = data.warning.number
        mujoco.mj_forward(model, data)

    def step(self, tick: int, target: Floats, force_n: Floats) -> None:
        """Each call is 1 ms of the scene, whatever the tick: the target too moves once a call."""
        # Aiming ahead makes the damper act on the velocity's error.
        np.multiply(target[VELOCITY:ORIENTATION], self._lead_s, self._pull_m)
        self._pull_m += target[POSITION:VELOCITY]
        mujoco.mj_step(self.model, self.data)
        if self._warnings[_UNSTABLE]:  # MuJoCo has reset the scene, so the tool has jumped
            raise UserError("the MuJoCo scene became unstable; it must be stable at a step of 1 ms")
        np.subtract(self._weight_n, self._sensor_n, force_n)

    def pose(self) -> Floats:
        pose = np.zeros(COMMAND_SIZE)
        pose[POSITION:VELOCITY], pose[VELOCITY:ORIENTATION] = self._position_m, self._velocity_m_s
        return pose

    def close(self) -> None:
        """The scene moves only when stepped."""


def _find(scene: str) -> Path:
    built_in = {path.stem: path for path in sorted(SCENES.glob("*.xml"))}
    path = built_in.get(scene, Path(scene).expanduser())
    if not path.is_file():
        raise UserError(
            f"there is no MuJoCo scene {scene!r}; give an MJCF file or one of {', '.join(built_in)}"
        )
    return path


def _build(path: Path) -> Any:
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        tool = mujoco.MjSpec.from_file(str(_TOOL))  # a file of its own, so the scene's defaults do not apply
        spec.worldbody.add_frame().attach_body(tool.body("wrist"), "a2hapd/", "")
        spec.option.timestep = TICK_S
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC  # friction that is the same in every direction
        return spec.compile()
    except ValueError as error:
        raise UserError(f"{path}: MuJoCo cannot load this scene: {' '.join(str(error).split())}") from error
