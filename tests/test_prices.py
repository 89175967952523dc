"""The controller of the prices, against its formula."""

import numpy as np
import pytest

from keepunder.engine.prices import Conditions, new_steering, steering_with_room
from keepunder.jit import kernel
from keepunder.limits import Limit

BOUND = 0.5


@kernel
def steer(steering, amounts, conditions, bases, log_prices):
    for t in range(len(amounts)):
        steering.learn(0, t, amounts[t : t + 1], bases, 0.5)  # the guard acts, so its savings never count
        steering.steer(0, conditions)
        log_prices[t] = steering.log_prices[0, 0]


def steered(amounts, lag=0, forgives=False):
    steering = steering_with_room(new_steering([Limit("mean", BOUND)], forgives, 1.0), len(amounts), 1)
    conditions, log_prices = Conditions(1.0 + lag, np.nan, np.zeros(1), np.full(1, np.nan)), 0 * amounts
    steer(steering, amounts, conditions, np.ones(1), log_prices)
    return log_prices


@pytest.mark.parametrize("lag", [0, 5])
def test_the_price_is_a_pi_controller_on_the_standardised_debt(lag):
    amounts, base, expected = np.random.default_rng(0).random(60), 0.0, []
    for t in range(1, len(amounts) + 1):
        excesses, weights = amounts[:t] - BOUND, np.arange(1, t + 1) / ((t + 1) / 2)
        lags = np.subtract.outer(np.arange(t), np.arange(t))
        error = np.sqrt(weights @ excesses**2)
        variance = error**2 + 2 * (weights * excesses) @ np.tril(0.9**lags, -1) @ excesses
        reserve = 0.7 * np.clip(np.sqrt(max(variance, 0)), error, 2 * error)
        pressure = (excesses.sum() + reserve) / error / np.sqrt(1 + lag**2 / t)
        base += 2 * pressure / (t + 10 + 3 * lag)
        expected.append(base + pressure / 1.5)
    np.testing.assert_allclose(steered(amounts, lag), expected, atol=1e-9)


def test_an_accident_moves_the_price_alike_however_large_it_is():
    amounts = np.random.default_rng(1).random(300)
    large, vast = (steered(np.r_[amounts[:200], size, amounts[200:]], forgives=True) for size in (50, 5_000))
    np.testing.assert_allclose(large, vast, atol=1e-9)
    assert large[200] > large[199]
