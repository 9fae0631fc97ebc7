"""One tick of the lock-step computation: `begin_tick`, then `take_update` if the tick has one."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from a2hapd.codec.predictor import Model, Predictor, Update, apply_update, predict
from a2hapd.codec.rules import BOUNDED, EVERY_SAMPLE, JND, Rules
from a2hapd.compiled import Floats, Struct, Vector, kernel
from a2hapd.units import FORCE_STEPS_PER_N
from a2hapd.vectors import copy, distance, fill, norm


class State(Struct):
    """Everything that decides the shown force. Two sides in lock-step hold the same bytes."""

    predictor: Predictor
    reference_n: Vector  # the last update's force
    silence_ticks: int  # since that update: m of Eq. 2


@kernel
def leaves_deadband(force_n: Floats, reference_n: Floats, kappa: float) -> bool:
    """Eq. 1, but an unchanged force never counts: at a reference of zero the equation always holds."""
    deviation_n = distance(force_n, reference_n)
    return deviation_n >= kappa * norm(reference_n) and deviation_n > 0


@kernel
def begin_tick(state: State, rules: Rules, model: Model, command: NDArray[np.int32]) -> None:
    """Predict, and set the shown force to what it is if no update comes."""
    predict(state.predictor, model, command)
    state.silence_ticks += 1
    # A receiver cannot tell Eq. 9's cases apart, so it asks Eq. 1 of the estimate instead.
    show_without_update(state, rules, state.predictor.estimate_n)


@kernel
def show_without_update(state: State, rules: Rules, judged_n: Floats) -> None:
    """Eq. 9: hold while `judged_n` is inside the deadband, else estimate. Other policies do only one."""
    if rules.policy == JND or rules.policy == EVERY_SAMPLE:
        estimates = False
    else:
        estimates = rules.policy == BOUNDED or leaves_deadband(judged_n, state.reference_n, rules.kappa)
    copy(state.predictor.estimate_n if estimates else state.reference_n, state.predictor.shown_n)


@kernel
def take_update(state: State, model: Model, update: Update) -> None:
    apply_update(state.predictor, model, update)
    for axis in range(3):
        state.reference_n[axis] = update.words[axis] / FORCE_STEPS_PER_N
    copy(state.reference_n, state.predictor.shown_n)
    state.silence_ticks = 0


@intrinsic  # type: ignore[untyped-decorator]
def _words(_typing_context: Any, state: Any) -> Any:
    """A record's memory as an array, which numba offers no plainer way to get."""
    array_type = numba.uint64[::1]

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        count, stride = (context.get_constant(numba.intp, n) for n in (state.size // 8, 8))
        data = builder.bitcast(arguments[0], array.data.type)
        context.populate_array(
            array, data=data, shape=[count], strides=[stride], itemsize=stride, meminfo=None
        )
        return array._getvalue()

    return array_type(state), generate


@kernel
def reset(state: State) -> None:
    """Return to the state that both sides know without being told."""
    fill(_words(state), 0)


@kernel
def digest(state: State) -> int:
    """32 bits that change with any bit of the state. It detects faults; the channel deals with forgery."""
    mixed = np.uint64(0)
    for word in _words(state):
        mixed = (mixed ^ word) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return int(np.int64(mixed & np.uint64(0xFFFFFFFF)))
