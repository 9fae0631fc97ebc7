"""The sender's side of the estimator: it sees every true sample, and says what it learned in each update."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.predictor import HOLD, Model, Predictor, Update, force_steps
from a2hapd.compiled import Floats, Ints, Struct, kernel


class Fitter(Struct):
    has_sent: bool
    age_ticks: int
    sent_steps: Annotated[Ints, 3]


@kernel
def observe(
    fitter: Fitter, model: Model, predictor: Predictor, command: NDArray[np.int32], true_n: Floats
) -> None:
    fitter.age_ticks += 1


@kernel
def compose_update(
    fitter: Fitter, model: Model, predictor: Predictor, true_n: Floats, update: Update
) -> None:
    for axis in range(3):
        update.words[axis] = force_steps(true_n[axis])
        update.words[3 + axis] = update.words[axis] - fitter.sent_steps[axis] if fitter.has_sent else 0
        fitter.sent_steps[axis] = update.words[axis]
    update.words[6] = fitter.age_ticks
    update.size = 3 if model.estimator == HOLD else 7
    fitter.has_sent = True
    fitter.age_ticks = 0
