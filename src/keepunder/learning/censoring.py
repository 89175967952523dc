"""Sales are demand cut off at the stock. This tells when they were cut off, and fills in the rest.

The rest is drawn from the forecast's own tail beyond the sales, as in stochastic EM. A draw, unlike a mean,
leaves the right share of large errors for the learners and for any other order.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Rows
from keepunder.engine.history import History
from keepunder.jit import compiled, kernel
from keepunder.jit.chance import GOLDEN

# An error, over its mean size, is taken to be WIDTH x sinh(TAIL x L) / TAIL, with L a standard logistic
# variable. What is beyond the stock never shows, and a tail that is too light would feed on itself, with ever
# lower orders. So demand passes the stock by about 1.6 mean errors here. Eight real series had 0.9 to 1.9.
TAIL, WIDTH = 0.5, 0.9
FARTHEST = 0.95  # the last level of the tail that is drawn: the rest would be noise that no sale has shown
FIRST_SCALE, LEAST_SCALE = 0.25, 0.02  # of the sales: before there is a forecast, and ever
EVIDENCE = math.log(1e6)  # against chance, from which outcomes that equal the stock are taken for sales
MANY_CELLS = 10_000  # after these it takes more, so that the chances of all the tests have a finite sum
MOST_EVIDENCE = math.log(100)  # of one such outcome, which may be a rounded number
LOOK_BACK, RECENT = 512, 32  # rows


@compiled
class Shelves(NamedTuple):
    """The arrays have an entry for each cell that has been decided."""

    stocks: Floats  # what there was to sell; NaN where that is not known
    centres: Floats  # the forecast,
    scales: Floats  # and the mean size of its error
    whole: Floats  # 1 where demand is counted in pieces
    pack: float  # 0 for none
    rows: int  # that the forecast is the sum of
    most: float = math.inf  # that demand can be, if the user has said

    def logit(self, cell: int, value: float, scale: float) -> float:
        """Of the chance that demand is below the value."""
        error = (value - self.centres[cell] / self.rows) / scale
        return min(max(math.asinh(TAIL * error / WIDTH) / TAIL, -200.0), 200.0)

    def demand(self, history: History, previous: Rows, cell: int, sales: float) -> float:
        """One that is at least the sales. A series that keeps selling out is thus given more and more."""
        piece = 1.0 * (sales == np.rint(sales) and self.whole[cell] > 0)
        if np.isnan(self.centres[cell]):
            return (
                sales + max(np.ceil(FIRST_SCALE * sales), 1.0)
                if sales % 1 == 0
                else sales * (1 + FIRST_SCALE)
            )
        scale = max(self.scales[cell] / math.sqrt(self.rows), LEAST_SCALE * sales, piece / 4, 1e-100)
        if sales == 0 and previous[cell] >= 0 and history.floors[previous[cell]] == 0:
            scale = max(scale, FIRST_SCALE * _recent_sales(history, previous, cell))
        level = FARTHEST * ((history.rows[cell] + math.sqrt(2) * history.series[cell]) * GOLDEN % 1)
        odds = (math.exp(self.logit(cell, sales - piece / 2, scale)) + level) / (1 - level)
        demand = self.centres[cell] / self.rows + scale * WIDTH * math.sinh(TAIL * math.log(odds)) / TAIL
        return max(np.rint(demand) if piece else demand, sales)

    def surprise(self, cell: int) -> float:
        """Minus the log of the chance that a demand which reached the stock stopped just there.

        Errors are taken as normal. A heavier tail would understate it, and take true demand for sales.
        """
        stock, scale = self.stocks[cell], self.scales[cell]
        if not (stock > 0 and scale > 0):
            return 0.0
        half = max(self.pack, self.whole[cell], 1e-3 * stock) / 2
        unit = math.sqrt(math.pi) * scale  # that of erfc: the root of 2, times the standard deviation
        reached = math.erfc((stock - half - self.centres[cell]) / unit)
        passed = math.erfc((stock + half - self.centres[cell]) / unit)
        return min(-math.log(1 - passed / max(reached, 1e-300) + 1e-9), MOST_EVIDENCE)

    def ran_out(self, history: History, previous: Rows, cell: int, value: float) -> bool:
        """Whether the value equals the stock, as too many have done since one last passed it."""
        if value != self.stocks[cell] or value >= self.most:
            return False
        evidence, enough = self.surprise(cell), EVIDENCE + 2 * math.log(max(cell / MANY_CELLS, 1.0))
        for _ in range(LOOK_BACK):
            cell = previous[cell]
            if cell < 0 or history.recorded(cell) > self.stocks[cell]:
                break
            if history.recorded(cell) == self.stocks[cell]:
                evidence += self.surprise(cell) if np.isnan(history.floors[cell]) else enough
            if evidence >= enough:
                return True
        return False


@kernel
def _recent_sales(history: History, previous: Rows, cell: int) -> float:
    """A shelf that stays empty must not be taken for a shop that has closed, while it sold of late."""
    summed = 0.0
    for _ in range(RECENT):
        cell = previous[cell]
        if cell < 0:
            break
        summed += np.nan_to_num(history.recorded(cell))
    return summed / RECENT


@kernel
def find_sell_outs(
    shelves: Shelves, history: History, previous: Rows, cells: Ints, values: Floats, found: Flags
) -> None:
    for i, cell in enumerate(cells):
        found[i] = shelves.ran_out(history, previous, cell, values[i])


@kernel
def draw_demands(
    shelves: Shelves, history: History, previous: Rows, cells: Ints, sales: Floats, demands: Floats
) -> None:
    for i, cell in enumerate(cells):
        demands[i] = min(shelves.demand(history, previous, cell, sales[i]), max(shelves.most, sales[i]))
