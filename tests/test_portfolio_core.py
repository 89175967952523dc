"""The core portfolio's estimates, against pandas and cvxpy."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

from keepunder.jit import kernel
from keepunder.problems.portfolio.context import new_context
from keepunder.problems.portfolio.covariance import DECAY, RECENT, new_covariance
from keepunder.problems.portfolio.listings import TRADING
from keepunder.problems.portfolio.styles import minimum_variance, rank_winners

RETURNS = np.random.default_rng(0).normal(0, 0.01, (300, 3)) @ np.random.default_rng(1).uniform(0, 1, (3, 8))
RETURNS += np.random.default_rng(2).normal(0, 0.005, (300, 8))


@kernel
def estimate(covariance, returns, context, weights):
    for row in range(len(returns)):
        covariance.learn(returns[row], context)
    return covariance.volatility(weights), covariance.usual_volatility(weights)


def test_the_volatilities_are_exponentially_weighted_means():
    context, weights = new_context(8), np.linspace(-0.1, 0.3, 8)
    context.statuses[:], context.scales[:] = TRADING, 1.0
    gains = pd.Series(RETURNS @ weights)
    lately = (gains**2 * np.where(gains < 0, 1.5, 0.5))[-RECENT:].ewm(alpha=0.06).mean().iloc[-1]
    usually = (gains**2).ewm(alpha=1 - DECAY).mean().iloc[-1]
    assert estimate(new_covariance(8), RETURNS, context, weights) == pytest.approx(np.sqrt([lately, usually]))


def test_the_minimum_variance_agrees_with_cvxpy():
    matrix, eligible, x = 1e4 * np.cov(RETURNS.T), np.r_[np.ones(7), 0], np.zeros(8)
    for _ in range(30):  # weeks
        minimum_variance(matrix, eligible, x, np.zeros(8))
    best = cp.Variable(8, nonneg=True)
    cp.Problem(cp.Minimize(cp.quad_form(best, matrix)), [cp.sum(best) == 1, best[7] == 0]).solve(cp.CLARABEL)
    np.testing.assert_allclose(x / x.sum(), best.value, atol=1e-3)


def test_the_better_half_is_weighed_by_rank():
    rises, weights = RETURNS.sum(axis=0), np.zeros(8)
    rank_winners(rises, np.ones(8), weights)
    np.testing.assert_allclose(weights, (2 * pd.Series(rises).rank() - 9).clip(lower=0), atol=1e-8)
