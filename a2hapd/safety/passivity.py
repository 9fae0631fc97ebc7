"""Time-domain passivity control: the handle gives back no more energy than the hand put in.

Delay turns a stiff wall into a source of energy. Three parts deal with that.

The observer keeps a *tank* of the energy that the real output has absorbed. It holds no more than a
soft spring could store at the present force, and nothing of what sliding friction burns.

The output is limited to sqrt(2 k tank). As the tank drains, the force falls just as a spring of
stiffness k would let it, so this needs no velocity, and one encoder count moves it by only k × count.

A force that is held back creeps up on a *loan*, so that a steady force is shown in the end. The loan
is the only energy that the handle creates, and it sets a damper, which repays it. The damper acts
through a spring, which smooths the encoder's steps, and dies away with the force, so it adds no drag.
"""

import math

from a2hapd.compiled import Floats, Struct, Vector, kernel
from a2hapd.safety.geometry import shorten
from a2hapd.safety.settings import PassivitySettings
from a2hapd.units import MAX_POSITION_M, TICK_S
from a2hapd.vectors import clamp, dot, norm

_SOFTEST_N_PER_M = 100.0  # a softer spring is not given all of its energy back
_CREEP_TICKS = 90
_MAX_CREEP_N = 0.025  # a tick
_FULL_LOAN_J = 0.006  # sets the strongest damper; more is not remembered
_REPAY_TICKS = 65
_DAMPER_SPRINGS = 5.0  # the damper's own spring, in multiples of k
_DRIFT_TICKS = 150
_RELEASE_TICKS = 85


class Passivity(Struct):
    enabled: bool
    stiffness_n_per_m: float
    max_damping_n_s_per_m: float
    credit_j: float

    tank_j: float
    loan_j: float
    tracking: bool
    position_m: Vector
    step_m: Vector
    drift_m: Vector  # the mean step of late
    recent_n: float  # the force's decaying peak
    damper_n: Vector


def configure_passivity(passivity: Passivity, settings: PassivitySettings) -> None:
    passivity.enabled = True
    passivity.stiffness_n_per_m = settings.max_stiffness_n_per_m
    passivity.max_damping_n_s_per_m = settings.max_damping_n_s_per_m
    passivity.tank_j = passivity.credit_j = settings.credit_j


@kernel
def keep_passive(passivity: Passivity, position_m: Floats, output_n: Floats, force_n: Floats) -> None:
    """Change `force_n`, the next output. `output_n` acted while the handle came to `position_m`."""
    _track(passivity, position_m)
    faded_n = passivity.recent_n * (1 - 1 / _RELEASE_TICKS)
    passivity.recent_n = max(norm(force_n), faded_n if faded_n > 1e-6 else 0.0)
    sliding = _sliding_share(passivity.drift_m, output_n)
    _observe(passivity, output_n, sliding)
    _damp(passivity, force_n, sliding)

    allowed_n = math.sqrt(2 * passivity.stiffness_n_per_m * passivity.tank_j)
    lacking_n = norm(force_n) - allowed_n
    if lacking_n > 0:
        allowed_n += min(lacking_n / _CREEP_TICKS, _MAX_CREEP_N)
        needed_j = allowed_n**2 / (2 * passivity.stiffness_n_per_m)
        passivity.loan_j += needed_j - passivity.tank_j
        passivity.tank_j = needed_j
        shorten(force_n, allowed_n)


@kernel
def _track(passivity: Passivity, position_m: Floats) -> None:
    known = norm(position_m) < 2 * MAX_POSITION_M  # false for NaN too
    for i in range(3):
        step_m = position_m[i] - passivity.position_m[i] if known and passivity.tracking else 0.0
        passivity.step_m[i], passivity.position_m[i] = step_m, position_m[i]
        drift_m = passivity.drift_m[i] + (step_m - passivity.drift_m[i]) / _DRIFT_TICKS
        passivity.drift_m[i] = drift_m if abs(drift_m) > 1e-15 else 0.0  # subnormal numbers are slow
    passivity.tracking = known


@kernel
def _sliding_share(drift_m: Floats, output_n: Floats) -> float:
    """0 for motion along the force, as into a spring; 1 from 45° across it, as over a surface."""
    scale = dot(drift_m, drift_m) * dot(output_n, output_n)
    return clamp(2 - 2 * dot(drift_m, output_n) ** 2 / scale, 0.0, 1.0) if scale > 0 else 0.0


@kernel
def _observe(passivity: Passivity, output_n: Floats, sliding: float) -> None:
    squared_n2, twice_k = dot(output_n, output_n), 2 * passivity.stiffness_n_per_m
    tank_j = passivity.tank_j - dot(output_n, passivity.step_m)
    friction_j = -sliding * dot(output_n, passivity.drift_m)
    tank_j -= max(min(friction_j, tank_j - squared_n2 / twice_k), 0.0)
    spare_j = tank_j - passivity.recent_n**2 / twice_k - passivity.credit_j
    # While sliding the damper stays on, or friction would pay for a bounce across the surface.
    repaid_j = (1 - sliding) * clamp(spare_j, 0.0, passivity.loan_j) / _REPAY_TICKS
    passivity.tank_j = clamp(tank_j - repaid_j, 0.0, passivity.credit_j + squared_n2 / (2 * _SOFTEST_N_PER_M))
    loan_j = min(passivity.loan_j - repaid_j + max(-tank_j, 0.0), _FULL_LOAN_J)
    passivity.loan_j = loan_j if loan_j > 1e-12 else 0.0


@kernel
def _damp(passivity: Passivity, force_n: Floats, sliding: float) -> None:
    """A damper behind a spring, by backward Euler. Steady sliding is not damped."""
    damping = passivity.max_damping_n_s_per_m * passivity.loan_j / _FULL_LOAN_J
    spring, damper_n = _DAMPER_SPRINGS * passivity.stiffness_n_per_m, passivity.damper_n
    kept = damping / (damping + spring * TICK_S)
    for i in range(3):
        pull_n = kept * (damper_n[i] - spring * (passivity.step_m[i] - sliding * passivity.drift_m[i]))
        damper_n[i] = pull_n if abs(pull_n) > 1e-9 else 0.0
    shorten(damper_n, passivity.recent_n)
    for i in range(3):
        force_n[i] += damper_n[i]
