"""The alarm's scouts: features -> classifiers -> views -> the past rounds that resemble this one."""

from collections.abc import Sequence

import numpy as np

from keepunder.arrays import Floats, Ints, Points, grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.parts import Scout
from keepunder.engine.samples import Samples, joined
from keepunder.forecasting.lags import latest_row, seen
from keepunder.jit import kernel
from keepunder.matchers.neighbours import Neighbours
from keepunder.matchers.panel import asked_matcher
from keepunder.matchers.view import Matcher, View
from keepunder.problems.alarm import BANDS, Alarm
from keepunder.problems.alarm.moments import Moments
from keepunder.problems.alarm.saddle import band_of
from keepunder.scoring.ensemble import LOG_ODDS
from keepunder.scoring.odds import probability
from keepunder.scoring.scorer import Scorer

REACH = 1024  # rounds in which neighbours are sought
SHARES, SIZES = (0.05, 0.2), (20, 80)


def alarm_scout(problem: Alarm, layout: Layout) -> Scout:
    saddle = problem.method == "mha"
    if (problem.matcher or "histogram") == "histogram" and saddle:
        problem = problem.replace(resolutions=problem.resolutions or 1)  # two cells tell the labels apart
    matcher = asked_matcher(problem, 1, pooled=saddle)
    return LabelScout(layout, matcher, saddle) if matcher else NeighbourScout(layout, problem.memory or REACH)


class NeighbourScout:
    """Each sample shows how the classifiers fared in rounds like this one. The table has their forecasts.

    Rounds are alike in one of two ways: in their columns and log-odds, each weighted by its relevance, or in
    their moment.
    """

    context_width = 2
    experts: Sequence[str]

    def __init__(self, layout: Layout, reach: int) -> None:
        self._scorer = Scorer(layout)
        self._neighbours, self._moments = Neighbours(1, SHARES, SIZES, memory=reach), Moments(SIZES)
        self.experts = [*(f"{size} rounds with like columns" for size in SIZES), *self._moments.experts]
        parts = self._scorer.features.parts
        phase = parts["calendar"].start
        self._viewed = np.r_[phase, phase + 1, parts["lags"].start, parts["levels"]]
        self._points: Points = np.zeros((len(self._viewed) + 1, 0), np.float32)
        self._table = np.zeros((0, 1))

    def survey(self, history: History, start: int, stop: int) -> Samples:
        features, context, relevance = self._scorer.score(history, start, stop)
        self._table, self._points = grown(self._table, stop), grown(self._points, stop, axis=1)
        _record(start, features, context, self._viewed, self._points, self._table)
        columns = View(start, stop, self._points[3:], relevance, self._table, context)
        moment = columns._replace(points=self._points[:3])
        return joined(self._neighbours.match(columns, history), self._moments.match(moment, history))


@kernel
def _record(
    start: int, features: Floats, context: Floats, viewed: Ints, points: Points, table: Floats
) -> None:
    for b in range(len(features)):
        for coordinate, feature in enumerate(viewed):
            points[coordinate, start + b] = features[b, feature]
        points[-1, start + b] = context[b, LOG_ODDS]
        table[start + b, 0] = probability(context[b, LOG_ODDS])


class LabelScout:
    """Matches on windows of the latest labels, as the published experts do.

    For saddle points, a row of the table marks the round's label and band. Else it is as in `NeighbourScout`.
    """

    context_width = 2

    def __init__(self, layout: Layout, matcher: Matcher, saddle: bool) -> None:
        self.experts = matcher.experts
        self._scorer, self._matcher, self._heard = Scorer(layout), matcher, ints(1)
        self._points, self._bands = np.zeros((1, 0)), ints(0)
        self._table = np.zeros((0, 2 * BANDS if saddle else 1))

    def survey(self, history: History, start: int, stop: int) -> Samples:
        _, context, _ = self._scorer.score(history, start, stop)
        self._table, self._bands = grown(self._table, stop), grown(self._bands, stop)
        self._points = grown(self._points, stop, axis=1)
        view = View(start, stop, self._points, np.ones((stop - start, 1)), self._table, context)
        _observe(view, history, self._bands, self._heard)
        return self._matcher.match(view, history)


@kernel
def _observe(view: View, history: History, bands: Ints, heard: Ints) -> None:
    saddle = view.table.shape[1] > 1
    for t in range(view.start, view.stop):
        context = view.context[t - view.start]
        view.points[0, t], bands[t] = seen(history, t, latest_row(history, t, t, 0), 0), band_of(context)
        if not saddle:
            view.table[t, 0] = probability(context[LOG_ODDS])
        while saddle and history.settled_at[heard[0]] <= t:
            row = history.settled[heard[0]]
            heard[0] += 1
            if history.has_outcome(row):
                view.table[row, BANDS * int(history.outcomes[row, 0]) + bands[row]] = 1.0
