"""Run with `--schedules 1000` for the full set."""

import numpy as np
import pytest

from a2hapd.safety.force import FORCE_ACTIVE
from a2hapd.traces.playlist import endless
from a2hapd.traces.scenes import builtin_scene
from tests.protocol.faults import Run, Schedule
from tests.protocol.pair import Pair

SLACK = 1 + 1e-9


@pytest.fixture(scope="module")
def scene():
    return endless([builtin_scene()])


def test_the_link_is_safe_through_faults_and_right_after_them(scene, schedule_seed):
    schedule = Schedule(schedule_seed)
    restart_ms = max((fault.end_ms + 1000 for fault in schedule.restarts), default=0)
    restored_ms = max(schedule.end_ms + 2 * schedule.worst_round_trip_ms + 100, restart_ms)
    if any(fault.start_ms < schedule.end_ms > fault.end_ms for fault in schedule.restarts):
        restored_ms = max(restored_ms, schedule.end_ms + 1000)  # the other fault may hold up the handshake
    offset = schedule.chance.randrange(len(scene))
    motion = np.roll(np.hstack([scene.position_m, scene.velocity_m_s]), offset, axis=0)
    force_n = np.roll(scene.force_n, offset, axis=0)
    run = Run(schedule, motion, force_n, restored_ms + 600)
    limits = run.settings.safety

    for side in run.lives["teleoperator"]:
        assert side.endpoint.stats.digest_mismatches == 0
        time_ms, target_m = np.split(np.array(side.steps), [1], axis=1)
        assert np.linalg.norm(np.diff(target_m, axis=0), axis=1).max() <= limits.max_speed_m_s / 1000 * SLACK
        assert np.abs(target_m - motion[0, :3]).max() <= limits.reach_m * SLACK
        assert np.diff(time_ms[:, 0]).max() < 4
        assert (time_ms[100:] - time_ms[:-100]).min(initial=100) > 75, "a backlog was played"
    for side in run.lives["operator"]:
        output_n = np.array([(0,) * 6, *side.steps])[:, 3:]
        assert np.linalg.norm(output_n, axis=1).max() <= limits.max_force_n * SLACK
        assert (
            np.linalg.norm(np.diff(output_n, axis=0), axis=1).max(initial=0)
            <= limits.max_slew_n_per_ms * SLACK
        )

    operator = run.lives["operator"][-1]
    time_ms, _, played = np.array(operator.steps)[:, :3].T
    first, stop = int(played[time_ms < restored_ms][-1]), int(played[-1])
    shown_n = operator.rows["shown_n"][first:stop]
    error_n = np.linalg.norm(force_n[first:stop] - shown_n, axis=1)
    wrong = error_n > np.maximum(0.1, 0.1 * np.linalg.norm(shown_n, axis=1))
    assert operator.endpoint.force_stage.state == FORCE_ACTIVE
    assert first > 0
    assert stop - first > 500
    assert not wrong.any(), f"{wrong.sum()} ticks from {first + wrong.argmax()} after {schedule}"
    assert run.lives["teleoperator"][-1].endpoint.stats.digests_checked > 0


@pytest.mark.parametrize("side", ["operator", "teleoperator"])
def test_a_corrupted_replica_is_detected_and_recovers(scene, side):
    pair = Pair(scene, lambda *_: [5.0], ticks=3000).run(until_tick=1500)
    replica = pair.operator.replica if side == "operator" else pair.teleoperator.mirror.replica
    # For 40 ticks it computes by another policy, which leaves its state wrong.
    replica.rules.policy = 3
    pair.run(until_tick=1540)
    replica.rules.policy = 0
    pair.run(until_tick=1700)
    mismatches = pair.teleoperator.stats.digest_mismatches
    assert mismatches >= 1
    pair.run()
    assert pair.teleoperator.stats.resyncs == pair.teleoperator.stats.digest_mismatches == mismatches
    assert pair.operator.stats.digest_mismatches == mismatches
    assert (pair.failed_ticks() < 1700).all()
