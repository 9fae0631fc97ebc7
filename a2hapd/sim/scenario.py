"""What one simulation runs."""

from dataclasses import dataclass, field
from typing import Literal

from a2hapd.protocol.settings import EndpointSettings
from a2hapd.ran.settings import Profile
from a2hapd.traces.trace import Trace


@dataclass(frozen=True)
class Scenario:
    """With the same scenario, every run on every machine gives the same outcome."""

    traces: tuple[Trace, ...]
    settings: EndpointSettings
    profile: Profile = field(default_factory=Profile)
    users: int = 1
    ticks: int | None = None  # for each user; None: as long as the traces, which one user plays one by one
    seed: int = 0
    together: bool = False  # all start at the first row in the same tick, so their bursts coincide
    ideal: bool = False  # the receiver is told which case of Eq. 9 holds, as the paper assumes
    score: Literal["bound", "paper"] = "bound"  # which reliability has to meet the target

    @property
    def ticks_per_user(self) -> int:
        return self.ticks or sum(map(len, self.traces))
