"""The market before each round: what can be traded, how it last moved, and how volatile it is."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.jit import clip, compiled, copy, kernel
from keepunder.problems.portfolio.book import Interest
from keepunder.problems.portfolio.context import Context, new_context
from keepunder.problems.portfolio.listings import ABSENT, Listings, has_prices, new_listings

QUICK, SLOW = 0.94, 0.998  # a variance's decay in a round: RiskMetrics' rate, and about two years of days
# A forecast variance blends the asset's recent moves, the market's, and its long-run level, as in a component
# GARCH model. The first two count alike, and the rest is the pull back to the long run.
OWN, COMMON = 0.4, 0.4
POOLED_ROWS = 5.0  # an asset's usual variance starts as the market's, with the weight of this many rounds
WILDEST = 8.0  # in volatilities: one freak return should not rule every sample that it falls in
WILDEST_GAIN = 4.0  # a leap upward, as on a takeover bid, says still less about the risk to come
ORDINARY = 0.1  # a move that is believed of any asset, however calm it has been
FIRST_VOLATILITY = 0.02  # a typical share's in a day. It serves only until something has moved.


@kernel
def winsorised(value: float, scale: float) -> float:
    """A return as the estimates of risk take it."""
    return clip(value, -max(WILDEST * scale, ORDINARY), max(WILDEST_GAIN * scale, ORDINARY))


@kernel
def fill_gaps(returns: Floats, statuses: Floats, filled: Floats) -> None:
    """A paused asset returns nothing, as at a price carried forward. One that is absent gets the mean."""
    total, count = 0.0, 0
    for asset, value in enumerate(returns):
        if statuses[asset] != ABSENT and not np.isnan(value):
            total, count = total + value, count + 1
    for asset, value in enumerate(returns):
        filled[asset] = (
            total / max(count, 1) if statuses[asset] == ABSENT else 0.0 if np.isnan(value) else value
        )


@compiled
class Market(NamedTuple):
    points: Floats  # asset x round: the latest returns before it
    table: Floats  # round x asset: its return over the interest rate, divided by its scale at the time
    latest: Floats  # for each asset
    quick: Floats  # decaying sums of its squared returns
    slow: Floats
    quick_mass: Floats  # one number each: the same two sums of 1
    slow_mass: Floats
    listings: Listings
    interest: Interest
    newest: Ints  # one number: the latest round seen
    heard: Ints  # one number
    scaled: bool  # whether an asset's scale is its forecast volatility, or just 1
    filled: Floats  # scratch: a row of returns
    today: Context

    def hear(self, history: History, row: int) -> None:
        returns = history.values[row, : len(self.latest)]
        if not has_prices(returns):
            return
        fill_gaps(returns, self.listings.statuses, self.filled)
        if row >= self.newest[0]:
            self.newest[0] = row
            self.listings.hear(history, row)
        if history.has_outcome(row):
            self.record(row, self.interest.of(history, row))

    def record(self, row: int, rate: float) -> None:
        quick, slow, entries = self.quick, self.slow, self.table[row]
        for asset, value in enumerate(self.filled):
            scale = entries[asset]
            square = winsorised(value, scale) ** 2
            quick[asset], slow[asset] = QUICK * quick[asset] + square, SLOW * slow[asset] + square
            entries[asset] = clip((value - rate) / scale, -WILDEST, WILDEST) if self.scaled else value - rate
        if row == self.newest[0]:
            copy(self.filled, self.latest)
        self.quick_mass[0], self.slow_mass[0] = QUICK * self.quick_mass[0] + 1, SLOW * self.slow_mass[0] + 1

    def write_scales(self, scales: Floats) -> None:
        quick, slow, assets = self.quick, self.slow, len(scales)
        quick_count, slow_count, lately, usually = self.quick_mass[0], self.slow_mass[0], 0.0, 0.0
        for asset in range(assets):
            lately += quick[asset] / (quick_count * assets)
            usually += slow[asset] / (slow_count * assets)
        for asset in range(assets):
            usual = (slow[asset] + POOLED_ROWS * usually) / (slow_count + POOLED_ROWS)
            variance = OWN * quick[asset] / quick_count + usual * (
                COMMON * lately / usually + 1 - OWN - COMMON
            )
            scales[asset] = (np.sqrt(variance) if usually > 0 else FIRST_VOLATILITY) if self.scaled else 1.0


def new_market(assets: int, interest: Interest, scaled: bool, single: bool) -> Market:
    """A table in `single` precision is read faster, and its rounding is far below the solver's tolerance."""
    return Market(
        points=np.zeros((assets, 0)),
        table=np.zeros((0, assets), np.float32 if single else float),
        latest=np.full(assets, np.nan),
        quick=np.zeros(assets),
        slow=np.zeros(assets),
        quick_mass=np.zeros(1),
        slow_mass=np.zeros(1),
        listings=new_listings(assets),
        interest=interest,
        newest=ints(1),
        heard=ints(1),
        scaled=scaled,
        filled=np.zeros(assets),
        today=new_context(assets),
    )


@kernel
def observe(market: Market, history: History, start: int, context: Floats) -> None:
    """Write the assets' scales and statuses into each round's context."""
    today = market.today
    for t in range(start, start + len(context)):
        for place in history.newly_settled(market.heard, t):
            market.hear(history, history.settled[place])
        copy(market.latest, market.points[:, t])
        market.write_scales(today.scales)
        copy(today.scales, market.table[t])  # they wait there for the round's returns
        copy(market.listings.statuses, today.statuses)
        today.write_market(context[t - start])
