"""The global model's round: hear the outcomes, train on old cells, and forecast the new ones."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Rows
from keepunder.engine.history import History
from keepunder.jit import clip, compiled, copy, fill, kernel
from keepunder.jit.chance import GOLDEN, stirred
from keepunder.learning.perceptron import Singles
from keepunder.learning.pooling.blend import Blend
from keepunder.learning.pooling.closures import is_closed
from keepunder.learning.pooling.decomposition import Fit, Window
from keepunder.learning.pooling.fan import BEND, KNOTS, LEVELS, NORMAL, bent, empirical, put_in_order, unbent
from keepunder.learning.pooling.grid import ABSENT, Grid, Pacing
from keepunder.learning.pooling.inputs import Inputs
from keepunder.learning.pooling.members import DEVIATION_PER_ERROR, NETWORK, OWN, USERS, Members
from keepunder.learning.pooling.network import BATCH, Network
from keepunder.learning.pooling.periods import Periods
from keepunder.learning.pooling.training import SLOPES, catch_up

# The pace of `catch_up` on many series: about as many steps as still pay. A single series has half of it,
# since its examples overlap and would soon be learnt by heart.
TRAINING = 3.5
RECENCY = 1 / 6  # a uniform draw to this power picks the cell to learn from: half are in the latest ninth
FARTHEST = 100.0  # scales: no error is learnt as larger, and no quantile is forecast beyond
DWARFED = 1e-4  # scales: a value so small, yet not zero, is of another order than its series' changes
USER_MEMORY = 20  # rounds, over which the size of the errors of a user's point forecast is taken
CENTRE, SPREAD = range(2)  # of an own forecast


@compiled
class Forecasts(NamedTuple):
    """A row for each cell."""

    fans: Floats  # x target x knot; NaN if there is nothing to go by yet
    scales: Floats  # the usual change in its series
    non_negative: Flags  # whether all of that series' values have been so,
    whole: Flags  # and whole numbers
    outcomes: Ints  # how many the whole panel had by then


@compiled
class Model(NamedTuple):
    pacing: Pacing
    grid: Grid
    periods: Periods
    window: Window
    inputs: Inputs
    network: Network
    members: Members
    blend: Blend
    memory: int  # about how many rounds back it is trained on
    origins: Rows  # for each cell: the newest slot that its forecast rested on,
    own: Floats  # and the own forecaster's centre and scale, or NaN
    user_errors: Floats  # for each series: the mean size of those of the user's forecast; 0 before any
    untrained: Floats  # target x knot: what the network's outputs are added to
    dropout: Singles  # a long run of zeros and ones over their mean, from which each example takes a stretch
    firsts: Floats  # a ring of the first outcomes of the latest series to appear
    first_count: Ints  # one number
    heard: Ints  # one number: the settled cells so far,
    scored: Ints  # and those of them that had an outcome
    met: Ints  # one number: the series so far
    targets: Floats  # scratch, example x target

    def hear(self, history: History, cell: int) -> None:
        series, row, outcome = history.series[cell], history.rows[cell], history.outcomes[cell, 0]
        self.absorb(history, cell)
        self.blend.newest[series] = row
        if not history.has_outcome(cell):
            return
        self.scored[0] += 1
        if self.origins[cell] < 0:
            self.firsts[self.first_count[0] % len(self.firsts)] = outcome
            self.first_count[0] += 1
        for end in range(min(2, len(self.untrained))):
            self.blend.score(series, row - end * (len(self.untrained) - 1), end, outcome, self.met[0])
        if self.own[cell, SPREAD] > 0 and outcome != self.own[cell, CENTRE]:  # a closed day tells no shape
            error = (outcome - self.own[cell, CENTRE]) / self.own[cell, SPREAD]
            self.members.learn_shape(OWN, error / DEVIATION_PER_ERROR)
        centre, below, above = self.members.users(history.known[cell], self.user_deviation(series, np.nan))
        if not np.isnan(centre):
            if (deviation := above if outcome > centre else below) > 0:
                self.members.learn_shape(USERS, (outcome - centre) / deviation)
            self.user_errors[series] += (abs(outcome - centre) - self.user_errors[series]) / min(
                row + 1, USER_MEMORY
            )

    def user_deviation(self, series: int, otherwise: float) -> float:
        return DEVIATION_PER_ERROR * self.user_errors[series] or otherwise

    def absorb(self, history: History, cell: int) -> None:
        self.grid.absorb(history, cell, self.pacing.slots[cell], self.periods.short[history.series[cell]])

    def describe(self, history: History, cell: int, example: int) -> Fit:
        """Write one of the network's examples."""
        series, grid, window, inputs = history.series[cell], self.grid, self.window, self.inputs
        slot, period = int(self.pacing.slots[cell]), self.periods.short[series]
        fit = window.decompose(grid, history, cell, slot, int(self.origins[cell]), period)
        inputs.of_series(window, fit, grid)
        inputs.of_seasons(window, fit, grid, self.periods.long[series])
        inputs.of_columns(window, fit, grid, history, cell)
        base, unit = self.members.base(window, 0), self.unit(fit)
        inputs.of_forecast(base, unit, self.own[cell, CENTRE], self.own[cell, SPREAD])
        centre, below, above = self.members.users(history.known[cell], unit)
        inputs.of_forecast(base, unit, centre, (below + above) / 2)
        inputs.finish(self.network.inputs[example])
        return fit

    def unit(self, fit: Fit) -> float:
        return fit.scale * self.members.growth

    def train(self, history: History) -> None:
        """One step on the pinball loss, of a batch of old cells and whichever of their outcomes are in."""
        network, heard = self.network, self.heard[0]
        remembered = min(heard, self.memory * self.met[0])
        for example in range(BATCH):
            draw = network.steps[0] * BATCH + example
            cell = history.settled[heard - remembered + int(remembered * (draw * GOLDEN % 1) ** RECENCY)]
            fill(self.targets[example], np.nan)
            if history.has_outcome(cell) and self.origins[cell] >= 0:
                fit = self.describe(history, cell, example)
                if not self.is_swamped(fit):
                    self.write_targets(history, cell, fit, self.targets[example])
                inputs = network.inputs[example, 1:]  # the first gives the biases
                kept = self.dropout[stirred(draw) % (len(self.dropout) - len(inputs)) :]
                for i in range(len(inputs)):
                    inputs[i] *= kept[i]
        network.forward()
        for example in range(BATCH):
            _write_slopes(self.targets[example], self.untrained, network.outputs[example])
        network.learn()

    def is_swamped(self, fit: Fit) -> bool:
        """Whether a few vast values dwarf most of the window. Such a series has nothing to teach others."""
        dwarfed = 0
        for age in range(fit.size):
            dwarfed += 0 < abs(self.window.values[age]) < DWARFED * fit.scale
        return 2 * dwarfed >= fit.size

    def write_targets(self, history: History, cell: int, fit: Fit, targets: Floats) -> None:
        grid, outcome = self.grid, history.outcomes[cell, 0]
        place, last = (
            grid.starts[fit.series] + self.pacing.slots[cell],
            grid.starts[fit.series] + grid.newest[fit.series],
        )
        unit = self.unit(fit)
        for target in range(len(targets)):
            error = (outcome - self.members.base(self.window, target)) / unit
            targets[target], place = bent(clip(error, -FARTHEST, FARTHEST)), place + 1
            while place <= last and grid.cells[place] == ABSENT:
                place += 1
            outcome = (
                history.values[grid.cells[place], 0] if place <= last and grid.is_heard[place] else np.nan
            )

    def enter(self, history: History, cell: int) -> None:
        """Put a cell on the grid, with the last value of its series that it may see."""
        series, row, grid = history.series[cell], history.rows[cell], self.grid
        start = grid.starts[series]
        place = start + self.pacing.slots[cell]
        grid.cells[place] = cell
        self.met[0] += row == 0
        self.inputs.note(history.known[cell])
        if (
            history.span > 1 and row > history.delay
        ):  # its own round is settled only when its span is complete
            for _ in range(history.delay + 1):
                place -= 1
                while grid.cells[place] == ABSENT:
                    place -= 1
            if history.seen_at[grid.cells[place]] <= row:
                self.absorb(history, grid.cells[place])
        self.origins[cell] = grid.newest[series]
        self.periods.review(
            series, self.pacing.steps[cell], grid.values[start : start + grid.newest[series] + 1]
        )

    def forecast(self, history: History, cell: int, fans: Floats) -> float:
        """Write a fan for each target, and return the series' scale."""
        if self.origins[cell] < 0:
            return self.forecast_newcomer(history, cell, fans)
        members, fit = self.members, self.describe(history, cell, 0)
        self.network.predict()
        unit = self.unit(fit)
        for target in range(len(fans)):
            fan, outputs = members.fans[target, NETWORK], self.network.outputs[0, target * KNOTS :]
            base = members.base(self.window, target)
            for knot in range(KNOTS):
                error = unbent(outputs[knot] + self.untrained[target, knot])
                fan[knot] = base + unit * clip(error, -FARTHEST, FARTHEST)
            put_in_order(fan)
        members.theta(self.window, fit)
        members.quantiles(self.window, fit)
        deviation = DEVIATION_PER_ERROR * self.own[cell, SPREAD]
        members.given(OWN, self.own[cell, CENTRE], deviation, deviation)
        centre, below, above = members.users(history.known[cell], self.user_deviation(fit.series, unit))
        members.given(USERS, centre, below, above)
        if self.grid.non_negative[fit.series]:
            _floor_at_zero(members.fans)
        self.blend.mix(fit.series, history.rows[cell], unit, members.fans, fans)
        for target in range(len(fans) if members.span == 1 else 0):
            if is_closed(self.window, fit, self.grid, history, cell, target):
                fill(fans[target], 0.0)
        return unit

    def forecast_newcomer(self, history: History, cell: int, fans: Floats) -> float:
        """A series with no value yet has the user's quantiles, or else begins as the latest others did."""
        members, firsts = self.members, self.firsts[: min(self.first_count[0], len(self.firsts))]
        centre, below, above = members.users(history.known[cell], np.nan)
        members.given(USERS, centre, below, above)
        copy(members.fans[0, USERS], fans[0])
        if np.isnan(below) and len(firsts):
            empirical(firsts, members.ordered, fans[0])
        for target in range(1, len(fans)):
            copy(fans[0], fans[target])
        return 0.1 * abs(fans[0, KNOTS // 2]) or 1.0


@kernel
def _write_slopes(outcomes: Floats, untrained: Floats, outputs: Singles) -> None:
    """Replace an example's outputs by the pinball loss's slopes in them: 0 where there is no outcome."""
    for target, outcome in enumerate(outcomes):
        own, offsets, counts = outputs[target * KNOTS :], untrained[target], not np.isnan(outcome)
        for knot in range(KNOTS):
            own[knot] = counts * ((own[knot] + offsets[knot] > outcome) - LEVELS[knot]) * SLOPES[knot]
    fill(outputs[untrained.size :], 0.0)  # type: ignore[arg-type]


@kernel
def _floor_at_zero(fans: Floats) -> None:
    for target in range(len(fans)):
        for member in range(fans.shape[1]):
            fan = fans[target, member]
            for knot in range(KNOTS):
                fan[knot] = 0.0 if fan[knot] < 0 else fan[knot]


@kernel
def forecast_cells(model: Model, history: History, start: int, out: Forecasts) -> None:
    for i in range(len(out.fans)):
        cell = start + i
        catch_up(model, history, cell, TRAINING * model.met[0] / (model.met[0] + 1))
        out.scales[i], out.outcomes[i] = model.forecast(history, cell, out.fans[i]), model.scored[0]
        if model.origins[cell] >= 0:
            series = history.series[cell]
            out.non_negative[i], out.whole[i] = model.grid.non_negative[series], model.grid.whole[series]
        else:
            out.non_negative[i] = out.whole[i] = model.first_count[0] > 0
            for first in model.firsts:
                out.non_negative[i] &= first >= 0
                out.whole[i] &= first == np.rint(first)


def untrained_outputs(targets: int) -> Floats:
    """Normal errors that grow nearly as a random walk's do: first misses are dearer than first slack."""
    return BEND * np.arcsinh(NORMAL * np.sqrt(1.5 + 0.6 * np.arange(targets))[:, None] / BEND)
