"""Random fault schedules, and the endpoints run through them with their real handshake and encryption."""

import heapq
import itertools
import math
import random
from dataclasses import dataclass

import numpy as np

from a2hapd.codec.model import load_model
from a2hapd.compiled import allocate
from a2hapd.protocol.channel import Channel
from a2hapd.protocol.operator import Operator, configure_operator
from a2hapd.protocol.payload import pack_words, unpack_words
from a2hapd.protocol.settings import EndpointSettings
from a2hapd.protocol.telemetry import Row
from a2hapd.protocol.teleoperator import Teleoperator, configure_teleoperator
from a2hapd.protocol.wire import FIRST_TICK
from a2hapd.units import TICK_NS
from tests.protocol import pair

ROLES = ("operator", "teleoperator")
KINDS = ("loss", "bursts", "delay", "reordering", "duplicates", "outage", "queue", "restart")
MAX_DELAY_MS = 200


@dataclass
class Fault:
    kind: str
    start_ms: float
    end_ms: float
    senders: tuple  # whose packets it hits, or who restarts
    strength: float


class Schedule:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.delay_ms = {role: MAX_DELAY_MS * chance.random() ** 3 for role in ROLES}
        self.drift = chance.uniform(-200e-6, 200e-6)
        self.connector = chance.choice(ROLES)
        self.round_trip_ms = sum(self.delay_ms.values())
        self.worst_round_trip_ms = self.round_trip_ms
        self.faults, self.in_burst = [], dict.fromkeys(ROLES, False)
        for kind in chance.sample(KINDS, chance.randint(1, 4)):
            start_ms = 3 * self.round_trip_ms + chance.uniform(300, 900)
            longest_ms = 5000 if kind == "outage" else 1500
            senders = chance.choice([ROLES[:1], ROLES[1:]] + [ROLES] * (1 if kind == "restart" else 2))
            length_ms = 100 * (kind == "restart") + longest_ms * chance.random() ** 2
            self.faults.append(Fault(kind, start_ms, start_ms + length_ms, senders, chance.random()))
        for role in ROLES:
            strengths = [f.strength for f in self.faults if f.kind in KINDS[2:4] and role in f.senders]
            self.worst_round_trip_ms += max(strengths, default=0) * (MAX_DELAY_MS - self.delay_ms[role])
        self.end_ms = max(fault.end_ms for fault in self.faults)
        self.restarts = [fault for fault in self.faults if fault.kind == "restart"]

    def __str__(self):
        return f"delays {self.delay_ms}, {self.connector} connecting, {self.faults}"

    def delays_ms(self, sender, now_ms):
        """Of each copy that the network delivers."""
        chance, base_ms = self.chance, self.delay_ms[sender]
        extra_ms = queued_ms = 0
        copies = 1
        for fault in self.faults:
            if not (fault.start_ms <= now_ms < fault.end_ms and sender in fault.senders):
                continue
            loss = 0.3 * fault.strength
            if fault.kind == "bursts":
                leave = 0.2
                stays_or_starts = 1 - leave if self.in_burst[sender] else leave * loss / (1 - loss)
                self.in_burst[sender] = chance.random() < stays_or_starts
            lost = {"loss": chance.random() < loss, "bursts": self.in_burst[sender], "outage": True}
            if lost.get(fault.kind):
                return []
            share = {"delay": 1, "reordering": chance.random()}.get(fault.kind, 0)
            extra_ms = max(extra_ms, share * fault.strength * (MAX_DELAY_MS - base_ms))
            copies += fault.kind == "duplicates" and chance.random() < fault.strength
            if fault.kind == "queue":  # an outage that keeps its packets, and then lets them all through
                queued_ms = fault.end_ms - now_ms
        return [base_ms + extra_ms + queued_ms + copy for copy in range(copies)]


class Side:
    """One life of a daemon, on a clock of its own."""

    def __init__(self, run, role, born_ns):
        self.run, self.role, self.session, self.wake_ns, self.chore_ns = run, role, 0, born_ns, 0
        chance = run.schedule.chance
        self.channel = Channel(
            bytes(range(32)), role, run.schedule.connector == role, {}, {}, chance.randbytes
        )
        self.rate, self.offset_ns = 1 + run.schedule.drift * (role == "operator"), chance.randrange(10**12)
        self.rows, self.steps = allocate(Row, 16384), []

    def local_ns(self, now_ns):
        return round(now_ns * self.rate) + self.offset_ns

    def wake_at(self, local_ns, now_ns):
        self.wake_ns = max(math.ceil((local_ns - self.offset_ns) / self.rate), now_ns)

    def on_datagram(self, datagram, now_ns):
        payload = self.channel.open(datagram, self.local_ns(now_ns))
        if payload:
            self.receive(unpack_words(payload), now_ns)
        elif self.channel.reply:
            self.run.send(self.role, self.channel.reply, now_ns)

    def on_timer(self, now_ns):
        words, copies = self.step(now_ns)
        for _ in range(copies):
            self.run.send(self.role, self.channel.seal(pack_words(words)), now_ns)
        if now_ns >= self.chore_ns:
            self.chore_ns = now_ns + 9_500_000
            self.run.send(self.role, self.channel.poll(self.local_ns(now_ns)), now_ns)


class OperatorSide(Side):
    def __init__(self, run, born_ns):
        super().__init__(run, "operator", born_ns)
        self.endpoints, self.tick, self.origin_ns = allocate(Operator), FIRST_TICK, None
        self.endpoint = endpoint = self.endpoints[0]
        configure_operator(endpoint, run.settings, None, live=False)
        self.command, self.words, self.output_n = (
            endpoint.command,
            endpoint.packet.words,
            endpoint.force_stage.output_n,
        )
        self.played = self.endpoints["stats"]["ticks"]

    def receive(self, words, now_ns):
        pair.operator_receive(self.endpoints, words, self.local_ns(now_ns))

    def step(self, now_ns):
        if not self.channel.generation:
            self.wake_ns += TICK_NS
            return None, 0
        if self.origin_ns is None:
            self.origin_ns = self.endpoint.origin_ns = self.local_ns(now_ns) - FIRST_TICK * TICK_NS
        self.command[:6] = self.run.motion[max(self.tick, 0)]
        size = pair.operator_tick(self.endpoints, self.run.models, self.rows)
        self.steps.append((now_ns / TICK_NS, self.tick, self.played[0], *self.output_n.tolist()))
        self.tick += 1
        self.wake_at(self.origin_ns + self.tick * TICK_NS, now_ns)
        return self.words[:size], 1


class TeleoperatorSide(Side):
    def __init__(self, run, born_ns):
        super().__init__(run, "teleoperator", born_ns)
        self.endpoints = allocate(Teleoperator)
        self.endpoint = endpoint = self.endpoints[0]
        start = np.concatenate([run.motion[0, :3], np.zeros(9)])
        configure_teleoperator(endpoint, run.settings, None, start, run.schedule.chance.randrange(1000))
        pair.teleoperator_session(self.endpoints, self.rows)
        self.words, self.target_m = endpoint.packet.words, endpoint.motion_stage.target[:3]

    def receive(self, words, now_ns):
        if self.session != self.channel.generation:
            self.session = self.channel.generation
            pair.teleoperator_session(self.endpoints, self.rows)
        self.wake_at(pair.teleoperator_receive(self.endpoints, words, self.local_ns(now_ns)), now_ns)

    def step(self, now_ns):
        arguments = self.endpoints, self.run.models, self.rows, self.run.force_n, self.local_ns(now_ns)
        copies, size, wake_ns = pair.teleoperator_step(*arguments)
        self.steps.append((now_ns / TICK_NS, *self.target_m.tolist()))
        self.wake_at(wake_ns, now_ns)
        return self.words[:size], copies


class Run:
    """`lives` holds each role's daemons, in the order in which they were started."""

    def __init__(self, schedule, motion, force_n, until_ms):
        self.schedule, self.motion, self.force_n = schedule, motion, force_n
        self.settings = EndpointSettings()
        self.models, _ = load_model(None, "varxhap", "compiled", self.settings.weber)
        self.events, self.order = [], itertools.count()
        self.lives, self.alive = {role: [] for role in ROLES}, {}
        for role in ROLES:
            self.start(role, 0)
        for fault in schedule.restarts:
            for role in fault.senders:
                self.at(fault.start_ms * TICK_NS, lambda now_ns, role=role: self.alive.pop(role))
                self.at(fault.end_ms * TICK_NS, lambda now_ns, role=role: self.start(role, now_ns))
        self.at(until_ms * TICK_NS, None)
        while True:
            side = min(self.alive.values(), key=lambda side: side.wake_ns, default=None)
            if side and side.wake_ns < self.events[0][0]:
                side.on_timer(side.wake_ns)
                continue
            now_ns, _, action = heapq.heappop(self.events)
            if action is None:
                break
            action(now_ns)

    def at(self, time_ns, action):
        heapq.heappush(self.events, (round(time_ns), next(self.order), action))

    def start(self, role, now_ns):
        self.alive[role] = (OperatorSide if role == "operator" else TeleoperatorSide)(self, now_ns)
        self.lives[role].append(self.alive[role])

    def send(self, sender, datagram, now_ns):
        receiver = ROLES[sender == "operator"]

        def deliver(now_ns):
            if receiver in self.alive:
                self.alive[receiver].on_datagram(datagram, now_ns)

        for delay_ms in self.schedule.delays_ms(sender, now_ns / TICK_NS) if datagram else []:
            self.at(now_ns + delay_ms * TICK_NS, deliver)
