"""The scout of the forecasting jobs: forecast each round, then find the errors of rounds like it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, kernel
from keepunder.learning.forecasting.ensemble import TRAITS
from keepunder.learning.forecasting.forecaster import Forecaster
from keepunder.matchers.analogues import WHOLE_WINDOW, Analogues, Likeness, new_analogues
from keepunder.matchers.view import Matcher, View

# A round's context: the forecast, the scale of its error, how far the worst error in memory would reach to
# either side today, and whether all outcomes so far were non-negative, and whole numbers.
CENTRE, SCALE, REACH_BELOW, REACH_ABOVE, NON_NEGATIVE, WHOLE = range(6)
CONTEXT_WIDTH = 6

EXPERTS = {
    "all errors in memory": Likeness({}, least=WHOLE_WINDOW, most=WHOLE_WINDOW),
    "latest errors": Likeness({}),
    "similar forecast and scale": Likeness({"forecast": 1, "scale": 2}),
    "similar last values": Likeness({"last value": 1, "value before": 1}),
    "similar last error and move": Likeness({"last error": 1, "move": 1}),
    "same time of season": Likeness({"sine": 4, "cosine": 4, "scale": 1}),
}


@compiled
class Errors(NamedTuple):
    table: Floats  # for each round: its error over its scale, once the outcome has arrived,
    forecasts: Floats  # its centre and scale,
    traits: Points  # and its traits
    largest: Floats  # the largest errors below and above, in the user's units; they fade with the memory
    habits: Floats  # the context's last two entries
    heard: Ints  # one number

    def hear(self, row: int, outcome: float, analogues: Analogues) -> None:
        self.habits[0] *= outcome >= 0
        self.habits[1] *= outcome == np.rint(outcome)
        error, fade = outcome - self.forecasts[row, CENTRE], 1 - 0.25 / len(analogues.rounds)
        if not np.isnan(error):
            self.table[row, 0] = error / self.forecasts[row, SCALE]
            self.largest[0] = max(fade * self.largest[0], -error)
            self.largest[1] = max(fade * self.largest[1], error)
            analogues.admit(row, self.traits[row], self.table)

    def note(self, t: int, outlook: Floats, analogues: Analogues, context: Floats) -> None:
        copy(outlook[:2], self.forecasts[t])
        for trait in range(self.traits.shape[1]):
            self.traits[t, trait] = outlook[2 + trait]
        lowest, highest = analogues.errors[0], analogues.errors[max(analogues.size() - 1, 0)]
        context[CENTRE], context[SCALE] = outlook[0], outlook[1]
        # One surprise in a calm spell is a vast number of scales, which says nothing of a rough spell.
        context[REACH_BELOW] = min(-lowest * context[SCALE], 2 * self.largest[0])
        context[REACH_ABOVE] = min(highest * context[SCALE], 2 * self.largest[1])
        context[NON_NEGATIVE], context[WHOLE] = self.habits[0], self.habits[1]


class ErrorScout:
    """The table has one column, the scaled error, and each sample is listed in its rising order."""

    context_width = CONTEXT_WIDTH

    def __init__(self, layout: Layout, memory: int) -> None:
        self.experts: Sequence[str] = list(EXPERTS)
        self._forecaster = Forecaster(layout)
        self._analogues = new_analogues(list(EXPERTS.values()), TRAITS, memory)
        traits = np.zeros((0, len(TRAITS)), np.float32)
        self._errors = Errors(np.zeros((0, 1)), np.zeros((0, 2)), traits, np.zeros(2), np.ones(2), ints(1))
        ends = np.cumsum(self._analogues.most)
        self._starts, self._slots = ends - self._analogues.most, int(ends[-1])

    def survey(self, history: History, start: int, stop: int) -> Samples:
        if len(self._errors.table) < stop:
            table, forecasts, traits = (grown(array, stop) for array in self._errors[:3])
            self._errors = self._errors._replace(table=table, forecasts=forecasts, traits=traits)
        outlooks = self._forecaster.forecast(history, start, stop)
        rows = np.empty((stop - start, self._slots), np.int32)
        sizes = np.empty((stop - start, len(EXPERTS)), np.int64)
        context = np.empty((stop - start, CONTEXT_WIDTH))
        samples = Samples(start, self._errors.table, rows, self._starts, sizes, context)
        _survey(outlooks, self._errors, self._analogues, history, samples)
        return samples


@kernel
def _survey(
    outlooks: Floats, errors: Errors, analogues: Analogues, history: History, samples: Samples
) -> None:
    for b in range(len(outlooks)):
        t = samples.first + b
        while history.settled_at[errors.heard[0]] <= t:
            row = history.settled[errors.heard[0]]
            errors.heard[0] += 1
            if history.has_outcome(row):
                errors.hear(row, history.outcomes[row, 0], analogues)
        errors.note(t, outlooks[b], analogues, samples.context[b])
        analogues.match(errors.traits[t], samples.rows[b], samples.starts, samples.sizes[b])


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
