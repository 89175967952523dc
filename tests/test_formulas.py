"""Compiled losses against NumPy, and their derivatives against finite differences."""

import copy
import functools
import gc
import os
import pickle
import random
import subprocess
import sys
from fractions import Fraction

import numba
import numpy as np
import pytest

from keepunder.errors import DataError, SettingError
from keepunder.formulas import Loss, compile_losses

NUMPY = {
    "abs": np.abs,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "max": lambda *args: functools.reduce(np.maximum, args),
    "min": lambda *args: functools.reduce(np.minimum, args),
}

# Convex in (a, b) on the unit square, for positive data. Each has whether it pools.
SMOOTH = {
    "(a - x)**2 + (b - g*z)**2": True,
    "(a*x + b*z - g)**4": True,
    "(a - x - z + 3) * (a - x - z + 3)": True,
    "-a*x + b/z - 2**g": True,
    "-x*log(a) - abs(z - x)*sqrt(b)": True,
    "a**2 / (b*x) + a*log(a)": True,
    "-sqrt(a*b) + b**-1.5 + a**2.7": True,
    "log(1 + exp(a*x - b*z))": False,
    "(a + x)**(1 + z) + x**b": False,
    "(a - x)**6 + 1/(b + z)": False,
}
KINKED = {
    "abs(a - x) + abs(b - z)": False,
    "max(0.9*(x - a), 0.1*(a - x))": False,
    "g*a - 3*min(a + b, x)": False,
    "max(a - x, b - z, 0, x - a - b)": False,
    "max(0, abs(a - x) - 0.25)": False,
    "max(a - x, 0)**2 + min(b - z, 0)**2": False,
    "max(a - x, 0)**1.5 + abs(b - z)**3": False,
    "(max(a - x, 0) + max(b - z, 0))**1.5": False,
    "exp(abs(a - x)) - log(min(a + x, b + z))": False,
    "max(a**2 - x, 0)": False,
    "sqrt((a - x)**2 + 2*(b - z)**2)": False,
    "x*abs(a - g) + z*max(a, b)": True,
}


def program_of(*losses, bounds=None):
    return compile_losses(losses, ["a", "b"], ["g"], ["x", "z"], bounds)


def plain(text, point, rows, g=0.5):
    with np.errstate(all="ignore"):
        names = {"a": point[0], "b": point[1], "g": np.float64(g), "x": rows[:, 0], "z": rows[:, 1]}
        return eval(text, NUMPY | names) + np.zeros(len(rows))


def at(program, point, row, g=0.5):
    values = np.empty(len(program.recipe.losses))
    program.kernels.at(np.array(point, float), np.array([g]), np.array(row, float), values)
    return values


def means(program, point, rows, counts=None, smoothing=0.0, g=0.5, pool=False):
    terms = program.terms(rows)
    counts = np.full(len(terms), 1 / len(terms)) if counts is None else counts
    if pool:
        terms, counts = (counts @ terms)[None], np.ones(1)
    columns = np.full((program.width, len(terms) + 3), np.nan)  # room that must not be read
    columns[:, : len(terms)] = terms.T
    results = [np.full((len(program.recipe.losses), *[2] * order), np.nan) for order in range(3)]
    program.kernels.means(
        np.array(point, float), np.array([g]), columns, counts, len(terms), smoothing, *results
    )
    return results


def assert_derivatives_fit(evaluate, point, tolerance=1e-5):
    _, gradients, hessians = evaluate(point)
    for i, step in enumerate(1e-6 * np.eye(2)):
        above, below = evaluate(point + step), evaluate(point - step)
        for order, derivatives in enumerate([gradients, hessians]):
            scale = 1 + np.abs(above[order]).max() + np.abs(derivatives).max()
            differences = (above[order] - below[order]) / 2e-6
            np.testing.assert_allclose(derivatives[:, i], differences, atol=tolerance * scale, rtol=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("text", "pools"), (SMOOTH | KINKED).items())
def test_values_and_derivatives(text, pools, rng):
    program = program_of(text, "a + b*x")
    assert (program.pools, program.kinked) == (pools, text in KINKED)
    for size in (1, 7, 150):
        point, rows, counts = (
            rng.uniform(0.1, 1, 2),
            rng.uniform(0.1, 1, (size, 2)),
            rng.dirichlet([1] * size),
        )
        expected = np.array([plain(loss, point, rows) for loss in program.recipe.losses])
        np.testing.assert_allclose(at(program, point, rows[0]), expected[:, 0], rtol=1e-13)
        for pool in {False, pools}:
            np.testing.assert_allclose(
                means(program, point, rows, counts, pool=pool)[0], expected @ counts, atol=1e-13
            )
            for smoothing in (0, 0.2):
                evaluate = functools.partial(
                    means, program, rows=rows, counts=counts, smoothing=smoothing, pool=pool
                )
                assert_derivatives_fit(evaluate, point)


def random_formula(rng, depth):
    if depth == 0:
        return rng.choice(["a", "a", "b", "b", "g", "x", "z", "0", "1", "2", "0.5", "-1"])
    shapes = ["({} + {})", "({} - {})", "({} * {})", "({} / (2 + ({})**2))", "(-{})", "({})**2", "({})**3"]
    shapes += ["abs({})", "max({}, {})", "min({}, {})", "exp({}/9)", "log(1 + abs({}))", "sqrt(1 + ({})**2)"]
    return rng.choice(shapes).format(
        *(random_formula(rng, rng.choice([0, depth - 1, depth - 1])) for _ in "12")
    )


@pytest.mark.parametrize("seed", range(40))
def test_random_formulas(seed):
    text, rng = random_formula(random.Random(seed), depth=5), np.random.default_rng(seed)
    program, point, rows = program_of(text), rng.random(2), rng.normal(size=(9, 2))
    expected = plain(text, point, rows, g=0.37)
    assert at(program, point, rows[0], g=0.37) == pytest.approx(expected[0])
    assert means(program, point, rows, g=0.37, pool=program.pools)[0] == pytest.approx(expected.mean())
    assert_derivatives_fit(lambda point: means(program, point, rows, smoothing=0.1, g=0.37), point)


@pytest.mark.parametrize("text", KINKED)
def test_gradients_at_ties_are_subgradients(text, rng):
    program, grid = program_of(text), [0.25, 0.5, 0.75]
    for _ in range(60):
        point, rows = rng.choice(grid, 2), rng.choice(grid, (1, 2))
        values, gradients, hessians = means(program, point, rows)
        assert np.isfinite(hessians).all()
        for step in rng.normal(size=(8, 2)) * 1e-3:
            assert plain(text, point + step, rows)[0] >= values[0] + gradients[0] @ step - 1e-14


@pytest.mark.parametrize("text", KINKED)
def test_a_smoothed_loss_is_convex_and_just_below(text, rng):
    program = program_of(text)
    for _ in range(100):
        point, rows, smoothing = rng.random(2), rng.uniform(0.1, 1, (1, 2)), 10 ** rng.uniform(-3, -0.5)
        values, _, hessians = means(program, point, rows, smoothing=smoothing)
        assert -1e-14 <= plain(text, point, rows)[0] - values[0] <= 10 * smoothing
        assert np.linalg.eigvalsh(hessians[0]).min() >= -1e-9


def test_smoothing_is_free_of_units(rng):
    text, point, rows = (
        "abs(a - x) + max(b - z, 0) + sqrt((a - x)**2 + b**2)",
        rng.random(2),
        rng.random((50, 2)),
    )
    values, gradients, hessians = means(program_of(text), point, rows, smoothing=0.1)
    for unit in (1e-9, 1e9):
        scaled = means(program_of(text, bounds=[(0, unit)] * 2), point * unit, rows * unit, smoothing=0.1)
        for found, expected in zip(scaled, [values * unit, gradients, hessians / unit], strict=True):
            np.testing.assert_allclose(found, expected)


def test_smoothing_keeps_slopes_away_from_the_kink():
    program, rows = program_of("3*max(a - x, 0) + abs(b - z)"), np.array([[0.5, 0.5]])
    values, gradients, hessians = means(program, [0.7, 0.3], rows, smoothing=0.1)
    assert values == pytest.approx(0.8 - 3 * 0.1 / 4 - 0.1 / 2)
    assert gradients.tolist() == [[3, -1]]
    assert not hessians.any()


def test_pooling_keeps_its_digits_far_from_zero(rng):
    program, rows = program_of("(a - x)**2", bounds=[(1e9, 1e9 + 1), (0, 1)]), 1e9 + rng.random((20, 2))
    values, gradients, _ = means(program, [1e9 + 0.25, 0], rows, pool=True)
    errors = [Fraction(1e9 + 0.25) - Fraction(x) for x in rows[:, 0]]
    assert values[0] == pytest.approx(float(sum(error**2 for error in errors) / 20), rel=1e-13)
    assert gradients[0, 0] == pytest.approx(float(sum(errors) / 10), rel=1e-13)


def test_pooling_takes_few_terms_and_gives_up_on_many():
    assert program_of("(a - x)**2", "a*x").width == 2
    assert program_of("a**2", "b*g").width == 0
    columns = [f"x{i}" for i in range(30)]
    text = "(" + " + ".join(f"y**{i + 1}*{name}" for i, name in enumerate(columns)) + ")**4"
    program = compile_losses([text], ["y"], [], columns)
    assert (program.pools, program.width) == (False, 30)


@pytest.mark.parametrize(
    "text", ["log(a - x)", "max(0, sqrt(a - x))", "min(log(a - x), b)", "1/b", "(-a)**x"]
)
def test_outside_the_domain_is_not_finite(text):
    program, rows = program_of(text), np.array([[0.5, 0.5]])
    assert not np.isfinite(at(program, [0.25, 0], rows[0]))
    assert not np.isfinite(means(program, [0.25, 0], rows, smoothing=0.1)[0])


def test_a_zero_weight_removes_a_pole():
    program = program_of("-x*log(a) - (1 - x)*log(1 - a)", "b*log(b)")
    values, gradients, hessians = means(program, [0, 0], np.zeros((1, 2)))
    assert values.tolist() == at(program, [0, 0], [0, 0]).tolist() == [0, 0]
    assert (gradients[0, 0], hessians[0, 0, 0]) == (1, 1)


def test_terms_take_any_table_of_the_right_shape():
    program = program_of("a*log(x) + b*z")
    assert program.terms(np.array([[1, 1], [2, 3]]).T).tolist() == [[0, 2], [0, 3]]
    with pytest.raises(DataError, match="shape"):
        program.terms(np.ones((4, 3)))


def cosh(y, x, g):
    return np.cosh(y[0] - x) + g * y[0] * y[1]


def cosh_gradient(y, x, g):
    return [np.sinh(y[0] - x) + g * y[1], g * y[0]]


COSH = Loss(cosh, cosh_gradient, columns=["x", "g"])


@pytest.mark.parametrize("point", [[0.3, 0.6], [0, 1]])
def test_a_python_loss_equals_its_formula(point, rng):
    rows, counts = rng.random((11, 2)), rng.dirichlet([1] * 11)
    python, formula = (
        program_of("abs(a - z)", COSH),
        program_of("abs(a - z)", "(exp(a-x) + exp(x-a))/2 + g*a*b"),
    )
    np.testing.assert_allclose(at(python, point, rows[0]), at(formula, point, rows[0]))
    for found, expected in zip(
        *(means(each, point, rows, counts, 0.1) for each in (python, formula)), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert numba.typeof(python.kernels) == numba.typeof(formula.kernels)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_in_a_python_loss_surfaces_once(error):
    def value(y):
        if y[0] > 0.5:
            raise error
        return 7

    program = program_of(Loss(value, lambda y: [0, 0]))
    assert np.isnan(at(program, [1, 0], [0, 0]))
    assert np.isnan(means(program, [0, 0], np.zeros((1, 2)))[0])
    with pytest.raises(error):
        program.raise_pending()
    assert at(program, [0, 0], [0, 0]) == 7
    program.raise_pending()


@pytest.mark.parametrize(
    ("value", "gradient", "advice"),
    [
        (lambda y, x: None, lambda y, x: [0, 0], "is None"),
        (lambda y, x: y, lambda y, x: [0, 0], r"each of 3 rows, but has shape \(2,\)"),
        (lambda y, x: x, lambda y, x: np.zeros((3, 2)), "2 variables, but has 3"),
    ],
)
def test_a_python_loss_of_the_wrong_shape_is_explained(value, gradient, advice):
    program = program_of(Loss(value, gradient, ["x"]))
    means(program, [0, 0], np.zeros((3, 2)))
    with pytest.raises(SettingError, match=advice):
        program.raise_pending()


@pytest.mark.parametrize("loss", ["abs(a - x)", COSH], ids=str)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda program: pickle.loads(pickle.dumps(program))])
def test_a_copy_outlives_its_original(loss, clone):
    program = program_of(loss)
    expected = at(program, [0.1, 0.2], [0.3, 0.4])
    program = clone(program)
    gc.collect()
    assert at(program, [0.1, 0.2], [0.3, 0.4]) == expected


IN_A_NEW_PROCESS = """
import sys
import numpy as np
from keepunder.formulas import compile_losses, linker

compile_anew = linker._compile
linker._compile = lambda *arguments: print("compiled") or compile_anew(*arguments)
for power in sys.argv[1:]:
    values = np.empty(1)
    kernels = compile_losses([f"exp(y) * x**{power}"], ["y"], [], ["x"]).kernels
    kernels.at(np.zeros(1), np.empty(0), np.full(1, 2.0), values)
    print(values[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache on Linux alone")
def test_the_cache_on_disk(tmp_path):
    def run(cache, *powers):
        command, settings = [sys.executable, "-c", IN_A_NEW_PROCESS, *powers], {"XDG_CACHE_HOME": str(cache)}
        return subprocess.check_output(command, env=os.environ | settings, text=True).split()

    assert run(tmp_path, "2", "2") == ["compiled", "4.0", "4.0"]
    [entry] = (tmp_path / "keepunder" / "formulas").iterdir()
    assert run(tmp_path, "2", "3") == ["4.0", "compiled", "8.0"]

    damaged = bytearray(entry.read_bytes())
    damaged[200] ^= 1
    entry.write_bytes(damaged)
    assert run(tmp_path, "2", "3") == ["compiled", "4.0", "8.0"]
    assert run(entry, "2") == ["compiled", "4.0"]  # a file, so nothing can be written under it


def test_the_largest_decisions(rng):
    names, columns = [f"y{i}" for i in range(32)], [f"x{i}" for i in range(32)]
    score = "+".join(f"{name}*{column}" for name, column in zip(names, columns, strict=True))
    program = compile_losses([f"exp(({score})/{k})" for k in (1, 2, 3)], names, [], columns)
    point, rows, counts = rng.random(32) / 32, rng.normal(size=(10, 32)), rng.dirichlet([1] * 10)
    results = [np.empty((3, *[32] * order)) for order in range(3)]
    program.kernels.means(point, np.empty(0), program.terms(rows).T.copy(), counts, 10, 0, *results)
    weights = counts * np.exp(rows @ point / 3)
    expected = weights.sum(), weights @ rows / 3, (rows.T * weights) @ rows / 9
    for found, entries in zip(results, expected, strict=True):
        np.testing.assert_allclose(found[2], entries, atol=1e-13)
