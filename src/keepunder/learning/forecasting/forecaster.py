"""Forecasts of one column, with the scale of their errors, for any number of rounds at a time."""

import numpy as np

from keepunder.arrays import Floats, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.learning.columns import centre_and_spread, standardised
from keepunder.learning.features import REVIEW_WINDOW, Encoder, Features, describe_rounds, first_change
from keepunder.learning.forecasting.adjustments import adjusted_history, adjustments_with_room
from keepunder.learning.forecasting.breaks import breaks_with_ring
from keepunder.learning.forecasting.conditions import leave_out_closed, with_seasons
from keepunder.learning.forecasting.recipe import new_ensemble
from keepunder.learning.forecasting.relevance import relevant
from keepunder.learning.forecasting.rounds import FORECAST_WIDTH, forecast_rounds, new_accidents

MOST_INPUTS = 24  # features from the user's columns that the learners take: their cost goes with the square
PLACES_TO_WIN = 4  # of those are kept for features that prove their worth
SELECTION_WINDOW = 2048  # rounds: enough to show an input that explains a hundredth of the variance
FEWEST_TO_SELECT = 50  # outcomes: the calendar and the lags alone take about half as many degrees of freedom
FEWEST = 4  # values seen, which give three steps to take a first scale from
CONSTANT_START = 64  # rows of a constant start that are learnt from: more would teach nothing new
LATENESS_WINDOW = 256  # values that tell how late they usually come: more than a week of hours
IDLE = 8  # equal values, and then as many others, are no chance
SETTLED = 200  # values: scales and seasons from fewer are rough, so the ensemble is replaced at each review


class Forecaster:
    """Keeps an ensemble, and trains a new one on the recent past whenever a review finds it out of date.

    An ensemble holds on to the scales, seasons and inputs that it was made with, so that its regressors
    never change their meaning.
    """

    def __init__(self, layout: Layout, column: int = 0) -> None:
        self.features = Features(layout, column)
        self.user_forecasts = len(layout.known) + np.arange(len(layout.forecasts))
        self.inputs = ints(0)
        self.trained_on = 0  # values, when the ensemble was made
        self.delay = 0  # that the ensemble was made for: the stated one, and the values' usual lateness
        self.ensemble = new_ensemble(self.features, [], [], positive=False, step=0.0, delay=0, span=1)
        self.accidents = new_accidents(layout)

    def forecast(self, history: History, start: int, stop: int) -> Floats:
        """A row for each round: its centre, its scale and its traits. Calls must follow on one another."""
        if len(self.accidents.adjustments.gains) < stop + history.span:
            adjustments = adjustments_with_room(self.accidents.adjustments, stop + history.span)
            self.accidents = self.accidents._replace(adjustments=adjustments)
        forecasts, first = np.empty((stop - start, FORECAST_WIDTH)), start
        while first < stop:
            if first % LATENESS_WINDOW == 0 and history.delay + _usual_lateness(history, first) < self.delay:
                self.features.next_review = first  # or fresh values would go unused until the next
            if first >= self.features.next_review:
                self._review(history, first)
            end = min(stop, self.features.next_review, first - first % LATENESS_WINDOW + LATENESS_WINDOW)
            own = forecasts[first - start : end - start]
            if self.trained_on >= FEWEST:
                forecast_rounds(self.ensemble, self.accidents, self._as_it_comes(history), first, first, own)
            else:
                own[:] = np.nan
            first = end
        return forecasts

    def _as_it_comes(self, history: History) -> History:
        return history if history.delay == self.delay else history._replace(delay=self.delay)

    def _review(self, history: History, now: int) -> None:
        history = history._replace(delay=history.delay + _usual_lateness(history, now))
        adjustments, column = self.accidents.adjustments, self.features.encoder.column
        rows = slice(max(0, now - REVIEW_WINDOW), now)
        values = np.where(history.seen_at[rows] <= now, history.values[rows, column], np.nan)
        zeros = np.flatnonzero(values == 0)
        calendar = self.ensemble.encoder.calendar
        leave_out_closed(
            self.accidents.conditions, history, calendar, rows.start + zeros, adjustments.effects
        )
        adjustments.effects[rows][: _idle_start(values)] = np.nan
        adjusted = adjusted_history(adjustments, history, column, rows)
        self.features.stretch(adjusted, now, now)
        outdated = self.trained_on < SETTLED or _has_moved(self.ensemble.encoder, self.features.encoder)
        if outdated or history.delay != self.delay or self._newcomers(adjusted, now, self.inputs.tolist(), 1):
            free = self._free_inputs()
            self.inputs = np.array(
                free + self._newcomers(adjusted, now, free, MOST_INPUTS - len(free)), np.int64
            )
            self._start_afresh(history, adjusted, now)

    def _free_inputs(self) -> list[int]:
        """Inputs taken without proof of their worth: the user's forecasts, and all kinds that fit."""
        parts, free = self.features.parts, self.user_forecasts.tolist()[: MOST_INPUTS // 2]
        for kind in ("levels", "indicators", "changes"):
            more = list(dict.fromkeys([*free, *range(parts[kind].start, parts[kind].stop)]))
            if len(more) > MOST_INPUTS - PLACES_TO_WIN:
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
        if len(taken) == inputs or scored.sum() < FEWEST_TO_SELECT:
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

    def _start_afresh(self, history: History, adjusted: History, now: int) -> None:
        first, column = max(0, now - REVIEW_WINDOW), self.features.encoder.column
        is_seen = history.seen_at[first:now] <= now
        values = np.where(is_seen, adjusted.values[first:now, column], np.nan)
        count = int(np.count_nonzero(~np.isnan(values)))
        if count < FEWEST <= self.trained_on:  # nothing but empty, closed or stuck rows to learn from
            return
        before, self.trained_on = self.ensemble.encoder.calendar.periods, count
        self.delay = history.delay
        self.ensemble = new_ensemble(
            self.features,
            self.inputs.tolist(),
            self.user_forecasts.tolist(),
            positive=not (history.values[first:now, column][is_seen] < 0).any(),
            step=centre_and_spread(np.abs(np.diff(values[~np.isnan(values)])))[0],
            delay=history.delay,
            span=history.span,
        )
        conditions = with_seasons(self.accidents.conditions, before, self.features.encoder.calendar.periods)
        breaks = breaks_with_ring(self.accidents.breaks, self.ensemble.stages.depth())
        self.accidents = self.accidents._replace(conditions=conditions, breaks=breaks)
        # Empty rows at the start have nothing to teach, and of a constant start a few rows are enough.
        first += max(first_change(values) - history.delay - CONSTANT_START, int(np.isnan(values).argmin()))
        self.ensemble.absorbed[0], self.ensemble.teachable[0] = first, first + history.delay + 1
        self.ensemble.heard[0] = np.searchsorted(history.settled_at, first)
        forecast_rounds(self.ensemble, self.accidents, history, first, now, np.empty((0, FORECAST_WIDTH)))


def _usual_lateness(history: History, now: int) -> int:
    """That of most of the latest values, or else the least: no fresh value should go unused for a rare gain.

    This is how a delay that is stated as a duration, or not at all, comes to be known in rounds.
    """
    rows = np.arange(max(0, now - REVIEW_WINDOW), now)
    rows = rows[history.seen_at[rows] <= now][-LATENESS_WINDOW:]
    counts = np.bincount(history.seen_at[rows] - rows - 1 - history.delay, minlength=1)
    return int(counts.argmax() if 2 * counts.max() > len(rows) else (counts > 0).argmax())


def _idle_start(values: Floats) -> int:
    """How many first values are a constant that the series has since left, as zeros before a launch."""
    change = first_change(values)
    constant, later = values[:change][~np.isnan(values[:change])], values[change:][~np.isnan(values[change:])]
    return change if min(len(constant), len(later)) >= IDLE and np.mean(later == constant[0]) < 0.25 else 0


def _has_moved(old: Encoder, new: Encoder) -> bool:
    """Whether the seasons have changed, or some column has left the range in which it was described well.

    Features are squeezed from three spreads out, which a move of half that, or a wider spread, would reach.
    """
    before, after = old.scales, new.scales
    return bool(
        old.calendar.step != new.calendar.step
        or (old.calendar.periods != new.calendar.periods).any()
        or (np.abs(after.centre - before.centre) > 1.5 * before.spread).any()
        or (after.spread > 2.5 * before.spread).any()
        or after.spread[-1] < 0.1 * before.spread[-1]
        or (np.abs(after.effects - before.effects) > 0.5).any()
    )
