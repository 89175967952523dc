"""The alarm's scouts: features -> classifiers -> views -> the past rounds that resemble this one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.parts import Scout
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, kernel
from keepunder.learning.lags import latest_row, seen
from keepunder.matchers.analogues import Analogues, Likeness, new_analogues
from keepunder.matchers.panel import asked_matcher
from keepunder.matchers.view import Matcher, View
from keepunder.problems.alarm import BANDS, Alarm
from keepunder.problems.alarm.moments import Moments, new_moments
from keepunder.problems.alarm.saddle import band_of
from keepunder.scoring.ensemble import LOG_ODDS
from keepunder.scoring.odds import probability
from keepunder.scoring.scorer import Scorer

REACH = 1024  # labelled rounds among which neighbours are sought
SHARES, SIZES = (0.05, 0.2), (20, 80)
AGE = 1e-4  # only to break ties: the moments already favour recent rounds
SCORE_RELEVANCE = 0.1  # the weight of the log-odds in a likeness, beside the columns' total of 1


def alarm_scout(problem: Alarm, layout: Layout) -> Scout:
    saddle = problem.method == "mha"
    if (problem.matcher or "histogram") == "histogram" and saddle:
        problem = problem.replace(resolutions=problem.resolutions or 1)  # two cells tell the labels apart
    matcher = asked_matcher(problem, 1, pooled=saddle)
    return LabelScout(layout, matcher, saddle) if matcher else NeighbourScout(layout, problem.memory or REACH)


@compiled
class Rounds(NamedTuple):
    table: Floats  # for each round: the classifiers' chance of an incident,
    traits: Points  # and its inputs' levels, its log-odds and its number
    heard: Ints  # one number
    phase: int  # where the first season's sine and cosine lie among the features,
    last_label: int  # and where this does


class NeighbourScout:
    """Each sample shows how the classifiers fared in rounds like this one. The table has their forecasts.

    Rounds are alike in one of two ways: in their columns and log-odds, each weighted by its relevance, or in
    their moment.
    """

    context_width = 2
    experts: Sequence[str]

    def __init__(self, layout: Layout, reach: int) -> None:
        self._scorer = Scorer(layout)
        self.experts = [
            f"{size} rounds {like}" for like in ("with like columns", "at like times") for size in SIZES
        ]
        parts = self._scorer.features.parts
        traits = [*map(str, range(parts["levels"].stop)), "log-odds", "round"]
        experts = [
            Likeness({"log-odds": SCORE_RELEVANCE}, AGE, share, 0, size)
            for share, size in zip(SHARES, SIZES, strict=True)
        ]
        self._analogues, self._moments = new_analogues(experts, traits, reach), new_moments(SIZES)
        blank = np.zeros((0, 1)), np.zeros((0, len(traits)), np.float32)
        self._rounds = Rounds(*blank, ints(1), parts["calendar"].start, parts["lags"].start)
        self._starts = np.array([0, SIZES[0], sum(SIZES), sum(SIZES)])

    def survey(self, history: History, start: int, stop: int) -> Samples:
        if len(self._rounds.table) < stop:
            table, traits = (grown(array, stop) for array in self._rounds[:2])
            self._rounds = self._rounds._replace(table=table, traits=traits)
            self._moments = self._moments._replace(earlier=grown(self._moments.earlier, len(table)))
        scores = self._scorer.score(history, start, stop)
        rows = np.empty((stop - start, sum(SIZES) + SIZES[-1]), np.int32)
        sizes = np.empty((stop - start, len(self._starts)), np.int64)
        samples = Samples(start, self._rounds.table, rows, self._starts, sizes, scores.context)
        _survey(
            scores.features, scores.relevance, self._rounds, self._analogues, self._moments, history, samples
        )
        return samples


@kernel
def _survey(
    features: Floats,
    relevance: Floats,
    rounds: Rounds,
    analogues: Analogues,
    moments: Moments,
    history: History,
    samples: Samples,
) -> None:
    for b in range(len(features)):
        t, own, rows, sizes = samples.first + b, features[b], samples.rows[b], samples.sizes[b]
        while history.settled_at[rounds.heard[0]] <= t:
            row = history.settled[rounds.heard[0]]
            rounds.heard[0] += 1
            if history.has_outcome(row):
                analogues.admit(row, rounds.traits[row], rounds.table)
        traits, log_odds = rounds.traits[t], samples.context[b, LOG_ODDS]
        copy(own[: len(traits) - 2], traits)
        traits[-2], traits[-1], rounds.table[t, 0] = log_odds, t, probability(log_odds)
        for expert in range(len(SIZES)):
            copy(relevance[b], analogues.weights[expert])
        analogues.match(traits, rows, samples.starts, sizes)
        moments.note(t, own[rounds.phase], own[rounds.phase + 1], own[rounds.last_label] > 0)
        moments.match(t, history, rows[samples.starts[-1] :], sizes[len(SIZES) :])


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
        context = self._scorer.score(history, start, stop).context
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
