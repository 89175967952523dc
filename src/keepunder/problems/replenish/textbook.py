"""The rule of the textbooks, to compare with: order up to (L + 1) m + z s sqrt(L + 1).

The mean m and the deviation s are those of the last few rounds, and z comes from the normal law.
"""

from statistics import NormalDist

import numpy as np
import pandas as pd

from keepunder.arrays import Floats
from keepunder.engine.cells import positions
from keepunder.problems.record import Record
from keepunder.problems.replenish import Replenish
from keepunder.problems.replenish.places import AVAILABLE, HOLDING, INCOMING, LEAD, ORDER, SHORTAGE

WINDOW = 13  # rounds
_FACTORS = np.linspace(5, -3, 161)
_TAILS = np.array([1 - NormalDist().cdf(z) for z in _FACTORS])
_SHORTFALLS = (
    np.array([NormalDist().pdf(z) for z in _FACTORS]) - _FACTORS * _TAILS
)  # the normal loss function


def textbook_decisions(record: Record) -> Floats:
    """On a shelf of its own, which starts where the run's did and is simulated throughout."""
    problem, history, count = record.problem, record.history, record.rounds
    assert isinstance(problem, Replenish)
    decisions, series = record.journal.wanted[:count].copy(), history.series[:count]
    sales = np.fmin(history.values[:count, 0], history.floors[:count])
    levels = _levels(problem, pd.Series(np.where(np.isnan(history.floors[:count]), sales, np.nan)), record)
    cells = np.flatnonzero(~np.isnan(decisions[:, ORDER]))
    if not len(cells):
        return decisions
    turns = pd.Series(cells).groupby(series[cells]).cumcount().to_numpy()
    shelves = np.zeros((series.max() + 1, 1 + decisions.shape[1] - INCOMING))  # on hand, then incoming
    step = problem.pack_size or 1.0 * (np.nan_to_num(sales) % 1 == 0).all()
    for turn in positions(turns, turns.max() + 1):
        now, places = cells[turn], np.arange(len(turn))
        shelf = shelves[series[now]]
        orders = (np.nan_to_num(levels[now]) - shelf.sum(axis=1)).clip(min=0)
        orders = np.rint(orders / step) * step if step else orders
        shelf[places, decisions[now, LEAD].astype(int)] += orders
        decisions[now, ORDER], decisions[now, AVAILABLE], decisions[now, INCOMING:] = (
            orders,
            shelf[:, 0],
            shelf[:, 1:],
        )
        shelf[:, 1] += (shelf[:, 0] - np.nan_to_num(sales[now])).clip(min=0)
        shelves[series[now], :-1] = shelf[:, 1:]
    return decisions


def _levels(problem: Replenish, demand: pd.Series, record: Record) -> Floats:
    """The highest that the costs, or any limit, ask for."""
    series, terms = record.history.series[: record.rounds], record.journal.wanted[: record.rounds]
    recent = demand.groupby(series).shift().groupby(series).rolling(WINDOW, 1)
    mean, deviation = (each.droplevel(0).sort_index().to_numpy() for each in (recent.mean(), recent.std()))
    rounds = terms[:, LEAD] + 1
    spread = np.nan_to_num(deviation) * np.sqrt(rounds)
    tail = np.minimum(terms[:, HOLDING] / (terms[:, HOLDING] + terms[:, SHORTAGE]), problem.stockouts or 1.0)
    factors = np.interp(tail, _TAILS, _FACTORS)
    if problem.fill_rate:
        allowed = (1 - problem.fill_rate) * mean / np.where(spread > 0, spread, 1.0)
        factors = np.maximum(factors, np.interp(allowed, _SHORTFALLS, _FACTORS))
    return rounds * mean + factors * spread
