"""The paper's Eq. 1–3 and 9, and the default policy's gate. Expected values are worked out by hand."""

import numpy as np
import pytest

from a2hapd.codec.gate import Gate, configure_gate, decide, uncertainty_threshold_n
from a2hapd.codec.rules import Rules, configure_rules
from a2hapd.codec.settings import CodecSettings
from a2hapd.codec.state import State, leaves_deadband, show_without_update
from a2hapd.compiled import allocate


class Sender:
    """Its last update, `silence_ticks` ago, was 5 N: the deadband and the bound are both 0.5 N."""

    def __init__(self, silence_ticks=1, sigma_n=0.0, feedback_ticks=1, **settings):
        settings = CodecSettings(a2hap={"sigma_base_n": 0.08, "decay_per_tick": 0.1}, **settings)
        self.gate, self.rules, self.state = (allocate(struct)[0] for struct in (Gate, Rules, State))
        configure_gate(self.gate, settings, 0)
        configure_rules(self.rules, settings)
        self.gate.protection.feedback_ticks = feedback_ticks
        self.state.reference_n = self.state.predictor.shown_n = [3, 4, 0]
        self.state.predictor.sigma_n, self.state.silence_ticks = sigma_n, silence_ticks

    def copies(self, error_n):
        return decide(self.gate, self.rules, self.state, np.array([3, 4, error_n], float), False, False)


@pytest.mark.parametrize(
    ("force_n", "reference_n", "flag"),
    [
        ((3, 4, 0.49), (3, 4, 0), False),  # δ = 0.1 × 5 N
        ((3, 4, 0.5), (3, 4, 0), True),  # equality raises the flag
        ((3.36, 3.64, 0), (3, 4, 0), True),  # 0.509 N off, though under δ on each axis
        ((0, 0, 0.001), (0, 0, 0), True),
        ((0, 0, 0), (0, 0, 0), False),  # the one departure: nothing changed
    ],
)
def test_equation_1(force_n, reference_n, flag):
    assert leaves_deadband(np.array(force_n, float), np.array(reference_n, float), 0.1) == flag


@pytest.mark.parametrize(("m", "threshold_n"), [(0, 0.08), (10, 0.0294304), (25, 0.0065668)])
def test_equation_2(m, threshold_n):
    assert uncertainty_threshold_n(Sender().gate.controller, m) == pytest.approx(threshold_n, abs=1e-7)


@pytest.mark.parametrize(
    ("m", "sigma_n", "error_n", "sent"),
    [
        (0, 0.079, 0.6, 0),
        (0, 0.081, 0.6, 1),
        (10, 0.029, 0.6, 0),  # τ(10) = 0.0294 N
        (10, 0.030, 0.6, 1),
        (10, 9.0, 0.4, 0),  # unsure, but not noticeable: the request is the AND of both flags
    ],
)
def test_equation_3(m, sigma_n, error_n, sent):
    assert Sender(m + 1, sigma_n, policy="a2hap").copies(error_n) == sent


@pytest.mark.parametrize(
    ("policy", "true_z_n", "shown_n"),
    [
        ("a2hap", 0.4, [3, 4, 0]),  # f_JND = 0: replay
        ("a2hap", 0.6, [3, 4, 0.55]),  # f_AI = 0, or an error: the estimate
        ("xhap", 0.6, [3, 4, 0.55]),
        ("jnd", 0.6, [3, 4, 0]),
        ("bounded", 0.4, [3, 4, 0.55]),
    ],
)
def test_equation_9_without_an_update(policy, true_z_n, shown_n):
    sender = Sender(policy=policy)
    sender.state.predictor.estimate_n = [3, 4, 0.55]
    show_without_update(sender.state, sender.rules, np.array([3, 4, true_z_n]))
    assert sender.state.predictor.shown_n.tolist() == shown_n


def test_without_protection_one_copy_goes_exactly_at_the_bound():
    assert [Sender(protection="off").copies(error_n) for error_n in (0.5, 0.501)] == [0, 1]


def test_an_error_that_will_cross_next_tick_goes_early_and_one_that_has_goes_twice():
    sender = Sender()
    assert [sender.copies(error_n) for error_n in (0.12, 0.24, 0.36, 0.48)] == [0, 0, 0, 1]
    assert not sender.gate.urgent
    assert sender.copies(0.6) == 2 and sender.gate.urgent


def test_more_uncertainty_sends_earlier():
    def first_sent_n(sigma_n):
        sender = Sender(sigma_n=sigma_n)
        return next(error_n for error_n in np.arange(0, 1, 0.001) if sender.copies(error_n))

    assert [first_sent_n(sigma_n) for sigma_n in (0.02, 0.4)] == pytest.approx([0.495, 0.4], abs=0.002)


def test_slow_feedback_leaves_no_second_try_so_copies_take_its_place():
    assert [Sender(feedback_ticks=12).copies(error_n) for error_n in (0.48, 0.6)] == [0, 2]
    assert [Sender(50, 0.05, feedback_ticks).copies(0.1) for feedback_ticks in (1, 12)] == [1, 2]  # heartbeat
