"""Steps the estimator at 1 kHz to time this host. Paced, since a CPU that has slept is slower."""

import select
from contextlib import closing
from time import monotonic_ns

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.predictor import Model, Predictor, predict
from a2hapd.compiled import Array, Floats, allocate, kernel
from a2hapd.daemon.timer import Timer
from a2hapd.units import TICK_NS


@kernel
def _step(predictors: Array[Predictor], models: Array[Model], command: NDArray[np.int32]) -> None:
    predict(predictors[0], models[0], command)


class Probe:
    def __init__(self, models: Array[Model]) -> None:
        self._arguments = allocate(Predictor), models, np.zeros(6, np.int32)
        _step(*self._arguments)  # compiles

    def run(self, ticks: int) -> tuple[Floats, Floats]:
        """How late each tick began, and how long its step took, in µs."""
        times_ns = np.zeros((2, ticks))
        first_ns = monotonic_ns() + TICK_NS
        with closing(Timer()) as timer:
            for tick in range(ticks):
                timer.arm(due_ns := first_ns + tick * TICK_NS)
                select.select([timer], [], [])
                started_ns = monotonic_ns()
                _step(*self._arguments)
                times_ns[:, tick] = started_ns - due_ns, monotonic_ns() - started_ns
        return times_ns[0] / 1000, times_ns[1] / 1000
