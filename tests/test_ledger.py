"""The ledger's figures and the mixers' weights, against plain NumPy."""

import naive
import numpy as np
import pytest

from keepunder.engine.ledger import empty_ledger, ledger_with_room
from keepunder.jit.linear import solve_in_place
from keepunder.limits import Limit, Measure
from keepunder.mixers.hedge import hedge
from keepunder.mixers.ml_poly import ml_poly


@pytest.mark.parametrize("tail", [0.01, 0.05, 0.5])
@pytest.mark.parametrize("centre", [-2.0, 0.0, 2.0])
def test_figures_and_overdrafts_after_every_round(tail, centre):
    rng = np.random.default_rng(0)
    limits = [
        Limit("ratio", 0.4),
        Limit("cvar", 2.0, Measure.CVAR, tail),
        Limit("sd", 1.0, Measure.DEVIATION),
    ]
    ledger = ledger_with_room(empty_ledger(limits), 300, 2)
    amounts, bases, groups = rng.normal(centre, 1, 300).round(1), rng.random(300), rng.integers(2, size=300)
    for t, group in enumerate(groups):
        ledger.record(group, np.full(3, amounts[t]), np.array([bases[t], 1, 1]))
        own = np.flatnonzero(groups[: t + 1] == group)
        expected = [amounts[own].sum() / bases[own].sum(), naive.cvar(amounts[own], tail), amounts[own].std()]
        for i, limit in enumerate(limits):
            assert ledger.figure(group, i) == pytest.approx(expected[i], abs=1e-6)
            anchor, overdraft = ledger.anchor(group, i), ledger.overdraft(group, i)
            assert overdraft > -1e-9 or expected[i] <= limit.bound
            if anchor < limit.bound:
                assert overdraft == pytest.approx(
                    sum(ledger.excess(i, amounts[r], bases[r], anchor) for r in own)
                )


def weights_over_time(mixer, losses):
    weights = np.empty(losses.shape)
    for row, out in zip(losses, weights, strict=True):
        mixer.weigh(out)
        mixer.learn(row, out)
    return weights


def test_ml_poly_equals_its_definition():
    losses = np.random.default_rng(1).random((200, 4))
    weights = weights_over_time(ml_poly(4), losses)
    regrets = (weights * losses).sum(axis=1, keepdims=True) - losses
    for t in range(1, 200):
        expected = regrets[:t].sum(axis=0).clip(0) / (
            (regrets[:t] ** 2).sum(axis=0) + (regrets[:t] ** 2).max()
        )
        np.testing.assert_allclose(
            weights[t], expected / expected.sum() if expected.any() else 0.25, atol=1e-9
        )


@pytest.mark.parametrize("make", [lambda: ml_poly(5), lambda: hedge(np.ones(5))], ids=["ML-Poly", "Hedge"])
def test_a_scale_free_mixer_finds_the_best_expert_in_any_units(make):
    losses = np.random.default_rng(2).normal([0, 0, -0.3, 0, 0], 1, (3_000, 5))
    weights = weights_over_time(make(), losses)
    assert weights[-500:, 2].mean() > 0.9
    np.testing.assert_allclose(weights_over_time(make(), 1e-9 * losses), weights, atol=1e-6)


def test_ml_poly_finds_the_best_expert_though_the_squares_of_the_losses_vanish():
    losses = np.random.default_rng(2).normal([0, 0, -0.3, 0, 0], 1, (3_000, 5))
    assert weights_over_time(ml_poly(5), 1e-200 * losses)[-500:, 2].mean() > 0.9


def test_cholesky_equals_numpy():
    rng = np.random.default_rng(3)
    for size in (1, 2, 9, 40):
        rows, vector = rng.normal(size=(size + 3, size)), rng.normal(size=size)
        expected = np.linalg.solve(rows.T @ rows, vector)
        solve_in_place(np.tril(rows.T @ rows), vector)
        np.testing.assert_allclose(vector, expected, rtol=1e-8)
