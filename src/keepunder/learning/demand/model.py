"""The demand model's round: hear the outcomes, train on old cells, and forecast the new ones."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Rows
from keepunder.engine.history import History
from keepunder.jit import compiled, fill, kernel
from keepunder.jit.chance import GOLDEN, stirred
from keepunder.learning.demand.inputs import Inputs
from keepunder.learning.demand.levels import NOISY, Gauge, Levels, decoded, encoded
from keepunder.learning.demand.market import Market
from keepunder.learning.demand.seasons import Past
from keepunder.learning.pooling.decomposition import is_skipped
from keepunder.learning.pooling.fan import KNOTS, LEVELS, NORMAL, put_in_order
from keepunder.learning.pooling.grid import ABSENT, Grid, Pacing
from keepunder.learning.pooling.network import BATCH, Network
from keepunder.learning.pooling.periods import Periods
from keepunder.learning.pooling.training import FEWEST, GROWTH, SLOPES

TRAINING = 8.0  # after n outcomes the network has had TRAINING x n**GROWTH steps
RECENCY = 0.3  # a uniform draw to this power picks the outcome to learn from: half are in the latest fifth
SIZE_WEIGHT = 0.25  # an example counts as this power of its level, since large items hold most of the stock
UNTRAINED = NOISY * NORMAL  # what the network's outputs are added to
SEASONED = 4  # values, before which a series' level is too rough to measure a season against
TRIAL = 5  # the knot of 70%, where a newcomer's fan is cut: stock for its best case might lie for years
NEWCOMERS = 64  # the latest first values, whose mean is the next newcomer's level


@compiled
class Forecasts(NamedTuple):
    """A row for each cell."""

    fans: Floats  # x round ahead x knot; NaN if there is nothing to go by yet
    whole: Flags  # whether demand is counted in pieces. Each then stands for the half piece to either side.
    previous: Ints  # the cell before it in its series, or `ABSENT`


@compiled
class Model(NamedTuple):
    pacing: Pacing
    grid: Grid
    periods: Periods
    levels: Levels
    market: Market
    past: Past
    inputs: Inputs
    network: Network
    gaps: Rows  # for each cell: the slots before it that had no value; -1 if it had no forecast
    lead_column: int  # the known column of the lead times, or -1
    beyond: int  # the rounds that are forecast from an order's arrival on
    steps: Ints  # one number: the rounds that are forecast, for the longest lead time so far
    newcomers: Floats  # the mean of the latest first values, their number, and whether all were whole
    heard: Ints  # one number
    examples: Floats  # scratch, for each: the encoded outcome, its weight, and whether it is a lower bound

    def hear(self, history: History, cell: int) -> None:
        """A row with no sales and nothing to sell says nothing, unless there is nothing else to go by."""
        series, demand, levels = history.series[cell], history.values[cell, 0], self.levels
        is_blind = history.floors[cell] == 0 and (self.gaps[cell] >= 0 or history.rows[cell] == 0)
        if is_blind or not history.has_outcome(cell):
            return
        if levels.seen(series) == 0:
            mean, count = self.newcomers[0], min(self.newcomers[1] + 1, NEWCOMERS)
            self.newcomers[0], self.newcomers[1] = mean + (demand - mean) / count, count
            self.newcomers[2] *= demand == np.rint(demand)
        self.grid.absorb(history, cell, self.pacing.slots[cell], self.periods.short[series])
        gauge = self.gauge(series)
        self.past.demands[cell] = min(demand, 1e30)
        self.market.add(history, cell, demand, gauge)
        levels.add(series, demand, gauge.unit, history.known[cell, : len(self.inputs.columns)])

    def is_whole(self, series: int) -> bool:
        return self.grid.whole[series] if self.levels.seen(series) else self.newcomers[2] > 0

    def gauge(self, series: int) -> Gauge:
        if self.levels.seen(series):
            return self.levels.gauge(series, self.is_whole(series))
        return Gauge(
            self.newcomers[0], 1.0 if self.is_whole(series) else 0.1 * self.newcomers[0] + 1e-30, 1.0
        )

    def enter(self, history: History, cell: int) -> None:
        series, slot, grid = history.series[cell], self.pacing.slots[cell], self.grid
        if cell == 0 or history.rounds[cell] != history.rounds[cell - 1]:
            self.market.open(history, cell)
        start, gauge = grid.starts[series], self.gauge(series)
        grid.cells[start + slot] = cell
        seen = grid.values[start : start + grid.newest[series] + 1]
        self.periods.review(series, self.pacing.steps[cell], seen)
        self.gaps[cell] = slot - 1 - grid.newest[series] if self.newcomers[1] else -1
        if self.levels.seen(series) == 0:
            self.levels.presume(series, gauge)
        self.inputs.note(history, cell, self.levels, gauge)
        self.past.levels[cell] = gauge.level if self.levels.seen(series) >= SEASONED else np.nan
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
        cells, origin = (
            self.grid.cells[self.grid.starts[series] :],
            self.market.pacing.slots[history.rounds[cell]],
        )
        inputs.of_cell(cell, step, self.gaps[cell])
        for period in (short, long):
            inputs.of_season(cell, self.past, cells, int(self.pacing.slots[cell]), distance, period)
        inputs.of_market(cell, self.market, int(origin), distance, short, long)
        inputs.of_columns(history, cell, step)
        inputs.finish(self.network.inputs[example])

    def draw(self, history: History, example: int) -> None:
        """Pick an outcome, and a cell from which it was forecast. Counts are jittered to have no ties."""
        number, own = self.network.steps[0] * BATCH + example, self.examples[example]
        later = history.settled[int(self.heard[0] * (number * GOLDEN % 1) ** RECENCY)]
        chance = stirred(number) & (1 << 40) - 1
        step = (chance >> 20) % self.steps[0]
        fill(own, 0.0)
        if step > history.rows[later] or np.isnan(self.past.demands[later]):
            return
        cell = self.cell_before(history, later, step)
        if self.gaps[cell] < 0:
            return
        self.describe(history, cell, step, int(self.pacing.slots[later] - self.pacing.slots[cell]), example)
        gauge, floor = self.inputs.gauge(cell), history.floors[later]
        jitter = (chance % (1 << 20) / (1 << 20) if np.isnan(floor) else 0.0) - 0.5
        demand = history.values[later, 0] if np.isnan(floor) else floor
        own[0] = encoded(gauge, demand + jitter * (gauge.unit == 1))
        own[1], own[2] = (1 + gauge.level / gauge.unit) ** SIZE_WEIGHT, not np.isnan(floor)

    def train(self, history: History) -> None:
        """One step on the pinball loss."""
        network, mass = self.network, 1e-9
        for example in range(BATCH):
            self.draw(history, example)
            mass += self.examples[example, 1] / BATCH
        network.forward()
        for example in range(BATCH):
            outputs, own = network.outputs[example], self.examples[example]
            _write_slopes(outputs[:KNOTS], own[0], own[2] > 0, own[1] / mass)
            fill(outputs[KNOTS:], 0.0)
        network.learn()

    def forecast(self, history: History, cell: int, fans: Floats) -> None:
        series, origin = history.series[cell], int(self.pacing.slots[cell])
        cells, period, slot = self.grid.cells[self.grid.starts[series] :], self.periods.short[series], origin
        for step in range(len(fans)):
            fan = fans[step]
            if self.gaps[cell] < 0 or step >= self.steps[0]:
                fill(fan, np.nan)
                continue
            self.describe(history, cell, step, slot - origin, 0)
            self.network.predict()
            for knot in range(KNOTS):
                fan[knot] = decoded(self.inputs.gauge(cell), self.network.outputs[0, knot] + UNTRAINED[knot])
            put_in_order(fan)
            if self.levels.seen(series) == 0:
                fill(fan[TRIAL:], fan[TRIAL])
            slot += 1
            while period > 1 and is_skipped(cells, slot, origin, period):
                slot += 1


@kernel
def _write_slopes(outputs: Floats, outcome: float, is_floor: bool, weight: float) -> None:
    """A lower bound's mass is spread over the fan's own tail beyond it (Portnoy, 2003)."""
    passed = 0.0  # the level at which the fan reaches the outcome
    for knot in range(KNOTS * is_floor):
        below, above = outputs[knot - 1] + UNTRAINED[knot - 1], outputs[knot] + UNTRAINED[knot]
        if above <= outcome:
            passed = LEVELS[knot]
        elif knot and below <= outcome:
            passed += (LEVELS[knot] - LEVELS[knot - 1]) * (outcome - below) / (above - below)
    for knot, level in enumerate(LEVELS):
        under = 0.0  # the chance that demand was under the knot
        if outputs[knot] + UNTRAINED[knot] > outcome:
            under = max(level - passed, 0.0) / (1 - min(passed, level)) if is_floor else 1.0
        outputs[knot] = weight * (under - level) * SLOPES[knot]


@kernel
def forecast_cells(model: Model, history: History, start: int, out: Forecasts) -> None:
    for i in range(len(out.fans)):
        cell = start + i
        for place in history.newly_settled(model.heard, cell):
            model.hear(history, history.settled[place])
        while model.heard[0] >= FEWEST and model.network.steps[0] < TRAINING * model.heard[0] ** GROWTH:
            model.train(history)
        model.enter(history, cell)
        model.forecast(history, cell, out.fans[i])
        out.whole[i] = model.is_whole(history.series[cell])
        out.previous[i] = model.cell_before(history, cell, 1) if history.rows[cell] else ABSENT
