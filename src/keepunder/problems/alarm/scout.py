"""The alarm's scouts: features -> classifiers -> views -> the past rounds that resemble this one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, Rows, grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.parts import Scout
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, kernel
from keepunder.learning.lags import latest_row, seen
from keepunder.learning.scoring.ensemble import LOG_ODDS, STACK, Ensemble, classify
from keepunder.learning.scoring.memory import WINDOW
from keepunder.learning.scoring.odds import probability
from keepunder.learning.scoring.scorer import Scorer
from keepunder.matchers.analogues import Analogues, Likeness, new_analogues
from keepunder.matchers.presets import asked_matcher
from keepunder.matchers.view import Matcher, View
from keepunder.problems.alarm import BANDS, CONTEXT, Alarm
from keepunder.problems.alarm.saddle import band_of
from keepunder.problems.alarm.seasonal import SeasonalSamples, new_seasonal_samples

REACH = 1024  # labelled rounds among which neighbours are sought: each round makes a pass over them
SHARES, SIZES = (0.05, 0.2), (20, 80)  # of those, at most: a sample for sharp errors, and one for broad ones
AGE = 1e-4  # only to break ties: the seasonal samples already favour recent rounds
SCORE_RELEVANCE = 0.1  # the weight of the log-odds in a likeness, beside the columns' total of 1
OWN_LOG_ODDS, NUMBER = -2, -1  # the places of a round's point that follow its inputs' levels


def alarm_scout(problem: Alarm, layout: Layout) -> Scout:
    saddle = problem.approach.saddles
    if saddle and problem.matcher in (None, problem.approach.matcher):
        problem = problem.replace(resolutions=problem.resolutions or 1)  # two cells tell the labels apart
    matcher = asked_matcher(problem, 1, pooled=saddle)
    return LabelScout(layout, matcher, saddle) if matcher else NeighbourScout(layout, problem.memory or REACH)


@compiled
class Search(NamedTuple):
    analogues: Analogues
    seasonal: SeasonalSamples
    table: Floats  # for each round: the classifiers' chance of an incident
    points: Points  # a ring of the last rounds' input levels, log-odds and numbers
    heard: Ints  # one number
    phase: int  # where the first season's sine and cosine lie among the features,
    last_label: int  # and the last label

    def note(self, t: int, log_odds: float, features: Floats, relevance: Floats) -> None:
        point, phase = self.points[t % WINDOW], features[self.phase :]
        copy(features[: len(relevance)], point)
        point[OWN_LOG_ODDS], point[NUMBER], self.table[t, 0] = log_odds, t, probability(log_odds)
        for expert in range(len(SIZES)):
            copy(relevance, self.analogues.weights[expert])
        self.seasonal.note(t, phase[0], phase[1], features[self.last_label] > 0)

    def match(self, t: int, history: History, stacked: Floats, rows: Rows, starts: Ints, sizes: Ints) -> None:
        """`stacked` has the memory's log-odds, by which a late round may have been classified again."""
        for place in history.newly_settled(self.heard, t):
            row = history.settled[place]
            if history.has_outcome(row) and t - row < WINDOW:
                self.points[row % WINDOW, OWN_LOG_ODDS] = log_odds = stacked[row % WINDOW, STACK]
                self.table[row, 0] = probability(log_odds)
                self.analogues.admit(row, self.points[row % WINDOW], self.table)
        self.analogues.match(self.points[t % WINDOW], rows, starts, sizes)
        self.seasonal.match(t, history, rows[starts[-1] :], sizes[len(SIZES) :])

    def with_room(self, rounds: int) -> "Search":
        seasonal = self.seasonal._replace(earlier=grown(self.seasonal.earlier, rounds))
        table, points = grown(self.table, rounds), grown(self.points, min(rounds, WINDOW))
        return self._replace(seasonal=seasonal, table=table, points=points)


def _new_search(parts: dict[str, slice], reach: int) -> Search:
    names = [*map(str, range(parts["levels"].stop)), "log-odds", "round"]
    experts = [
        Likeness({"log-odds": SCORE_RELEVANCE}, AGE, share, 0, size)
        for share, size in zip(SHARES, SIZES, strict=True)
    ]
    return Search(
        analogues=new_analogues(experts, names, reach),
        seasonal=new_seasonal_samples(SIZES),
        table=np.zeros((0, 1)),
        points=np.zeros((0, len(names)), np.float32),
        heard=ints(1),
        phase=parts["calendar"].start,
        last_label=parts["lags"].start,
    )


class NeighbourScout:
    """Each sample shows how the classifiers fared in rounds like this one. The table has their forecasts.

    Rounds are alike in one of two ways: in their columns and log-odds, each weighted by its relevance, or in
    their place in the season.
    """

    context_width = CONTEXT
    experts: Sequence[str]

    def __init__(self, layout: Layout, reach: int) -> None:
        self.scorer = Scorer(layout)
        self.experts = [
            f"{size} rounds {like}" for like in ("with like columns", "at like times") for size in SIZES
        ]
        self._search = _new_search(self.scorer.features.parts, reach)
        self._starts = np.array([0, SIZES[0], sum(SIZES), sum(SIZES)])  # the seasonal samples are nested
        self._slots = sum(SIZES) + SIZES[-1]

    def survey(self, history: History, start: int, stop: int) -> Samples:
        rounds = self.scorer.stretch(history, start, stop) - start
        if len(self._search.table) < stop:
            self._search = self._search.with_room(stop)
        rows, sizes = (
            np.empty((rounds, self._slots), np.int32),
            np.empty((rounds, len(self.experts)), np.int64),
        )
        samples = Samples(start, self._search.table, rows, self._starts, sizes, np.zeros((rounds, CONTEXT)))
        _survey(self.scorer.ensemble, self._search, history, samples)
        return samples


@kernel
def _survey(ensemble: Ensemble, search: Search, history: History, samples: Samples) -> None:
    for b in range(len(samples.sizes)):
        t, context = samples.first + b, samples.context[b]
        classify(ensemble, history, t, context)
        search.note(t, context[LOG_ODDS], ensemble.features, ensemble.relevance)
        search.match(t, history, ensemble.memory.log_odds, samples.rows[b], samples.starts, samples.sizes[b])


class LabelScout:
    """Matches on windows of the latest labels, as the published experts do.

    For saddle points, a row of the table marks the round's label and band. Else it is as in `NeighbourScout`.
    """

    context_width = CONTEXT

    def __init__(self, layout: Layout, matcher: Matcher, saddle: bool) -> None:
        self.experts = matcher.experts
        self.scorer, self._matcher, self._heard = Scorer(layout), matcher, ints(1)
        self._points, self._bands = np.zeros((1, 0)), ints(0)
        self._table = np.zeros((0, 2 * BANDS if saddle else 1))

    def survey(self, history: History, start: int, stop: int) -> Samples:
        stop = self.scorer.stretch(history, start, stop)
        context = np.zeros((stop - start, CONTEXT))
        self._table, self._bands = grown(self._table, stop), grown(self._bands, stop)
        self._points = grown(self._points, stop, axis=1)
        view = View(start, stop, self._points, np.ones((stop - start, 1)), self._table, context)
        _observe(self.scorer.ensemble, view, history, self._bands, self._heard)
        return self._matcher.match(view, history)


@kernel
def _observe(ensemble: Ensemble, view: View, history: History, bands: Ints, heard: Ints) -> None:
    saddle = view.table.shape[1] > 1
    for t in range(view.start, view.stop):
        context = view.context[t - view.start]
        classify(ensemble, history, t, context)
        view.points[0, t], bands[t] = seen(history, t, latest_row(history, t, t, 0), 0), band_of(context)
        if not saddle:
            view.table[t, 0] = probability(context[LOG_ODDS])
        for place in history.newly_settled(heard, t):
            row = history.settled[place]
            if saddle and history.has_outcome(row):
                view.table[row, BANDS * int(history.outcomes[row, 0]) + bands[row]] = 1.0
