"""A portfolio's result beside the plain alternatives, and how much of it would survive real trading."""

import textwrap
from typing import Any

import numpy as np

from keepunder.arrays import Floats
from keepunder.clock import times_of
from keepunder.problems.base import Description
from keepunder.problems.portfolio.book import Path
from keepunder.problems.portfolio.decisions import OUTSIDE, PATTERNS
from keepunder.problems.portfolio.rivals import paths, periods_a_year
from keepunder.problems.portfolio.settings import Settings
from keepunder.problems.portfolio.terms import terms_of
from keepunder.problems.portfolio.trades import trade_lines, trades
from keepunder.problems.record import Record
from keepunder.text import counted

HEADING = f"{'wealth':>27}  log growth/yr  Sharpe    CVaR  volatility/yr  drawdown  turnover/yr"
ROW = (
    "{:17}{wealth:10.4g}{growth:15.1%}{sharpe:8.2f}{cvar:8.2%}{yearly_volatility:15.1%}{drawdown:10.1%}"
    "{yearly_turnover:13.1f}"
)
YEARS_SHOWN = 12  # two lines of the summary


def figures(path: Path, tail: float, yearly: float) -> dict[str, float]:
    log_wealth, losses = path.log_wealth(), np.sort(1 - path.net())[::-1]
    in_tail, excess = np.clip(tail * len(losses) - np.arange(len(losses)), 0, 1), path.net() - 1 - path.rates
    with np.errstate(over="ignore"):
        wealth = np.exp(log_wealth[-1])
    return {
        "wealth": float(wealth),
        "growth": float(yearly * log_wealth[-1] / len(losses)),
        "sharpe": float(excess.mean() / excess.std() * yearly**0.5) if excess.std() > 1e-12 else np.nan,
        "cvar": float(losses @ in_tail / in_tail.sum()),
        "volatility": float(losses.std()),
        "yearly_volatility": float(losses.std() * yearly**0.5),
        "drawdown": abs(float(np.expm1(log_wealth - np.maximum.accumulate(np.maximum(log_wealth, 0))).min())),
        "turnover": float(path.turnover.mean()),
        "yearly_turnover": float(path.turnover.mean() * yearly),
    }


def by_year(path: Path, times: Floats, tail: float, yearly: float) -> dict[str, dict[str, float]]:
    """The figures of each calendar year, if the rounds have dates."""
    if np.isnan(times).any():
        return {}
    years, found = times_of(times).astype("datetime64[Y]"), {}
    for year in np.unique(years):
        own = figures(Path(*(each[years == year] for each in path)), tail, yearly)
        found[str(year)] = {"rounds": int((years == year).sum()), "return": own["wealth"] - 1, **own}
    return found


def break_even_fee(path: Path) -> float:
    """The one fee at which the same trades would have done no better than cash."""
    low, high, cash = 0.0, 1.0, np.log1p(path.rates).sum()
    for _ in range(30):  # bisection, to a billionth
        fee = (low + high) / 2
        pays = path._replace(fees=fee * path.turnover).log_wealth()[-1] > cash
        low, high = (fee, high) if pays else (low, fee)
    return low


def fee_words(fees: Floats) -> str:
    return f"{fees.min():.3%}" + (f" to {fees.max():.3%}" if fees.max() > fees.min() else "")


def rounds_outside(record: Record) -> int:
    return int(np.nansum(record.journal.decisions[record.decided, OUTSIDE]))


def mandate_breach(record: Record) -> str | None:
    if not (count := rounds_outside(record)):
        return None
    last = int(np.flatnonzero(record.journal.decisions[: record.rounds, OUTSIDE] == 1)[-1])
    when = record.time_of(last) or f"row {last}"
    return (
        f"The mandate was BROKEN in {counted(count, 'round')}, the last being {when}: "
        "assets that could not be traded put it out of reach."
    )


def describe(problem: Settings, record: Record) -> Description:
    strategies, yearly, terms = (
        paths(problem, record),
        periods_a_year(record),
        terms_of(problem, record.layout),
    )
    table = {name: figures(path, problem.tail, yearly) for name, path in strategies.items()}
    lines = [HEADING, *(ROW.format(name, **each) for name, each in table.items())]
    fee = break_even_fee(strategies["keepunder"])
    years = by_year(strategies["keepunder"], record.history.times[record.scored], problem.tail, yearly)
    result: dict[str, Any] = table.pop("keepunder")
    result |= {"break_even_fee": fee, "periods_a_year": yearly, "years": years, "beside": table}
    if 1 < len(years) < len(record.scored):
        returns = [f"{year}:{each['return']:+.1%}" for year, each in years.items()][-YEARS_SHOWN:]
        lines += textwrap.wrap(f"By year: {'  '.join(returns)}", len(HEADING), subsequent_indent=" " * 9)
    verdict = (
        f"At a fee of {fee:.3%} these trades would only match cash."
        if fee
        else "Even with no fee, cash did better."
    )
    lines.append(f"Fee charged: {fee_words(terms.fees)} of each unit bought or sold. {verdict}")
    if problem.approach.steers:
        shares = np.nan_to_num(record.journal.wanted[record.decided, PATTERNS])
        result["patterns_share"] = float(shares.mean())
        lines.append(
            f"Patterns and signals had earned {shares.mean():.0%} of the portfolio on average, "
            f"and {shares[-1]:.0%} at the end."
        )
    weights = record.journal.decisions[:, : len(terms.fees)]
    if problem.mandate:
        result["outside_mandate"] = rounds_outside(record)
        if not result["outside_mandate"]:
            lines.append("The mandate held in every round.")
    if problem.holdings and (t := record.upcoming) < record.rounds:
        result["trades"] = trades(problem.holdings, record.layout.targets, weights[t], terms.fees)
        lines += trade_lines(result["trades"])
    return Description(result, lines)
