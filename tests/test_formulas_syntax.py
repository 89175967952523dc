import math
import random

import pytest

from keepunder.errors import SettingError
from keepunder.formulas import ParsedLimit, compile_losses, names_in, parse_limit
from keepunder.formulas.syntax import parse


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y <= 0.25", ParsedLimit("y", 0.25, "y", False)),
        (" y*x<=5% ", ParsedLimit("y*x", 0.05, "y*x", False)),
        ("1/4 >= y", ParsedLimit("y", 0.25, "y", False)),
        ("y + z >= -2", ParsedLimit("-(y + z)", 2, "y + z", True)),
        ("0.5 <= y", ParsedLimit("-(y)", -0.5, "y", True)),
        ("y <= x - z", ParsedLimit("y - (x - z)", 0, "y - (x - z)", False)),
        ("y >= x - z", ParsedLimit("-(y - (x - z))", 0, "y - (x - z)", True)),
        ("`a >= b` * y <= 1", ParsedLimit("`a >= b` * y", 1, "`a >= b` * y", False)),
    ],
)
def test_limits_become_upper_bounds(text, expected):
    assert parse_limit(text) == expected


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("y", "needs <= or >="),
        ("y < 1", "needs <= or >="),
        ("y == 1", "needs <= or >="),
        ("y =< 1", "needs <= or >="),
        ("y ≤ 1", "write <="),
        ("0 <= y <= 1", "one comparison"),
        ("y <=", "each side"),
        ("1 <= 2", "limits nothing"),
        ("y <= 1e999", "not a finite number"),
        (0.25, "is text"),
    ],
)
def test_senseless_limits_are_refused(text, advice):
    with pytest.raises(SettingError, match=advice):
        parse_limit(text)


def test_any_word_is_a_name():
    names = ["E", "I", "lambda", "yield", "None", "pi", "max", "µ", "ﬁ", "数量", "मूल्य", "__class__", "x1"]
    assert names_in(" + ".join([*names, "E", "abs(`unit price ($)`)"])) == [*names, "unit price ($)"]


@pytest.mark.parametrize(
    "text",
    [
        "-2**2",
        "2**-1",
        "2**3**2",
        "8/4/2",
        "8-4-2",
        "1_000 + .5 + 1. + 1e-3",
        "+-+3",
        "max(1, 3, 2) * min(4, -1)",
    ],
)
def test_arithmetic_is_pythons(text):
    assert parse(text).constant == eval(text)


def test_a_formula_may_span_lines():
    assert parse("\n  sqrt(2)\n\t+ log(3) * exp(1)\n").constant == pytest.approx(
        2**0.5 + math.log(3) * math.e
    )


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("y^2", r"\*\*"),
        ("y²", r"\*\*"),
        ("2y", "operator is missing after 2"),
        ("0x10", "operator is missing"),
        ("2(y + 1)", r"2 is not one of the functions.*needs a \*"),
        ("(y)(x)", "not one of the functions"),
        ("(y + 1)(x + 1)", r"\* is missing"),
        ("|y|", "abs"),
        ("y % 2", "percentage"),
        ("y // 2", "not allowed"),
        ("y, x", "not allowed"),
        ("max(*y)", "not allowed"),
        ("max(**y)", "not allowed"),
        ("y if x else 0", "operator or a value is missing"),
        ("y +", "operator or a value is missing"),
        ("(y", "brackets"),
        ("", "empty"),
        ("y # note", "not allowed"),
        ("y\0", "not allowed"),
        ("sin(y)", "sin is not one of"),
        ("log(y, 2)", "one argument"),
        ("max(y)", "two or more"),
        ("y / (1 - 1)", "divides by zero"),
        ("y * log(0)", "not a finite number"),
        ("y * (-8)**0.5", "not a finite number"),
        ("y + 9**9**9**9", "not a finite number"),
        ("9" * 400, "not a finite number"),
        ("y+" * 2000 + "y", "4,000"),
        ("y+" * 1999 + "y", "deep"),
        ("-" * 3999 + "y", "deep"),
        ("(" * 1000 + "y" + ")" * 1000, "deep"),
        ("y**" * 1300 + "y", "deep"),
        ("__import__('math')", "not allowed"),
        ("y.real", "backticks"),
        ("[y for y in x]", "round brackets"),
        ("(lambda: 1)()", "not allowed"),
        ("print(y)", "print is not one of"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_mistakes_get_advice(text, advice):
    with pytest.raises(SettingError, match=advice):
        names_in(text)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ((["y - demnad"], ["y"], [], ["demand"]), "Did you mean 'demand'"),
        ((["y + 0 * q"], ["y"], [], ["x"]), "unknown name 'q'"),
        ((["y"], ["y"], [], ["y"]), "more than one"),
        ((["1"], [], [], []), "from 1 to 32 variables"),
        ((["y0"], [f"y{i}" for i in range(33)], [], []), "from 1 to 32 variables"),
        (([], ["y"], [], []), "one objective"),
        (([3], ["y"], [], []), "is text"),
        ((["y"], ["y"], [], [], [(1, 0)]), "lower first"),
        ((["y"], ["y"], [], [], [(0, math.inf)]), "finite bounds"),
    ],
)
def test_senseless_programs_are_refused(arguments, advice):
    with pytest.raises(SettingError, match=advice):
        compile_losses(*arguments)


def test_a_formula_with_too_many_derivatives_is_refused():
    names = [f"y{i}" for i in range(32)]
    text = "+".join(f"exp(({k}+x)*{'*'.join(names)})" for k in range(25))
    with pytest.raises(SettingError, match="20,000 operations"):
        compile_losses([text], names, [], ["x"])


@pytest.mark.filterwarnings("error")
def test_random_text_is_read_or_clearly_refused():
    rng = random.Random(0)
    common = ["y", "x", "2", "0", "+", "-", "*", "/", "**", "(", ")", ",", " ", "max(", "log(", "<=", ">="]
    rare = [*"%`'\"\\.eEj_[]:;=@#\n\0é²\u00a0\ud800", "if", "not", "lambda", "1e308", "0x", "٣", "f'{"]
    read = 0
    for _ in range(20_000):
        text = "".join(rng.choices(common * 5 + rare, k=rng.randint(1, 8)))
        for reader in (names_in, lambda text: names_in(parse_limit(text).loss)):
            try:
                reader(text)
                read += 1
            except SettingError as error:
                assert str(error).startswith("Cannot read")
    assert read > 500
