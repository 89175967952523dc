"""Forecasts of every item's demand, over its lead time and a little beyond."""

import numpy as np

from keepunder.arrays import grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.learning.demand.assortment import assortment_with_room, new_assortment
from keepunder.learning.demand.inputs import inputs_with_room, new_inputs
from keepunder.learning.demand.levels import levels_with_room, new_levels
from keepunder.learning.demand.model import FIRST_RECORD, Forecasts, Model, Newcomers, forecast_cells
from keepunder.learning.demand.quantiles import KNOTS
from keepunder.learning.demand.seasons import new_seasons, seasons_with_room
from keepunder.learning.pooling.grid import (
    grid_with_room,
    new_grid,
    new_pacing,
    pacing_with_room,
    place_cells,
)
from keepunder.learning.pooling.network import BATCH, new_network
from keepunder.learning.pooling.periods import new_periods, periods_with_room

# Its inputs are made for demand, so it needs half the units of the general network. Intermittent demand is
# far from the untrained fan, and more weight decay would keep it from getting there.
UNITS, DECAY = 64, 0.1


class DemandForecaster:
    def __init__(self, layout: Layout, lead_column: int, beyond: int) -> None:
        """The lead time is in that known column or, if that is -1, as long as the layout's foresight allows.

        `beyond` rounds are forecast from an order's arrival on.
        """
        inputs, self._rounds = new_inputs(layout), layout.foresight - 1 + beyond
        self.model = Model(
            pacing=new_pacing(),
            grid=new_grid(),
            periods=new_periods(layout.seasons),
            levels=new_levels(len(inputs.columns.places)),
            assortment=new_assortment(),
            seasons=new_seasons(),
            inputs=inputs,
            network=new_network(len(inputs.vector), KNOTS, UNITS, DECAY),
            gaps=np.zeros(0, np.int32),
            lead_column=lead_column,
            beyond=beyond,
            steps=ints(1, fill=self._rounds if lead_column < 0 else beyond),
            newcomers=Newcomers(np.zeros(1), ints(1), np.ones(1, bool)),
            heard=ints(1),
            record=np.array([FIRST_RECORD]),
            outcomes=np.zeros(BATCH),
            is_censored=np.zeros(BATCH, bool),
            weights=np.zeros(BATCH),
        )

    def forecast(self, history: History, start: int, stop: int) -> Forecasts:
        """Calls must follow on one another."""
        self._make_room(history, start, stop)
        count = stop - start
        out = Forecasts(np.empty((count, self._rounds, KNOTS)), np.empty(count, bool), ints(count))
        forecast_cells(self.model, history, start, out)
        return out

    def _make_room(self, history: History, start: int, stop: int) -> None:
        model = self.model
        series, rounds = int(history.series[start:stop].max()) + 1, history.rounds.item(stop - 1) + 1
        if len(model.gaps) < stop or len(model.levels.ages) < series:
            gaps = grown(model.gaps, len(history.times))
            cells = len(gaps)
            model = model._replace(
                pacing=pacing_with_room(model.pacing, cells, series),
                periods=periods_with_room(model.periods, series),
                levels=levels_with_room(model.levels, series),
                seasons=seasons_with_room(model.seasons, cells),
                inputs=inputs_with_room(model.inputs, cells),
                gaps=gaps,
            )
        if len(model.assortment.pacing.slots) < rounds or len(model.assortment.demands) < series:
            model = model._replace(assortment=assortment_with_room(model.assortment, rounds, series))
        place_cells(model.pacing, history, start, stop)
        grid = grid_with_room(model.grid, model.pacing.extents)
        self.model = model if grid is model.grid else model._replace(grid=grid)
