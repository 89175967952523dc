"""Puts the user's tables together: one round a day, a column of rates, and a signal for each asset."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from keepunder.arrays import Floats
from keepunder.clock import DAY, seconds_of
from keepunder.errors import DataError, SettingError
from keepunder.options import flag_of
from keepunder.problems.portfolio.returns import EVIDENCE
from keepunder.problems.portfolio.risk import CVAR_IN_DEVIATIONS
from keepunder.problems.portfolio.settings import Settings
from keepunder.problems.portfolio.statements import PER_YEAR
from keepunder.tables import Table, as_table
from keepunder.text import folded, listed

TRADING_DAYS = 252  # in a year, by convention
YEAR = 365.25 * DAY
USUAL_YEARS = (1, 2, 4, 12, 26, 52, TRADING_DAYS, 365)  # periods in a year
# Beyond these, a figure for one period is taken for a year's with its unit left out.
HIGHEST_INTEREST = 0.2  # a year
PLAINLY_PERCENT = 0.5  # a yearly rate above this was written in percent
LEAST_YEARLY_RISK = 0.04  # no fund is run at a lower yearly volatility, and few at a higher daily one
OUT_OF_REACH = 1.5  # times the risk of a typical asset, fully levered
RATE = "cash rate"  # the past column that has the rates, as fractions per period

Own = TypeVar("Own", bound=Settings)


def signal_of(asset: str) -> str:
    return f"{asset} signal"


def rate_column(problem: Settings) -> str | None:
    """The name, less the units that may follow it."""
    return re.sub(r"\s*%$", "", PER_YEAR.sub("", problem.rate)) if isinstance(problem.rate, str) else None


def arranged(problem: Settings, table: Table, assets: Sequence[str]) -> Table:
    """The table with the past columns that the rules read, as fractions per period."""
    time = table.time_column(problem.time)
    table = _by_day(problem, table, time, assets) if time else table
    added = {}
    if name := rate_column(problem):
        added[RATE] = _rates(problem, table, name)
    if problem.signals is not None and problem.signals is not True:
        added |= _signals(problem, table, time, assets)
    return _with(table, added)


def _with(table: Table, cells: dict[str, Any], *notes: str) -> Table:
    if not cells:
        return table
    new = as_table(cells)
    columns = {name: table.column(name) for name in table.names} | {name: new.column(name) for name in cells}
    return table.with_columns(columns, *notes)


def _by_day(problem: Settings, table: Table, time: str, assets: Sequence[str]) -> Table:
    """Markets that stamp their daily closes at different hours would never be open in the same row."""
    days = table.times(time).astype("datetime64[D]")
    distinct, first = np.unique(days, return_index=True)
    if len(distinct) == len(days) or len(distinct) < 2:
        return table
    prices = pd.DataFrame({name: table.numbers(name, refuse_nan_text=True) for name in assets}).groupby(days)
    if prices.count().to_numpy().max() > 1:
        return table
    cells = {
        time: distinct.astype("datetime64[us]"),
        **{name: each.to_numpy() for name, each in prices.first().items()},
    }
    if name := rate_column(problem):
        cells[table.find(name)] = pd.Series(table.numbers(name)).groupby(days).last().to_numpy()
    return _with(table.take(first), cells, "rows of one day were merged, since no asset has two prices a day")


def _rates(problem: Settings, table: Table, name: str) -> Floats:
    stated, rates = str(problem.rate), table.numbers(name)
    if PER_YEAR.sub("", stated).endswith("%") or problem.input == "percent":
        rates = in_percent(table, name, rates) / 100
    periods = problem.periods_a_year or periods_in_a_year(table, problem.time)
    if yearly := PER_YEAR.search(stated):
        rates = rates / (periods or _unknown_periods(f"--rate {stated}"))
    known = np.abs(rates[~np.isnan(rates)])
    # A yearly rate is the user's own word, unless it is plainly in percent.
    if len(known) and np.median(known) * (periods or 1) > (PLAINLY_PERCENT if yearly else HIGHEST_INTEREST):
        raise DataError(
            f"the rates in {name!r} come to {np.median(known) * (periods or 1):.0%} a year. Give their "
            f"units: --rate {name}/yr for yearly rates, {name}%/yr if those are in percent, or {name}% for "
            "percent a period."
        )
    return rates


def in_percent(table: Table, name: str, numbers: Floats) -> Floats:
    """A column of percentages, some of whose cells may have the sign and so were read as fractions."""
    column = table.column(name)
    return np.where(["%" in word for word in column.words], 100, 1) * numbers if column.is_text else numbers


def _signals(problem: Settings, table: Table, time: str | None, assets: Sequence[str]) -> dict[str, Floats]:
    """Each row gets the latest signals that are dated no later than it."""
    signals = problem.signals
    if dated := signals.time_column():
        signals = signals.in_time_order(dated)
    if bool(dated) != bool(time) or (not dated and len(signals) != len(table)):
        raise DataError("--signals and the prices must both have dates, or else the same number of rows")
    values = {name: signals.numbers(name) for name in signals.names if name != dated}
    wanted = as_table({name: [0] for name in assets})
    try:
        values = {wanted.find(name): column for name, column in values.items()}
    except DataError:
        raise DataError(
            f"--signals has the columns {listed(list(values))}, but the assets are {listed(assets)}"
        ) from None
    rows = np.arange(len(table))
    if dated and time:
        if (repeats := np.diff(signals.times(dated)) == np.timedelta64(0, "s")).any():
            raise DataError(f"{signals.where(int(repeats.argmax()) + 1)}: the signals have this time already")
        rows = np.searchsorted(signals.times(dated), table.times(time), "right") - 1
    if not values or rows.max() < 0:
        raise DataError("--signals has no value that is dated early enough to be used")
    blank = np.full(len(signals), np.nan)
    return {signal_of(name): np.r_[values.get(name, blank), np.nan][rows] for name in assets}


def periods_in_a_year(table: Table, time: str | None) -> float | None:
    """By the dates, as the nearest usual number; 252 with no dates; None if they are too few to tell."""
    if not (time := table.time_column(time)):
        return TRADING_DAYS
    seconds = np.unique(seconds_of(table.times(time)))
    if len(seconds) < 2 or (seconds[-1] - seconds[0] < 7 * DAY):
        return None
    if np.median(np.diff(seconds)) < DAY / 2:  # the first days set the hours, so later rows change nothing
        days, counts = np.unique(seconds // DAY, return_counts=True)
        return float(np.median(counts[:7])) * _trading_days(days)
    if np.diff(seconds).min() < 2 * DAY and np.median(np.diff(seconds)) < 3 * DAY:
        return _trading_days(seconds // DAY)
    measured = YEAR / np.median(np.diff(seconds))
    return min(USUAL_YEARS, key=lambda usual: abs(np.log(usual / measured)))


def _trading_days(days: Floats) -> int:
    return 365 if len(set(days % 7)) == 7 else TRADING_DAYS


def _unknown_periods(what: str) -> float:
    raise SettingError(f"{what} needs --periods-a-year, since the rows are too few to tell")


def fitted(problem: Own, table: Table | None, saved: Mapping[str, Any]) -> Own:
    """The problem with its yearly rates turned into those of a period. A state keeps to its first count."""
    if problem.periods_a_year:
        return problem
    periods = saved.get("periods_a_year") or (periods_in_a_year(table, problem.time) if table else None)
    if table and periods and periods > 1:
        for name, most in _highest_figures(problem, table, periods).items():
            value = getattr(problem, name)
            if type(value) is float and most <= value != saved.get(name):
                flag, figure = flag_of(name), f"{100 * value:g}%"
                raise SettingError(
                    f"{flag} {figure} is for each row, and with {periods:g} rows a year that is implausibly "
                    f"high. For a yearly figure write {flag} {figure}/yr. If it is meant as it is, add "
                    f"--periods-a-year {periods:g}."
                )
    if yearly := problem.yearly_settings + ["rate"] * bool(PER_YEAR.search(str(problem.rate))):
        return problem.replace(periods_a_year=periods or _unknown_periods(f"a yearly {flag_of(yearly[0])}"))
    return problem


def _highest_figures(problem: Settings, table: Table, periods: float) -> dict[str, float]:
    """From which a setting cannot be meant for one period."""
    turnover = problem.leverage * (1 if periods > 52 else 2)  # all of it each day, or more than can be
    highest = {"rate": HIGHEST_INTEREST / periods, "turnover": turnover}
    largest = max(problem.volatility or 0, problem.tracking_error or 0, problem.cvar or 0)
    if len(table) > EVIDENCE and largest >= LEAST_YEARLY_RISK:
        risk = max(LEAST_YEARLY_RISK, OUT_OF_REACH * problem.leverage * _typical_volatility(problem, table))
        highest |= {"volatility": risk, "tracking_error": risk, "cvar": CVAR_IN_DEVIATIONS * risk}
    return highest


def _typical_volatility(problem: Settings, table: Table) -> float:
    """The median asset's, in a wide table or a long one."""
    time, keys = table.time_column(problem.time), [*map(table.find, problem.by)]
    others = [
        *keys,
        *filter(None, [time]),
        *(name for name in table.names if folded(name) == folded(problem.per or "")),
    ]
    cells = pd.DataFrame(
        {name: problem.read_target(table, name) for name in problem.find_targets(table, (), others)}
    )
    groups = [table.labels(key)[0] for key in keys] or [np.zeros(len(table), np.int64)]
    order = np.argsort(table.times(time), kind="stable") if time else np.arange(len(table))
    cells, groups = cells.iloc[order], [group[order] for group in groups]
    moves = (
        cells / cells.groupby(groups).ffill().groupby(groups).shift() if problem.input == "prices" else cells
    )
    typical = moves.groupby(groups).std().stack().median() / (100 if problem.input == "percent" else 1)
    return typical if typical > 0 else np.inf
