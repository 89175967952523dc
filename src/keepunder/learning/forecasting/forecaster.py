"""Forecasts of one column, with the scale of their errors, for any number of rounds at a time."""

import numpy as np

from keepunder.arrays import Floats, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.learning.columns import standardised
from keepunder.learning.features import REVIEW_WINDOW, Encoder, Features, describe_rounds, first_change
from keepunder.learning.forecasting.ensemble import ABSORBED, FIRST, HEARD, OUTLOOK_WIDTH, forecast_rounds
from keepunder.learning.forecasting.recipe import new_ensemble
from keepunder.learning.forecasting.relevance import relevant

MOST_INPUTS = 24  # features from the user's columns that the learners take
SELECTION_WINDOW = 2048
FEWEST = 4  # values seen, before which there is no forecast
SETTLED = 200  # an ensemble born with fewer values is replaced at the next review


class Forecaster:
    """Keeps an ensemble, and trains a new one on the recent past whenever a review finds it out of date.

    An ensemble holds on to the scales, seasons and inputs that it was born with, so that its regressors
    never change their meaning.
    """

    def __init__(self, layout: Layout, column: int = 0) -> None:
        self.features = Features(layout, column)
        self.own_forecasts = len(layout.known) + np.arange(len(layout.forecasts))
        self.inputs = ints(0)
        self.values_at_birth = 0
        self.ensemble = new_ensemble(self.features, [], [], positive=False, wait=0)

    def forecast(self, history: History, start: int, stop: int) -> Floats:
        """An outlook for each round: its centre, scale and traits. Calls must follow on one another."""
        outlooks, first = np.empty((stop - start, OUTLOOK_WIDTH)), start
        while first < stop:
            encoder, end = self.features.encoder, self.features.stretch(history, first, stop)
            if self.features.encoder is not encoder:
                self._review(history, first)
            own = outlooks[first - start : end - start]
            if self.values_at_birth >= FEWEST:
                forecast_rounds(self.ensemble, history, first, own)
            else:
                own[:] = np.nan
            first = end
        return outlooks

    def _review(self, history: History, now: int) -> None:
        outdated = self.values_at_birth < SETTLED or _has_moved(self.ensemble.encoder, self.features.encoder)
        if outdated or self._newcomers(history, now, self.inputs.tolist(), 1):
            free = self._free_inputs()
            self.inputs = np.array(
                free + self._newcomers(history, now, free, MOST_INPUTS - len(free)), np.int64
            )
            self._start_afresh(history, now)

    def _free_inputs(self) -> list[int]:
        """Inputs taken without proof of their worth: the user's forecasts, and all kinds that fit."""
        parts, free = self.features.parts, self.own_forecasts.tolist()[: MOST_INPUTS // 2]
        for kind in ("levels", "indicators", "changes"):
            more = list(dict.fromkeys([*free, *range(parts[kind].start, parts[kind].stop)]))
            if len(more) > MOST_INPUTS - 4:
                break
            free = more
        return free

    def _newcomers(self, history: History, now: int, taken: list[int], most: int) -> list[int]:
        encoder, first = self.features.encoder, max(0, now - SELECTION_WINDOW)
        inputs = self.features.parts["calendar"].start
        outcomes = np.where(
            history.scored_at[first:now] <= now, history.outcomes[first:now, encoder.column], np.nan
        )
        scored = ~np.isnan(outcomes)
        if len(taken) == inputs or scored.sum() < 50:
            return []
        vectors = np.empty((now - first, self.features.width))
        describe_rounds(encoder, history, first, vectors)
        vectors = vectors[scored]
        varies = np.count_nonzero(vectors, axis=0) > 0
        others = np.setdiff1d(np.flatnonzero(varies[:inputs]), np.array(taken, np.int64))
        if len(others) == 0:
            return []
        given = [place for place in (*taken, *range(inputs, len(varies))) if varies[place]]
        return others[
            relevant(vectors[:, others], vectors[:, given], standardised(outcomes[scored]), most)
        ].tolist()

    def _start_afresh(self, history: History, now: int) -> None:
        first = max(0, now - REVIEW_WINDOW)
        values = np.where(
            history.seen_at[first:now] <= now, history.values[first:now, self.features.encoder.column], np.nan
        )
        self.values_at_birth = int(np.count_nonzero(~np.isnan(values)))
        first += max(first_change(values) - history.delay - 64, 0)  # a constant start has nothing to teach
        self.ensemble = new_ensemble(
            self.features,
            self.inputs.tolist(),
            self.own_forecasts.tolist(),
            positive=not (values < 0).any(),
            wait=history.delay + history.span,
        )
        self.ensemble.cursors[[ABSORBED, FIRST]] = first
        self.ensemble.cursors[HEARD] = np.searchsorted(history.settled_at, first)
        forecast_rounds(self.ensemble, history, first, np.empty((now - first, OUTLOOK_WIDTH)))


def _has_moved(old: Encoder, new: Encoder) -> bool:
    """Whether the seasons have changed, or some column has left the range in which it was described well."""
    before, after = old.scales, new.scales
    return bool(
        old.calendar.step != new.calendar.step
        or (old.calendar.periods != new.calendar.periods).any()
        or (np.abs(after.centre - before.centre) > 1.5 * before.spread).any()
        or (after.spread > 2.5 * before.spread).any()
        or after.spread[-1] < 0.1 * before.spread[-1]
        or (np.abs(after.effects - before.effects) > 0.5).any()
    )
