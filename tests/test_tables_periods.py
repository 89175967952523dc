"""Logs of sales become a row for each period. pandas' resampling gives the expected values."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from keepunder.errors import DataError
from keepunder.tables import as_table
from keepunder.tables.logs import Earlier, Log
from keepunder.tables.omissions import omissions
from keepunder.tables.periods import Roles, filled, summed

ROLES = Roles("time", ["item"], ["qty"])


def frame_of(table):
    return pd.DataFrame(
        {"item": table.texts("item"), "time": table.times("time"), "qty": table.numbers("qty")}
    )


def sparse(step, count=200, items="abc"):
    """A panel, and its log with no rows for zeros. Each series sells at first, and one sells at last."""
    times = pd.date_range("2010-01-01", periods=count, freq=step)
    whole = pd.DataFrame({"item": np.repeat([*items], count), "time": np.tile(times, len(items))})
    whole["qty"] = np.random.default_rng(0).poisson(0.7, len(whole)) + (whole["time"] == times[0]) + 0.0
    whole.loc[count - 1, "qty"] = 1
    return whole, whole[whole["qty"] > 0]


def assert_same(table, expected):
    for name, cells in frame_of(table).items():
        assert_array_equal(cells, expected[name])


@pytest.mark.parametrize("step", ["h", "15min", "D", "B", "W", "4W", "MS", "ME", "BME", "QS"])
def test_absent_rows_are_the_zeros_that_were_left_out(step):
    whole, log = sparse(step)
    assert_same(filled(as_table(log.sort_values(["time", "item"])), ROLES, "zero"), whole)


def test_unknown_rows_stop_at_a_series_last_row_and_zeros_at_the_last_outcome():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 1, 3, 1, 2, 6], "D")
    table = as_table({"item": [*"aaabbb"], "time": days, "qty": [1, 2, 3, 4, 5, nan]})
    assert_array_equal(filled(table, ROLES, "unknown").numbers("qty"), [1, 2, nan, 3, 4, 5, nan, nan])
    assert_array_equal(filled(table, ROLES, "zero").numbers("qty"), [1, 2, 0, 3, 4, 5, 0, nan])


@pytest.mark.parametrize(
    ("period", "rule"), [("hour", "h"), ("day", "D"), ("week", "W-MON"), ("month", "MS")]
)
def test_sums(period, rule):
    rng = np.random.default_rng(0)
    seconds = [0, 0, *rng.integers(0, 91 * 86_400, 400), 91 * 86_400 - 1]  # thirteen weeks, and three months
    log = pd.DataFrame({"time": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")})
    log = log.assign(item=[*"ab", *rng.choice([*"ab"], 401)], qty=rng.integers(1, 5, 403), remark="x")
    wide = log.pivot_table("qty", "time", "item", "sum").resample(rule, closed="left", label="left").sum()
    assert_same(summed(as_table(log), ROLES, period), wide.unstack().rename("qty").reset_index())


def test_a_period_that_the_log_covers_in_part_has_no_outcome():
    days = as_table({"item": ["a"] * 21, "time": pd.date_range("2024-01-03", periods=21), "qty": [1] * 21})
    weeks = summed(days, ROLES, "week")
    assert_array_equal(weeks.numbers("qty"), [nan, 7, 7, nan])
    assert "incomplete week of 2024-01-01 and 2024-01-22" in weeks.notes[-1]
    played = Earlier([("a",)], np.array([0]), np.array(["2024-01-01"], "datetime64[s]").astype(float))
    assert_array_equal(summed(days, ROLES, "week", earlier=played).numbers("qty"), [7, 7, nan])
    hours = as_table(
        {"item": ["a"] * 80, "time": pd.date_range("2024-01-01", periods=80, freq="h"), "qty": [1] * 80}
    )
    assert_array_equal(summed(hours, ROLES, "day").numbers("qty"), [24, 24, 24, nan])
    working = as_table(
        {"item": ["a"] * 15, "time": pd.bdate_range("2024-01-01", periods=15), "qty": [1] * 15}
    )
    assert_array_equal(summed(working, ROLES, "week").numbers("qty"), [5, 5, 5])


def test_a_known_column_never_gives_a_zero_away():
    whole, _ = sparse("D")
    whole["qty"] += whole["item"] == "a"
    whole = whole.assign(size=whole["item"] + "l", holiday=whole["time"].dt.day == 1, price=range(len(whole)))
    log = as_table(whole[whole["qty"] > 0])
    table = filled(log, ROLES._replace(known=["size", "holiday"], others=["price"]), "zero")
    assert_array_equal(table.texts("size"), whole["size"])
    assert_array_equal(table.numbers("holiday"), whole["holiday"])
    assert_array_equal(table.numbers("price"), whole["price"].where(whole["qty"] > 0))
    with pytest.raises(DataError, match=r"'price'.*give their zero away"):
        filled(log, ROLES._replace(known=["price"]), "zero")


def test_absent_rows_need_periods():
    log = sparse("D")[1]
    with pytest.raises(DataError, match=r"repeated.*--sum"):
        filled(as_table(pd.concat([log, log])), ROLES, "zero")


@pytest.mark.parametrize("step", ["D", "B"])
def test_a_days_rows_go_on_from_the_rounds_that_were_played(step):
    whole, log = sparse(step)
    is_played = whole["time"] <= whole["time"][194]
    seconds = whole["time"][is_played].to_numpy("datetime64[s]").astype(float)
    earlier = Earlier([("c",), ("b",), ("a",)], np.repeat([2, 1, 0], 195), seconds)
    today = log[(log["time"] == log["time"].max()) & (log["item"] == "a")]
    expected = (
        whole[~is_played]
        .assign(qty=today["qty"])
        .fillna(0)
        .sort_values("item", key=lambda x: x == "b", kind="stable")
    )
    assert_same(filled(as_table(today), ROLES, "zero", earlier), expected)


def notes_on(frame):
    return omissions(Log(as_table(frame), "time", ["item"]), ROLES, refuse=True)


def test_gaps_that_may_be_zeros_are_refused():
    whole, log = sparse("D")
    dense = pd.concat(whole.assign(item=whole["item"] + str(i), qty=1) for i in range(20))
    for frame in log, sparse("h")[1], sparse("MS")[1], pd.concat([dense, log[log["item"] == "a"]]):
        with pytest.raises(DataError, match="--absent zero"):
            notes_on(frame)
    for unit in "s", "min":
        moments = whole["time"] + pd.to_timedelta(
            np.random.default_rng(0).integers(0, 50_000, len(whole)), unit
        )
        with pytest.raises(DataError, match="--sum"):
            notes_on(whole.assign(time=moments.drop_duplicates()).dropna())


def test_closed_days_holidays_outages_and_tables_with_zeros_are_not_in_doubt():
    days, hours = sparse("D", 400)[0].assign(qty=1), sparse("h", 400)[0].assign(qty=1)
    weekday = days["time"].dt.day_of_week
    for frame in (
        days[weekday < 5],
        days[weekday != days["item"].map({"a": 0, "b": 6})],
        hours[hours["time"].dt.hour.between(9, 16) & (hours["time"].dt.day_of_week < 5)],
    ):
        assert notes_on(frame) == []
    for frame in (
        days[(weekday < 5) & (days["time"].dt.day != 25)],
        days[~days["time"].dt.month.isin([3, 4, 5])],
        sparse("D")[0].sample(frac=0.7, random_state=0),
    ):
        assert "with no row" in notes_on(frame)[0]
