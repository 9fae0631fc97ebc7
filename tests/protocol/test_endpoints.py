import random
from dataclasses import replace

import numpy as np
import pytest

from a2hapd.traces.scenes import builtin_scene
from tests.protocol.pair import Pair


@pytest.fixture(scope="module")
def scene():
    return builtin_scene()


@pytest.mark.parametrize("weber", [0.1, 0])
@pytest.mark.parametrize("estimator", ["varxhap", "linear", "hold"])
def test_a_clean_link_never_breaks_the_bound(scene, estimator, weber):
    pair = Pair(scene, ticks=4000, estimator=estimator, weber=weber).run()
    stats = pair.teleoperator.stats
    assert len(pair.failed_ticks()) == 0
    assert (stats.ticks, stats.failed_ticks, stats.resyncs, stats.digest_mismatches) == (4000, 0, 0, 0)
    assert stats.digests_checked > 100
    assert pair.operator.stats.playout_delay_ticks == 1


@pytest.mark.parametrize("policy", ["bounded", "a2hap", "xhap", "jnd", "every-sample"])
def test_the_live_score_is_what_the_operator_played(scene, policy):
    chance = random.Random(1)

    def network(direction, now_ms, words):
        return (
            []
            if chance.random() < 0.35
            else [chance.lognormvariate(1.5, 0.3) + 20 * (chance.random() < 0.05)]
        )

    pair = Pair(scene, network, ticks=6000, policy=policy).run()
    stats = pair.teleoperator.stats
    assert pair.operator.stats.late_packets > 0
    assert stats.failed_ticks == len(pair.failed_ticks()) > 0
    assert (
        stats.failed_ticks == stats.failed_by_estimation + stats.failed_by_loss + stats.failed_by_congestion
    )
    assert np.array_equal(pair.teleoperator_rows["shown_n"], pair.operator_rows["shown_n"])
    assert stats.digests_checked > 20
    assert stats.digest_mismatches == 0


def test_a_robot_that_reports_no_force_is_stopped_and_the_hand_released(scene):
    force_n = scene.force_n.copy()
    force_n[1000:1500] = np.nan
    moving = replace(scene, position_m=np.outer(np.arange(len(scene)), [1e-5, 0, 0]), force_n=force_n + 1)
    pair = Pair(moving, ticks=2000).run(until_tick=1100)
    stopped_at_m = pair.teleoperator.motion_stage.target[0]
    assert pair.run(until_tick=1499).teleoperator.motion_stage.target[0] == stopped_at_m < 0.0101
    assert not pair.operator.force_stage.output_n.any()
    pair.run()
    assert pair.teleoperator.motion_stage.target[0] == pytest.approx(0.015, abs=2e-4)
    assert pair.operator_rows["output_n"][-1].any()
