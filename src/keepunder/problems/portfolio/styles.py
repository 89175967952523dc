"""The portfolios that practitioners trust, blended, and the trend that sizes each position.

Equal weights, inverse volatility, minimum variance and momentum each have decades of evidence behind them,
and no market's own history is long enough to choose among them. So their shares are fixed.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import add_scaled, clip, compiled, copy, fill, kernel, total
from keepunder.problems.portfolio.covariance import Covariance

# The styles' shares. The first two are near twins, so together they count as much as the third.
EQUAL_WEIGHTS, INVERSE_VOLATILITY, MINIMUM_VARIANCE, MOMENTUM = 0.2, 0.2, 0.4, 0.2
YEAR, MONTH = 52, 4  # in weeks
CLEAR_TREND = 0.5  # a year's rise, in its own standard deviations: about what the usual premium gives
WEAKEST_TREND = 0.6  # the share of a position that is kept with no rise. Between them, a step would churn.
USUAL_TREND = 0.82  # about the mean share
# The minimum variance magnifies every error of the covariance, the more so with few rows for each asset.
SHRINKAGE, MORE_SHRINKAGE = 0.1, 0.45
SWEEPS = 10  # of coordinate descent each week, from the last week's answer


@compiled
class Blend(NamedTuple):
    weights: Floats  # they sum to 1 or, with nothing to buy, to 0
    volatility: Floats  # one number: its usual one

    def add(self, share: float, style: Floats) -> None:
        summed = total(style)
        if summed > 0:
            add_scaled(share / summed, style, self.weights)


@compiled
class Styles(NamedTuple):
    log_prices: Floats  # for each asset
    marks: Floats  # a ring: those at the start of each of the last weeks
    week: Ints  # one number: the latest that is marked
    balanced: Blend  # of all the styles
    bold: Blend  # of the two that do not seek out calm assets
    trends: Floats  # for each asset, the share of its position to keep
    least_variance: Floats  # the minimum-variance weights, not normalised
    matrix: Floats  # scratch: the covariance,
    style: Floats  # and two numbers for each asset
    rises: Floats

    def learn(self, returns: Floats, weeks: float) -> None:
        """Take a round's returns. That many weeks have passed by its end."""
        for week in range(max(self.week[0], int(weeks) - len(self.marks)) + 1, int(weeks) + 1):
            copy(self.log_prices, self.marks[week % len(self.marks)])
        self.week[0] = int(weeks)
        for asset, value in enumerate(returns):
            self.log_prices[asset] += np.log1p(max(value, -0.99))

    def write_rises(self, since: int, until: int, eligible: Floats) -> None:
        """Each asset's log return from that many weeks ago to that many, or to now if it is 0."""
        start = self.marks[(self.week[0] - since) % len(self.marks)]
        end = self.marks[(self.week[0] - until) % len(self.marks)] if until else self.log_prices
        for asset in range(len(eligible)):
            self.rises[asset] = eligible[asset] * (end[asset] - start[asset])

    def review(self, covariance: Covariance, eligible: Floats, rounds_a_year: float) -> None:
        """Work out the blends and the trends afresh, over the assets for which `eligible` is 1."""
        balanced, bold, style = self.balanced, self.bold, self.style
        fill(balanced.weights, 0.0)
        fill(bold.weights, 0.0)
        covariance.write(SHRINKAGE + MORE_SHRINKAGE * covariance.scarcity(), self.matrix)
        balanced.add(EQUAL_WEIGHTS, eligible)
        bold.add(0.5, eligible)
        for asset in range(len(eligible)):
            style[asset] = eligible[asset] / np.sqrt(self.matrix[asset, asset])
        balanced.add(INVERSE_VOLATILITY, style)
        minimum_variance(self.matrix, eligible, self.least_variance, style)
        balanced.add(MINIMUM_VARIANCE, self.least_variance)
        self.write_rises(YEAR, MONTH, eligible)
        rank_winners(self.rises, eligible, style)
        self.write_rises(YEAR, 0, eligible)
        if total(self.rises) < 0:  # momentum crashes when a fallen market turns (Daniel and Moskowitz, 2016)
            copy(balanced.weights, style)
        balanced.add(MOMENTUM, style)
        bold.add(0.5, style)
        for blend in (balanced, bold):
            blend.volatility[0] = covariance.usual_volatility(blend.weights)
        self.write_trends(covariance, np.sqrt(rounds_a_year))

    def write_trends(self, covariance: Covariance, root_rounds: float) -> None:
        """By the mean of the asset's own trend and the whole blend's, which has less noise in it."""
        balanced, common = self.balanced, 0.0
        for asset, rise in enumerate(self.rises):
            common += balanced.weights[asset] * rise / max(balanced.volatility[0], 1e-12)
        for asset, rise in enumerate(self.rises):
            trend = (common + rise / max(np.sqrt(covariance.variance(asset)), 1e-12)) / (2 * root_rounds)
            self.trends[asset] = WEAKEST_TREND + (1 - WEAKEST_TREND) * clip(trend / CLEAR_TREND, 0.0, 1.0)

    def write_blend(self, volatility: float, weights: Floats) -> None:
        """The balanced blend, made bolder if even all of it would usually fall short of that volatility."""
        calm, wild = self.balanced.volatility[0], self.bold.volatility[0]
        boldness = clip((volatility - calm) / (wild - calm), 0.0, 1.0) if wild > calm else 0.0
        for asset, weight in enumerate(self.balanced.weights):
            weights[asset] = weight + boldness * (self.bold.weights[asset] - weight)


@kernel
def rank_winners(rises: Floats, eligible: Floats, weights: Floats) -> None:
    """Weigh the better half by their rank (Jegadeesh and Titman, 1993), or all alike if they tie."""
    for asset, own in enumerate(rises):
        lead = 0.0
        for other in range(len(rises)):
            lead += eligible[other] * (1.0 * (own > rises[other]) - 1.0 * (own < rises[other]))
        weights[asset] = eligible[asset] * (max(lead, 0.0) + 1e-9)


@kernel
def minimum_variance(matrix: Floats, eligible: Floats, x: Floats, slopes: Floats) -> None:
    """Lower `x @ matrix @ x / 2 - sum(x)` over x >= 0. Normalised, its least point has the least variance."""
    fill(slopes, -1.0)
    for asset in range(len(x)):
        x[asset] *= eligible[asset]
        if x[asset]:
            add_scaled(x[asset], matrix[asset], slopes)
    for _ in range(SWEEPS):
        for asset in range(len(x)):
            step = eligible[asset] * max(-slopes[asset] / matrix[asset, asset], -x[asset])
            if step:
                x[asset] += step
                add_scaled(step, matrix[asset], slopes)


def new_styles(assets: int) -> Styles:
    balanced, bold = (Blend(np.zeros(assets), np.zeros(1)) for _ in range(2))
    log_prices, trends, least_variance, style, rises = (np.zeros(assets) for _ in range(5))
    marks, matrix = np.zeros((YEAR + 1, assets)), np.zeros((assets, assets))
    return Styles(log_prices, marks, ints(1), balanced, bold, trends, least_variance, matrix, style, rises)
