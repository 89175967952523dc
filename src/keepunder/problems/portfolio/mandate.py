"""Which portfolios are allowed in a round, and how weights map to the solver's variables.

Those are the legs (each asset long and, if allowed, short), the unused budget, the CVaR threshold, and a
slack for each group. The legs and the unused budget sum to the leverage.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import clip, compiled, copy, fill, total
from keepunder.problems.portfolio.covariance import Covariance
from keepunder.problems.portfolio.listings import FROZEN, TRADING
from keepunder.problems.portfolio.terms import Terms
from keepunder.solver.newton import Workspace, new_workspace
from keepunder.solver.projection import Distance, new_distance, project
from keepunder.solver.region import Region, box, constrained

SHRINKAGE = 0.005  # of the covariance: just enough for one answer, since more would track short of the target
ROUNDING = 1e-7  # of a weight
SLIVER = 1e-9  # of room, left in a group whose bounds had to be eased


@compiled
class Allowed(NamedTuple):
    region: Region
    assets: int
    legs: int
    unused: int  # the places of those two variables
    threshold: int
    leverage: float
    has_cash: bool
    least: Floats  # the stated bounds of every variable
    most: Floats
    nothing: Floats  # weights of zero
    y: Floats  # scratch, for projections
    distance: Distance  # it has no variables unless clipping and scaling are not enough
    work: Workspace

    def open(self, statuses: Floats, held: Floats, freezes: bool) -> None:
        """Start a round. Unless it `freezes` them, frozen stakes are treated as if they could be traded."""
        lower, upper, changed = self.region.lower, self.region.upper, False
        for leg in range(self.legs):
            status, low, high = statuses[self.asset(leg)], self.least[leg], self.most[leg]
            if status == FROZEN and freezes:
                low = high = self.leg_of(held, leg)
            elif status != FROZEN and status != TRADING:
                low = high = 0.0
            changed |= low != lower[leg] or high != upper[leg]
            lower[leg], upper[leg] = low, high
        self.bound_unused()
        if changed and len(self.region.constraints.duals):
            self.ease_groups()

    def bound_unused(self) -> None:
        """With no cash, only what the assets cannot take may be left unused."""
        unplaceable = max(self.leverage - total(self.region.upper[: self.legs]), 0.0)
        self.region.upper[self.unused] = 2 * self.leverage if self.has_cash else unplaceable

    def ease_groups(self) -> None:
        """If frozen or absent assets put groups' bounds out of reach, move them as little as will do."""
        region, y, first = self.region, self.y, self.threshold + 1
        copy(self.least[first:], region.lower[first:])
        copy(self.most[first:], region.upper[first:])
        fill(self.distance.target, 0.0)
        self.to_legs(self.nothing, y)
        self.repair(y, 0.0)
        if not project(self.distance, region, y, self.work):
            for row in range(len(region.constraints.duals)):
                reached, slack = y[first + row] + region.constraints.residual(y, row), first + row
                region.lower[slack] = min(region.lower[slack], reached - SLIVER)
                region.upper[slack] = max(region.upper[slack], reached + SLIVER)

    def asset(self, leg: int) -> int:
        return leg if leg < self.assets else leg - self.assets

    def sign(self, leg: int) -> float:
        return 1.0 if leg < self.assets else -1.0

    def leg_of(self, weights: Floats, leg: int) -> float:
        return max(self.sign(leg) * weights[self.asset(leg)], 0.0)

    def to_legs(self, weights: Floats, y: Floats) -> None:
        for leg in range(self.legs):
            y[leg] = self.leg_of(weights, leg)

    def to_weights(self, y: Floats, weights: Floats) -> None:
        for asset in range(self.assets):
            weights[asset] = y[asset] - (y[self.assets + asset] if self.legs > self.assets else 0.0)

    def is_outside(self, weights: Floats) -> bool:
        """Whether they miss a stated bound on an asset or a group, as they must where one had to be eased."""
        y, constraints, outside = self.y, self.region.constraints, False
        self.to_legs(weights, y)
        for leg in range(self.legs):
            outside |= not self.least[leg] - ROUNDING <= y[leg] <= self.most[leg] + ROUNDING
        constraints.place_slacks(y, self.least, self.most)
        return outside or constraints.largest_residual(y) > ROUNDING

    def list_eligible(self, eligible: Floats) -> bool:
        """Write 1 for each asset that can be held long, else 0. Tell whether that changed anything."""
        changed = False
        for asset in range(self.assets):
            can = 1.0 if self.region.upper[asset] > 0 and self.most[asset] > 0 else 0.0
            changed |= can != eligible[asset]
            eligible[asset] = can
        return changed

    def repair(self, y: Floats, invested: float) -> None:
        """Bring the legs within their bounds and the leverage, and buy until that much is invested."""
        lower, upper, legs = self.region.lower, self.region.upper, y[: self.legs]
        for leg in range(len(legs)):
            legs[leg] = clip(legs[leg], lower[leg], upper[leg])
        used, forced = total(legs), total(lower[: self.legs])
        missing = max(invested, self.leverage - upper[self.unused]) - used
        if used > self.leverage + 1e-14 and used > forced:
            kept = max(self.leverage - forced, 0.0) / (used - forced)
            for leg in range(len(legs)):
                legs[leg] = lower[leg] + kept * (legs[leg] - lower[leg])
        elif missing > 1e-12:
            room = total(upper[: self.assets]) - total(legs[: self.assets])
            for leg in range(self.assets):
                legs[leg] = min(legs[leg] + missing / max(room, 1e-12) * (upper[leg] - legs[leg]), upper[leg])
        unused = self.leverage - total(legs)
        y[self.unused] = min(unused, upper[self.unused]) if unused > 1e-12 else 0.0

    def admit(self, weights: Floats, covariance: Covariance) -> None:
        """Make weights allowed that are nearly so, in place."""
        self.to_legs(weights, self.y)
        self.repair(self.y, 0.0)
        self.to_weights(self.y, weights)
        if not self.region.satisfies(self.y):
            self.nearest(weights, covariance, weights)

    def approach(self, target: Floats, covariance: Covariance) -> None:
        """Replace long weights that may be far from allowed by allowed ones that are much like them."""
        exposure = total(target)
        for asset in range(self.assets):
            target[asset] *= min(self.leverage / exposure, 1.0) if exposure > 0 else 0.0
        if len(self.distance.target):
            self.nearest(target, covariance, target)
        else:
            self.to_legs(target, self.y)
            self.repair(self.y, min(exposure, self.leverage))
            self.to_weights(self.y, target)

    def nearest(self, target: Floats, covariance: Covariance, weights: Floats) -> None:
        """The allowed weights that track the target best: its difference from them has the least variance."""
        metric, assets = self.distance.metric, self.assets
        covariance.write(SHRINKAGE, metric)
        for leg in range(assets, self.legs):
            for other in range(leg + 1):
                entry = -self.sign(other) * metric[leg - assets, self.asset(other)]
                metric[leg, other] = metric[other, leg] = entry
        self.to_legs(target, self.distance.target)
        self.to_legs(target, self.y)
        self.repair(self.y, 0.0)
        project(self.distance, self.region, self.y, self.work)
        self.to_weights(self.y, weights)


def new_allowed(
    terms: Terms, thresholds: tuple[float, float] = (0.0, 0.0), projects: bool = False
) -> Allowed:
    """With groups it always `projects`. A bound of twice the leverage is never met, so makes no corner."""
    assets, roomy, signs = len(terms.least), 2 * terms.leverage, (1, -1) if terms.short else (1,)
    ends = np.array([np.sort([sign * terms.least, sign * terms.most], axis=0) for sign in signs])
    least, most = (ends[:, end].ravel().clip(0, roomy) for end in range(2))
    legs, (lowest, highest) = len(least), thresholds
    centre = np.r_[np.zeros(legs + 1), (lowest + highest) / 2]
    region = box(np.r_[least, 0, lowest], np.r_[most, roomy, highest], centre)._replace(budgeted=legs + 1)
    region.penalties[: legs + 1] = np.arange(legs + 1) < legs
    normals = np.hstack([*(sign * terms.members for sign in signs), np.zeros((len(terms.members), 2))])
    region = constrained(region, normals, *terms.group_bounds.clip(-roomy, roomy))
    size = legs if projects or len(normals) else 0
    return Allowed(
        region=region,
        assets=assets,
        legs=legs,
        unused=legs,
        threshold=legs + 1,
        leverage=terms.leverage,
        has_cash=terms.has_cash,
        least=region.lower.copy(),
        most=region.upper.copy(),
        nothing=np.zeros(assets),
        y=region.centre.copy(),
        distance=new_distance(np.eye(size)),
        work=new_workspace(len(region.lower) if size else 0, 0),
    )
