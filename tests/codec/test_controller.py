"""The paper's Eq. 5–8, and what loss does to protection. Expected values are worked out by hand."""

import numpy as np
import pytest

from a2hapd.codec.controller import Controller, adjust, configure_controller, direction, observe_outcome
from a2hapd.codec.protection import Protection, copies_for, observe_delivery
from a2hapd.codec.settings import A2hapSettings
from a2hapd.compiled import allocate, kernel


@pytest.fixture
def controller():
    controller = allocate(Controller)[0]  # η = 0.05 / 0.1 = 0.5
    configure_controller(controller, A2hapSettings(sigma_base_n=0.02, decay_per_tick=0.1, sigma_reach_n=0.05))
    return controller


@kernel
def play(controller, ticks, failing_every, congested):
    for tick in range(ticks):
        observe_outcome(controller, failing_every > 0 and tick % failing_every == 0, congested)


@pytest.mark.parametrize(
    ("error", "estimation", "congestion", "sign"),
    [(-1.0, 5, 0, -1), (2.0, 5, 1, 1), (2.0, 1, 5, -1), (2.0, 3, 3, 0), (0.0, 1, 0, 1)],
)
def test_equation_5(error, estimation, congestion, sign):
    assert direction(error, estimation, congestion) == sign


def test_equations_6_to_8(controller):
    # K_p = 2e-5 × 0.1 and K_i = 1e-6 × 0.1, so Δ = 2e-6 × 100 + 1e-7 × 100 = 2.1e-4.
    adjust(controller, 100.0, 1)
    assert (controller.decay_per_tick, controller.sigma_base_n) == pytest.approx((0.10021, 0.019895))
    # Δ = −(2e-6 × 300 + 1e-7 × 400) = −6.4e-4.
    adjust(controller, 300.0, -1)
    assert (controller.decay_per_tick, controller.sigma_base_n) == pytest.approx((0.09957, 0.020215))


def test_one_failure_moves_the_threshold_as_far_as_the_time_it_is_allowed_in_takes_back(controller):
    play(controller, 1000, 1000, False)  # ten periods at e = 99: 10 × 99 × 2e-5 + 55 × 99 × 1e-6
    assert controller.decay_per_tick == pytest.approx(0.1 * 1.025245)
    play(controller, 100_000, 0, False)
    assert controller.decay_per_tick == pytest.approx(0.1 * 1.005245)


@pytest.mark.parametrize(("congested", "limits"), [(False, (0.4, 0.005)), (True, (0.025, 0.0575))])
def test_an_hour_of_failure_stops_at_the_limits(controller, congested, limits):
    play(controller, 3_600_000, 10, congested)
    assert (controller.decay_per_tick, controller.sigma_base_n) == pytest.approx(limits)


def test_long_congestion_is_forgotten_in_two_seconds_with_no_overshoot(controller):
    play(controller, 600_000, 10, True)
    for ticks in (2000, 600_000):
        play(controller, ticks, 0, False)
        assert (controller.decay_per_tick, controller.sigma_base_n) == pytest.approx((0.1, 0.02))


def copies_along(*stretches):
    """For each update of each (updates, loss rate): the copies that an urgent one gets on a 12 ms link."""
    protection, random, copies = allocate(Protection)[0], np.random.default_rng(0), []
    for updates, loss in stretches:
        for _ in range(updates):
            copies.append(copies_for(protection, 12.0))
            observe_delivery(protection, copies[-1], int(random.binomial(copies[-1], 1 - loss)))
    return np.array(copies), protection


@pytest.mark.parametrize(("loss", "copies"), [(0, 2), (0.001, 2), (0.02, 3), (0.1, 3), (0.5, 1)])
def test_copies_follow_a_links_usual_loss(loss, copies):
    sent, protection = copies_along((2000, loss))
    assert np.mean(sent[300:] == copies) > 0.85
    assert protection.mean_loss == pytest.approx(loss, rel=0.5, abs=0.002)


def test_sudden_loss_withdraws_the_copies_and_leaves_no_trace():
    sent, _ = copies_along((300, 0.001), (300, 0.15), (300, 0.001))
    assert np.mean(sent[330:600] == 1) > 0.95 and (sent[700:] == 2).all()


def test_copies_that_are_lost_together_earn_no_more_copies():
    protection = allocate(Protection)[0]
    for update in range(2000):
        observe_delivery(protection, 2, 0 if update % 100 == 0 else 2)
    assert protection.mean_loss == pytest.approx(0.01, rel=0.3) and copies_for(protection, 12.0) == 2


def test_an_outage_changes_nothing():
    assert (copies_along((300, 0), (10, 1), (100, 0))[0] == 2).all()


def test_loss_that_outlasts_backing_off_is_met_with_copies():
    assert np.mean(copies_along((300, 0.001), (3000, 0.08))[0][-1000:] == 3) > 0.9
