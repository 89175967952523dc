import re

import numpy as np
import pytest
from test_formulas import KINKED, SMOOTH, plain, program_of

from keepunder.errors import SettingError
from keepunder.formulas import Loss, check_convex, compile_losses

ROWS = np.random.default_rng(0).uniform(0.1, 1, (20, 2))


def check(loss, rows=ROWS, low=0.0, high=1.0, **options):
    given = np.full((len(rows), 1), 0.5)
    check_convex(program_of("a", loss, bounds=[(low, high)] * 2), given, rows, **options)


@pytest.mark.parametrize(
    "text",
    [
        *SMOOTH,
        *KINKED,
        "0",
        "1e-250 * (a - b*x)",
        "1e250 * (a - b*x)",
        "1e12 + a/3 - b/7",
        "(a + 1e9*x) - 1e9*x",
        "(a + 1e4)**2 - a**2 - 1e8",
        "log(exp(a*x))",
        "log(1 + exp(-60*a))",
        "exp(-2000*a)",
        "min(abs(a - x), 0.2) * (abs(a - x) - min(abs(a - x), 0.2)/2)",
    ],
)
def test_convex_losses_pass(text):
    check(text, chords=2000)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 1e-12), (1e12, 1e12 + 1), (-1e9, 1e9)])
def test_a_pole_on_a_face_passes(low, high):
    check(f"-log(a - {low}) + 1/({high} - b) + a*x", low=low, high=high)


def test_fixed_variables_and_no_rows_pass():
    check("-a**2", low=0.5, high=0.5)
    check("-a**2", ROWS[:0])


@pytest.mark.parametrize(
    "text",
    [
        "a*b",
        "sqrt(a)",
        "min(a, x)",
        "-1e-200 * a**2",
        "-1e200 * a**2",
        "1e6 + 1e3*b - a**2/1e3",
        "1e6*b**2 - a**2",
        "a**2 + b**2 + 2.1*a*b",
        "(a - 0.02)**3",
        "a**2 - abs(a - 0.3)/100",
    ],
)
def test_other_losses_are_refused_with_points_that_show_it(text):
    with pytest.raises(SettingError, match=f"{re.escape(text)}' is not convex") as refusal:
        check(text)
    message = str(refusal.value)
    row = ROWS[[int(re.search(r"row (\d+)", message)[1])]]
    first, last, middle = np.array(re.findall(r"a = ([^,]+), b = ([^, ]+)", message), float)
    np.testing.assert_allclose(middle, (first + last) / 2, atol=1e-5)
    assert plain(text, (first + last) / 2, row) > (plain(text, first, row) + plain(text, last, row)) / 2


@pytest.mark.parametrize("text", ["-log(a - 0.001)", "-sqrt(1.9 - a - b)", "exp(1000*a)", "a / (x - x)"])
def test_a_loss_that_is_undefined_inside_the_box_is_refused(text):
    with pytest.raises(SettingError, match="not a finite number in row"):
        check(text)


def test_a_late_row_is_named():
    rows = np.random.default_rng(1).random((5000, 2))
    rows[4321] = -0.5, 2
    with pytest.raises(SettingError, match=r"row 4421 \(g = 0.5, x = -0.5, z = 2\)"):
        check("x * a**2", rows, chords=2, first_row=100)


def test_a_rows_verdict_is_the_same_in_any_batch():
    def verdict(start, stop):
        try:
            check("max(-abs(a - x), -z/9)", ROWS[start:stop], chords=1, first_row=start)
        except SettingError as error:
            return str(error)

    alone = [verdict(row, row + 1) for row in range(len(ROWS))]
    assert any(alone) and not all(alone)
    for start in range(len(ROWS)):
        assert verdict(start, len(ROWS)) == next(filter(None, alone[start:]), None)


def check_python(value, gradient):
    program = compile_losses([Loss(value, gradient, ["x"], name="mine")], ["y"], [], ["x"])
    check_convex(program, np.empty((len(ROWS), 0)), ROWS[:, :1])


def test_python_losses_are_checked_too():
    check_python(lambda y, x: (y - x) ** 2, lambda y, x: 2 * (y - x))
    check_python(lambda y, x: 1e6 + y * x, lambda y, x: x)
    check_python(lambda y, x: abs(y - x), lambda y, x: np.sign(y - x))
    with pytest.raises(SettingError, match="'mine' is not convex"):
        check_python(lambda y, x: np.sin(y), lambda y, x: np.cos(y))
    with pytest.raises(SettingError, match="'mine' has a gradient that does not fit"):
        check_python(lambda y, x: (y - x) ** 2, lambda y, x: y - x)
    with pytest.raises(IndexError):
        check_python(lambda y, x: y[5], lambda y, x: 0)
