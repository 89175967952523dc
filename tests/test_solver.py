"""Experts' answers and saddle points, against cvxpy."""

import cvxpy as cp
import numpy as np
import pytest

import keepunder as ku
from keepunder.engine.history import empty_history, with_room
from keepunder.engine.journal import Round
from keepunder.engine.layout import Layout
from keepunder.engine.parts import ADVISED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import kernel
from keepunder.problems.formula.experts import LOOSEST, SAMPLING_ERROR
from keepunder.problems.formula.experts import consult as consult_formula
from keepunder.problems.portfolio.decisions import EXTRAS, THRESHOLD
from keepunder.problems.portfolio.experts import consult as consult_portfolio
from keepunder.problems.portfolio.listings import TRADING
from keepunder.problems.portfolio.rules import portfolio_rules
from keepunder.problems.portfolio.terms import terms_of
from keepunder.solver.newton import new_workspace
from keepunder.solver.projection import new_distance, project
from keepunder.solver.quadratic import new_quadratic
from keepunder.solver.region import box, constrained

SIZES = (1, 2, 5, 40, 200)


def one_sample(table):
    rows = np.arange(len(table), dtype=np.int32)[None]
    return Samples(0, table, rows, np.zeros(1, np.int64), np.array([[len(table)]]), np.zeros((1, 0)))


def priced(objective, excesses, quote, rows, size):
    """The saddle point's value as a function of the decision, with the best multipliers put in."""
    total = objective + quote.ridge * quote.scales[0] / rows * size
    for excess, low, high, scale in zip(excesses, quote.lowest, quote.highest, quote.scales[1:], strict=True):
        rho = scale**2 / quote.scales[0] / rows
        total += low * excess if low == high else cp.huber(cp.pos(excess), 2 * rho * high) / (4 * rho)
    return total


def random_quote(rng, scales, saddle):
    prices = scales[0] / scales[1:] * 10 ** rng.uniform(-1, 1, len(scales) - 1)
    return Quote(0 * prices if saddle else prices, prices, scales, float(saddle))


def assert_least(total, constraints, variable, answer, tolerance):
    least = cp.Problem(cp.Minimize(total), constraints).solve(cp.CLARABEL)
    variable.value = answer
    assert max(np.max(each.violation()) for each in constraints) < 1e-9
    assert total.value == pytest.approx(least, abs=tolerance)


FORMULAS = {
    "smooth": ("(a - x)**2 + exp(b * x) - b", lambda a, b, x: cp.square(a - x) + cp.exp(b * x) - b),
    "linear": ("-a * x - b", lambda a, b, x: -a * x - b),
    "kinked": (
        "abs(a + b - x) + max(a * x, 0.3 - b, 0)",
        lambda a, b, x: cp.abs(a + b - x) + cp.maximum(a * x, 0.3 - b, 0),
    ),
    "newsvendor": ("a + b - 3 * min(a + b, x)", lambda a, b, x: a + b - 3 * cp.minimum(a + b, x)),
    "singular": (
        "exp(x) * (a - log(b)) - sqrt(a + 1)",
        lambda a, b, x: np.exp(x) * (a - cp.log(b)) - cp.sqrt(a + 1),
    ),
    "kink at a pole": (
        "a*x - sqrt(min(b, max(x, 0)))",
        lambda a, b, x: a * x - cp.sqrt(cp.minimum(b, np.maximum(x, 0))),
    ),
    "own function": (
        ku.Loss(
            lambda y, x: np.abs(y[0] - x) + np.abs(y[0] + y[1] - 1),
            lambda y, x: [np.sign(y[0] - x) + np.sign(y[0] + y[1] - 1), np.sign(y[0] + y[1] - 1)],
            ["x"],
        ),
        lambda a, b, x: cp.abs(a - x) + cp.abs(a + b - 1),
    ),
}


@pytest.mark.parametrize("saddle", [False, True], ids=["prices", "saddle"])
@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_expert_agrees_with_cvxpy(name, saddle):
    rng, (text, loss), layout = np.random.default_rng(0), FORMULAS[name], Layout(("x",))
    limits = ["a + b <= 0.6", "max(b - x, 0) <= 0.1" if name == "kinked" else "a * x <= 0.1"]
    problem = ku.Formula(decision={"a": (-1, 1), "b": (0, 2)}, minimize=text, subject_to=limits)
    experts = problem.rules(layout, problem.scout(layout)).with_room(max(SIZES)).experts
    for rows in SIZES * 2:  # each starts from the last one's answer
        x = rng.normal(0.5, 1, rows).round(rng.choice([0, 1, 9]))
        quote, proposal, multipliers = (
            random_quote(rng, np.ones(3), saddle),
            np.zeros((1, 3)),
            np.zeros((1, 2)),
        )
        samples = one_sample(problem.statement.program(layout).terms(x[:, None]))
        assert consult_formula(experts, np.zeros(0), samples, 0, quote, proposal, multipliers) == ADVISED

        y = cp.Variable(2)
        second = cp.mean(cp.pos(y[1] - x)) if name == "kinked" else y[0] * x.mean()
        excesses = [y[0] + y[1] - 0.6, second - 0.1]
        total = priced(cp.sum(loss(y[0], y[1], x)) / rows, excesses, quote, rows, cp.sum_squares(y) / 4)
        assert_least(total, [y >= [-1, 0], y <= [1, 2]], y, proposal[0, :2], 3e-5)
        best = np.clip([rows * excess.value / 2 for excess in excesses], quote.lowest, quote.highest)
        np.testing.assert_allclose(multipliers[0], best, atol=1e-3)


def random_mandate(rng, names, cash, short):
    """Overlapping groups around one allowed portfolio, some of them with no room at all."""
    inside = rng.dirichlet(np.ones(len(names))) * (rng.uniform(0.3, 1) if cash else 1)
    inside *= rng.choice([1, 1, -1], len(names)) if short else 1
    members = rng.random((rng.choice([1, 4, 20]), len(names))) < 0.4
    members[np.arange(len(members)), rng.integers(len(names), size=len(members))] = True
    members = np.vstack([members, np.eye(len(names), dtype=bool)[:2]])
    least, most = (members @ inside + sign * rng.choice([0, 0.02, 0.3, 2], len(members)) for sign in (-1, 1))
    entries = [{"min": low, "max": high} for low, high in zip(least, most, strict=True)]
    groups = {
        f"g{i}": {"assets": list(np.array(names)[row]), **entries[i]} for i, row in enumerate(members[:-2])
    }
    assets = {names[0]: entries[-2] | {"fee": 0.005}, names[1]: entries[-1]}
    return {"assets": assets, "groups": groups}, members, least, most


@kernel
def advise(experts, now, history, samples, quote, proposal, multipliers):
    experts.begin(now, history)
    return consult_portfolio(experts, now, samples, quote, 1, proposal, multipliers)


@pytest.mark.parametrize("seed", range(100))
def test_a_portfolio_expert_agrees_with_cvxpy(seed):
    """From seed 40 on, under a random mandate."""
    rng = np.random.default_rng(seed)
    assets, rows, cash = rng.choice([2, 7, 25]), SIZES[seed % 5], seed % 4 > 0
    problem = ku.Portfolio(
        method="mha",
        cvar=0.02 if seed % 2 else None,
        volatility=0.01 if seed % 3 == 0 else None,
        cash=cash,
        fee=rng.choice([0, 0.002]),
        rate=rng.choice([0, 0.001]),
        max_weight=rng.choice([None, 0.6]),
        leverage=rng.choice([1, 3]) if cash else 1,
        short=cash and rng.random() < 0.4,
    )
    returns = (0.002 + 0.02 * rng.standard_t(4, (rows, assets))).round(rng.choice([2, 9]))
    returns[:, -1] = returns[:, 0] if seed % 7 == 0 else returns[:, -1]  # twins tie everywhere
    held = rng.dirichlet(np.ones(assets)) * (rng.random(assets) < 0.5)
    y, layout = cp.Variable(assets + 1), Layout(tuple(f"x{i}" for i in range(assets)))
    weights, threshold, fees, constraints = y[:-1], y[-1], np.full(assets, problem.fee), []
    if seed >= 40:
        mandate, members, least, most = random_mandate(rng, layout.targets, cash, problem.short)
        problem, fees[0] = problem.replace(mandate=mandate, max_weight=None), 0.005
        constraints = [members @ weights >= least, members @ weights <= most]
    experts = portfolio_rules(problem, terms_of(problem, layout), 1).with_room(rows).experts
    experts.last[0, :assets] = held
    scales = np.array([0.02] + [0.4] * bool(problem.cvar) + [0.004] * bool(problem.volatility))
    quote, proposal, nothing = random_quote(rng, scales, True), np.zeros((1, assets + EXTRAS)), np.zeros(0)
    now = Round(0, np.repeat([1.0, TRADING], assets), *[nothing] * 3, np.zeros((0, 0)))
    history = with_room(empty_history(0, assets, 0), 2)
    samples, multipliers = one_sample(returns - problem.rate), np.zeros((1, len(scales) - 1))
    assert advise(experts, now, history, samples, quote, proposal, multipliers) == ADVISED

    gains = problem.rate + (returns - problem.rate) @ weights
    excesses = [threshold + cp.mean(cp.pos(-gains - threshold)) / 0.05 - 0.02] * bool(problem.cvar)
    excesses += [cp.sum_squares(gains) / rows - 0.01**2] * bool(problem.volatility)
    objective = -cp.sum(cp.log(1 + gains)) / rows + fees @ cp.abs(weights - held)
    total = priced(objective, excesses, quote, rows, cp.sum_squares(weights) + cp.square(threshold / 0.2))
    constraints += [cp.norm1(weights) <= problem.leverage, cp.abs(weights) <= (problem.max_weight or 9)]
    constraints += [cp.abs(threshold) <= 0.1] + [weights >= 0] * (not problem.short)
    constraints += [cp.sum(weights) == 1] * (not cash)
    assert_least(total, constraints, y, proposal[0, [*range(assets), THRESHOLD]], 5e-7)


@pytest.mark.parametrize("seed", range(20))
def test_a_projection_agrees_with_cvxpy_on_whether_there_is_one_and_where(seed):
    rng = np.random.default_rng(seed)
    size, members = 30, (rng.random((12, 30)) < 0.25).astype(float)
    values = members @ rng.dirichlet(np.ones(size)) + 0.25 * (seed % 3 == 0) * rng.random(12)
    least, most = values - rng.choice([0, 0.02], 12), values + rng.choice([0, 0.1], 12)
    region = box(np.zeros(size), np.full(size, 0.3), np.zeros(size))._replace(budgeted=size)
    region, loadings = constrained(region, members, least, most), rng.normal(1, 1, (size, 3))
    distance = new_distance(loadings @ loadings.T / 6 + 0.1 * np.eye(size))
    distance.target[:], point = rng.dirichlet(np.ones(size)), np.full(size + 12, 1 / size)
    found = project(distance, region, point, new_workspace(len(point), 0))
    y = cp.Variable(size)
    constraints = [y >= 0, y <= 0.3, cp.sum(y) == 1, members @ y >= least, members @ y <= most]
    assert found == np.isfinite(cp.Problem(cp.Minimize(0), constraints).solve(cp.CLARABEL))
    if found:
        assert_least(
            cp.quad_form(y - distance.target, distance.metric) / 2, constraints, y, point[:size], 2e-7
        )


def test_a_step_that_only_clears_a_rounding_error_does_not_stop_the_solver():
    """Fees make no trade the best, and the start is an ulp off the holdings."""
    rng, region = np.random.default_rng(0), box(np.zeros(6), np.ones(6), np.zeros(6))._replace(budgeted=6)
    region = constrained(region, 1.0 * (rng.random((2, 6)) < 0.6), np.zeros(2), np.ones(2))
    distance, work, region.fees[:6] = new_distance(np.eye(6)), new_workspace(8, 0), 2.0
    for held in rng.dirichlet(np.ones(6), 2_000):
        region.kinks[:6], distance.target[:], point = held, rng.dirichlet(np.ones(6)), np.r_[held, 0, 0]
        point[:6] = np.nextafter(held, held + rng.choice([-1, 0, 0, 1], 6))
        region.constraints.duals[:] = rng.normal(0, 0.01, 2)
        assert project(distance, region, point, work) and np.abs(point[:6] - held).max() < 1e-9


@pytest.mark.parametrize("seed", range(6))
def test_a_large_quadratic_settles_in_a_few_primal_dual_steps(seed):
    """Its free least point lies far outside the simplex, as with a short history of many assets."""
    rng, size = np.random.default_rng(seed), 150
    rows = rng.normal(size=(8, size))
    hessian, slopes = rows.T @ rows / 100 + 0.05 * np.eye(size), rng.normal(size=size)
    model, start = new_quadratic(size), np.full(size, 1 / size)
    model.hessian[:], model.slopes[:], model.point[:], model.high[:] = hessian, slopes, start, 2.0
    assert kernel(primal_dual)(model, size)
    y = cp.Variable(size)
    total = slopes @ (y - start) + cp.quad_form(y - start, hessian) / 2
    assert_least(total, [y >= 0, cp.sum(y) == 1], y, model.point, 1e-7)


def primal_dual(model, size):
    return model.primal_dual(size, size)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("rough", [False, True])
def test_the_gap_is_true_for_kinks_in_many_variables(seed, rough):
    """Once it knows the noise, the default method allows itself a share of the sampling error."""
    rng, layout = np.random.default_rng(seed), Layout(("x0", "x1", "x2", "z"))
    problem = ku.Formula(
        decision=dict.fromkeys("abc", (-3, 3)),
        minimize="abs(a*x0 + b*x1 + c*x2 - z) + max(abs(a - x0), b - z, 0)**2 / 8",
        subject_to=["abs(a) + abs(b) + abs(c) <= 1"],
    )
    table = rng.normal(size=(SIZES[seed % 5], 4)).round(rng.choice([0, 9]))
    experts = problem.rules(layout, problem.scout(layout)).with_room(len(table)).experts
    experts.noise[:], experts.snug[:] = 1.0, rough
    quote, proposal, multipliers = random_quote(rng, np.ones(2), seed % 2), np.zeros((1, 4)), np.zeros((1, 1))
    assert (
        consult_formula(experts, np.zeros(0), one_sample(table), 0, quote, proposal, multipliers) == ADVISED
    )
    y, x, z = cp.Variable(3), table[:, :3], table[:, 3]
    objective = cp.mean(cp.abs(x @ y - z) + cp.square(cp.maximum(cp.abs(y[0] - x[:, 0]), y[1] - z, 0)) / 8)
    total = priced(objective, [cp.norm1(y) - 1], quote, len(table), cp.sum_squares(y) / 36)
    gap = min(SAMPLING_ERROR / len(table), LOOSEST) if rough else 1e-6
    assert_least(total, [cp.abs(y) <= 3], y, proposal[0, :3], gap * (1 + multipliers.item()))


def test_a_roomy_box_does_not_loosen_the_answer_to_a_kinked_loss():
    demand = {"x": np.random.default_rng(0).poisson(20, 600)}
    problem = ku.Formula(decision={"y": (0, 60)}, minimize="max(x - y, 0)", subject_to=["max(y - x, 0) <= 3"])
    snug, roomy = (
        ku.replay(problem, demand, decision={"y": (0, most)}).decisions.y[300:] for most in (60, 1e5)
    )
    assert roomy.mean() == pytest.approx(snug.mean(), rel=0.03) and roomy.std() < 2 * snug.std() + 0.5


@pytest.mark.parametrize("method", ["bk", "bnn", "corn"])
def test_twin_assets_are_solved_for_at_the_edge_of_ruin(method):
    returns = np.tile(0.08 * np.random.default_rng(1).standard_t(2, (60, 1)), 2).clip(-0.9, 3)
    run = ku.replay(ku.Portfolio(method=method, leverage=20, input="returns"), returns)
    assert run.records[0].rounds == 61


def test_a_loss_that_cannot_be_solved_is_an_error_and_not_a_guess():
    def gradient(y, x):  # sound while it is being checked, and then useless
        return [2 * (y[0] - x) * (np.nan if len(x) > 20 else 1)]

    problem = ku.Formula(
        decision={"y": (0, 1)}, minimize=ku.Loss(lambda y, x: (y[0] - x) ** 2, gradient, ["x"])
    )
    agent = ku.Agent(problem)
    with pytest.raises(ku.SolverError, match="row 21"):
        for x in np.random.default_rng(0).random(50):
            agent.decide()
            agent.observe(x)
