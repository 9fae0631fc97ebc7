"""Synthetic runs: one to try the product with, and endless varied ones to train on."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from a2hapd.compiled import Array, Floats, allocate
from a2hapd.traces.gestures import BOX_X_M, Hand
from a2hapd.traces.physics import World, play
from a2hapd.traces.trace import Trace
from a2hapd.traces.velocity import derive_velocity
from a2hapd.units import POSITION_STEPS_PER_M, TICK_S

MAX_LAG_TICKS = 20

Ranges = dict[str, tuple[float, float]]


class Kind(NamedTuple):
    gesture: Callable[[Hand], None]
    ranges: Ranges  # of fields of `World`, each drawn log-uniformly


_HAND: Ranges = {"hand_kg": (0.4, 1.5), "hand_n_m": (250, 900)}
_HARD: Ranges = {
    "surface_n_m": (400, 8000),
    "surface_s_m": (0.3, 4),
    "friction": (0.1, 0.7),
    "stiction": (0.02, 0.25),
}
_SOFT: Ranges = _HARD | {"surface_n_m": (80, 900)}

KINDS = {
    "tap": Kind(Hand.tap, _HARD),
    "press": Kind(Hand.press, _HARD),
    "spring": Kind(Hand.tap, _SOFT | {"surface_s_m": (0.05, 0.5)}),
    "foam": Kind(
        Hand.press,
        _SOFT | {"hardening": (0.2, 1), "relaxing_share": (0.1, 0.5), "relaxation_per_s": (1, 15)},
    ),
    "button": Kind(Hand.tap, _SOFT | {"click_share": (0.3, 0.6), "click_depth_m": (0.002, 0.006)}),
    "drag": Kind(Hand.drag, _HARD),
    "texture": Kind(Hand.drag, _HARD | {"ridge_m": (3e-5, 2e-4), "ridge_rad_m": (300, 1500)}),
    "contour": Kind(Hand.drag, _HARD | {"curvature_per_m": (1, 6)}),
    "push": Kind(Hand.push, _HARD | {"box_kg": (0.2, 3), "box_friction_n": (0.8, 8)}),
    "stir": Kind(Hand.wave, {"fluid_n_s_m": (5, 60)}),
    "tether": Kind(Hand.wave, {"tether_n_m": (40, 400), "tether_slack_m": (0.02, 0.06)}),
    "free": Kind(Hand.wave, {"fluid_n_s_m": (0.1, 2)}),
}


def builtin_scene(seed: int = 0) -> Trace:
    """About 20 s of tapping, pressing and dragging on a table, and of pushing a box along it."""
    random = np.random.default_rng(seed)
    hand = Hand(random, effort_m=0.025)
    for gesture in (hand.tap, hand.press, hand.drag, hand.push, hand.tap, hand.drag, hand.go_home):
        gesture()
    worlds = _world(
        hand_kg=0.8,
        hand_n_m=500,
        surface_n_m=1500,
        surface_s_m=1.5,
        friction=0.35,
        stiction=0.1,
        box_kg=1.0,
        box_friction_n=3.5,
    )
    position_m, force_n = _perform(worlds, hand.aim_m())
    force_n += random.normal(0, 0.005, force_n.shape)
    return Trace("built-in scene (synthetic)", position_m, _exact(position_m), force_n, synthetic=True)


def random_scene(kind: str, seed: int, ticks: int) -> Trace:
    """One of `KINDS`, with its own hand, materials, pose and sensors."""
    random = np.random.default_rng([seed, *kind.encode()])
    gesture, ranges = KINDS[kind]
    worlds = _world(**{field: log_uniform(random, *limits) for field, limits in (_HAND | ranges).items()})
    hand = Hand(random, effort_m=log_uniform(random, 0.008, 0.04), pace=log_uniform(random, 0.5, 1.8))
    lag_ticks = int(random.integers(MAX_LAG_TICKS + 1)) if random.random() < 0.6 else 0
    while hand.ticks < ticks + lag_ticks:
        gesture(hand)
    position_m, force_n = _perform(worlds, hand.aim_m()[: ticks + lag_ticks])

    # The robot is where the command was `lag_ticks` ago. Rigs report the force on either body.
    turn = np.linalg.qr(random.normal(size=(3, 3)))[0] * random.choice([-1, 1], 3)
    position_m = position_m[lag_ticks:] @ turn + random.uniform(-1, 1, 3)
    force_n = _sense_force(random, force_n[:ticks] @ turn * random.choice([-1, 1]))
    return Trace(f"{kind} {seed} (synthetic)", *_sense_motion(random, position_m), force_n, synthetic=True)


def _world(**fields: float) -> Array[World]:
    worlds = allocate(World)
    world = worlds[0]
    for field, value in fields.items():
        setattr(world, field, value)
    world.hand_n_s_m = 1.2 * math.sqrt(world.hand_n_m * world.hand_kg)  # a damping ratio of 0.6
    world.box_x_m = BOX_X_M
    return worlds


def _perform(worlds: Array[World], aim_m: Floats) -> tuple[Floats, Floats]:
    worlds[0].position_m[:] = aim_m[0]
    position_m, force_n = np.empty_like(aim_m), np.empty_like(aim_m)
    play(worlds, aim_m, position_m, force_n)
    return position_m, force_n


def _sense_force(random: np.random.Generator, force_n: Floats) -> Floats:
    """Bias, noise of some bandwidth and, on some rigs, a sensor slower than the tick."""
    taps = np.hanning(random.integers(1, 12) + 2)
    white = random.normal(size=(3, len(force_n) + len(taps) - 1))
    noise = np.column_stack([np.convolve(axis, taps / np.linalg.norm(taps), "valid") for axis in white])
    force_n = (
        force_n
        + log_uniform(random, 0.001, 0.04) * noise
        + random.normal(0, log_uniform(random, 0.01, 0.5), 3)
    )
    return _hold(force_n, log_uniform(random, 1.3, 8)) if random.random() < 0.2 else force_n


def _sense_motion(random: np.random.Generator, position_m: Floats) -> tuple[Floats, Floats]:
    """A device that reports its own velocity, or an encoder or slow tracker whose velocity is derived."""
    rig = random.random()
    if rig < 0.4:
        noise_m_s = random.normal(0, log_uniform(random, 1e-5, 1e-3), position_m.shape)
        return position_m, _exact(position_m) + noise_m_s
    step_m = log_uniform(random, 1 / POSITION_STEPS_PER_M, 3e-5)
    position_m = np.round(position_m / step_m) * step_m
    if rig > 0.85:
        position_m = _hold(position_m, log_uniform(random, 2, 35))
    return position_m, derive_velocity(position_m)


def _exact(position_m: Floats) -> Floats:
    """The velocity of a noiseless path."""
    return np.diff(position_m, axis=0, prepend=position_m[:1]) / TICK_S


def _hold(rows: Floats, period_ticks: float) -> Floats:
    sampled_at = np.ceil(np.arange(len(rows)) // period_ticks * period_ticks)
    return np.take(rows, sampled_at.astype(int), axis=0)


def log_uniform(random: np.random.Generator, least: float, most: float) -> float:
    return math.exp(random.uniform(math.log(least), math.log(most)))
