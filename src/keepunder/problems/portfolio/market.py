"""The state of the market before each round: what can be traded, how it last moved, and how wild it is."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.jit import clip, compiled, copy, kernel

QUICK, SLOW = 0.94, 0.998  # how much of a variance's memory is left after a round
OWN, COMMON = 0.4, 0.4  # shares of a forecast variance: from the asset's recent moves, and from the market's
WILDEST = 8.0  # in volatilities: one freak return should not rule every sample that it falls in
FIRST_VOLATILITY = 0.02  # only until something has moved


@compiled
class Market(NamedTuple):
    points: Floats  # asset x round: the latest returns before it
    table: Floats  # round x asset: its return over the interest rate, divided by its scale at the time
    latest: Floats  # for each asset
    listed: Floats  # 1 if it traded in the latest round, else 0
    squares: Floats  # quick and slow x asset: fading sums of squared returns
    counts: Floats  # quick and slow
    newest: Ints  # one number: the latest round seen
    heard: Ints  # one number
    rate: float
    scaled: bool  # whether an asset's scale is its forecast volatility, or just 1

    def hear(self, history: History, row: int) -> None:
        returns, total, count = history.values[row], 0.0, 0
        for value in returns:
            if not np.isnan(value):
                total, count = total + value, count + 1
        if count and row >= self.newest[0]:
            self.newest[0] = row
            for asset, value in enumerate(returns):
                self.listed[asset] = not np.isnan(value)
        if history.has_outcome(row):
            self.record(row, returns, total / count)

    def record(self, row: int, returns: Floats, mean: float) -> None:
        """An asset that did not trade gets the mean return of those that did, so that no round is dropped."""
        quick, slow, entries = self.squares[0], self.squares[1], self.table[row]
        for asset, own in enumerate(returns):
            value = mean if np.isnan(own) else own
            quick[asset], slow[asset] = QUICK * quick[asset] + value**2, SLOW * slow[asset] + value**2
            excess = value - self.rate
            entries[asset] = clip(excess / entries[asset], -WILDEST, WILDEST) if self.scaled else excess
            if row == self.newest[0]:
                self.latest[asset] = value
        self.counts[0], self.counts[1] = QUICK * self.counts[0] + 1, SLOW * self.counts[1] + 1

    def write_scales(self, scales: Floats) -> None:
        quick, slow, assets = self.squares[0], self.squares[1], len(scales)
        lately, usually = 0.0, 0.0
        for asset in range(assets):
            lately += quick[asset] / (self.counts[0] * assets)
            usually += slow[asset] / (self.counts[1] * assets)
        for asset in range(assets):
            usual = (slow[asset] + 5 * usually) / (self.counts[1] + 5)
            weather = COMMON * lately / usually + 1 - OWN - COMMON
            variance = OWN * quick[asset] / self.counts[0] + usual * weather
            scales[asset] = (np.sqrt(variance) if usually > 0 else FIRST_VOLATILITY) if self.scaled else 1.0


def new_market(assets: int, rate: float, scaled: bool) -> Market:
    return Market(
        points=np.zeros((assets, 0)),
        table=np.zeros((0, assets)),
        latest=np.full(assets, np.nan),
        listed=np.ones(assets),
        squares=np.zeros((2, assets)),
        counts=np.zeros(2),
        newest=ints(1),
        heard=ints(1),
        rate=rate,
        scaled=scaled,
    )


@kernel
def observe(market: Market, history: History, start: int, context: Floats) -> None:
    """Begin each round's context with the assets' scales: zero for one that cannot be traded."""
    for t in range(start, start + len(context)):
        while history.settled_at[market.heard[0]] <= t:
            market.hear(history, history.settled[market.heard[0]])
            market.heard[0] += 1
        copy(market.latest, market.points[:, t])
        market.write_scales(market.table[t])  # they wait there for the round's returns
        for asset, listed in enumerate(market.listed):
            context[t - start, asset] = listed * market.table[t, asset]
