"""The command line: its output, its exit status, and one clear message for bad input."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import keepunder as ku
from keepunder.cli import main

PRICES = str(Path(__file__).parent.parent / "examples/prices.csv")
PROBLEM = 'minimize = "{}"\nsubject_to = ["{}"]\n[decision]\ny = [0, 1]\n'


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("x.csv").write_text("x\n" + "0\n1\n" * 500)


def refusal(capsys, *words):
    assert main(words) == 2
    out, error = capsys.readouterr()
    assert not out and error.count("\n") == 1
    return error


def test_files_and_json_equal_the_python_run(capsys):
    assert main(["portfolio", PRICES, "--cvar", "2%", "--out", "weights.csv", "--json"]) == 0
    run = ku.replay(ku.Portfolio(cvar=0.02), pd.read_csv(PRICES, float_precision="round_trip"))
    assert json.loads(capsys.readouterr().out) == run.summary()
    written = pd.read_csv("weights.csv", float_precision="round_trip", parse_dates=["time"])
    assert list(written) == ["row", "time", "AAPL", "GOOG", "IBM", "MSFT", "cash"]
    pd.testing.assert_frame_equal(written, run.decisions, check_exact=True, check_dtype=False)


def test_an_exceeded_limit_gives_status_3_and_all_the_output(capsys):
    Path("p.toml").write_text(PROBLEM.format("(1 - y)**2", "y + x <= 0.3"))
    assert main(["solve", "x.csv", "--problem", "p.toml", "--out", "y.csv"]) == 3
    assert "EXCEEDED by 0.2" in capsys.readouterr().out
    assert list(pd.read_csv("y.csv").row) == list(range(1_001))


@pytest.mark.parametrize("cell", ["nan", "inf", "0", "-3", "twelve"])
def test_an_impossible_price_is_named_by_its_line(capsys, cell):
    Path("p.csv").write_text(f"a,b\n10,20\n11,21\n12,{cell}\n13,23\n14,24\n")
    assert "line 4" in refusal(capsys, "portfolio", "p.csv")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("--cvar 2", "--cvar"),
        ("--cvar -2%", "--cvar"),
        ("--cvar nan", "--cvar"),
        ("--cvar 0", "--cvar"),
        ("--volatility much", "--volatility"),
        ("--fee 0,1%", "write 0.1%, or 0%,1%"),
        ("--resolutions 3", "--resolutions"),
        ("--method corn --resolutions 3", "--resolutions"),
        ("--method bnn --matcher kernel", "--matcher"),
        ("--cvar 2% --cvar-level 5%", "--cvar-level"),
        ("--fee 80%", "--fee"),
        ("--delay 1.5", "--delay"),
        ("--method best", "--method"),
        ("--lambda-max 3", "--lambda-max"),
        ("--method mha --prior 1,2", "--prior"),
        ("--no-cash --max-weight 0.1", "--max-weight"),
        ("--no-cash --short", "--no-cash"),
        ("--target APPL", "AAPL"),
        ("--known IBM", "--known"),
        ("--out nowhere/w.csv", "nowhere"),
    ],
)
def test_a_senseless_option_is_named(capsys, words, named):
    assert named in refusal(capsys, "portfolio", PRICES, *words.split())


@pytest.mark.parametrize("content", ["", "a,b\n", None])
def test_an_empty_or_missing_file_is_refused(capsys, content):
    if content is not None:
        Path("p.csv").write_text(content)
    refusal(capsys, "portfolio", "p.csv")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (PROBLEM.format("-(y - x)**2", "y <= 1"), "convex"),
        (PROBLEM.format("(y - z)**2", "y <= 1"), "'z'"),
        (PROBLEM.format("__import__('os').getcwd()", "y <= 1"), "__import__"),
        (PROBLEM.format("(y - x)**2", "y"), "<="),
        (PROBLEM.format("(y - x)**2", "y <= 1").replace("[0, 1]", "[1, 0]"), "bounds"),
        (PROBLEM.format("(y - x)**2", "y <= 1") + "[safe]\ny = 2", "safe"),
        ('maximize = "y"', "maximize"),
        ("minimize = (", "p.toml"),
    ],
)
def test_a_bad_problem_file_is_refused(capsys, text, named):
    Path("p.toml").write_text(text)
    assert named in refusal(capsys, "solve", "x.csv", "--problem", "p.toml")


def test_a_closed_pipe_ends_quietly_with_the_files_written():
    Path("p.toml").write_text(PROBLEM.format("(y - x)**2", "y <= 0.3"))
    command = [sys.executable, "-m", "keepunder", "solve", "x.csv", "--problem", "p.toml", "--out", "y.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert "Error" not in process.stderr.read()
    assert process.returncode == 141 and len(pd.read_csv("y.csv")) == 1_001


def test_a_formula_spells_a_space_as_an_underscore():
    Path("p.toml").write_text(PROBLEM.format("(y - unit_price)**2", "y <= 0.9"))
    Path("x.csv").write_text("Unit Price\n" + "0.5\n" * 200)
    assert main(["solve", "x.csv", "--problem", "p.toml", "--out", "y.csv"]) == 0
    assert pd.read_csv("y.csv").y.iloc[-1] == pytest.approx(0.5, abs=0.01)


def test_help_shows_an_example_and_loads_nothing_heavy():
    script = "import sys, keepunder.cli as c\ntry: c.main(['stock', '-h'])\nfinally: print(list(sys.modules))"
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "example:\n  keepunder stock" in shown
    assert "'numba'" not in shown and "'pandas'" not in shown


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_problem_file_may_be_saved_in_any_usual_encoding(encoding):
    Path("p.toml").write_text(PROBLEM.format("(y - größe)**2", "y <= 1"), encoding, newline="\r\n")
    assert ku.Formula.from_file("p.toml").minimize == "(y - größe)**2"
