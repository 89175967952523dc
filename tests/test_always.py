"""Linear constraints and choices that hold in every round of a formula problem."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from test_solver import FORMULAS, SIZES, assert_least, one_sample, priced, random_quote

import keepunder as ku
from keepunder.engine.layout import Layout
from keepunder.engine.parts import ADVISED
from keepunder.problems.formula.experts import consult

BOX = {"a": (0, 10), "b": (0, 10)}
XS = pd.DataFrame(np.random.default_rng(0).uniform(2, 9, (600, 2)), columns=["x", "z"])


@pytest.mark.parametrize("saddle", [False, True], ids=["prices", "saddle"])
@pytest.mark.parametrize("name", ["smooth", "linear", "kinked", "newsvendor"])
def test_a_constrained_expert_agrees_with_cvxpy(name, saddle):
    rng, (text, loss), layout = np.random.default_rng(1), FORMULAS[name], Layout(("x",))
    for rows in SIZES * 2:
        normals, inside = rng.normal(size=(3, 2)).round(1), rng.uniform([-1, 0], [1, 2])
        ends = normals @ inside + [0, 0.1, 0.5]
        signs = ["==" if rows == 5 else "<=", "<=", "<="]
        always = [
            f"{p}*a + {q}*b {sign} {end}" for (p, q), sign, end in zip(normals, signs, ends, strict=True)
        ]
        problem = ku.Formula(
            decision={"a": (-1, 1), "b": (0, 2)}, minimize=text, subject_to=["a + b <= 0.6"], always=always
        )
        experts = problem.rules(layout, problem.scout(layout)).with_room(rows).experts
        x, quote, proposal = rng.normal(0.5, 1, rows), random_quote(rng, np.ones(2), saddle), np.zeros((1, 3))
        samples = one_sample(problem.statement.program(layout).terms(x[:, None]))
        assert consult(experts, np.zeros(0), samples, 0, quote, proposal, np.zeros((1, 1))) == ADVISED

        y = cp.Variable(2)
        total = priced(
            cp.sum(loss(y[0], y[1], x)) / rows, [cp.sum(y) - 0.6], quote, rows, cp.sum_squares(y) / 4
        )
        constraints = [y >= [-1, 0], y <= [1, 2], normals @ y <= ends] + [normals[0] @ y == ends[0]] * (
            rows == 5
        )
        assert_least(total, constraints, y, proposal[0, :2], 3e-5)


@pytest.mark.parametrize("method", ["auto", "mha"])
def test_constraints_hold_in_every_round_and_the_best_within_them_is_found(method):
    problem = ku.Formula(
        decision=BOX, minimize="(a - x)**2 + (b - z)**2", always=["a + b <= 8", "a = b + 1"], method=method
    )
    made = ku.replay(problem, XS).decisions
    assert (made.a + made.b).max() <= 8 + 1e-12
    np.testing.assert_allclose(made.a, made.b + 1, atol=1e-12, rtol=0)
    assert made.a[300:].mean() == pytest.approx(4.5, abs=0.4 if method == "mha" else 0.01)


def test_constraints_hold_when_the_guard_retreats():
    problem = ku.Formula(
        decision=BOX,
        minimize="-a*x",
        subject_to=["a*z <= 10"],
        always=["a + b >= 3", "b <= 3"],
        safe={"a": 0, "b": 3},
    )
    run = ku.replay(problem, XS, worst_case=90)
    assert run.held and (run.records[0].journal.shares < 1).any()
    assert (run.decisions.a + run.decisions.b).min() >= 3 - 1e-12


def test_one_choice_is_made_and_spent_where_it_saves_most():
    busy = np.random.default_rng(1).choice([0, 1, 2], 3_000)
    data = {"busy": busy, "x": 1.0 + busy}
    problem = ku.Formula(
        choose=["small", "large"],
        minimize="(small + 3*large - x)**2",  # made in part, a choice would meet the demand of 2 exactly
        subject_to=["large <= 20%"],
        safe={"small": 1, "large": 0},
        known="busy",
    )
    run = ku.replay(problem, data, worst_case=1)
    made = run.decisions
    assert set(zip(made.small, made.large, strict=True)) == {(1, 0), (0, 1)}
    assert (made.large.cumsum() / (made.index + 1)).max() <= 0.2
    assert run.records[0].mean_loss == pytest.approx(5 / 3 - 4 * 0.2, abs=0.08)


def test_other_variables_follow_the_choice():
    problem = ku.Formula(
        decision={"a": (0, 10)}, choose=["off", "on"], minimize="(a - x)**2 + 20*on", always=["a <= 10*on"]
    )
    made = ku.replay(problem, XS).decisions
    assert set(made.on) == {0, 1} and (made.a <= 10 * made.on).all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (
            {"always": ["a <= 9", "a + b >= 12", "b <= 7", "a <= 4"]},
            r"all of: a \+ b >= 12; b <= 7; a <= 4\.$",
        ),
        ({"always": ["a * b <= 1"]}, "not linear"),
        ({"always": ["abs(a) <= 1"]}, "not linear"),
        ({"always": ["a <= x"]}, "only the decision's variables"),
        ({"always": ["a >= 1"], "safe": {"a": 0, "b": 0}}, "safe decision does not meet: a >= 1"),
        ({"always": [3]}, "list of texts"),
        ({"choose": ["p"]}, "two or more"),
        ({"choose": ["a", "b"]}, r"bounds are \[0, 1\]"),
        ({"choose": ["p", "q"], "always": ["a + q >= 10.5"]}, "chooses p"),
    ],
)
def test_what_cannot_always_hold_is_refused(settings, cause):
    with pytest.raises(ku.SettingError, match=cause):
        ku.Formula(decision=BOX, minimize="(a - x)**2 + b", **settings)
