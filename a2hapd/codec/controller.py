"""The paper's PI controller (Eq. 5–8), made fit to run for weeks.

Reliability is taken over the last second, since a cumulative one never forgets. The error is in
units of the permitted failure rate, and clamped. The integral is clamped too, and dropped once the
target is met: gone negative, it would reverse the direction that Eq. 5 chose. At the target a user
fails once in 100 s, so one failure moves λ by only 2%, which 100 s without any take back.
"""

from typing import Annotated

from a2hapd.codec.settings import A2hapSettings
from a2hapd.compiled import Ints, Struct, kernel
from a2hapd.units import TARGET_RELIABILITY
from a2hapd.vectors import clamp

PERIOD_TICKS = 100
WINDOW_PERIODS = 10
PROPORTIONAL_GAIN = 2e-5  # like the next, in units of λ's starting value
INTEGRAL_GAIN = 1e-6
MAX_ERROR = 500.0
MAX_INTEGRAL = 10_000.0
RANGE = 4.0  # λ stays within this factor of where it started, and σ_b falls by no more
RETURN_PER_PERIOD = 0.1


class Controller(Struct):
    decay_per_tick: float  # λ
    sigma_base_n: float  # σ_b
    initial_decay_per_tick: float
    initial_sigma_base_n: float
    eta: float  # η
    estimation_failures: Annotated[Ints, WINDOW_PERIODS]  # E_est: those that sending more would have spared
    congestion_failures: Annotated[Ints, WINDOW_PERIODS]  # E_cong
    integral: float
    ticks: int


def configure_controller(controller: Controller, settings: A2hapSettings) -> None:
    controller.decay_per_tick = controller.initial_decay_per_tick = settings.decay_per_tick
    controller.sigma_base_n = controller.initial_sigma_base_n = settings.sigma_base_n
    controller.eta = settings.sigma_reach_n / settings.decay_per_tick


@kernel
def direction(error: float, estimation_failures: int, congestion_failures: int) -> int:
    """Eq. 5."""
    if error < 0 or estimation_failures < congestion_failures:
        return -1
    return 1 if estimation_failures > congestion_failures else 0


@kernel
def adjust(controller: Controller, error: float, sign: int) -> None:
    """Eq. 6–8, for one period."""
    initial, decay = controller.initial_decay_per_tick, controller.decay_per_tick
    controller.integral = min(controller.integral + error, MAX_INTEGRAL) if error > 0 else 0.0
    step = initial * (PROPORTIONAL_GAIN * abs(error) + INTEGRAL_GAIN * controller.integral) * sign
    if error < 0:  # Meeting the target is no reason to stay more relaxed than the tuned start.
        step = max(step, min(initial - decay, RETURN_PER_PERIOD * initial))
    controller.decay_per_tick = clamp(decay + step, initial / RANGE, initial * RANGE)
    sigma_base_n = controller.initial_sigma_base_n - controller.eta * (controller.decay_per_tick - initial)
    controller.sigma_base_n = max(sigma_base_n, controller.initial_sigma_base_n / RANGE)


@kernel
def observe_outcome(controller: Controller, failed: bool, congested: bool) -> None:
    """Count one played tick."""
    period = controller.ticks // PERIOD_TICKS % WINDOW_PERIODS
    controller.congestion_failures[period] += failed and congested
    controller.estimation_failures[period] += failed and not congested
    controller.ticks += 1
    if controller.ticks % PERIOD_TICKS == 0:
        estimation, congestion = controller.estimation_failures.sum(), controller.congestion_failures.sum()
        failure_rate = (estimation + congestion) / (WINDOW_PERIODS * PERIOD_TICKS)
        error = min(failure_rate / (1 - TARGET_RELIABILITY) - 1, MAX_ERROR)
        adjust(controller, error, direction(error, estimation, congestion))
        oldest = (period + 1) % WINDOW_PERIODS
        controller.estimation_failures[oldest] = controller.congestion_failures[oldest] = 0
