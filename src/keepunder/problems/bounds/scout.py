"""The scout of one series' bounds: forecast each round, then find the scaled errors of rounds like it.

A quantile of such a sample, times the round's scale, is a locally weighted conformal bound.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Points, grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, kernel
from keepunder.learning.forecasting.forecaster import Forecaster
from keepunder.learning.forecasting.rounds import ERROR_SCALE, FIRST_TRAIT, FORECAST, IS_CERTAIN, Traits
from keepunder.matchers.analogues import WHOLE_WINDOW, Analogues, Likeness, new_analogues
from keepunder.matchers.view import Matcher, View
from keepunder.problems.bounds.context import (
    CENTRE,
    CONTEXT_WIDTH,
    NON_NEGATIVE,
    REACH_ABOVE,
    REACH_BELOW,
    REMEMBERED,
    SCALE,
    WHOLE,
)
from keepunder.problems.bounds.tails import ACCIDENT, PLAIN

FADE = 0.25  # over the memory: the largest error has lost about a fifth by the time that it leaves the window
GROWTH = 2.0  # the reach is at most this many times that error, whatever today's scale
EVERYTHING = Likeness({}, least=WHOLE_WINDOW, most=WHOLE_WINDOW)
EXPERTS = {
    "all errors in memory": EVERYTHING,
    "latest errors": Likeness({}),
    "similar forecast and scale": Likeness({"forecast": 1, "scale": 2}),
    "similar last values": Likeness({"last_value": 1, "value_before": 1}),
    "similar last error and move": Likeness({"last_error": 1, "move": 1}),
    "most similar scale and move": Likeness({"scale": 2, "move": 1, "forecast": 0.5}, most=120),
    "same time of season": Likeness({"sine": 4, "cosine": 4, "scale": 1}),
}


@compiled
class Stratum(NamedTuple):
    """Rounds whose scaled errors are taken as exchangeable."""

    analogues: Analogues
    below: Floats  # one number each: the largest error to that side, in the user's units, slowly fading
    above: Floats

    def admit(self, row: int, error: float, traits: Points, table: Floats) -> None:
        fade = 1 - FADE / len(self.analogues.arrivals)
        self.below[0] = max(fade * self.below[0], -error)
        self.above[0] = max(fade * self.above[0], error)
        self.analogues.admit(row, traits, table)

    def reach(self, context: Floats) -> None:
        analogues = self.analogues
        lowest, highest = analogues.errors[0], analogues.errors[max(analogues.size() - 1, 0)]
        # One surprise in a calm spell is a vast number of scales, which says nothing of a rough spell.
        context[REACH_BELOW] = min(-lowest * context[SCALE], GROWTH * self.below[0])
        context[REACH_ABOVE] = min(highest * context[SCALE], GROWTH * self.above[0])
        context[REMEMBERED] = analogues.size()


@compiled
class Errors(NamedTuple):
    table: Floats  # for each round: its error over its scale, once the outcome has arrived,
    forecasts: Floats  # its centre and scale, and whether it was taken for certain,
    traits: Points  # and its traits
    strata: tuple[Stratum, Stratum]  # of ordinary rounds, and of closed days and stuck values
    non_negative: Flags  # one each: whether all outcomes so far were,
    whole: Flags  # and whole numbers
    last_accident: Ints  # one number: its round
    heard: Ints  # one number

    def hear(self, row: int, outcome: float, wait: int) -> None:
        """An accident spoils all the rounds that `wait` for it together. The first of them stands for all."""
        self.non_negative[0] &= outcome >= 0
        self.whole[0] &= outcome == np.rint(outcome)
        forecast = self.forecasts[row]
        error = outcome - forecast[FORECAST]
        if np.isnan(error):
            return
        self.table[row, 0] = error / forecast[ERROR_SCALE]
        is_accident = abs(self.table[row, 0]) > ACCIDENT * PLAIN
        if not (is_accident and abs(row - self.last_accident[0]) < wait):
            self.last_accident[0] = row if is_accident else self.last_accident[0]
            self.strata[int(forecast[IS_CERTAIN])].admit(row, error, self.traits[row], self.table)

    def note(self, t: int, forecast: Floats, context: Floats) -> None:
        copy(forecast[:FIRST_TRAIT], self.forecasts[t])
        for trait in range(self.traits.shape[1]):
            self.traits[t, trait] = forecast[FIRST_TRAIT + trait]
        context[CENTRE], context[SCALE] = forecast[FORECAST], forecast[ERROR_SCALE]
        context[NON_NEGATIVE], context[WHOLE] = self.non_negative[0], self.whole[0]


class ErrorScout:
    """The table has one column, the scaled error, and each sample is listed in its rising order."""

    context_width = CONTEXT_WIDTH

    def __init__(self, layout: Layout, memory: int) -> None:
        self.experts: Sequence[str] = list(EXPERTS)
        self._forecaster = Forecaster(layout)
        ordinary = new_analogues(list(EXPERTS.values()), Traits._fields, memory)
        # Rounds that were taken for certain give every expert the same sample, as large as all have room for.
        certain = new_analogues([EVERYTHING] * len(EXPERTS), Traits._fields, int(ordinary.most.min()))
        self._errors = Errors(
            table=np.zeros((0, 1)),
            forecasts=np.zeros((0, FIRST_TRAIT)),
            traits=np.zeros((0, len(Traits._fields)), np.float32),
            strata=(Stratum(ordinary, *np.zeros((2, 1))), Stratum(certain, *np.zeros((2, 1)))),
            non_negative=np.ones(1, bool),
            whole=np.ones(1, bool),
            last_accident=ints(1),
            heard=ints(1),
        )
        ends = np.cumsum(ordinary.most)
        self._starts, self._slots = ends - ordinary.most, int(ends[-1])

    def survey(self, history: History, start: int, stop: int) -> Samples:
        if len(self._errors.table) < stop:
            table, forecasts, traits = (grown(array, stop) for array in self._errors[:3])
            self._errors = self._errors._replace(table=table, forecasts=forecasts, traits=traits)
        forecasts = self._forecaster.forecast(history, start, stop)
        rows = np.empty((stop - start, self._slots), np.int32)
        sizes = np.empty((stop - start, len(EXPERTS)), np.int64)
        context = np.empty((stop - start, CONTEXT_WIDTH))
        samples = Samples(start, self._errors.table, rows, self._starts, sizes, context)
        _survey(forecasts, self._errors, history, samples)
        return samples


@kernel
def _survey(forecasts: Floats, errors: Errors, history: History, samples: Samples) -> None:
    for b, forecast in enumerate(forecasts):
        t = samples.first + b
        for place in history.newly_settled(errors.heard, t):
            row = history.settled[place]
            if history.has_outcome(row):
                errors.hear(row, history.outcomes[row, 0], t - row)
        errors.note(t, forecast, samples.context[b])
        stratum = errors.strata[int(forecast[IS_CERTAIN] == 1)]
        stratum.reach(samples.context[b])
        stratum.analogues.match(errors.traits[t], samples.rows[b], samples.starts, samples.sizes[b])


class PatternScout(ErrorScout):
    """Leaves the samples to a general matcher, to which a round looks like the last error before it."""

    def __init__(self, layout: Layout, matcher: Matcher) -> None:
        super().__init__(layout, memory=1)
        self.experts = list(matcher.experts)
        self._matcher = matcher
        self._points = np.zeros((1, 0))

    def survey(self, history: History, start: int, stop: int) -> Samples:
        context = super().survey(history, start, stop).context
        self._points = grown(self._points, stop, axis=1)
        self._points[0, start:stop] = self._errors.traits[start:stop, Traits._fields.index("last_error")]
        view = View(start, stop, self._points, np.ones((stop - start, 1)), self._errors.table, context)
        return self._matcher.match(view, history)
