"""A cell of synthetic users with 12 ms of feedback delay, where backing off matters most."""

import numpy as np
import pytest

from a2hapd.protocol.settings import EndpointSettings
from a2hapd.ran.profile import change_profile
from a2hapd.ran.settings import Profile
from a2hapd.sim.run import simulate
from a2hapd.sim.scenario import Scenario
from a2hapd.traces.scenes import builtin_scene


def load_and_failures(ticks, **events):
    """By second, and as a share of the load of the same users left in peace."""

    def by_second(**events):
        tables = {name: {"delay_ms": 5.5, "events": events.get(name, [])} for name in ("uplink", "downlink")}
        tables["uplink"] |= {"capacity_blocks": 24, "bler": 1e-3}
        profile, tallies = change_profile(Profile(), tables), []
        scenario = Scenario((builtin_scene(),), EndpointSettings(estimator="hold"), profile, 130, ticks)
        simulate(scenario, lambda stretch: tallies.append(stretch.tallies))
        seconds = np.concatenate(tallies)[100 : 100 + ticks].reshape(-1, 1000)
        return seconds["force_packets"].mean(axis=1), seconds["failed"].sum(axis=(1, 2))

    load, failures = by_second(**events)
    return load / by_second()[0], failures


def test_halved_capacity_cuts_the_load_which_then_returns():
    load, failures = load_and_failures(
        12_000, uplink=[{"start_s": 4, "duration_s": 3, "capacity_share": 0.4}]
    )
    assert load[6] < 0.9 and load[10:] == pytest.approx(1, abs=0.1)
    assert failures[10:].sum() < failures[4:7].sum() / 100


def test_an_outage_of_the_whole_cell_does_not_bring_it_down():
    outage = [{"start_s": 1.95, "duration_s": 0.03}]
    load, failures = load_and_failures(4000, uplink=outage, downlink=outage)
    assert load[2:] == pytest.approx(1, abs=0.1) and failures[3] < failures[1] / 10
