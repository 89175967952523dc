"""Quantiles within a sample and beyond it, against NumPy's and against known laws."""

import numpy as np
import pytest
from scipy import stats

import keepunder as ku
from keepunder.problems.bounds.tails import tail_quantile


def quantile(errors, tail, side=1.0, rate=0.1):
    rows = errors.argsort().astype(np.int32)
    return tail_quantile(errors[:, None], rows, rows, side, tail, rate)


def evenly(law, size=2000):
    return np.random.default_rng(0).permutation(law.ppf(np.arange(1, size + 1) / (size + 1)))


@pytest.mark.parametrize("tail", [0.003, 0.05, 0.5, 0.9])
def test_within_a_sample_quantiles_are_means_of_weibulls(tail):
    errors = np.random.default_rng(0).exponential(size=500)
    tails = tail + np.linspace(-1, 1, 5) * min(tail / 4, (1 - tail) / 4, tail - 1 / 501)
    assert quantile(errors, tail) == pytest.approx(np.quantile(errors, 1 - tails, method="weibull").mean())
    assert quantile(errors, tail, -1.0) == pytest.approx(np.quantile(errors, tails, method="weibull").mean())


@pytest.mark.parametrize("law", [stats.norm(), stats.expon(), stats.t(3), stats.genpareto(0.5)])
def test_beyond_a_sample_they_rise_without_a_jump_and_stay_near_the_truth(law):
    errors, tails = evenly(law), np.geomspace(1e-3, 5e-5, 60)
    found = np.array([quantile(errors, tail) for tail in tails])
    assert (np.diff(found) > 0).all() and (np.diff(np.log(found)) < 0.06).all()
    assert 0.75 < found[-1] / law.isf(tails[-1]) < 1.35
    assert quantile(-errors, 5e-5, -1.0) == pytest.approx(-found[-1])


@pytest.mark.parametrize("tail", [0.05, 1e-3, 1e-5])
def test_a_few_accidents_belong_to_no_tail(tail):
    errors = evenly(stats.norm(), 600)
    assert quantile(np.r_[errors, 1e9, 5e3], tail, rate=1e-4) == quantile(errors, tail)
    assert quantile(np.r_[errors, [5e3] * 8], tail) == quantile(errors, tail)


def test_accidents_that_would_break_the_limit_are_allowed_for():
    assert quantile(np.r_[evenly(stats.norm(), 600), [5e3] * 8], 1e-3, rate=1e-3) >= 5e3


def test_a_rare_limit_holds_on_heavy_tails():
    problem, rng = ku.Interval(coverage=0.999, side="upper"), np.random.default_rng(0)
    runs = [ku.replay(problem, {"y": rng.standard_t(3, 3000)}) for _ in range(10)]
    assert sum(run.held for run in runs) >= 9
    assert np.median([run.decisions.upper.median() for run in runs]) < 2 * stats.t(3).isf(1e-3)
