"""The operator's safety stage: from the force that the codec shows to the force that the device gets."""

import math

from a2hapd.compiled import Floats, Struct, Vector, kernel
from a2hapd.safety.geometry import keep_near, shorten
from a2hapd.safety.passivity import Passivity, configure_passivity, keep_passive
from a2hapd.safety.settings import PassivitySettings, SafetySettings
from a2hapd.vectors import copy, distance, fill, norm

FORCE_OFF = 0  # the output is zero
FORCE_RAMPING = 1
FORCE_ACTIVE = 2
FORCE_HOLDING = 3  # a heartbeat is overdue, so the output may not grow
FORCE_FADING = 4
FORCE_STATES = ("off", "ramping", "active", "holding", "fading")


class ForceStage(Struct):
    output_n: Vector
    state: int

    max_force_n: float
    max_step_n: float
    max_estimate_distance_n: float
    heartbeat_ticks: int
    fade_after_ticks: int
    fade_ticks: int
    ramp_ticks: int

    gain: float
    ceiling_n: float  # what the output may not exceed while news is overdue
    trusted_n: Vector  # the last finite force, within the limits
    next_n: Vector
    passivity: Passivity


def configure_force_stage(
    stage: ForceStage, safety: SafetySettings, passivity: PassivitySettings | None, heartbeat_ticks: int
) -> None:
    """`passivity` comes from `PassivitySettings.for_device`. With no heartbeat (0), silence means nothing."""
    safety.check_heartbeat(heartbeat_ticks)
    # A slow device gets no more force than it can shed between an overdue heartbeat and the fade's end.
    shedding_ticks = safety.fade_after_ms + safety.fade_ms - heartbeat_ticks
    stage.max_force_n = min(safety.max_force_n, safety.max_slew_n_per_ms * shedding_ticks)
    stage.max_step_n = safety.max_slew_n_per_ms
    stage.max_estimate_distance_n = safety.max_estimate_distance_n
    stage.heartbeat_ticks = heartbeat_ticks
    stage.fade_after_ticks = safety.fade_after_ms
    stage.fade_ticks = safety.fade_ms
    stage.ramp_ticks = safety.ramp_ms
    if passivity:
        configure_passivity(stage.passivity, passivity)


@kernel
def limit_force(
    stage: ForceStage,
    wanted_n: Floats,
    last_update_n: Floats,
    silence_ticks: int,
    link_usable: bool,
    command: Floats,
) -> bool:
    """Set `output_n` for this tick. True if it differs from `wanted_n`."""
    finite = math.isfinite(norm(wanted_n) + norm(last_update_n))
    if finite:
        copy(wanted_n, stage.trusted_n)
        keep_near(stage.trusted_n, last_update_n, stage.max_estimate_distance_n)
        shorten(stage.trusted_n, stage.max_force_n)
    _advance_state(stage, silence_ticks if stage.heartbeat_ticks else 0, link_usable and finite)

    force_n = stage.next_n
    for i in range(3):
        force_n[i] = stage.gain * stage.trusted_n[i]
    if stage.passivity.enabled:
        shorten(force_n, stage.ceiling_n)  # no loan for a force that will not be output
        keep_passive(stage.passivity, command, stage.output_n, force_n)
    shorten(force_n, stage.ceiling_n)
    keep_near(force_n, stage.output_n, stage.max_step_n)
    if norm(force_n) > stage.ceiling_n * (1 + 1e-12):
        # The slew limit is in the way: spend all of it on getting smaller.
        copy(stage.output_n, force_n)
        shorten(force_n, max(stage.ceiling_n, norm(force_n) - stage.max_step_n * (1 + 1e-12)))
    copy(force_n, stage.output_n)
    stage.ceiling_n = min(stage.ceiling_n, norm(force_n))
    return distance(force_n, wanted_n) != 0


@kernel
def _advance_state(stage: ForceStage, silence_ticks: int, usable: bool) -> None:
    if usable and silence_ticks <= stage.heartbeat_ticks:
        stage.gain = min(stage.gain + (1 + 1e-12) / stage.ramp_ticks, 1.0)
        stage.ceiling_n = stage.max_force_n
        stage.state = FORCE_ACTIVE if stage.gain == 1 else FORCE_RAMPING
        return
    stage.state = FORCE_HOLDING
    if not usable or silence_ticks > stage.fade_after_ticks:
        gain = max(stage.gain - (1 + 1e-12) / stage.fade_ticks, 0.0)
        stage.ceiling_n *= gain / stage.gain if gain else 0.0
        stage.gain = gain
        stage.state = FORCE_FADING if gain or norm(stage.output_n) > stage.max_step_n else FORCE_OFF
    ticks_left = max(stage.fade_after_ticks + stage.fade_ticks - silence_ticks, 0)
    stage.ceiling_n = min(stage.ceiling_n, stage.max_step_n * ticks_left)


@kernel
def restart_ramp(stage: ForceStage) -> None:
    """After a stall, in which the device's own watchdog will have dropped the force."""
    stage.gain = stage.ceiling_n = 0.0
    stage.state = FORCE_OFF
    fill(stage.output_n, 0.0)
