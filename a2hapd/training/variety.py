"""Endless varied runs to train on: the user's traces, distorted, and synthetic ones."""

from collections.abc import Sequence

import numpy as np

from a2hapd.compiled import Floats
from a2hapd.traces.scenes import KINDS, log_uniform, random_scene
from a2hapd.traces.trace import Trace
from a2hapd.traces.velocity import derive_velocity
from a2hapd.units import TICK_S

RUN_TICKS = 4000
LEFT_OUT_KINDS = ("button", "contour")  # kept for measuring how a model carries over
TRAINED_KINDS = [kind for kind in KINDS if kind not in LEFT_OUT_KINDS]


def draw_run(random: np.random.Generator, traces: Sequence[Trace], synthetic_share: float) -> Trace:
    if random.random() >= synthetic_share:
        lengths = np.array([len(trace) for trace in traces])
        return _distort(random, traces[random.choice(len(traces), p=lengths / lengths.sum())])
    scene = random_scene(random.choice(TRAINED_KINDS), int(random.integers(1 << 32)), RUN_TICKS)
    family = random.random()
    if family < 0.3:
        force_n = _wander(random, scene) if family < 0.15 else _render(random, scene)
        return Trace("synthetic", scene.position_m, scene.velocity_m_s, force_n, synthetic=True)
    return scene


def _distort(random: np.random.Generator, trace: Trace) -> Trace:
    """A piece of the trace, as another person on a stiffer or softer object might have made it."""
    held = np.diff(trace.force_n[:RUN_TICKS], axis=0).any(axis=1).mean() < 0.5  # resampling would blur it
    pace = 1.0 if held or random.random() < 0.5 else log_uniform(random, 0.75, 1.33)
    first = random.integers(max(len(trace) - int(RUN_TICKS * pace), 0) + 1)
    times = np.arange(first, min(len(trace) - 1, first + RUN_TICKS * pace), pace)
    rows, share = times.astype(int), (times % 1)[:, None]
    position_m, velocity_m_s, force_n = (
        values[rows] + share * (values[rows + 1] - values[rows])
        for values in (trace.position_m, trace.velocity_m_s, trace.force_n)
    )
    reach, effort = log_uniform(random, 0.6, 1.6), log_uniform(random, 0.6, 1.8) * random.choice([-1, 1])
    if not held and random.random() < 0.6:
        force_n = _on_another_rig(random, force_n)
    return Trace(trace.name, position_m * reach, velocity_m_s * reach * pace, force_n * effort)


def _on_another_rig(random: np.random.Generator, force_n: Floats) -> Floats:
    """Other lag, ringing, hardening, noise and bias, or the network learns each run by heart."""
    ticks, turns = len(force_n), 2 * np.pi * log_uniform(random, 20, 200) * TICK_S * np.arange(200)
    force_n = force_n[(np.arange(ticks) - random.integers(-2, 7)).clip(0, ticks - 1)]
    ringing = random.uniform(-0.6, 1) * np.cos(turns) * np.exp(-log_uniform(random, 0.08, 0.6) * turns)
    changes_n = np.diff(force_n, axis=0, prepend=force_n[:1])
    force_n = force_n - np.column_stack([np.convolve(axis, ringing)[:ticks] for axis in changes_n.T])
    force_n *= (1 + np.linalg.norm(force_n, axis=1, keepdims=True)) ** random.uniform(-0.2, 0.2)
    noise_n = log_uniform(random, 0.002, 0.02) * _noise(random, ticks, 0, log_uniform(random, 3, 300), 1)
    return np.asarray(force_n + (noise_n + random.normal(0, 0.2, 3)) * (np.ptp(force_n, axis=0) > 0))


def _noise(random: np.random.Generator, ticks: int, centre_hz: float, width_hz: float, order: int) -> Floats:
    """Unit noise in one band, stronger along some directions than others."""
    gain = 1 / np.sqrt(1 + ((np.fft.rfftfreq(ticks, TICK_S) - centre_hz) / width_hz) ** (2 * order))
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=(3, ticks))) * gain, ticks).T
    noise = noise @ random.normal(size=(3, 3))
    return np.asarray(noise / noise.std())


def _wander(random: np.random.Generator, scene: Trace) -> Floats:
    """A filtered force sensor whose reading the motion does not explain, such as a guiding hand's."""
    ticks, ring_hz = len(scene), log_uniform(random, 5, 150)
    force_n = log_uniform(random, 0.5, 10) * _noise(
        random, ticks, 0, log_uniform(random, 0.4, 5), int(random.integers(2, 5))
    )
    force_n += log_uniform(random, 0.002, 0.3) * _noise(
        random, ticks, ring_hz, ring_hz * log_uniform(random, 0.05, 1), 3
    )
    force_n += log_uniform(random, 0.0002, 0.02) * random.normal(size=(ticks, 3))
    return force_n + random.normal(0, log_uniform(random, 0.1, 10), 3)


def _render(random: np.random.Generator, scene: Trace) -> Floats:
    """A virtual wall with friction, computed from the very positions that are sent, with no sensor."""
    position_m = scene.position_m - scene.position_m.mean(0)
    normal = np.linalg.eigh(position_m.T @ position_m)[1][:, random.integers(3)]
    height_m = position_m @ normal
    depth_m = (np.quantile(height_m, random.uniform(0.4, 0.95)) - height_m).clip(0)[:, None]
    stiffness_n_m = min(log_uniform(random, 1.5, 12) / (depth_m.max() + 1e-6), 3000)
    velocity_m_s = scene.velocity_m_s if random.random() < 0.7 else derive_velocity(position_m)
    slide = velocity_m_s - (velocity_m_s @ normal)[:, None] * normal
    slide /= np.hypot(np.linalg.norm(slide, axis=1, keepdims=True), log_uniform(random, 0.005, 0.1))
    damping_n = log_uniform(random, 0.1, 5) * velocity_m_s * (depth_m > 0)
    return np.asarray(stiffness_n_m * depth_m * (normal - random.uniform(0, 0.6) * slide) - damping_n)
