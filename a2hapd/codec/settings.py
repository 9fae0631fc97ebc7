"""What the codec sends and shows."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from a2hapd.settings import Section


class A2hapSettings(Section):
    """Where the threshold of Eq. 2 starts; the controller moves it from there."""

    sigma_base_n: float = Field(0.002, gt=0, le=10, description="σ_b: the threshold right after an update")
    decay_per_tick: float = Field(0.01, gt=0, le=1, description="λ: how fast the threshold decays")
    sigma_reach_n: float = Field(
        default=0.1, ge=0, le=10, description="η × λ: what σ_b gains as λ falls to 0"
    )


class CodecSettings(Section):
    policy: Literal["bounded", "a2hap", "xhap", "jnd", "every-sample"] = Field(
        "bounded", description="when the teleoperator sends force"
    )
    estimator: Literal["varxhap", "linear", "hold"] = Field(
        "varxhap", description="what predicts the force between updates"
    )
    engine: Literal["compiled", "torchscript"] = Field(
        "compiled", description="what runs VarxHAP; both give identical bits"
    )
    model: Path | None = Field(None, description="a model from 'a2hapd train', in place of the shipped one")
    weber: float = Field(0.1, ge=0, le=1, description="the bound is max(0.1 N, weber × shown force)")
    kappa: float = Field(0.1, ge=0, le=1, description="the deadband of jnd, xhap and a2hap")
    protection: Literal["auto", "off"] = Field(
        "auto", description="send early and in copies as loss demands; off sends once, at the bound"
    )
    sigma_per_tick: float = Field(
        default=0.25, ge=0, le=10, description="protection expects the error to grow by this much of σ̂ a tick"
    )
    max_silence_ms: int = Field(50, ge=0, le=1000, description="the heartbeat's interval; 0 for none")
    a2hap: A2hapSettings = Field(default_factory=A2hapSettings)

    @property
    def estimator_in_use(self) -> str:
        """Policies that never show an estimate do not pay for one."""
        return "hold" if self.policy in ("jnd", "every-sample") else self.estimator

    @property
    def model_in_use(self) -> Path | None:
        return self.model if self.estimator_in_use == self.estimator else None
