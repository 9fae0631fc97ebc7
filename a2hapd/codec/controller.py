"""The paper's PI controller (Eq. 5–8), made fit to run for weeks.

Reliability is taken over a fading window, since a cumulative one never forgets. The error is in
units of the permitted failure rate, and clamped. The integral is clamped too, and the update's
magnitude is kept from going negative, which would reverse the direction that Eq. 5 chose.
"""

from a2hapd.codec.settings import A2hapSettings
from a2hapd.compiled import Struct, kernel
from a2hapd.units import TARGET_RELIABILITY
from a2hapd.vectors import clamp

PERIOD_TICKS = 100
WINDOW_TICKS = 10_000
PROPORTIONAL_GAIN = 0.002
INTEGRAL_GAIN = 0.0001
MAX_ERROR = 10.0
MAX_INTEGRAL = 100.0
RANGE = 4.0  # λ stays within this factor of where it started


class Controller(Struct):
    decay_per_tick: float  # λ
    sigma_base_n: float  # σ_b
    initial_decay_per_tick: float
    eta_n: float  # η
    estimation_failures: float  # E_est, in the window; block errors too call for sending more
    congestion_failures: float  # E_cong
    integral: float
    ticks: int


def configure_controller(controller: Controller, settings: A2hapSettings) -> None:
    controller.decay_per_tick = controller.initial_decay_per_tick = settings.decay_per_tick
    controller.sigma_base_n = settings.sigma_base_n
    controller.eta_n = settings.sigma_base_n / (RANGE * settings.decay_per_tick)  # keeps σ_b positive


@kernel
def direction(error: float, estimation_failures: float, congestion_failures: float) -> int:
    """Eq. 5."""
    if error < 0 or estimation_failures < congestion_failures:
        return -1
    return 1 if estimation_failures > congestion_failures else 0


@kernel
def adjust(controller: Controller, error: float) -> None:
    """Eq. 6–8, for one period's error."""
    controller.integral = clamp(controller.integral + error, 0.0, MAX_INTEGRAL)
    magnitude = PROPORTIONAL_GAIN * abs(error) + INTEGRAL_GAIN * controller.integral
    sign = direction(error, controller.estimation_failures, controller.congestion_failures)
    initial = controller.initial_decay_per_tick
    # Meeting the target is no reason to relax past the tuned start; only congestion is.
    lowest = min(initial, controller.decay_per_tick) if error < 0 else initial / RANGE
    decay_per_tick = clamp(controller.decay_per_tick + initial * magnitude * sign, lowest, initial * RANGE)
    controller.sigma_base_n -= controller.eta_n * (decay_per_tick - controller.decay_per_tick)
    controller.decay_per_tick = decay_per_tick


@kernel
def observe_outcome(controller: Controller, failed: bool, congested: bool) -> None:
    """Count one played tick."""
    controller.congestion_failures += failed and congested
    controller.estimation_failures += failed and not congested
    controller.ticks += 1
    if controller.ticks % PERIOD_TICKS == 0:
        failure_rate = (controller.estimation_failures + controller.congestion_failures) / WINDOW_TICKS
        adjust(controller, min(failure_rate / (1 - TARGET_RELIABILITY) - 1, MAX_ERROR))
        controller.estimation_failures *= 1 - PERIOD_TICKS / WINDOW_TICKS
        controller.congestion_failures *= 1 - PERIOD_TICKS / WINDOW_TICKS
