"""The teleoperator's decision for a tick: how many copies of an update to send, if any."""

import math

from a2hapd.codec.controller import Controller, configure_controller
from a2hapd.codec.protection import Protection, copies_for
from a2hapd.codec.rules import A2HAP, BOUNDED, EVERY_SAMPLE, Rules
from a2hapd.codec.settings import CodecSettings
from a2hapd.codec.state import State, leaves_deadband
from a2hapd.compiled import Floats, Struct, kernel
from a2hapd.vectors import bound_n, distance

_EARLIEST = 0.5  # of the way to the bound: noise that is wider than that is not worth chasing
_UNSURE_MARGIN = 0.2  # of the bound, kept free while the operator's state is only guessed


class Gate(Struct):
    protection: Protection
    controller: Controller
    guards_loss: bool  # by sending early; under other policies, sending more does not make up for a loss
    sigma_per_tick: float
    last_error_n: float
    urgent: bool  # the operator is wrong now unless this update arrives


def configure_gate(gate: Gate, settings: CodecSettings, seed: int) -> None:
    configure_controller(gate.controller, settings.a2hap)
    gate.guards_loss = settings.policy == "bounded"
    gate.sigma_per_tick = settings.sigma_per_tick
    gate.protection.jitter_seed = seed * 7919 % 1_000_003


@kernel
def mean_sigma_n(sigma_n: Floats) -> float:
    """Eq. 4."""
    return float(sigma_n[0] + sigma_n[1] + sigma_n[2]) / 3


@kernel
def uncertainty_threshold_n(controller: Controller, estimations: int) -> float:
    """Eq. 2."""
    return controller.sigma_base_n * math.exp(-controller.decay_per_tick * estimations)


@kernel
def _protected_copies(gate: Gate, error_n: float, room_n: float, sigma_n: float, due: bool) -> int:
    """Send early where that leaves time for a second try, and in copies where it does not."""
    protection, controller = gate.protection, gate.controller
    caution = controller.decay_per_tick / controller.initial_decay_per_tick
    reach_n = caution * (max(error_n - gate.last_error_n, 0.0) + gate.sigma_per_tick * sigma_n)
    blind_ticks = max(protection.feedback_ticks - 1, 0)
    near = room_n < reach_n and error_n > _EARLIEST * (error_n + room_n)
    if not (due or (near and blind_ticks == 0 and not protection.congested)):
        return 0
    if room_n < 0:
        return copies_for(protection, 1.0 + blind_ticks)
    blind_reach_n = blind_ticks * reach_n
    return copies_for(protection, blind_ticks * blind_reach_n**2 / (blind_reach_n**2 + room_n**2 + 1e-12))


@kernel
def decide(gate: Gate, rules: Rules, state: State, true_n: Floats, forced: bool, unsure: bool) -> int:
    """`state` has begun the tick. `forced` asks for an update whatever the error."""
    shown_n, sigma_n = state.predictor.shown_n, mean_sigma_n(state.predictor.sigma_n)
    error_n, limit_n = distance(true_n, shown_n), bound_n(shown_n, rules.weber)
    due = forced or rules.policy == EVERY_SAMPLE or 0 < rules.heartbeat_ticks <= state.silence_ticks
    gate.urgent = rules.policy == BOUNDED and (forced or error_n > limit_n)
    if rules.policy != BOUNDED:
        noticeable = leaves_deadband(true_n, state.reference_n, rules.kappa)
        if noticeable and rules.policy == A2HAP:  # Eq. 3
            noticeable = sigma_n >= uncertainty_threshold_n(gate.controller, state.silence_ticks - 1)
        return int(due or noticeable)
    if not rules.protected:
        return int(due or gate.urgent)
    room_n = -1.0 if forced else limit_n * (1 - _UNSURE_MARGIN * unsure) - error_n
    copies = _protected_copies(gate, error_n, room_n, sigma_n, due or room_n < 0)
    gate.last_error_n = 0.0 if copies else error_n
    return copies
