import numpy as np
import pytest

from a2hapd.compiled import allocate, kernel
from a2hapd.errors import UserError
from a2hapd.safety import force
from a2hapd.safety.force import ForceStage, configure_force_stage, limit_force, restart_ramp
from a2hapd.safety.settings import PassivitySettings, SafetySettings
from a2hapd.units import COMMAND_SIZE
from a2hapd.vectors import copy

HEARTBEAT = 50
ROUNDING = 1e-9


@kernel
def _play(stages, wanted_n, updates_n, silence, usable, commands, output_n, limited, states):
    for t in range(len(wanted_n)):
        limited[t] = limit_force(stages[0], wanted_n[t], updates_n[t], silence[t], usable[t], commands[t])
        copy(stages[0].output_n, output_n[t])
        states[t] = stages[0].state


def stage_with(heartbeat=HEARTBEAT, passivity=None, **limits):
    stages = allocate(ForceStage)
    configure_force_stage(stages[0], SafetySettings(**limits), passivity, heartbeat)
    return stages


def play(stages, ticks, wanted_n, updates_n=None, silence=0, usable=True, commands=0.0):
    def spread(value, kind, *shape):
        return np.broadcast_to(value, (ticks, *shape)).astype(kind, order="C")

    results = np.zeros((ticks, 3)), np.zeros(ticks, bool), np.zeros(ticks, int)
    forces = spread(wanted_n, float, 3), spread(wanted_n if updates_n is None else updates_n, float, 3)
    link = spread(silence, int), spread(usable, bool)
    _play(stages, *forces, *link, spread(commands, float, COMMAND_SIZE), *results)
    return results


def size(vectors):
    return np.linalg.norm(vectors, axis=-1)


def test_output_ramps_in_and_then_equals_what_is_wanted():
    wanted_n = 5 + 4 * np.sin(np.arange(500)[:, None] / [20, 30, 40])
    output_n, limited, states = play(stage_with(), 500, wanted_n, silence=np.arange(500) % 51)
    np.testing.assert_allclose(output_n[:99], wanted_n[:99] * np.arange(1, 100)[:, None] / 100)
    assert (output_n[99:] == wanted_n[99:]).all()
    assert limited.tolist() == [True] * 99 + [False] * 401
    assert states.tolist() == [force.FORCE_RAMPING] * 99 + [force.FORCE_ACTIVE] * 401


def test_silence_holds_then_fades_then_a_ramp_brings_the_force_back():
    stages = stage_with()
    play(stages, 200, [5, 0, 0])
    silence = np.arange(300)
    runaway_n = np.outer(5 + 0.02 * silence, [1, 0, 0])
    output_n, _, states = play(stages, 300, runaway_n, [5, 0, 0], silence)
    np.testing.assert_allclose(output_n[50:161, 0], np.interp(silence[50:161], [120, 160], [6, 0]), atol=1e-9)
    assert not output_n[160:].any()
    names = [force.FORCE_STATES[states[t]] for t in (50, 51, 120, 121, 160)]
    assert names == ["active", "holding", "holding", "fading", "off"]
    assert play(stages, 50, [5, 0, 0])[0][-1, 0] == pytest.approx(2.5)


def test_an_estimate_stays_near_the_last_update():
    output_n, _, _ = play(stage_with(max_estimate_distance_n=2), 200, [1, 30, 0], [1, 1, 0])
    assert output_n[-1] == pytest.approx([1, 3, 0])


def test_without_a_heartbeat_silence_means_nothing():
    assert play(stage_with(heartbeat=0), 200, [1, 2, 3], silence=10**6)[0][-1].tolist() == [1, 2, 3]


def test_a_stall_restarts_the_ramp():
    stages = stage_with()
    play(stages, 200, [2, 0, 0])
    restart_ramp(stages[0])
    assert play(stages, 1, [2, 0, 0])[0][0, 0] == pytest.approx(0.02)


def test_a_heartbeat_slower_than_the_fade_is_refused():
    with pytest.raises(UserError, match="fade_after_ms"):
        stage_with(heartbeat=120)


def test_a_device_can_only_tighten_the_limits():
    limits = SafetySettings().for_device(3.3, 10)
    assert (limits.max_force_n, limits.max_slew_n_per_ms) == (3.3, 3)
    assert SafetySettings().for_device(None, None) == SafetySettings()
    with pytest.raises(UserError, match="max_force_n"):
        SafetySettings().for_device(float("nan"), None)


@pytest.mark.parametrize("passivity", [None, PassivitySettings()], ids=["plain", "passive"])
def test_limits_hold_for_any_input(passivity):
    ticks = 4000
    for seed in range(100):
        random = np.random.default_rng(seed)

        def wild(width, scale, random=random):
            held = random.choice([1, 10, 200])
            values = random.normal(0, scale * 10 ** random.uniform(-2, 1), (ticks // held, width))
            values = values.repeat(held, axis=0)
            values.flat[random.integers(0, values.size, 8)] = [np.nan, np.inf, -np.inf, 1e300] * 2
            return values

        max_force_n, slew = 10 ** random.uniform(0, 2), 10 ** random.uniform(-2, 1)
        silence = np.concatenate([np.arange(n) for n in random.choice([1, 20, 51, 130, 300], ticks // 10)])
        silence = silence[:ticks]
        usable = (random.random(ticks // 100) > 0.15).repeat(100)
        stages = stage_with(passivity=passivity, max_force_n=max_force_n, max_slew_n_per_ms=slew)
        output_n, _, _ = play(stages, ticks, wild(3, 30), wild(3, 30), silence, usable, wild(12, 0.001))

        assert size(output_n).max() <= max_force_n + ROUNDING, seed
        assert size(np.diff(output_n, axis=0, prepend=0)).max() <= slew + ROUNDING, seed
        assert not output_n[silence >= 160].any(), seed
        overdue = (silence > HEARTBEAT) | ~usable
        last_fresh = np.maximum.accumulate(np.where(overdue, 0, np.arange(ticks)))
        assert (size(output_n) <= size(output_n)[last_fresh] + ROUNDING).all(), seed
        if passivity is None:
            assert (np.diff(size(output_n), prepend=0)[overdue] <= ROUNDING).all(), seed


def along(positions_m):
    return np.hstack([positions_m, np.zeros((len(positions_m), COMMAND_SIZE - 3))])


def test_passivity_leaves_a_soft_spring_alone_through_a_trembling_hold():
    depth_m = np.interp(np.arange(4000), [200, 700, 3200, 3700], [0, 0.02, 0.02, 0])
    positions_m = np.outer(depth_m, [1, 0, 0]) + np.outer(np.sin(np.arange(4000) / 16), [0, 1e-4, 0])
    wanted_n = np.outer(depth_m, [-300, 0, 0])
    output_n, _, _ = play(
        stage_with(passivity=PassivitySettings()), 4000, wanted_n, commands=along(positions_m)
    )
    felt = size(wanted_n) > 0.5
    np.testing.assert_allclose(output_n[felt], wanted_n[felt], atol=0.01)


def test_absorbed_energy_is_not_banked():
    stages, path_m = stage_with(passivity=PassivitySettings()), np.outer(np.arange(2200), [1e-4, 0, 0])
    assert play(stages, 2200, [-5, 0, 0], commands=along(path_m))[0][-1, 0] == pytest.approx(-5)  # over 1 J
    play(stages, 10, 0, commands=along(path_m[-1:]))
    pushing_n, _, _ = play(stages, 1000, [5, 0, 0], commands=along(path_m[-1] + path_m[:1000]))
    assert 1e-4 * pushing_n[:, 0].sum() < 0.005  # of the 0.5 J that was wanted


def test_a_steady_force_is_shown_in_the_end():
    output_n, _, _ = play(stage_with(passivity=PassivitySettings()), 2000, [0, 20, 0])
    assert output_n[-1] == pytest.approx([0, 20, 0], abs=0.01)
