"""How the link is timed."""

from typing import Self

from pydantic import Field, model_validator

from a2hapd.codec.settings import CodecSettings
from a2hapd.safety.settings import PassivitySettings, SafetySettings

MAX_DELAY_TICKS = 500  # the longest round trip that is played; the logs and rings are sized for it


class EndpointSettings(CodecSettings):
    """All that an endpoint needs, in real or virtual time."""

    playout_delay_ms: int | None = Field(
        None,
        ge=1,
        le=MAX_DELAY_TICKS,
        description="a fixed delay from command to force, in place of one that follows the link",
    )
    lead: bool = Field(False, description="show the force predicted for now, not for a round trip ago")
    safety: SafetySettings = Field(default_factory=SafetySettings)
    passivity: PassivitySettings = Field(default_factory=PassivitySettings)

    @model_validator(mode="after")
    def _lead_needs_varxhap(self) -> Self:
        if self.lead and self.estimator_in_use != "varxhap":
            other = f"estimator {self.estimator}" if self.estimator != "varxhap" else f"policy {self.policy}"
            raise ValueError(f"--lead predicts with VarxHAP, which {other} does not run")
        return self
