"""A portfolio's result beside the plain alternatives, and how much of it would survive real trading.

The rivals never pass through the loop, so all are followed here alike, over whole arrays. `book.py` does the
same sums a round at a time, and a test holds the two equal.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.clock import DAY
from keepunder.engine.history import NEVER
from keepunder.problems.base import Description
from keepunder.problems.portfolio import Portfolio
from keepunder.problems.record import Record

TRADING_DAYS = 252
SECONDS_A_YEAR = 365.25 * DAY


class Path(NamedTuple):
    """A strategy's rounds: what a wealth of 1 became before fees, and how much was traded."""

    gross: Floats
    turnover: Floats

    def net(self, fee: float) -> Floats:
        return np.maximum(self.gross * (1 - fee * self.turnover), 0.0)

    def log_wealth(self, fee: float) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.net(fee)).cumsum()


def follow(weights: Floats, returns: Floats, rate: float, at_risk: Floats) -> Path:
    """`at_risk` differs from the weights where an asset reopens: it is what was caught in it."""
    grown = weights * (1 + np.nan_to_num(returns))
    gross = grown.sum(axis=1) + (1 - weights.sum(axis=1)) * (1 + rate)
    held = np.zeros_like(weights)
    np.divide(grown[:-1], gross[:-1, None], out=held[1:], where=gross[:-1, None] > 0)
    return Path(gross + np.nansum((at_risk - weights) * returns, axis=1), np.abs(weights - held).sum(axis=1))


def paths(problem: Portfolio, record: Record) -> dict[str, Path]:
    """The scored rounds of the run and of its rivals. Buy-and-hold buys what is listed in the first one."""
    assets, rounds, every = len(record.layout.targets), record.scored, slice(record.rounds)
    returns, weights = record.history.values[every], np.nan_to_num(record.journal.decisions[every, :assets])
    tradable = record.journal.context[every, :assets] > 0
    equal = tradable / np.maximum(tradable.sum(axis=1, keepdims=True), 1)
    stakes = equal[rounds[0]] * np.vstack(
        (np.ones(assets), (1 + np.nan_to_num(returns[:-1])).cumprod(axis=0))
    )
    strategies = {
        "keepunder": weights,
        "a period late": np.vstack((np.zeros(assets), weights[:-1])) * tradable,
        "equal weights": equal,
        "buy and hold": stakes / stakes.sum(axis=1, keepdims=True),
    }
    # For each round and asset, the round after the last in which it traded.
    now = np.arange(record.rounds)[:, None]
    paused = np.isnan(returns) & (record.history.seen_at[every, None] != NEVER)
    began = np.maximum.accumulate(np.where(np.roll(paused, 1, axis=0), 0, now))
    began = np.where(began > 0, began, now)[rounds]
    return {
        name: follow(each[rounds], returns[rounds], problem.rate, np.take_along_axis(each, began, axis=0))
        for name, each in strategies.items()
    }


def periods_a_year(record: Record) -> float:
    times = record.history.times[record.scored]
    return (
        (len(times) - 1) * SECONDS_A_YEAR / (times[-1] - times[0]) if times[-1] > times[0] else TRADING_DAYS
    )


def figures(path: Path, problem: Portfolio, yearly: float) -> dict[str, float]:
    log_wealth, losses = path.log_wealth(problem.fee), np.sort(1 - path.net(problem.fee))[::-1]
    in_tail = np.clip(problem.tail * len(losses) - np.arange(len(losses)), 0, 1)
    with np.errstate(over="ignore"):
        wealth = np.exp(log_wealth[-1])
    return {
        "wealth": float(wealth),
        "growth": float(yearly * log_wealth[-1] / len(losses)),
        "cvar": float(losses @ in_tail / in_tail.sum()),
        "volatility": float(losses.std()),
        "drawdown": float(-np.expm1(log_wealth - np.maximum.accumulate(np.maximum(log_wealth, 0))).min()),
        "turnover": float(path.turnover.mean()),
    }


def break_even_fee(path: Path, rate: float) -> float:
    """The fee at which the same trades would have done no better than cash."""
    low, high, cash = 0.0, 1.0, len(path.gross) * np.log1p(rate)
    for _ in range(30):
        fee = (low + high) / 2
        low, high = (fee, high) if path.log_wealth(fee)[-1] > cash else (low, fee)
    return low


def describe(problem: Portfolio, record: Record) -> Description:
    strategies, yearly = paths(problem, record), periods_a_year(record)
    table = {name: figures(path, problem, yearly) for name, path in strategies.items()}
    fee = break_even_fee(strategies["keepunder"], problem.rate)
    lines = [f"{'wealth':>25}  log growth/yr    CVaR  volatility  drawdown  turnover"]
    row = "{:15}{wealth:10.4g}{growth:15.1%}{cvar:8.2%}{volatility:12.2%}{drawdown:10.1%}{turnover:10.1%}"
    lines += [row.format(name, **each) for name, each in table.items()]
    verdict = (
        f"At a fee of {fee:.3%} these trades would only match cash."
        if fee
        else "Even with no fee, cash did better."
    )
    lines.append(f"Fee charged: {problem.fee:.3%} of each unit bought or sold. {verdict}")
    own = table.pop("keepunder")
    return Description({**own, "break_even_fee": fee, "periods_a_year": yearly, "beside": table}, lines)
