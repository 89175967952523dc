"""The published algorithm, against a line-by-line twin and against what its theory says."""

import naive
import numpy as np
import pytest

import keepunder as ku


def formula(minimize, *limits, **settings):
    return ku.Formula(decision={"y": (0, 1)}, minimize=minimize, subject_to=limits, method="mha", **settings)


@pytest.mark.parametrize(
    ("text", "objective"),
    [("(y - x)**2", lambda y, x: (y - x) ** 2), ("exp(x * y) - 2 * y", lambda y, x: np.exp(x * y) - 2 * y)],
    ids=["pooled", "row by row"],
)
def test_equals_algorithm_1_round_by_round(text, objective):
    rng = np.random.default_rng(0)
    xs = rng.random(90) * np.linspace(0.2, 1.5, 90)  # a range that keeps growing, so the cells are rebuilt
    prior = rng.uniform(0.1, 2, 7)
    problem = formula(
        text, "y <= 0.3", "y**2 * x <= 0.04", windows=2, resolutions=3, lambda_max=4, prior=prior
    )
    journal = ku.replay(problem, {"x": xs}).records[0].journal
    limits = [lambda y, x: y - 0.3 + 0 * x, lambda y, x: y**2 * x - 0.04]
    expected = naive.mha(xs, objective, limits, 2, 3, 4.0, prior)
    np.testing.assert_allclose(journal.decisions[:90, 0], expected[:, 0], atol=2e-5)
    np.testing.assert_allclose(journal.prices[:90], expected[:, 1:], atol=2e-3)


@pytest.mark.parametrize(
    ("minimize", "limit", "best"),
    [("(y - x)**2", "y <= 0.25", 0.25), ("-y * x", "y <= 0.25", 0.25), ("(y - x)**2", "y <= 0.9", 0.5)],
)
def test_reaches_the_constrained_optimum_on_independent_data(minimize, limit, best):
    xs = np.random.default_rng(1).random(30_000)
    decisions = ku.replay(formula(minimize, limit, windows=2, resolutions=2), {"x": xs}).decisions
    assert decisions.y[-5_000:].mean() == pytest.approx(best, abs=0.01)


ALTERNATING = {"x": np.arange(40_000) % 2}


def test_bounds_the_loss_in_each_context_where_the_default_bounds_its_mean():
    problem = formula("(y - x)**2", "y <= 0.25")
    published, default = (ku.replay(problem, ALTERNATING, method=method) for method in ("mha", "auto"))
    assert published.records[0].mean_loss == pytest.approx(9 / 32, rel=0.02)
    assert published.limits.realised[0] == pytest.approx(1 / 8, rel=0.1)
    assert default.records[0].mean_loss == pytest.approx(1 / 8, rel=0.02)
    assert default.held


def test_breaks_a_limit_that_one_context_cannot_meet_and_says_so():
    problem = formula("(1 - y)**2", "y + x <= 0.75")
    published, default = (ku.replay(problem, ALTERNATING, method=method) for method in ("mha", "auto"))
    assert published.limits.realised[0] == pytest.approx(7 / 8, rel=0.03)
    assert not published.held
    assert default.records[0].mean_loss == pytest.approx(9 / 16, rel=0.02)
    assert default.held
