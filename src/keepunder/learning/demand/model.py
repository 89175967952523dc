"""The demand model's round: hear the outcomes, train on old cells, and forecast the new ones."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Rows
from keepunder.engine.history import History
from keepunder.jit import add_scaled, compiled, fill, kernel
from keepunder.jit.chance import GOLDEN, stirred
from keepunder.learning.demand.assortment import Assortment
from keepunder.learning.demand.inputs import Inputs
from keepunder.learning.demand.levels import CONTINUOUS_UNIT, SETTLED, USUAL_VARIATION, Levels
from keepunder.learning.demand.quantiles import KNOTS, NORMAL, UPPER_MIDDLE, write_gradient
from keepunder.learning.demand.seasons import Seasons
from keepunder.learning.demand.transform import Transform
from keepunder.learning.pooling.decomposition import is_skipped
from keepunder.learning.pooling.fan import put_in_order
from keepunder.learning.pooling.grid import ABSENT, Grid, Pacing
from keepunder.learning.pooling.network import BATCH, Network
from keepunder.learning.pooling.periods import Periods
from keepunder.learning.pooling.training import catch_up

TRAINING_PACE = 7.0  # see `catch_up`. At three times this pace, real assortments were forecast no better.
RECENCY = 0.2  # a uniform draw to this power picks the outcome to learn from: half are in the latest eighth
SIZE_WEIGHT = 0.25  # an example counts as this power of its level, since large items hold most of the stock
UNTRAINED = USUAL_VARIATION * NORMAL  # what the network's outputs are added to: a lognormal fan
NEWCOMERS = 64  # first values: enough for a steady mean, and few enough to follow a change of range
# A spike on a steady item is magnified by its gain, and would come back unshrunk on a noisy one. So no
# quantile's ratio to its level is more than this many times the panel's record, at first a promotion's.
BEYOND_RECORD, FIRST_RECORD = 2.0, 5.0
DRAWS = 1 << 20  # the values of a random step, and of a random jitter


@compiled
class Forecasts(NamedTuple):
    """A row for each cell."""

    fans: Floats  # x round ahead x knot; NaN if there is nothing to go by yet
    whole: Flags  # whether demand is counted in pieces. Each then stands for the half piece to either side.
    previous: Ints  # the cell before it in its series, or `ABSENT`


@compiled
class Newcomers(NamedTuple):
    """The first values of the latest series, which stand for the next one's. Each field has one number."""

    mean: Floats
    seen: Ints
    are_whole: Flags

    def add(self, demand: float) -> None:
        self.seen[0] = min(self.seen[0] + 1, NEWCOMERS)
        self.mean[0] += (demand - self.mean[0]) / self.seen[0]
        self.are_whole[0] &= demand == np.rint(demand)

    def transform(self) -> Transform:
        return Transform(
            self.mean[0], 1.0 if self.are_whole[0] else CONTINUOUS_UNIT * self.mean[0] + 1e-30, 1.0
        )


@compiled
class Model(NamedTuple):
    pacing: Pacing
    grid: Grid
    periods: Periods
    levels: Levels
    assortment: Assortment
    seasons: Seasons
    inputs: Inputs
    network: Network
    newcomers: Newcomers
    gaps: Rows  # for each cell: the slots before it that had no value; -1 if it had no forecast
    lead_column: int  # the known column of the lead times, or -1
    beyond: int  # the rounds that are forecast from an order's arrival on
    steps: Ints  # one number: the rounds that are forecast, for the longest lead time so far
    heard: Ints  # one number, like the next
    record: Floats  # the largest ratio of a demand to its level
    outcomes: Floats  # scratch, for each example of a batch: its encoded outcome,
    is_censored: Flags
    weights: Floats  # and its weight, which is 0 if the draw found none

    def hear(self, history: History, cell: int) -> None:
        """A row with no sales and nothing to sell says nothing, unless there is nothing else to go by."""
        series, demand, levels = history.series[cell], history.values[cell, 0], self.levels
        is_blind = history.floors[cell] == 0 and (self.gaps[cell] >= 0 or history.rows[cell] == 0)
        if is_blind or not history.has_outcome(cell):
            return
        if levels.seen(series) == 0:
            self.newcomers.add(demand)
        self.grid.absorb(history, cell, self.pacing.slots[cell], self.periods.short[series])
        transform = self.transform(series)
        self.record[0] = max(self.record[0], transform.ratio(demand))
        self.seasons.demands[cell] = min(demand, 1e30)  # within single precision
        self.assortment.add(history, cell, demand, transform)
        levels.add(series, demand, transform.unit, history.known[cell, : len(self.inputs.columns.places)])

    def is_whole(self, series: int) -> bool:
        return self.grid.whole[series] if self.levels.seen(series) else self.newcomers.are_whole[0]

    def transform(self, series: int) -> Transform:
        if self.levels.seen(series):
            return self.levels.transform(series, self.is_whole(series))
        return self.newcomers.transform()

    def enter(self, history: History, cell: int) -> None:
        series, slot, grid = history.series[cell], self.pacing.slots[cell], self.grid
        if cell == 0 or history.rounds[cell] != history.rounds[cell - 1]:
            self.assortment.open(history, cell)
        start, transform = grid.starts[series], self.transform(series)
        grid.cells[start + slot] = cell
        seen = grid.values[start : start + grid.newest[series] + 1]
        self.periods.review(series, self.pacing.steps[cell], seen)
        self.gaps[cell] = slot - 1 - grid.newest[series] if self.newcomers.seen[0] else -1
        if self.levels.seen(series) == 0:
            self.levels.presume(series, transform)
        self.inputs.note(history, cell, self.levels, transform)
        self.seasons.levels[cell] = transform.level if self.levels.seen(series) >= SETTLED else np.nan
        if self.lead_column >= 0 and history.known[cell, self.lead_column] >= 0:
            self.steps[0] = max(self.steps[0], int(history.known[cell, self.lead_column]) + self.beyond)

    def cell_before(self, history: History, cell: int, rows: int) -> int:
        """The one that many rows earlier in its series, which must have as many."""
        place = self.grid.starts[history.series[cell]] + self.pacing.slots[cell]
        for _ in range(rows):
            place -= 1
            while self.grid.cells[place] == ABSENT:
                place -= 1
        return self.grid.cells[place]

    def describe(self, history: History, cell: int, step: int, distance: int, example: int) -> None:
        """Write an example: the row that is `step` rows, and `distance` slots, after the cell."""
        series, inputs = history.series[cell], self.inputs
        short, long = self.periods.short[series], self.periods.long[series]
        cells = self.grid.cells[self.grid.starts[series] :]
        origin = self.assortment.pacing.slots[history.rounds[cell]]
        inputs.of_cell(cell, step, self.gaps[cell])
        for period in (short, long):
            inputs.of_season(cell, self.seasons, cells, int(self.pacing.slots[cell]), distance, period)
        inputs.of_assortment(cell, self.assortment, int(origin), distance, short, long)
        inputs.of_columns(history, cell, step)
        inputs.finish(self.network.inputs[example])

    def draw(self, history: History, example: int) -> None:
        """Pick an outcome, and a cell from which it was forecast.

        Counts are jittered to have no ties (Machado and Santos Silva, 2005).
        """
        number = self.network.steps[0] * BATCH + example
        later = history.settled[int(self.heard[0] * (number * GOLDEN % 1) ** RECENCY)]
        step, jitter = divmod(stirred(number) & DRAWS * DRAWS - 1, DRAWS)
        step %= self.steps[0]
        self.weights[example] = 0.0
        if step > history.rows[later] or np.isnan(self.seasons.demands[later]):
            return
        cell = self.cell_before(history, later, step)
        if self.gaps[cell] < 0:
            return
        self.describe(history, cell, step, int(self.pacing.slots[later] - self.pacing.slots[cell]), example)
        transform, is_censored = self.inputs.transform(cell), not np.isnan(history.floors[later])
        shift = (transform.unit == 1) * ((0.0 if is_censored else jitter / DRAWS) - 0.5)
        self.outcomes[example] = transform.encoded(history.recorded(later) + shift)
        self.is_censored[example] = is_censored
        self.weights[example] = (1 + transform.level / transform.unit) ** SIZE_WEIGHT

    def train(self, history: History) -> None:
        """One step on the pinball loss."""
        network, mean_weight = self.network, 1e-9
        for example in range(BATCH):
            self.draw(history, example)
            mean_weight += self.weights[example] / BATCH
        network.forward()
        for example in range(BATCH):
            fan, weight = network.outputs[example], self.weights[example] / mean_weight
            add_scaled(1.0, UNTRAINED, fan)
            write_gradient(fan, self.outcomes[example], self.is_censored[example], weight)
        network.learn()

    def forecast(self, history: History, cell: int, fans: Floats) -> None:
        series, origin, transform = (
            history.series[cell],
            int(self.pacing.slots[cell]),
            self.inputs.transform(cell),
        )
        cells, period, slot = self.grid.cells[self.grid.starts[series] :], self.periods.short[series], origin
        for step in range(len(fans)):
            fan = fans[step]
            if self.gaps[cell] < 0 or step >= self.steps[0]:
                fill(fan, np.nan)
                continue
            self.describe(history, cell, step, slot - origin, 0)
            self.network.predict()
            for knot in range(KNOTS):
                output = self.network.outputs[0, knot] + UNTRAINED[knot]
                fan[knot] = transform.decoded(output, BEYOND_RECORD * self.record[0])
            put_in_order(fan)
            if self.levels.seen(series) == 0:  # stock for a newcomer's best case might lie for years
                fill(fan[UPPER_MIDDLE:], fan[UPPER_MIDDLE])
            slot += 1
            while period > 1 and is_skipped(cells, slot, origin, period):
                slot += 1


@kernel
def forecast_cells(model: Model, history: History, start: int, out: Forecasts) -> None:
    for i in range(len(out.fans)):
        cell = start + i
        catch_up(model, history, cell, TRAINING_PACE)
        model.forecast(history, cell, out.fans[i])
        out.whole[i] = model.is_whole(history.series[cell])
        out.previous[i] = model.cell_before(history, cell, 1) if history.rows[cell] else ABSENT
