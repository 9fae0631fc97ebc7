"""The two real endpoints in virtual time, joined by whatever network a test describes."""

import heapq
import itertools

import numpy as np

from a2hapd.codec.model import load_model
from a2hapd.compiled import allocate, kernel
from a2hapd.protocol.operator import Operator, configure_operator, receive_force, run_tick
from a2hapd.protocol.settings import EndpointSettings
from a2hapd.protocol.telemetry import Row
from a2hapd.protocol.teleoperator import (
    Teleoperator,
    begin_session,
    begin_step,
    configure_teleoperator,
    finish_step,
    receive_commands,
    wake_time_ns,
)
from a2hapd.protocol.wire import FIRST_TICK
from a2hapd.units import TICK_NS


@kernel
def operator_receive(operators, words, now_ns):
    receive_force(operators[0], words, now_ns)


@kernel
def operator_tick(operators, models, rows):
    run_tick(operators[0], models[0], rows)
    return operators[0].packet.size


@kernel
def teleoperator_session(teleoperators, rows):
    begin_session(teleoperators[0], rows)


@kernel
def teleoperator_receive(teleoperators, words, now_ns):
    receive_commands(teleoperators[0], words, now_ns)
    return wake_time_ns(teleoperators[0])


@kernel
def teleoperator_step(teleoperators, models, rows, force_n, now_ns):
    teleoperator = teleoperators[0]
    begin_step(teleoperator, now_ns)
    for axis in range(3):
        teleoperator.force_n[axis] = force_n[max(teleoperator.tick, 0) % len(force_n), axis]
    copies = finish_step(teleoperator, models[0], rows)
    return copies, teleoperator.packet.size, wake_time_ns(teleoperator)


def ideal(direction, now_ms, words):
    """A network gives the delay, in ms, of each copy that it delivers."""
    return [0.0]


class Pair:
    def __init__(self, trace, network=ideal, ticks=None, **settings):
        self.settings = EndpointSettings(**settings)
        self.trace, self.network, self.ticks = trace, network, ticks or len(trace)
        self.models, _ = load_model(
            None, self.settings.estimator_in_use, self.settings.engine, self.settings.weber
        )
        self.operators, self.teleoperators = allocate(Operator), allocate(Teleoperator)
        self.operator, self.teleoperator = self.operators[0], self.teleoperators[0]
        self.operator_rows, self.teleoperator_rows = allocate(Row, self.ticks), allocate(Row, self.ticks)
        configure_operator(self.operator, self.settings, self.ticks, live=False)
        configure_teleoperator(self.teleoperator, self.settings, self.ticks, None, seed=0)
        teleoperator_session(self.teleoperators, self.teleoperator_rows)
        self.operator.origin_ns = -FIRST_TICK * TICK_NS
        self.tick, self.wake_ns, self.in_flight, self.order = FIRST_TICK, TICK_NS, [], itertools.count()
        self.command, self.true_n = self.operator.command, self.operator.true_n
        self.commands, self.forces = self.operator.packet.words, self.teleoperator.packet.words

    def send(self, direction, now_ns, words):
        for delay_ms in self.network(direction, now_ns / TICK_NS + FIRST_TICK, words):
            arrival = (now_ns + round(delay_ms * TICK_NS), next(self.order), direction, words.copy())
            heapq.heappush(self.in_flight, arrival)

    def run(self, until_tick=None):
        """To a tick of the operator's, or until both sides have finished."""
        while self.tick < (until_tick or self.ticks + 2000):
            tick_ns = (self.tick - FIRST_TICK) * TICK_NS
            if self.in_flight and self.in_flight[0][0] <= min(tick_ns, self.wake_ns):
                now_ns, _, direction, words = heapq.heappop(self.in_flight)
                if direction == "force":
                    operator_receive(self.operators, words, now_ns)
                else:
                    self.wake_ns = max(teleoperator_receive(self.teleoperators, words, now_ns), now_ns)
            elif self.wake_ns < tick_ns:
                now_ns = self.wake_ns
                arguments = (
                    self.teleoperators,
                    self.models,
                    self.teleoperator_rows,
                    self.trace.force_n,
                    now_ns,
                )
                copies, size, wake_ns = teleoperator_step(*arguments)
                self.wake_ns = max(wake_ns, now_ns)
                for _ in range(copies):
                    self.send("force", now_ns, self.forces[:size])
            else:
                self.operator_step(tick_ns)
                if self.tick > self.ticks and self.operator.finished and self.teleoperator.finished:
                    break
        return self

    def operator_step(self, now_ns):
        row = max(self.tick, 0) % len(self.trace)
        self.command[:3], self.command[3:6] = self.trace.position_m[row], self.trace.velocity_m_s[row]
        self.true_n[:] = self.trace.force_n[row]
        size = operator_tick(self.operators, self.models, self.operator_rows)
        self.send("command", now_ns, self.commands[:size])
        self.tick += 1

    def failed_ticks(self):
        rows = self.operator_rows[: self.operator.stats.ticks]
        error_n = np.linalg.norm(rows["force_n"] - rows["shown_n"], axis=1)
        bound_n = np.maximum(0.1, self.settings.weber * np.linalg.norm(rows["shown_n"], axis=1))
        return rows["tick"][error_n > bound_n]
