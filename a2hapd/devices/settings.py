"""How a handle's motion becomes a robot's, and a sensor's force a handle's."""

from pydantic import Field

from a2hapd.settings import Section


class MappingSettings(Section):
    """The operator reads the first three, the teleoperator the last two, so both may share one file."""

    motion_scale: float = Field(
        1.0, ge=1e-3, le=100, description="The robot's motion per unit of the hand's."
    )
    rotation_deg: tuple[float, float, float] = Field(
        (0.0, 0.0, 0.0),
        description="Turns the handle's motion into the robot's: about the fixed x, then y, then z axis.",
    )
    clutch_button: int | None = Field(
        None, ge=0, le=30, description="While this button is held, the robot stays and the force is off."
    )
    force_scale: float = Field(1.0, gt=0, le=1000, description="The force shown per newton measured.")
    tare_ms: int = Field(
        0, ge=0, le=5000, description="At the start, average the sensor for this long and call that zero."
    )
