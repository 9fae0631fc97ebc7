import heapq
import itertools
import random

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2hapd.protocol.channel import REMEMBERED_HELLOS, Channel
from a2hapd.protocol.handshake import NO_OFFER, HelloCipher
from a2hapd.protocol.limits import MAX_DATAGRAM_BYTES, MAX_PAYLOAD_BYTES, OVERHEAD_BYTES
from a2hapd.protocol.session import WINDOW_PACKETS, Session

KEY = bytes(range(32))
TERMS = {"protocol": 1, "weber": 0.1}
MS = 1_000_000
OTHER = {"operator": "teleoperator", "teleoperator": "operator"}
CONNECTORS = [*OTHER, "both"]  # both connect when a relay binds for each
either_connects = pytest.mark.parametrize("connector", CONNECTORS)


class Pair:
    """Two channels on a virtual network. The operator talks every tick; the teleoperator only answers."""

    def __init__(self, connector="operator", seed=0, delay_ms=1):
        self.random = random.Random(seed)
        self.connector = connector
        self.delay_ms, self.jitter_ms, self.loss, self.duplication = delay_ms, 0, 0.0, 0.0
        self.teleoperator_answers = True
        self.now_ms = 0
        self.serial = itertools.count()
        self.in_flight, self.tapped, self.delivered = [], [], []
        self.sides = {}
        for role in OTHER:
            self.restart(role)

    def restart(self, role, key=KEY, terms=TERMS, claims=None):
        connects = self.connector in (role, "both")
        self.sides[role] = Channel(key, claims or role, connects, terms, {"i": role}, self.random.randbytes)

    def send(self, role, datagram):
        if datagram:
            self.tapped.append((OTHER[role], datagram))
            for _ in range(1 + (self.random.random() < self.duplication)):
                if self.random.random() >= self.loss:
                    due_ms = self.now_ms + self.delay_ms + self.random.randint(0, self.jitter_ms)
                    heapq.heappush(self.in_flight, (due_ms, next(self.serial), OTHER[role], datagram))

    def talk(self, role):
        self.send(role, self.sides[role].seal(b"%d" % next(self.serial)))

    def receive(self, role, datagram):
        payload = self.sides[role].open(datagram, self.now_ms * MS)
        self.send(role, self.sides[role].reply)
        if payload is not None:
            self.delivered.append(payload)
            if role == "teleoperator" and self.teleoperator_answers:
                self.talk(role)

    def run(self, ticks):
        for _ in range(ticks):
            self.now_ms += 1
            while self.in_flight and self.in_flight[0][0] <= self.now_ms:
                self.receive(*heapq.heappop(self.in_flight)[2:])
            self.talk("operator")
            if self.now_ms % 10 == 0:
                for role, side in self.sides.items():
                    self.send(role, side.poll(self.now_ms * MS))
        return self

    def outage(self, ticks):
        loss, self.loss = self.loss, 1.0
        self.run(ticks).loss = loss

    def linked(self):
        return all(
            side.seal(b"") and self.sides[OTHER[role]].open(side.seal(b"?"), self.now_ms * MS) == b"?"
            for role, side in self.sides.items()
        )

    def generations(self):
        return [side.generation for side in self.sides.values()]


@either_connects
@pytest.mark.parametrize("delay_ms", [1, 30, 200])
@pytest.mark.parametrize("restarted", list(OTHER))
@pytest.mark.parametrize("answers", [True, False])
def test_start_and_restart_take_three_delays(connector, delay_ms, restarted, answers):
    pair = Pair(connector, delay_ms=delay_ms)
    pair.teleoperator_answers = answers
    assert pair.run(3 * delay_ms + 10).linked()
    assert pair.sides["operator"].peer_notes == {"i": "teleoperator"}
    pair.run(500).outage(delay_ms + 150)
    pair.restart(restarted)
    assert pair.run(3 * delay_ms + 20).linked()
    assert pair.run(1000).sides[restarted].generation == 1
    assert pair.sides[OTHER[restarted]].generation == 2


@either_connects
def test_an_outage_keeps_the_session(connector):
    pair = Pair(connector, delay_ms=20).run(200)
    pair.outage(5000)
    before = len(pair.delivered)
    assert len(pair.run(21).delivered) > before
    assert pair.run(500).generations() == [1, 1]


@pytest.mark.parametrize("seed", range(60))
def test_any_bad_network_with_replays_ends_linked_and_delivers_nothing_twice(seed):
    choose = random.Random(seed)
    pair = Pair(choose.choice(CONNECTORS), seed, choose.randint(1, 200))
    pair.jitter_ms, pair.loss, pair.duplication = choose.randint(0, 100), 0.3, 0.1
    pair.teleoperator_answers = choose.random() < 0.7
    for _ in range(8):
        pair.run(choose.choice([10, 50, 300, 700]))
        for replayed in choose.choices(pair.tapped, k=30) if pair.tapped else []:
            pair.receive(*replayed)
        if choose.random() < 0.5:
            pair.restart(choose.choice(list(OTHER)))
    settled = pair.run(2500).generations()
    assert pair.run(700).generations() == settled
    assert pair.linked()
    assert len(set(pair.delivered)) == len(pair.delivered) > 0


@either_connects
def test_a_whole_recording_gets_nothing_from_a_restarted_side(connector):
    pair = Pair(connector).run(300)
    recording = list(pair.tapped)
    for role in OTHER:
        pair.restart(role, terms={"protocol": 2})
    for role, datagram in recording:
        side = pair.sides[role]
        assert side.open(datagram, 10**12) is None
        assert (side.newest, side.generation, side.mismatch) == (False, 0, None)


def test_a_hello_is_answered_once_and_replays_do_not_starve_the_peer():
    pair = Pair()
    old = [pair.sides["operator"].poll(20 * MS * index) for index in range(REMEMBERED_HELLOS + 100)]
    binder = pair.sides["teleoperator"]
    answers = []
    for hello in old + old[-100:]:
        binder.open(hello, 0)
        answers.append(binder.reply and len(binder.reply) <= len(hello) + 2 * len("tele"))
    assert answers == [True] * len(old) + [None] * 100
    pair.restart("operator")
    assert pair.run(13).linked()


@pytest.mark.parametrize("connector", list(OTHER))
def test_a_second_holder_of_the_key_cannot_take_over_a_running_link(connector):
    pair = Pair(connector).run(50)
    second, binder = Channel(KEY, connector, True, TERMS, {}), pair.sides[OTHER[connector]]
    for _ in range(20):
        now_ns = pair.run(20).now_ms * MS
        binder.open(second.poll(now_ns), now_ns)
        assert (binder.reply, binder.newest) == (None, False)
    assert pair.generations() == [1, 1]


def test_a_connector_with_no_data_to_send_shows_its_new_address_but_a_replay_does_not():
    pair = Pair("teleoperator").run(50)
    operator, teleoperator = pair.sides["operator"], pair.sides["teleoperator"]
    withheld, hello = teleoperator.poll(1000 * MS), teleoperator.poll(1020 * MS)
    trusted = []
    for datagram in hello, hello, withheld:
        assert operator.open(datagram, 1021 * MS) is None
        trusted.append(operator.newest)
    assert trusted == [True, False, False]


@either_connects
def test_both_sides_name_a_mismatch_until_it_is_mended(connector):
    pair = Pair(connector)
    pair.restart("teleoperator", terms={"protocol": 1, "weber": 0.0})
    pair.run(150)
    assert pair.sides["operator"].mismatch == "weber is 0.1 here and 0 at the teleoperator"
    assert pair.sides["teleoperator"].mismatch == "weber is 0 here and 0.1 at the operator"
    assert pair.generations() == [0, 0]
    assert not pair.delivered
    pair.restart("teleoperator")
    assert pair.run(30).linked()
    assert pair.sides["operator"].mismatch is None


@pytest.mark.parametrize("connector", ["operator", "both"])
def test_the_peer_hears_of_a_mismatch_before_the_connector_gives_up(connector):
    pair = Pair(connector)
    pair.restart("teleoperator", claims="operator")
    while not pair.run(1).sides["operator"].mismatch:
        assert pair.now_ms < 200
    assert [side.mismatch for side in pair.sides.values()] == ["both daemons are operators"] * 2


@pytest.mark.parametrize("key", [None, bytes([1]) * 32])
def test_a_wrong_key_gets_silence(key):
    pair = Pair()
    pair.restart("operator", key=key)
    pair.run(205)
    assert {receiver for receiver, _ in pair.tapped} == {"teleoperator"}
    assert pair.sides["teleoperator"].rejected == len(pair.tapped)


@either_connects
def test_a_mirror_is_no_peer(connector):
    pair = Pair(connector).run(30)
    calls = [(role, side.poll(10**11)) for role, side in pair.sides.items()]
    for role, datagram in calls + [(OTHER[receiver], datagram) for receiver, datagram in pair.tapped]:
        side = pair.sides[role]
        while datagram:
            assert side.open(datagram, 10**12) is None
            assert (side.newest, side.generation, side.mismatch) == (False, 1, None)
            datagram = side.reply
    assert pair.linked()


def test_every_flipped_bit_and_truncation_is_rejected_and_changes_nothing():
    pair = Pair().run(30)
    sender, receiver = pair.sides["operator"], pair.sides["teleoperator"]
    packet = sender.seal(b"move")
    for datagram in packet, sender.poll(10**12):
        number, size = int.from_bytes(datagram), len(datagram)
        damaged = [(number ^ 1 << bit).to_bytes(size) for bit in range(8 * size)]
        for each in damaged + [datagram[:end] for end in range(size)] + [datagram + b"\0"]:
            assert (receiver.open(each, 10**12), receiver.reply, receiver.newest) == (None, None, False)
    assert receiver.open(packet, 10**12) == b"move"


def test_the_size_limit():
    sender, receiver = Pair().run(30).sides.values()
    assert b"secret" not in (sealed := sender.seal(b"secret"))
    assert len(sealed) == len(b"secret") + OVERHEAD_BYTES
    assert len(largest := sender.seal(bytes(MAX_PAYLOAD_BYTES))) == MAX_DATAGRAM_BYTES
    assert receiver.open(largest, 0) == bytes(MAX_PAYLOAD_BYTES)
    with pytest.raises(ValueError, match="over the limit"):
        sender.seal(bytes(MAX_PAYLOAD_BYTES + 1))


values = st.recursive(
    st.none() | st.integers(0, 9) | st.text(max_size=3) | st.sampled_from([b"", NO_OFFER, KEY]),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
)


@given(values, st.integers(0, 7))
def test_an_authentic_but_malformed_hello_raises_nothing(value, field):
    """Without a key, any local program can make one."""
    binder, cipher = Channel(KEY, "teleoperator", False, TERMS, {}), HelloCipher(KEY, random.randbytes)
    hello = [KEY, NO_OFFER, NO_OFFER, b"", "operator", TERMS, {}]
    binder.open(cipher.seal(hello), 0)
    hello[1:3] = KEY, cipher.open(binder.reply).offer
    hello[field : field + 1] = [value]
    for body in value, msgpack.ExtType(1, b""), hello:
        assert binder.open(cipher.seal(body), 0) is None
    assert binder.mismatch is None or binder.mismatch.isprintable()


PACKETS = list(map(Session(KEY, KEY).seal, [b"x"] * 3 * WINDOW_PACKETS))
near_an_edge = st.builds(
    lambda turn, step: turn * WINDOW_PACKETS + step, st.integers(0, 2), st.integers(0, 3)
)


@given(st.lists(near_an_edge | st.integers(0, len(PACKETS) - 1)))
def test_the_window_accepts_exactly_what_is_new_and_recent(order):
    receiver, seen = Session(KEY, KEY), set()
    for index in order:
        highest = max(seen, default=-1)
        accepted = receiver.open(PACKETS[index]) is not None
        assert accepted == (index not in seen and highest - index < WINDOW_PACKETS)
        if accepted:
            assert receiver.newest == (index > highest)
            seen.add(index)
