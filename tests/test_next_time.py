"""The next round's time follows the calendar rule of the rounds before it. pandas supplies the calendars."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries import holiday, offsets

from keepunder.clock import next_time, seconds_of, show


def calendar(rule, count=60):
    return pd.date_range("2017-01-01", periods=count, freq=rule)


def opening(step, hours, days="1111100", weeks=5):
    times = pd.date_range("2024-01-01", periods=weeks * pd.Timedelta(days=7) // pd.Timedelta(step), freq=step)
    return times[times.hour.isin(hours) & np.array([*days])[times.day_of_week].astype(int).astype(bool)]


CALENDARS = {
    **{rule: calendar(rule) for rule in ("MS", "ME", "BME", "BMS", "QS", "QE", "BQE", "YS", "YE", "2MS")},
    **{rule: calendar(rule) for rule in ("SMS", "SME", "WOM-3FRI", "WOM-1MON")},
    "the last Saturday": calendar(offsets.LastWeekOfMonth(weekday=5)),
    **{rule: calendar(rule) for rule in ("D", "B", "W", "2W", "4W", "30D", "2D", "5h")},
    "the 15th": calendar("MS") + pd.Timedelta(days=14),
    "the 25th or the working day before": calendar("MS") + pd.Timedelta(days=25) - offsets.BDay(),
    "the third working day, at nine": calendar("BMS") + offsets.BDay(2) + pd.Timedelta(hours=9),
    "4-4-5": pd.Timestamp("2017-01-28") + pd.to_timedelta(np.cumsum([28, 28, 35] * 20), "D"),
    "three days a week": calendar(offsets.CDay(weekmask="Mon Wed Fri")),
    "Sunday to Thursday": calendar(offsets.CDay(weekmask="Sun Mon Tue Wed Thu")),
    "shop hours": opening("1h", range(9, 17)),
    "a lunch break": opening("30min", [9, 10, 11, 14, 15], "1111110"),
    "a short Saturday": opening("1h", range(9, 17)).union(opening("1h", range(9, 13), "0000010")),
    "two rounds a day": opening("1h", [9, 14], weeks=6),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_usual_rules(name):
    seconds = seconds_of(CALENDARS[name].to_numpy())
    counts = range(len(seconds) * 3 // 5, len(seconds))
    assert [show(next_time(seconds[:count])) for count in counts] == [
        show(seconds[count]) for count in counts
    ]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2023-07-01", "2023-08-01", "2023-09-01"], "2023-10-01"),
        (["2022-01-01", "2023-01-01", "2024-01-01"], "2025-01-01"),
        (["2023-04-30", "2023-06-30"], "2023-08-31"),
        (opening("1h", range(9, 17), weeks=2), "2024-01-15 09:00:00"),
        (opening("1h", range(9, 17))[:16], "2024-01-03 09:00:00"),
        (calendar("2D", 30).delete(10), "2017-03-02"),
        (calendar("h", 240).delete(range(70, 76)), "2017-01-11"),  # an outage a week ago is no rule
        (calendar("B", 40).union([pd.Timestamp("2017-02-04")]), "2017-02-27"),  # nor is one Saturday
        (calendar("B", 20) + pd.to_timedelta(np.arange(20)[::-1], "s"), "2017-01-30"),
    ],
)
def test_short_and_imperfect_histories(times, expected):
    assert show(next_time(seconds_of(pd.DatetimeIndex(times).to_numpy()))) == expected


def test_holidays_close_no_weekday():
    days = calendar(offsets.CDay(calendar=holiday.USFederalHolidayCalendar()), 300)
    for count in range(30, 300):
        assert (
            show(next_time(seconds_of(days[:count].to_numpy()))) == f"{days[count - 1] + offsets.BDay():%F}"
        )
