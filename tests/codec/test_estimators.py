from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2hapd.codec.lead import Lead, look_ahead
from a2hapd.codec.model import DEFAULT_MODEL, build_model, read_model
from a2hapd.codec.triples import pack, unpack
from a2hapd.compiled import allocate, kernel
from a2hapd.traces.reader import load_trace
from a2hapd.traces.scenes import builtin_scene
from a2hapd.traces.trace import Trace
from a2hapd.training.replay import Link, play_tick, replay, replay_ahead, ticks_of
from a2hapd.training.validation import packet_rate

WEIGHTS = read_model(DEFAULT_MODEL).weights
MODELS = build_model(WEIGHTS, "varxhap", 0.1)
SCENE = builtin_scene()


@pytest.fixture(scope="module")
def sets(data):
    folders = (data / "traces" / "test").iterdir()
    return {folder.name: [load_trace(path) for path in sorted(folder.glob("*.csv"))] for folder in folders}


def still(force_n):
    return Trace("still", np.zeros_like(force_n), np.zeros_like(force_n), force_n)


@given(st.lists(st.floats(-5e5, 5e5), min_size=3, max_size=3))
def test_a_triple_keeps_eight_bits_of_its_largest_value(values):
    word, result = pack(np.array(values)), np.empty(3)
    unpack(word, result)
    assert -(2**31) <= word < 2**31
    assert np.abs(result - values).max() <= max(np.abs(values).max() / 255, 2**-21)


def test_hold_and_linear_on_a_ramp():
    ramp = still(np.arange(100)[:, None] * [0.03, 0, 0])
    sent = {e: np.flatnonzero(replay(build_model(None, e, 0.0), ramp)["sent"]) for e in ("hold", "linear")}
    assert sent["hold"].tolist() == list(range(0, 100, 4))
    assert sent["linear"].tolist() == [0, 4]


def test_the_baselines_are_the_textbook_ones(sets):
    rates = [packet_rate(None, e, weber, sets["bilateral"]) for weber in (0.1, 0) for e in ("hold", "linear")]
    assert rates == pytest.approx([57.6, 38.0, 104.3, 52.0], abs=0.2)


@pytest.mark.parametrize("weber", [0.1, 0.0])
@pytest.mark.parametrize(
    ("name", "rival", "gain"), [("bilateral", "linear", 1.4), ("panda", "hold", 1), ("tool", "hold", 1)]
)
def test_varxhap_beats_the_better_baseline_with_a_calibrated_sigma(sets, name, rival, gain, weber):
    ticks = np.concatenate([replay(build_model(WEIGHTS, "varxhap", weber), trace) for trace in sets[name]])
    assert 1000 * ticks["sent"].mean() * gain <= packet_rate(None, rival, weber, sets[name])
    covered = np.abs(ticks["true_n"] - ticks["estimate_n"]) <= 1.96 * ticks["sigma_n"]
    assert 0.92 <= covered[:, np.ptp(ticks["true_n"], axis=0) > 0].mean() <= 0.98


def test_the_frame_and_origin_do_not_matter():
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    turned = replace(
        SCENE,
        position_m=SCENE.position_m @ turn + [300, -2, 5],
        velocity_m_s=SCENE.velocity_m_s @ turn,
        force_n=SCENE.force_n @ turn,
    )
    before, after = (packet_rate(WEIGHTS, "varxhap", 0.0, [trace]) for trace in (SCENE, turned))
    assert after == pytest.approx(before, rel=0.1)
    assert 2 * after < packet_rate(None, "linear", 0.0, [SCENE])


@pytest.mark.parametrize("force_n", [0.0, 0.3, 5.0, 200.0])
def test_a_constant_force_needs_next_to_no_packets(force_n):
    assert replay(MODELS, still(np.full((10_000, 3), force_n)))["sent"].sum() <= 10


def test_the_sender_recovers_from_wild_samples():
    force_n = SCENE.force_n.copy()
    force_n[1000:1004] = np.array([np.nan, np.inf, -1e30, 1e4])[:, None]
    clean, upset = (replay(MODELS, replace(SCENE, force_n=each)) for each in (SCENE.force_n, force_n))
    assert np.isfinite(upset["estimate_n"]).all()
    assert upset["sent"][12_000:].sum() < 2 * clean["sent"][12_000:].sum()


def test_looking_ahead_hides_most_of_a_12_ms_delay(sets):
    ahead = behind = 0.0
    for trace in sets["bilateral"]:
        ahead += np.square(replay_ahead(MODELS, trace, 12) - trace.force_n[12:]).sum()
        behind += np.square(trace.force_n[:-12] - trace.force_n[12:]).sum()
    assert np.sqrt(ahead / behind) <= 0.65


@kernel
def play(links, models, ticks):
    for index in range(len(ticks)):
        play_tick(links[0], models[0], ticks[index])


def test_looking_ahead_leaves_lock_step_alone_and_fades_with_sigma():
    links, ticks, tick = allocate(Link), ticks_of(SCENE), int(SCENE.force_n[:3000, 2].argmax())
    links[0].margin = 1
    play(links, MODELS, ticks[:tick])
    predictor, changes = links[0].predictor, []
    for sigma_n in (0.01, 1000.0):
        predictor.sigma_n[:] = sigma_n
        lead, before = allocate(Lead)[0], links.tobytes()
        look_ahead(lead, MODELS[0], predictor, ticks[tick + 40].command, 40)
        assert links.tobytes() == before
        changes.append(np.linalg.norm(lead.force_n - predictor.shown_n))
    assert changes[0] > 0.5 and changes[1] < 0.05
