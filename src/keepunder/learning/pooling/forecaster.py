"""Forecasts for every series of a panel: the global model, with own forecasters for the long series."""

from functools import partial

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.engine.history import History
from keepunder.engine.lanes import Lane, news_by_series
from keepunder.engine.layout import Layout
from keepunder.engine.roster import Roster
from keepunder.learning.forecasting.forecaster import Forecaster
from keepunder.learning.pooling.blend import blend_with_room, new_blend
from keepunder.learning.pooling.decomposition import new_window
from keepunder.learning.pooling.fan import KNOTS
from keepunder.learning.pooling.grid import (
    grid_with_room,
    new_grid,
    new_pacing,
    pacing_with_room,
    place_cells,
)
from keepunder.learning.pooling.inputs import new_inputs
from keepunder.learning.pooling.members import new_members
from keepunder.learning.pooling.model import Forecasts, Model, forecast_cells, untrained_outputs
from keepunder.learning.pooling.network import BATCH, new_network
from keepunder.learning.pooling.periods import new_periods, periods_with_room

DROPOUT = 0.05  # the share of the inputs that each example goes without, so that none is relied on alone
NEWCOMERS = 256  # the latest series whose first values stand for the next one's: enough for a fan's tails
# An own forecaster costs ten times the global model, and a megabyte. It pays once its series has this many
# rows, and this many for each series in the panel: the more there are, the more the global model knows.
OWN_ROWS, OWN_ROWS_A_SERIES, MOST_OWN = 64, 2, 256
UNSTATED_DELAY = (
    32  # rounds allowed for a duration. Under a longer one, only some forecasts score the members.
)
UNBOUNDED = 1 << 40
STRETCH = 1 << 16  # cells that the own forecasters run ahead by


class OwnForecasters:
    def __init__(self, layout: Layout, span: int, delay: int) -> None:
        self._lanes = Roster(partial(Lane, layout, span, delay))
        self._forecasters = Roster(partial(Forecaster, layout))
        self._places = ints(0)  # of each series in those lists, or -1
        self.ready, self._heard, self._met = 0, 0, 0  # cells, settled cells and series so far

    def run(self, history: History, stop: int, out: Floats) -> None:
        """Write the centre and scale of the cells up to `stop` whose series have a forecaster by then."""
        cells, settled = (
            range(self.ready, stop),
            range(self._heard, int(np.searchsorted(history.settled_at, stop))),
        )
        series, rows = history.series[cells.start : stop], history.rows[cells.start : stop]
        met = self._met + np.cumsum(rows == 0)
        self.ready, self._heard, self._met = stop, settled.stop, int(met[-1])
        self._places = grown(self._places, int(series.max()) + 1, -1)
        if self._lanes:
            for own, new_cells, places in news_by_series(history, cells, settled):
                if own < len(self._places) and self._places[own] >= 0:
                    self._follow(self._places[own], history, new_cells, places, 0, out)

        is_due = (rows >= np.maximum(OWN_ROWS, OWN_ROWS_A_SERIES * met)) & (self._places[series] < 0)
        if len(self._lanes) < MOST_OWN and is_due.any():
            due = cells.start + np.flatnonzero(is_due)
            firsts = np.sort(due[np.unique(history.series[due], return_index=True)[1]])
            for first in firsts[: MOST_OWN - len(self._lanes)]:
                own = history.series[first]
                self._places[own] = place = len(self._lanes)
                self._lanes.grow(place + 1)
                self._forecasters.grow(place + 1)
                past = np.flatnonzero(history.series[:stop] == own)
                heard = np.flatnonzero(history.series[history.settled[: settled.stop]] == own)
                self._follow(place, history, past, heard, first, out)

    def _follow(
        self, place: int, history: History, cells: Ints, settled: Ints, first: int, out: Floats
    ) -> None:
        lane = self._lanes[place]
        lane.follow(history, cells, settled)
        if len(cells):
            forecasts = self._forecasters[place].forecast(lane.history, lane.rounds - len(cells), lane.rounds)
            out[cells[cells >= first]] = forecasts[cells >= first, :2]


class PanelForecaster:
    """Each of its `targets` is a sum of `span` rows: from a cell's own row on, from the next, and so on."""

    def __init__(
        self, layout: Layout, targets: int, span: int, delay: int | None, memory: int | None = None
    ) -> None:
        """The `delay` is None if it is a duration."""
        window = new_window(layout, targets + span - 1)
        inputs = new_inputs(layout, window)
        network = new_network(len(inputs.vector), targets * KNOTS)
        is_kept = np.random.default_rng(0).random(8192 + network.inputs.shape[1]) > DROPOUT
        self.own = OwnForecasters(layout, span, delay or 0)
        self.model = Model(
            pacing=new_pacing(),
            grid=new_grid(),
            periods=new_periods(layout.seasons),
            window=window,
            inputs=inputs,
            network=network,
            members=new_members(targets, span, len(layout.known) + np.arange(len(layout.forecasts))),
            blend=new_blend(targets, (UNSTATED_DELAY if delay is None else delay) + targets + span - 1),
            memory=memory or UNBOUNDED,
            origins=np.zeros(0, np.int32),
            own=np.zeros((0, 2)),
            user_errors=np.zeros(0),
            untrained=untrained_outputs(targets),
            dropout=(is_kept / is_kept.mean()).astype(np.float32),
            firsts=np.zeros(NEWCOMERS),
            first_count=ints(1),
            heard=ints(1),
            scored=ints(1),
            met=ints(1),
            targets=np.zeros((BATCH, targets)),
        )

    def forecast(self, history: History, start: int, stop: int) -> Forecasts:
        """Calls must follow on one another."""
        if self.own.ready < stop:
            end = min(max(stop, self.own.ready + STRETCH), history.opened.item())
            self._make_room(history, self.own.ready, end)
            self.own.run(history, end, self.model.own)
        count = stop - start
        fans = np.empty((count, *self.model.untrained.shape))
        out = Forecasts(fans, np.empty(count), np.empty(count, bool), np.empty(count, bool), ints(count))
        forecast_cells(self.model, history, start, out)
        return out

    def _make_room(self, history: History, start: int, stop: int) -> None:
        model, series = self.model, int(history.series[start:stop].max()) + 1
        if len(model.pacing.slots) < stop or len(model.pacing.extents) < series:
            model = model._replace(
                pacing=pacing_with_room(model.pacing, len(history.times), series),
                periods=periods_with_room(model.periods, series),
                blend=blend_with_room(model.blend, series),
                origins=grown(model.origins, len(history.times)),
                own=grown(model.own, len(history.times), np.nan),
                user_errors=grown(model.user_errors, series),
            )
        place_cells(model.pacing, history, start, stop)
        grid = grid_with_room(model.grid, model.pacing.extents)
        self.model = model if grid is model.grid else model._replace(grid=grid)
