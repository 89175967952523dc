"""Bounds from a scout that is told each cell's mean and deviation, and believes that errors are normal.

With nothing to learn, what is left to see is the work of the accounts.
"""

import numpy as np
import pandas as pd
from scipy import stats

import keepunder as ku
from keepunder.engine.samples import Samples
from keepunder.problems.bounds.quantiles import Quantiles
from keepunder.problems.bounds.rules import BoundRules

MEAN_SIZE = np.sqrt(2 / np.pi)  # of a standard normal error, which is the scale that the rules expect
ERRORS = stats.norm.ppf(np.arange(1, 200) / 200)[:, None] / MEAN_SIZE


class NormalScout:
    experts = ("normal errors",)
    context_width = 7

    def survey(self, history, start, stop):
        count, (centres, deviations) = stop - start, history.known[start:stop].T
        context = [centres, MEAN_SIZE * deviations, 4 * deviations, 4 * deviations]
        context += [np.arange(start, stop).clip(max=2047), 0 * centres, 0 * centres]
        rows = np.tile(np.arange(len(ERRORS), dtype=np.int32), (count, 1))
        sizes = np.full((count, 1), len(ERRORS))
        return Samples(start, ERRORS, rows, np.zeros(1, np.int64), sizes, np.column_stack(context))


class Believer:
    pools = True

    def scout(self, layout):
        return NormalScout()

    def rules(self, layout, scout):
        return BoundRules(self.terms(), Quantiles(self.terms()))


class Interval(Believer, ku.Interval):
    pass


class Stock(Believer, ku.Stock):
    pass


def panel(errors, sizes=1.0, variation=0.2):
    """A long table from errors (round x series), in deviations that are that share of each series' size."""
    rounds, series = np.indices(errors.shape)
    means = np.broadcast_to(sizes, errors.shape)
    columns = {
        "time": np.datetime64("2020-01-01") + rounds,
        "series": series,
        "mean": means,
        "deviation": variation * means,
        "y": (means * (1 + variation * errors)).clip(0),
    }
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def replay(problem, data, **settings):
    return ku.replay(problem, data, by="series", target="y", known="mean,deviation", **settings)
