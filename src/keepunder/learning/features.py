"""One vector of numbers for each round, from all that may be known before its decision."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import compiled, fill, kernel
from keepunder.learning.calendar import CALENDAR_WIDTH, SEASONS, Calendar, blank_calendar, learn_calendar
from keepunder.learning.columns import Scales, learn_scales
from keepunder.learning.lags import latest_row, latest_values, seasonal_row, seen

LAGS = 8  # a week of days and one more; longer cycles come in as seasons
INDICATORS = 8  # the first categories of a column get a 0 or 1 each; all of them count in its level
REVIEW_WINDOW = 8192  # the rounds from which scales and seasons are learnt


@compiled
class Encoder(NamedTuple):
    """What was learnt at the last review. It can describe any round, and changes nothing in doing so."""

    column: int  # of `History.values`: the series whose lags and seasons are taken
    inputs: Ints  # the columns of the known cells followed by the values, other than that one
    scales: Scales  # for the inputs, and last for the series
    calendar: Calendar

    def cells(self, history: History, now: int, index: int) -> tuple[float, float]:
        """An input's newest cell, and the one before. Past columns pass over empty cells."""
        column = self.inputs[index] - history.known.shape[1]
        if column < 0:
            return history.known[now, self.inputs[index]], history.known[max(now - 1, 0), self.inputs[index]]
        row = latest_row(history, now, now, column)
        return seen(history, now, row, column), seen(history, now, row - 1, column)

    def encode(self, history: History, now: int, out: Floats) -> None:
        lags = len(out) - LAGS - SEASONS
        self.encode_inputs(history, now, out[: lags - CALENDAR_WIDTH])
        self.calendar.encode(history, now, out[lags - CALENDAR_WIDTH : lags])
        self.encode_lags(history, now, out[lags:])

    def encode_inputs(self, history: History, now: int, out: Floats) -> None:
        """Write the inputs' levels, then their changes, then which are empty, then the indicators."""
        count = len(self.inputs)
        fill(out, 0.0)
        levels, changes, empty = out[:count], out[count : 2 * count], out[2 * count : 3 * count]
        indicators = out[3 * count :]
        for index in range(count):
            cell, before = self.cells(history, now, index)
            levels[index] = self.scales.standard(index, cell)
            if np.isnan(cell):
                empty[index] = 1.0
            elif not np.isnan(before):
                changes[index] = levels[index] - self.scales.standard(index, before)
            if self.scales.is_category[index]:
                if 0 <= cell < INDICATORS:
                    indicators[int(cell)] = 1.0
                indicators = indicators[INDICATORS:]

    def encode_lags(self, history: History, now: int, out: Floats) -> None:
        """Write the series' last `LAGS` values, then its value one cycle of each season ago."""
        latest_values(history, now, self.column, out[:LAGS])
        for season in range(SEASONS):
            row = seasonal_row(history, self.calendar, now, now, season, self.column)
            out[LAGS + season] = seen(history, now, row, self.column)
        for lag in range(len(out)):
            out[lag] = self.scales.standard(len(self.inputs), out[lag])


class Features:
    """Describes rounds by numbers of about unit size that are never NaN, in places that never change.

    The inputs are the known columns, the user's forecasts, and the other columns of `History.values` as
    last seen. Scales and seasons are learnt from the past at reviews, which come ever further apart.
    """

    def __init__(self, layout: Layout, column: int = 0) -> None:
        names = (*layout.known, *layout.forecasts, *layout.targets, *layout.past)
        own = len(layout.known) + len(layout.forecasts) + column
        inputs = np.delete(np.arange(len(names)), own)
        is_category = np.array([names[index] in layout.categories for index in inputs] + [False])
        scales = learn_scales(np.zeros((0, len(names))), is_category, np.zeros(0))
        self.encoder = Encoder(column, inputs, scales, blank_calendar())
        self.seasons = np.array(layout.seasons, np.int64)
        self.next_review = 2

    @property
    def parts(self) -> dict[str, slice]:
        """Where each kind of feature lies. The first three have one place for each input."""
        count = len(self.encoder.inputs)
        sizes = dict.fromkeys(("levels", "changes", "empty"), count)
        sizes["indicators"] = INDICATORS * int(self.encoder.scales.is_category.sum())
        sizes |= {"calendar": CALENDAR_WIDTH, "lags": LAGS, "seasonal_lags": SEASONS}
        ends = np.cumsum(list(sizes.values())).tolist()
        return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    @property
    def width(self) -> int:
        return self.parts["seasonal_lags"].stop

    def stretch(self, history: History, start: int, stop: int) -> int:
        """Hold a review if one is due. Return the round, at most `stop`, up to which the encoder then stands.

        Each stretch must begin where the last one ended.
        """
        if start >= self.next_review:
            self._review(history, start)
        return min(stop, self.next_review)

    def _review(self, history: History, now: int) -> None:
        column, inputs, scales, calendar = self.encoder
        rows = slice(max(0, now - REVIEW_WINDOW), now)
        values = np.where(history.seen_at[rows, None] <= now, history.values[rows], np.nan)
        series = values[:, column]
        last_seen = np.roll(values, 1 + history.delay, axis=0)
        cells = np.column_stack([np.hstack([history.known[rows], last_seen])[:, inputs], series])
        self.encoder = self.encoder._replace(
            scales=learn_scales(cells, scales.is_category, series),
            calendar=learn_calendar(history.times[rows], series, tuple(self.seasons.tolist()), calendar),
        )
        informative = int(np.count_nonzero(~np.isnan(series[first_change(series) :])))
        self.next_review = now + min(max(informative // 2, now // 16, 2), REVIEW_WINDOW // 2)


def first_change(series: Floats) -> int:
    """Where a series first differs from its first value, or its length if it never does."""
    present = np.flatnonzero(~np.isnan(series))
    changed = present[series[present] != series[present[:1]]]
    return int(changed[0]) if len(changed) else len(series)


@kernel
def describe_rounds(encoder: Encoder, history: History, start: int, out: Floats) -> None:
    for i in range(len(out)):
        encoder.encode(history, start + i, out[i])
