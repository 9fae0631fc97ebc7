"""The wire against proto/vectors.json, whose words were worked out from proto/README.md."""

import json
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2hapd.protocol.limits import MAX_DATAGRAM_BYTES, OVERHEAD_BYTES
from a2hapd.protocol.payload import pack_words, unpack_words
from a2hapd.protocol.wire import datagram_bytes
from a2hapd.traces.scenes import builtin_scene
from a2hapd.traces.trace import Trace
from tests.protocol.pair import Pair, operator_receive, teleoperator_receive

VECTORS = json.loads((Path(__file__).parents[2] / "proto" / "vectors.json").read_text())
WORDS = st.integers(-(2**63), 2**63 - 1) | st.integers(-300, 70_000) | st.integers(0, 16)


def test_the_endpoints_send_the_specified_packets():
    rows = VECTORS["trace"]
    trace = Trace(
        "vectors", *(np.array(rows[name], float) for name in ("position_m", "velocity_m_s", "force_n"))
    )
    sent = {}

    def network(direction, now_ms, words):
        sent[direction, round(now_ms)] = words.copy()
        return [0.0]

    Pair(trace, network, **VECTORS["settings"]).run()
    for packet in VECTORS["packets"]:
        words = sent[packet["kind"], packet["tick"]]
        assert words.tolist() == packet["words"], packet["meaning"]
        assert pack_words(words).hex() == packet["msgpack"]


@given(st.lists(WORDS, max_size=40))
def test_words_survive_packing_at_the_size_that_is_counted(words):
    payload = pack_words(np.array(words, np.int64))
    assert unpack_words(payload).tolist() == words
    assert datagram_bytes(np.array(words, np.int64)) == len(payload) + OVERHEAD_BYTES


@pytest.mark.parametrize("value", [7, "text", [1.5], [[1]], [None], [2**64 - 1], {"a": 1}])
def test_other_msgpack_gives_no_words(value):
    assert len(unpack_words(msgpack.packb(value))) == 0


def test_the_wildest_commands_still_fit_a_datagram():
    chance, sizes = np.random.default_rng(0), []
    wild = Trace("wild", *(chance.uniform(-limit, limit, (900, 3)) for limit in (1000, 100, 10_000)))

    def network(direction, now_ms, words):
        sizes.append(datagram_bytes(words))
        return [] if now_ms % 150 < 40 and now_ms > 0 else [1.0]

    pair = Pair(wild, network)
    pair.command[6:] = -1, 1, -1, 1, 100, 2**31 - 1
    pair.run()
    assert 1000 < max(sizes) <= MAX_DATAGRAM_BYTES
    assert pair.teleoperator.stats.rejected_packets == 0


def test_damaged_packets_from_a_faulty_peer_leave_the_outputs_within_limits():
    chance, heard = np.random.default_rng(1), []

    def network(direction, now_ms, words):
        heard.append((direction, words.copy()))
        return [1.0]

    pair = Pair(builtin_scene(), network, ticks=3000).run(until_tick=1000)
    for tick in range(1001, 2000):
        direction, words = heard[chance.integers(len(heard))]
        words = words.copy()[: chance.choice([len(words), chance.integers(len(words))])]
        if len(words):
            words[chance.integers(len(words))] = chance.integers(-(2**63), 2**63) >> chance.integers(64)
        now_ns = (tick + 99) * 1_000_000
        if direction == "force":
            operator_receive(pair.operators, words, now_ns)
        else:
            teleoperator_receive(pair.teleoperators, words, now_ns)
        pair.run(until_tick=tick)
        assert np.linalg.norm(pair.operator.force_stage.output_n) <= pair.settings.safety.max_force_n + 1e-9
        assert np.isfinite(pair.teleoperator.motion_stage.target).all()
    assert pair.teleoperator.stats.rejected_packets > 100
