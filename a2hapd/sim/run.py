"""Sets a cell up, runs it a stretch at a time in constant memory, and counts."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.model import load_model
from a2hapd.compiled import Array, allocate, dtype_of, kernel
from a2hapd.errors import UserError
from a2hapd.protocol.operator import configure_operator
from a2hapd.protocol.telemetry import Row
from a2hapd.protocol.teleoperator import begin_session, configure_teleoperator
from a2hapd.protocol.wire import FIRST_TICK
from a2hapd.ran.channel import Packet
from a2hapd.ran.profile import DIRECTIONS
from a2hapd.ran.radio import Radio
from a2hapd.sim.blame import CAUSES
from a2hapd.sim.cell import MAX_FLIGHTS_PER_USER, MAX_PACKETS_PER_USER, Air, Cell, Tally, User, run_ticks
from a2hapd.sim.flights import Flight, Pool
from a2hapd.sim.outcome import OPERATOR_COUNTS, TELEOPERATOR_COUNTS, Outcome
from a2hapd.sim.scenario import Scenario
from a2hapd.traces.playlist import endless
from a2hapd.units import TICK_NS

JOIN_TICKS = 500  # users join over this long, or the burst of their first updates would decide the result
_STRETCH_USER_TICKS = 20_000
_MAX_STRETCH_TICKS = 1000
_BATCHES, _LEAST_BATCH_TICKS = 100, 250


class Stretch(NamedTuple):
    """Some consecutive ticks of the cell."""

    first_tick: int
    tallies: NDArray[Any]  # of `Tally`
    rows: NDArray[Any]  # of `Row`, if there is only one user


def simulate(
    scenario: Scenario, watch: Callable[[Stretch], object] | None = None, max_failures: float = math.inf
) -> Outcome:
    """Run the scenario, or only until more than `max_failures` ticks have failed by its score."""
    runs = [scenario]
    if scenario.users == 1 and scenario.ticks is None:
        runs = [replace(scenario, traces=(trace,)) for trace in scenario.traces]
    outcome = Outcome()
    for number, run in enumerate(runs):
        simulation = Simulation(run, run.seed + (number << 32))
        for stretch in simulation.stretches():
            stretch.rows["tick"] += outcome.counts["ticks"]
            if watch:
                watch(stretch)
            if simulation.outcome.failures[scenario.score].total() > max_failures:
                break
        outcome.add(simulation.finish())
    return outcome


@kernel
def _connect(users: Array[User], rows: Array[Row]) -> None:
    for index in range(len(users)):
        begin_session(users[index].teleoperator, rows)


class Simulation:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        settings, users = scenario.settings, scenario.users
        self.outcome = Outcome()
        self._ticks = scenario.ticks_per_user
        self._batch_ticks = max(self._ticks // _BATCHES, _LEAST_BATCH_TICKS)
        self._stretch_ticks = min(_STRETCH_USER_TICKS // users + 1, _MAX_STRETCH_TICKS)
        self._radios = [Radio(scenario.profile, direction, seed, users) for direction in DIRECTIONS]
        room = users * MAX_PACKETS_PER_USER
        self._airs = [
            Air(direction, radio.channels, radio.paths, allocate(Packet, room), np.zeros(room, np.int64))
            for direction, radio in enumerate(self._radios)
        ]
        cycle = endless(scenario.traces)
        self._cell = Cell(
            _make_users(scenario, seed, len(cycle)),
            load_model(settings.model_in_use, settings.estimator_in_use, settings.engine, settings.weber)[0],
            np.hstack([cycle.position_m, cycle.velocity_m_s, cycle.force_n]),
            allocate(Pool),
            allocate(Flight, 2 * users * MAX_FLIGHTS_PER_USER),
            allocate(Row, 4 * _MAX_STRETCH_TICKS if users == 1 else 16),
            allocate(Row),
        )
        _connect(self._cell.users, self._cell.unread_rows)
        self._full_ticks = _ticks_with_all_users(self._cell.users, self._ticks)

    def stretches(self) -> Iterator[Stretch]:
        tick, users = FIRST_TICK, len(self._cell.users)
        while (played := self.outcome.counts["ticks"]) < users * self._ticks:
            tallies = cast(Any, allocate(Tally, self._stretch_ticks))
            for radio in self._radios:
                radio.prepare(max(tick, 0), len(tallies))
            count = self._run_ticks(tick, tallies)
            if count < len(tallies):
                self._grow_pool()
            self._count(tick, tallies[:count])
            written = np.arange(played, self.outcome.counts["ticks"] if users == 1 else played)
            yield Stretch(tick, tallies[:count], np.asarray(self._cell.rows).take(written, mode="wrap"))
            tick += count

    def finish(self) -> Outcome:
        users, counts = np.asarray(self._cell.users), self.outcome.counts
        operators, teleoperators = users["operator"]["stats"], users["teleoperator"]["stats"]
        counts.update(
            {name: int(operators[name].sum()) for name in (*OPERATOR_COUNTS, "failed_output_ticks")}
        )
        counts.update({name: int(teleoperators[name].sum()) for name in TELEOPERATOR_COUNTS})
        for direction, radio in zip(DIRECTIONS, self._radios, strict=True):
            counts.update({f"{direction}_{name}": count for name, count in radio.totals().items()})
        self.outcome.raise_peaks(worst_error_n=float(operators["worst_error_n"].max()))
        return self.outcome

    def _run_ticks(self, first_tick: int, tallies: NDArray[Any]) -> int:
        uplink, downlink = self._airs
        return run_ticks(self._cell, uplink, downlink, first_tick, cast(Any, tallies))

    def _grow_pool(self) -> None:
        used = np.asarray(self._cell.flights)[: self._cell.pools[0].touched + 1]
        flights = allocate(Flight, 2 * len(self._cell.flights))
        np.asarray(flights)[: len(used)] = used
        self._cell = self._cell._replace(flights=flights)

    def _count(self, tick: int, tallies: NDArray[Any]) -> None:
        outcome = self.outcome
        for name, column in (("ticks", "played"), ("resource_blocks", "blocks"), ("delay_ticks",) * 2):
            outcome.counts[name] += int(tallies[column].sum())
        outcome.raise_peaks(longest_playout_delay_ms=int(tallies["longest_delay_ticks"].max(initial=0)))
        start, stop = (max(edge - tick, 0) for edge in self._full_ticks)
        blocks = tallies["blocks"][start:stop]
        outcome.counts.update(full_ticks=len(blocks), full_tick_blocks=int(blocks.sum()))
        last_batch = max(self._ticks // self._batch_ticks - 1, 0)
        batch = np.clip((tick + np.arange(len(tallies))) // self._batch_ticks, 0, last_batch)
        for score, failed in (("bound", tallies["failed"]), ("paper", tallies["failed_by_paper"])):
            outcome.failures[score].update(dict(zip(CAUSES, failed.sum(axis=0).tolist(), strict=True)))
            batches = np.bincount(batch, failed.sum(axis=1), len(outcome.batches[score])).astype(int)
            batches[: len(outcome.batches[score])] += np.array(outcome.batches[score], int)
            outcome.batches[score] = batches.tolist()


def _make_users(scenario: Scenario, seed: int, cycle_ticks: int) -> Array[User]:
    needed, installed = dtype_of(User).itemsize * scenario.users, _installed_bytes()
    if needed > installed / 2:
        raise UserError(f"{scenario.users} users need {needed / 1e9:.1f} GB, over half of this host's memory")
    users, ticks = allocate(User, scenario.users), scenario.ticks_per_user
    random = np.random.default_rng([seed, len(DIRECTIONS)])
    for index in range(scenario.users):
        user = users[index]
        if scenario.users > 1 and not scenario.together:
            user.join_tick, user.first_row = random.integers([JOIN_TICKS, cycle_ticks])
        configure_operator(user.operator, scenario.settings, ticks, live=False)
        configure_teleoperator(user.teleoperator, scenario.settings, ticks, None, index)
        user.operator.origin_ns = user.join_tick * TICK_NS
        user.teleoperator.stepped_ns = (user.join_tick + FIRST_TICK) * TICK_NS
        user.operator.replica.rules.ideal = user.teleoperator.mirror.replica.rules.ideal = scenario.ideal
    return users


def _ticks_with_all_users(users: Array[User], ticks: int) -> tuple[int, int]:
    """The cell's first and one past its last; or its whole run, if the first user leaves too early."""
    joins = np.asarray(users)["join_tick"]
    first, last = int(joins.min()), int(joins.max())
    return (last, first + ticks) if last < first + ticks else (first, last + ticks)


def _installed_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
