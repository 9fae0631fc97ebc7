import json
from dataclasses import replace

import pytest
from distributed import LocalCluster

from a2hapd.protocol.settings import EndpointSettings
from a2hapd.ran.profile import change_profile
from a2hapd.ran.settings import Profile
from a2hapd.sim.capacity import find_capacity
from a2hapd.sim.scenario import Scenario
from a2hapd.sim.study import run_study
from a2hapd.sim.workers import open_workers
from a2hapd.traces.scenes import builtin_scene


def scenario(policy, **uplink):
    profile = change_profile(Profile(), {"uplink": uplink})
    return Scenario((builtin_scene(),), EndpointSettings(policy=policy), profile, users=4, ticks=300)


def test_a_block_a_tick_for_each_user_is_the_capacity_of_every_sample(a2hapd, tmp_path):
    options = ("--policy", "every-sample", "--capacity", 7, "--bler", 0, "--duration", 1, "--jobs", 1)
    result = a2hapd("capacity", *options, "--json", tmp_path / "cell.json")
    summary = json.loads((tmp_path / "cell.json").read_text())
    assert summary["users"] == 7 and "Capacity: 7 users" in result.stdout and "8 users fail" in result.stderr


def test_capacity_is_zero_where_block_errors_alone_miss_the_target():
    found = find_capacity(replace(scenario("every-sample", capacity_blocks=24, bler=0.5), ticks=3000))
    assert found["users"] == 0 and found["trials"][-1]["users"] == 1 and len(found["trials"]) < 5


def test_capacity_needs_a_limit(a2hapd):
    assert "no capacity limit" in a2hapd("capacity", "--ran", "urllc").stderr


@pytest.mark.filterwarnings("ignore")
def test_a_study_is_the_same_here_in_processes_and_on_dask():
    def study(workers):
        sweeps = {"policies": ("bounded", "jnd"), "user_counts": (2, 30), "blers": (0.2,)}
        return run_study(scenario("bounded", capacity_blocks=2, bler=0.01), workers, **sweeps)

    here = study(map)
    assert json.loads(json.dumps(here)) == here
    assert [point["users"] for point in here["by_users"]["jnd"]] == [2, 30]
    assert len(here["blocks"]["jnd"]["blocks_by_tick"]) == len(here["estimate"]["bounded"]["tick"]) == 300
    with open_workers(jobs=2) as workers:
        assert study(workers) == here
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        open_workers(dask_address=cluster.scheduler_address) as workers,
    ):
        assert study(workers) == here
