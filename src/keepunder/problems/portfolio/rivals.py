"""The run's path, and those of the plain alternatives. All have the same bookkeeping."""

import numpy as np
import pandas as pd

from keepunder.arrays import Floats, Ints
from keepunder.clock import DAY
from keepunder.problems.portfolio.book import Path, follow, new_holdings
from keepunder.problems.portfolio.context import statuses_of
from keepunder.problems.portfolio.inputs import TRADING_DAYS, YEAR
from keepunder.problems.portfolio.listings import ABSENT
from keepunder.problems.portfolio.market import QUICK
from keepunder.problems.portfolio.risk import new_risk
from keepunder.problems.portfolio.settings import Settings
from keepunder.problems.portfolio.terms import bare_terms, terms_of
from keepunder.problems.record import Record

LATE, TARGETED = "a period late", "volatility target"
USUAL_TARGET = 0.1  # a year: that of most volatility-targeted indices, for a run that limits neither figure
FIRST_ROWS = 5  # before which the volatility target has no estimate, and holds cash


def periods_a_year(record: Record) -> float:
    times = record.history.times[record.scored]
    return (
        (len(times) - 1) * YEAR / (times[-1] - times[0]) if times[-1] - times[0] > DAY / 1e6 else TRADING_DAYS
    )


def paths(problem: Settings, record: Record) -> dict[str, Path]:
    """The rivals start from cash in the first scored round. Buy-and-hold buys what is listed then."""
    terms, history, scored = terms_of(problem, record.layout), record.history, record.scored
    assets, every = len(terms.fees), slice(record.rounds)

    def path_of(orders: Floats, is_own: bool = False) -> Path:
        orders, path = np.array(orders, order="C"), Path(*np.empty((len(Path._fields), len(scored))))
        orders[: 0 if is_own else scored[0]] = np.nan
        follow(new_holdings(terms.book(), is_own), orders, history, scored, path)
        return path

    weights, returns = record.journal.decisions[every, :assets], np.nan_to_num(history.values[every, :assets])
    listed = statuses_of(record.journal.context[every], assets) != ABSENT
    listed &= bare_terms(problem, record.layout).most > 0
    equal = listed / np.maximum(listed.sum(axis=1, keepdims=True), 1)
    own, rates = path_of(weights, is_own=True), np.zeros(record.rounds)
    rates[scored] = own.rates
    risk, yearly = new_risk(problem, terms.benchmark), periods_a_year(record)
    aim = min(risk.volatility.value, risk.deviation_of_cvar())
    exposure = _targeted((equal * returns).sum(axis=1), aim if aim < np.inf else USUAL_TARGET / yearly**0.5)
    since = np.arange(record.rounds) - scored[0]
    weekly = np.maximum(scored[0] + since - since % max(round(yearly / 52), 1), 0)
    found = {
        "keepunder": own,
        LATE: path_of(np.nan_to_num(np.vstack((np.zeros(assets), weights[:-1])))),
        "equal weights": path_of(equal),
        TARGETED: path_of(
            _drifting(equal * exposure.clip(max=terms.leverage)[:, None], weekly, returns, rates)
        ),
        "buy and hold": path_of(_drifting(equal, np.full(record.rounds, scored[0]), returns, rates)),
    }
    if terms.benchmark >= 0:
        found["benchmark"] = Path(1 + returns[scored, terms.benchmark], 0 * own.fees, 0 * own.fees, own.rates)
    return found


def _targeted(returns: Floats, volatility: float) -> Floats:
    """The exposure that would give that volatility, by RiskMetrics' estimate from the earlier returns."""
    variance = pd.Series(returns**2).ewm(alpha=1 - QUICK, min_periods=FIRST_ROWS).mean().shift().to_numpy()
    return np.nan_to_num(volatility / np.sqrt(np.maximum(variance, 1e-20)))


def _drifting(weights: Floats, traded_at: Ints, returns: Floats, rates: Floats) -> Floats:
    """For each round, what the weights of the last round that traded have become."""
    logs = np.log1p(np.column_stack((returns, rates)))
    logs = logs.cumsum(axis=0) - logs
    growth = logs - logs[traded_at]
    stakes = np.column_stack((weights, (1 - weights.sum(axis=1)).round(12)))[traded_at]
    stakes *= np.exp(growth - growth.max(axis=1, keepdims=True))
    wealth = stakes.sum(axis=1, keepdims=True)
    return np.divide(stakes[:, :-1], wealth, out=np.zeros_like(weights), where=wealth > 0)
