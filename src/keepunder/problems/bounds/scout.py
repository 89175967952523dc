"""The scout of the forecasting jobs: forecast each round, then find the errors of rounds like it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, kernel
from keepunder.learning.forecasting.forecaster import Forecaster
from keepunder.learning.forecasting.rounds import FIRST_TRAIT, IS_CERTAIN, TRAITS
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

EVERYTHING = Likeness({}, least=WHOLE_WINDOW, most=WHOLE_WINDOW)
EXPERTS = {
    "all errors in memory": EVERYTHING,
    "latest errors": Likeness({}),
    "similar forecast and scale": Likeness({"forecast": 1, "scale": 2}),
    "similar last values": Likeness({"last value": 1, "value before": 1}),
    "similar last error and move": Likeness({"last error": 1, "move": 1}),
    "most similar scale and move": Likeness({"scale": 2, "move": 1, "forecast": 0.5}, most=120),
    "same time of season": Likeness({"sine": 4, "cosine": 4, "scale": 1}),
}


@compiled
class Pool(NamedTuple):
    """Errors that may stand for one another."""

    analogues: Analogues
    largest: Floats  # the largest errors below and above, in the user's units; they fade with the memory

    def admit(self, row: int, error: float, traits: Points, table: Floats) -> None:
        fade = 1 - 0.25 / len(self.analogues.arrivals)
        self.largest[0] = max(fade * self.largest[0], -error)
        self.largest[1] = max(fade * self.largest[1], error)
        self.analogues.admit(row, traits, table)

    def reach(self, context: Floats) -> None:
        analogues = self.analogues
        lowest, highest = analogues.errors[0], analogues.errors[max(analogues.size() - 1, 0)]
        # One surprise in a calm spell is a vast number of scales, which says nothing of a rough spell.
        context[REACH_BELOW] = min(-lowest * context[SCALE], 2 * self.largest[0])
        context[REACH_ABOVE] = min(highest * context[SCALE], 2 * self.largest[1])
        context[REMEMBERED] = analogues.size()


@compiled
class Errors(NamedTuple):
    table: Floats  # for each round: its error over its scale, once the outcome has arrived,
    forecasts: Floats  # its centre and scale, and whether it was taken for certain,
    traits: Points  # and its traits
    pools: tuple[Pool, Pool]  # of ordinary rounds, and of closed days and stuck values
    habits: Floats  # the context's last two entries
    last_accident: Ints  # one number: its round
    heard: Ints  # one number

    def hear(self, row: int, outcome: float, wait: int) -> None:
        """An accident spoils all the rounds that `wait` for it together. The first of them stands for all."""
        self.habits[0] *= outcome >= 0
        self.habits[1] *= outcome == np.rint(outcome)
        forecast = self.forecasts[row]
        error = outcome - forecast[CENTRE]
        if np.isnan(error):
            return
        self.table[row, 0] = error / forecast[SCALE]
        is_accident = abs(self.table[row, 0]) > ACCIDENT * PLAIN
        if not (is_accident and abs(row - self.last_accident[0]) < wait):
            self.last_accident[0] = row if is_accident else self.last_accident[0]
            self.pools[int(forecast[IS_CERTAIN])].admit(row, error, self.traits[row], self.table)

    def note(self, t: int, forecast: Floats, context: Floats) -> None:
        copy(forecast[:FIRST_TRAIT], self.forecasts[t])
        for trait in range(self.traits.shape[1]):
            self.traits[t, trait] = forecast[FIRST_TRAIT + trait]
        context[CENTRE], context[SCALE] = forecast[CENTRE], forecast[SCALE]
        context[NON_NEGATIVE], context[WHOLE] = self.habits[0], self.habits[1]


class ErrorScout:
    """The table has one column, the scaled error, and each sample is listed in its rising order."""

    context_width = CONTEXT_WIDTH

    def __init__(self, layout: Layout, memory: int) -> None:
        self.experts: Sequence[str] = list(EXPERTS)
        self._forecaster = Forecaster(layout)
        ordinary = new_analogues(list(EXPERTS.values()), TRAITS, memory)
        # Rounds that were taken for certain give every expert the same sample, as large as all have room for.
        certain = new_analogues([EVERYTHING] * len(EXPERTS), TRAITS, int(ordinary.most.min()))
        self._errors = Errors(
            table=np.zeros((0, 1)),
            forecasts=np.zeros((0, FIRST_TRAIT)),
            traits=np.zeros((0, len(TRAITS)), np.float32),
            pools=(Pool(ordinary, np.zeros(2)), Pool(certain, np.zeros(2))),
            habits=np.ones(2),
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
        pool = errors.pools[int(forecast[IS_CERTAIN] == 1)]
        pool.reach(samples.context[b])
        pool.analogues.match(errors.traits[t], samples.rows[b], samples.starts, samples.sizes[b])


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
        self._points[0, start:stop] = self._errors.traits[start:stop, TRAITS.index("last error")]
        view = View(start, stop, self._points, np.ones((stop - start, 1)), self._errors.table, context)
        return self._matcher.match(view, history)
