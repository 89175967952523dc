"""Errors and docstrings name an option as their reader would write it."""

import inspect
import re

import pytest

import keepunder as ku
from keepunder.cli import main
from keepunder.errors import showing_flags


@pytest.fixture(autouse=True)
def _as_in_python(_errors_as_written):
    with showing_flags(False):
        yield


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("--false-alarms must be between 0 and 1", "`false_alarms` must be between 0 and 1"),
        ("leave out --no-cash.", "leave out `cash=False`."),
        ("such as --every day or --every 100.", "such as `every='day'` or `every=100`."),
        ("a limit: --stockouts 5%, --fill-rate 0.98, or", "a limit: `stockouts='5%'`, `fill_rate=0.98`, or"),
        ("tell them apart with --by COL. If", "tell them apart with `by=COL`. If"),
        ("the series' cell '--x --y' (see --absent)", "the series' cell '--x --y' (see `absent`)"),
        ("cannot read a--b.csv or old/--c", "cannot read a--b.csv or old/--c"),
    ],
)
def test_flags_become_keywords_but_the_users_words_stay(written, shown):
    assert str(ku.DataError(written)) == shown


def test_one_mistake_names_the_keyword_in_python_and_the_flag_on_the_command_line(capsys):
    with pytest.raises(ku.SettingError, match=r"^`alarm_rate` must be between"):
        ku.Alarm(alarm_rate=5)
    assert main(["alarm", "examples/weather.csv", "--alarm-rate", "5"]) == 2
    assert "--alarm-rate must be between" in capsys.readouterr().err


@pytest.mark.parametrize("name", [name for name in ku.__all__ if not name.endswith("Error")])
def test_public_parameters_are_documented(name):
    public = getattr(ku, name)
    calls = [] if name in ("Problem", "Run", "Sweep") else [public]  # users never build those
    if name in ("Agent", "Run", "Sweep"):
        calls += [method for key, method in vars(public).items() if callable(method) and key[0] != "_"]
    for call in calls:
        wanted = inspect.signature(call).parameters.keys() - {"self", *getattr(call, "unused", ())}
        assert [each for each in wanted if not re.search(rf"\b{each}[:`]", call.__doc__)] == [], call
