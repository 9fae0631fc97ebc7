import numpy as np
import pytest

from a2hapd.traces.playlist import endless
from a2hapd.traces.scenes import KINDS, builtin_scene, random_scene
from a2hapd.traces.trace import Trace


def peak(vectors):
    return np.linalg.norm(vectors, axis=1).max()


def steps(vectors):
    """Around the loop, so the last row's step is to the first."""
    return np.roll(vectors, -1, axis=0) - vectors


@pytest.mark.parametrize("seed", range(10))
def test_the_builtin_scene_is_lively_and_inside_the_default_safety_limits(seed):
    scene = builtin_scene(seed)
    assert scene.synthetic and "synthetic" in scene.name and 15_000 < len(scene) < 25_000
    assert (np.abs(scene.force_n).max(axis=0) > 1).all()
    assert peak(scene.force_n) < 20 and peak(steps(scene.force_n)) < 3 and peak(scene.velocity_m_s) < 1


def test_the_table_pushes_only_when_touched_and_friction_opposes_sliding():
    scene = builtin_scene()
    assert np.abs(scene.force_n[scene.position_m[:, 2] > 0, 2]).max() < 0.03
    sliding = (scene.force_n[:, 2] > 3) & (np.linalg.norm(scene.velocity_m_s[:, :2], axis=1) > 0.05)
    force_n, velocity_m_s = scene.force_n[sliding], scene.velocity_m_s[sliding]
    assert np.mean(np.sum(force_n[:, :2] * velocity_m_s[:, :2], axis=1) < 0) > 0.95
    assert np.median(np.linalg.norm(force_n[:, :2], axis=1) / force_n[:, 2]) == pytest.approx(0.35, abs=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_random_scenes_follow_their_seed_and_stay_sane(kind):
    scenes = [random_scene(kind, seed, 3000) for seed in range(20)]
    assert np.array_equal(scenes[0].force_n, random_scene(kind, 0, 3000).force_n)
    assert not np.array_equal(scenes[0].force_n, scenes[1].force_n)
    for scene in scenes:
        for vectors in (scene.position_m, scene.velocity_m_s, scene.force_n):
            assert vectors.shape == (3000, 3) and vectors.flags.c_contiguous
        assert peak(scene.force_n) < 60 and peak(scene.position_m[50:] - scene.position_m[:-50]) < 0.1


def moving(ticks, start_m, velocity_m_s, force_n):
    velocities = np.tile(velocity_m_s, (ticks, 1))
    position_m = start_m + np.cumsum(velocities, axis=0) / 1000
    return Trace("run", position_m, velocities, np.tile(force_n, (ticks, 1)))


def test_a_playlist_keeps_its_runs_and_never_jumps():
    runs = [moving(500, 0.0, [0.2, 0, 0], [9.0, 0, 0]), moving(2, 0.3, [0, -0.2, 0], [0, 0, -5.0])]
    loop = endless(runs)
    assert np.array_equal(loop.position_m[:500], runs[0].position_m)
    assert np.array_equal(loop.force_n[:500], runs[0].force_n)
    assert peak(steps(loop.force_n)) < 0.08 and peak(steps(loop.velocity_m_s)) < 0.03
    assert peak(loop.velocity_m_s) < 1
    assert peak(steps(loop.position_m) * 1000 - loop.velocity_m_s) < 0.02


def test_a_bridge_is_as_noisy_as_its_runs():
    run = moving(1000, 0.0, [0.2, 0, 0], [0.0, 0, 0])
    run.force_n[:] = np.random.default_rng(0).normal(size=(1000, 3))
    assert endless([run]).force_n[1000:].std() > 0.75
