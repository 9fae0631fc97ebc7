"""The paper's equations, against values worked out on paper."""

import math

import numpy as np
import pytest
import torch

from a2hapd.codec.gate import mean_sigma_n
from a2hapd.training.loss import active, paper_loss

RESIDUAL = torch.tensor([[1.0, -2.0, 0.5]])  # squares: 1, 4, 0.25
LOG_VARIANCE = torch.tensor([[1.0, 2.0, 0.25]]).log()
ON = torch.tensor([True])


def loss(nll_weight, calibration_weight, mask=ON):
    return paper_loss(RESIDUAL, LOG_VARIANCE, mask, nll_weight, calibration_weight).item()


def test_eq_4_is_the_mean_standard_deviation():
    log_variance = np.log([0.04, 0.09, 1.0])
    assert mean_sigma_n(np.exp(log_variance / 2)) == pytest.approx((0.2 + 0.3 + 1.0) / 3)


def test_eq_10_masks_forces_up_to_the_noise_floor():
    true_n = torch.tensor([[3.0, 4.0, 0.0], [3.0, 4.0, 0.1], [0.0, 0.0, 0.0], [-6.0, 0.0, 0.0]])
    assert active(true_n, 5.0).tolist() == [False, True, False, True]
    assert loss(1, 1, mask=~ON) == 0


def test_prediction_term():
    assert loss(0, 0) == pytest.approx(5.25)


def test_eq_11():
    assert loss(1, 0) - loss(0, 0) == pytest.approx((1 + 2 + 1 - math.log(2)) / 2)


def test_eq_12():
    assert loss(0, 1) - loss(0, 0) == pytest.approx(0 + 2**2 + 0)


def test_eq_13():
    assert loss(0.5, 0.25) == pytest.approx(5.25 + 0.826713 + 1.0)
