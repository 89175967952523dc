"""Finds the samples for a formula problem."""

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.samples import Samples, joined
from keepunder.formulas import Kernels, Program
from keepunder.jit import kernel
from keepunder.matchers.latest import Latest
from keepunder.matchers.neighbours import Neighbours
from keepunder.matchers.presets import asked_matcher
from keepunder.matchers.view import Matcher
from keepunder.problems.base import Problem

MEMORY = 4096  # rounds: searching further back would cost more than solving does
WINDOWS = 3  # longer ones are rarely alike; `--windows` raises it
# The mixer finds which size of sample best balances bias and variance. The caps bound the cost of a round.
SHARES, CAPS = (0.02, 0.08, 0.3), (32, 128, 512)
LATEST = (32, 256, 1024)  # rounds, for data with no pattern that drift quickly, slowly or not at all
MOST_FORECAST = 8  # outcome columns: with more, no past round has forecasts that are all alike


class FormulaScout:
    context_width = 0

    def __init__(self, problem: Problem, layout: Layout, program: Program) -> None:
        self._kernels = program.kernels
        self._latest = Latest(
            len(layout.known) + len(layout.forecasts) + len(layout.targets) + len(layout.past)
        )
        memory = problem.memory or MEMORY
        asked = asked_matcher(problem, self._latest.coordinates, pooled=program.pools)
        windows = problem.windows or WINDOWS
        self._matcher = asked or Neighbours(windows, SHARES, CAPS, memory=memory, latest=LATEST)
        has_predictors = self._latest.coordinates > len(layout.targets) or layout.time or layout.seasons
        forecasts = not asked and has_predictors and len(layout.targets) <= MOST_FORECAST
        self._forecast = _forecast_matcher(layout, memory) if forecasts else None
        self.experts = [*self._matcher.experts, *(self._forecast.experts if self._forecast else ())]
        self._table = np.zeros((0, program.width))
        self._heard = ints(1)

    def survey(self, history: History, start: int, stop: int) -> Samples:
        self._table = grown(self._table, stop)
        _tabulate(self._kernels, history, self._heard, stop, self._table)
        view = self._latest.view(history, start, stop, self._table, np.empty((stop - start, 0)))
        samples = self._matcher.match(view, history)
        return joined(samples, self._forecast.match(view, history)) if self._forecast else samples


@kernel
def _tabulate(kernels: Kernels, history: History, heard: Ints, stop: int, table: Floats) -> None:
    """Write the terms of each outcome that arrives before round `stop`."""
    for place in history.newly_settled(heard, stop - 1):
        row = history.settled[place]
        kernels.terms(history.outcomes[row], table[row])


def _forecast_matcher(layout: Layout, memory: int) -> Matcher:
    from keepunder.matchers.forecast import SimilarForecasts  # its learners are slow to import

    return SimilarForecasts(layout, memory)
