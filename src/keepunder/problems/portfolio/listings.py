"""Which assets can be traded: an empty cell freezes a stake, and a long run of them is a delisting."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.clock import DAY
from keepunder.engine.history import History
from keepunder.jit import compiled, kernel

ABSENT, FROZEN, TRADING = 0.0, 1.0, 2.0  # floats, since they travel in a round's context
# No holiday and few halts last a month. The least number of rows spares a gap or two in monthly data.
LONGEST_PAUSE, LEAST_ROWS = 31 * DAY, 3
UNDATED_ROWS = 21  # a month of trading days


@compiled
class Listings(NamedTuple):
    """An asset is absent before its first price, and once it has had none for over a month."""

    statuses: Floats  # for each asset, at the close of the latest row heard
    priced_at: Ints  # the latest row with its price, or -1
    missed: Ints  # the rows since then in which others traded

    def restart(self) -> None:
        for asset in range(len(self.statuses)):
            self.statuses[asset], self.priced_at[asset], self.missed[asset] = TRADING, -1, 0

    def hear(self, history: History, row: int) -> None:
        """Take the next row that has any price."""
        for asset in range(len(self.statuses)):
            if not np.isnan(history.values[row, asset]):
                self.statuses[asset], self.priced_at[asset], self.missed[asset] = TRADING, row, 0
                continue
            self.missed[asset] += 1
            pause, rows = history.times[row] - history.times[self.priced_at[asset]], self.missed[asset]
            delisted = (
                rows > UNDATED_ROWS if np.isnan(pause) else pause > LONGEST_PAUSE and rows >= LEAST_ROWS
            )
            self.statuses[asset] = ABSENT if delisted or self.priced_at[asset] < 0 else FROZEN


def new_listings(assets: int) -> Listings:
    return Listings(np.full(assets, TRADING), ints(assets, fill=-1), ints(assets))


@kernel
def has_prices(returns: Floats) -> bool:
    priced = False
    for value in returns:
        priced |= not np.isnan(value)
    return priced
