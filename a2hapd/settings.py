"""The base of every table in the configuration."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
