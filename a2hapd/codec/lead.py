"""The force for now, not for a round trip ago: the operator knows the commands that are in flight."""

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.predictor import Model, Predictor
from a2hapd.compiled import Struct, Vector, kernel
from a2hapd.vectors import copy


class Lead(Struct):
    force_n: Vector


@kernel
def look_ahead(
    lead: Lead, model: Model, predictor: Predictor, newest_command: NDArray[np.int32], horizon_ticks: int
) -> None:
    """Call once a tick, after the played tick has finished."""
    copy(predictor.shown_n, lead.force_n)
