"""The limits of both safety stages, and passivity control's settings."""

from typing import Self

from pydantic import Field, model_validator

from a2hapd.errors import UserError
from a2hapd.settings import Section

Point = tuple[float, float, float]


class SafetySettings(Section):
    max_force_n: float = Field(40.0, gt=0, le=10_000, description="Largest force that is output.")
    max_slew_n_per_ms: float = Field(
        3.0, gt=0, le=10_000, description="Largest change of the output from one tick to the next."
    )
    max_estimate_distance_n: float = Field(
        10.0, ge=0, le=10_000, description="How far an estimate may stray from the last update."
    )
    fade_after_ms: int = Field(120, ge=2, le=1000, description="Silence after which the output fades.")
    fade_ms: int = Field(40, ge=1, le=1000, description="How long the fade to zero takes.")
    ramp_ms: int = Field(100, ge=1, le=10_000, description="How long the force takes to come back in.")

    max_speed_m_s: float = Field(0.5, gt=0, le=100, description="Fastest motion of the robot's target.")
    max_acceleration_m_s2: float = Field(
        50.0, gt=0, le=100_000, description="Largest acceleration of the robot's target along each axis."
    )
    stop_after_ms: int = Field(
        20, ge=1, le=1000, description="Time without commands after which the robot is stopped."
    )
    stop_deceleration_m_s2: float = Field(
        10.0, gt=0, le=100_000, description="How hard that stop brakes, within the acceleration limit."
    )
    max_jump_m: float = Field(
        0.02, gt=0, le=1000, description="A command that jumps further than this is not followed."
    )
    reach_m: float = Field(
        0.3,
        gt=0,
        le=1000,
        description="With no workspace set: how far the robot may go from its start along each axis.",
    )
    workspace_m: tuple[Point, Point] | None = Field(
        None, description="The lowest and the highest corner of the robot's box, in its own frame."
    )
    max_turn_rad_s: float = Field(1.5, gt=0, le=100, description="Fastest turn of the robot's target.")
    max_gripper_speed_m_s: float = Field(0.1, gt=0, le=100, description="Fastest change of the opening.")

    @model_validator(mode="after")
    def _corners_are_in_order(self) -> Self:
        if self.workspace_m and any(low > high for low, high in zip(*self.workspace_m, strict=True)):
            raise ValueError("workspace_m must give the lowest corner first, then the highest")
        return self

    def for_device(self, max_force_n: float | None, max_slew_n_per_ms: float | None) -> Self:
        """These settings, tightened to the limits that a device declares."""
        declared = {"max_force_n": max_force_n, "max_slew_n_per_ms": max_slew_n_per_ms}
        for name, limit in declared.items():
            if limit is not None and not limit > 0:
                raise UserError(f"the device declares {name} = {limit}; it must be above zero")
        stricter = {name: min(limit, getattr(self, name)) for name, limit in declared.items() if limit}
        return self.model_copy(update=stricter)

    def check_heartbeat(self, heartbeat_ticks: int) -> None:
        if heartbeat_ticks >= self.fade_after_ms:
            raise UserError(
                f"--max-silence-ms {heartbeat_ticks} would let the force fade on a healthy link: "
                f"it must be under safety.fade_after_ms ({self.fade_after_ms})"
            )


class PassivitySettings(Section):
    enabled: bool | None = Field(
        None, description="Passivity control. Unset: on with any device that is not a trace."
    )
    max_stiffness_n_per_m: float = Field(
        4000.0, ge=1, le=1e6, description="The stiffest wall that the handle can render without buzzing."
    )
    max_damping_n_s_per_m: float = Field(120.0, ge=0, le=10_000, description="The damper at its strongest.")
    credit_j: float = Field(
        0.001, ge=0, le=1, description="Energy that the handle may give out beyond what a spring has stored."
    )

    def for_device(self, live: bool) -> Self | None:
        """What `configure_force_stage` takes: these settings, or None where the control is off."""
        return self if (live if self.enabled is None else self.enabled) else None
