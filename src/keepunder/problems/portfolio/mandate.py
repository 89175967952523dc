"""Which portfolios are allowed, and how weights map to the solver's variables.

Those are the legs (each asset long and, if allowed, short), then the unused budget, then the CVaR
threshold. The legs and the unused budget sum to the leverage, so every mandate is a capped simplex.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.errors import SettingError
from keepunder.jit import clip, compiled, fill, total
from keepunder.problems.portfolio import Portfolio
from keepunder.solver.region import Region

UNUSED, THRESHOLD = -2, -1
LEFT_AT_WORST = 0.1  # of the wealth, after a round in which every position makes the stated worst move


@compiled
class Mandate(NamedTuple):
    region: Region
    factors: Floats  # for each leg: its sign times its asset's scale
    assets: int
    leverage: float
    max_weight: float
    has_cash: bool

    def open(self, scales: Floats) -> None:
        """Start a round in which the assets of scale zero cannot be traded."""
        upper = self.region.upper
        for leg in range(len(self.factors)):
            self.factors[leg] = scales[leg] if leg < self.assets else -scales[leg - self.assets]
            upper[leg] = self.max_weight if self.factors[leg] else 0.0
        unplaceable = max(self.leverage - total(upper[:UNUSED]), 0.0)
        upper[UNUSED] = 2 * self.leverage if self.has_cash else unplaceable

    def to_legs(self, weights: Floats, y: Floats) -> None:
        for leg in range(len(self.factors)):
            y[leg] = max(weights[leg] if leg < self.assets else -weights[leg - self.assets], 0.0)

    def to_weights(self, y: Floats, weights: Floats) -> None:
        for asset in range(self.assets):
            weights[asset] = y[asset] - (y[self.assets + asset] if len(self.factors) > self.assets else 0.0)

    def repair(self, y: Floats) -> None:
        """Bring the legs into the region, changing little."""
        upper, legs = self.region.upper, y[:UNUSED]
        for leg in range(len(legs)):
            legs[leg] = min(legs[leg], upper[leg])
        unused = self.leverage - total(legs)
        y[UNUSED] = clip(unused, 0.0, upper[UNUSED]) if unused > 1e-12 else 0.0
        if unused < -1e-14:
            for leg in range(len(legs)):
                legs[leg] *= self.leverage / (self.leverage - unused)
        elif unused - y[UNUSED] > 1e-12:  # no cash is allowed, so the rest goes where there is room
            filled = (unused - y[UNUSED]) / (total(upper[:UNUSED]) - total(legs))
            for leg in range(len(legs)):
                legs[leg] += filled * (upper[leg] - legs[leg])

    def equal_weights(self, y: Floats, invested: float) -> None:
        tradable = 0
        for asset in range(self.assets):
            tradable += self.factors[asset] != 0
        fill(y[:UNUSED], 0.0)
        fill(y[: self.assets], invested / max(tradable, 1))
        self.repair(y)


def new_mandate(problem: Portfolio, assets: int, thresholds: tuple[float, float]) -> Mandate:
    leverage = problem.leverage
    if problem.worst_case and (problem.short or leverage > 1):
        leverage = min(leverage, (1 - LEFT_AT_WORST) / (problem.worst_case + problem.rate + 2 * problem.fee))
    max_weight = min(problem.max_weight or np.inf, 2 * leverage)  # a bound that is never met makes no corner
    if not problem.cash and max_weight * assets < 1 - 1e-12:
        raise SettingError(
            f"--max-weight {max_weight:g} cannot fill a portfolio of {assets} assets without cash"
        )
    legs, (lowest, highest) = assets * (1 + problem.short), thresholds
    lower, upper, kinks, fees, centre, firmness = (np.zeros(legs + 2) for _ in range(6))
    fees[:legs], firmness[:legs] = problem.fee * problem.heeds_fees, 1.0
    lower[THRESHOLD], upper[THRESHOLD], centre[THRESHOLD] = lowest, highest, (lowest + highest) / 2
    firmness[THRESHOLD] = (highest - lowest) ** -2 if highest > lowest else 0.0
    region = Region(lower, upper, legs + 1, kinks, fees, centre, firmness)
    return Mandate(region, np.zeros(legs), assets, leverage, max_weight, problem.cash)
