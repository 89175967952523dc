"""Joint paths of demand over the coming rounds: each round's fan, tied together by a Gaussian copula.

The paths are a fixed lattice, not random draws, so an order does not jitter from one round to the next. They
are importance-sampled: thicker where the shelf would run out, and weighted to make up for it.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Rows
from keepunder.jit import compiled
from keepunder.learning.demand.quantiles import KNOTS, NORMAL

PATHS = 256  # enough to tell a chance of 1 in 10,000, as they are weighted
CORRELATION = 0.1  # between two rounds' errors, which share the error in the item's level
SHIFT, STRETCH = 0.3, 1.3  # of the normal law that is sampled toward high demand: it then reaches 4 sigma


@compiled
class Paths(NamedTuple):
    weights: Floats  # for each path; they sum to one
    knots: Rows  # round x path: the knot of the fan below its level,
    shares: Floats  # and how far that level lies toward the next
    demands: Floats  # round x path

    def draw(self, fans: Floats, is_whole: bool) -> None:
        """Write `demands`, for as many rounds as there are fans."""
        for step in range(len(fans)):
            fan, knots, shares, demands = fans[step], self.knots[step], self.shares[step], self.demands[step]
            for path in range(PATHS):
                low, high = fan[np.uint32(knots[path])], fan[np.uint32(knots[path] + 1)]
                demand = max(low + shares[path] * (high - low), 0.0)
                demands[path] = np.rint(demand) if is_whole else demand


def new_paths(lead: int) -> Paths:
    """Up to the round of an order's arrival. They are stratified along the demand that decides the order."""
    probit, rounds = np.vectorize(NormalDist().inv_cdf, [float]), lead + 1
    strata = probit((np.arange(PATHS) + 0.5) / PATHS)
    along = SHIFT + STRETCH * strata
    weights = np.exp((strata**2 - along**2) / 2)
    weights /= weights.sum()

    correlations = CORRELATION + (1 - CORRELATION) * np.eye(rounds)
    root = np.linalg.cholesky(correlations)
    direction = root.T @ (1.0 + (np.arange(rounds) == lead))
    basis = np.linalg.qr(np.column_stack([direction, np.eye(rounds)]))[0]
    across = probit(_lattice(rounds - 1))
    normals = root @ basis @ np.vstack([np.sign(basis[:, 0] @ direction) * along, across])

    for own in normals:  # each round's own law is then met exactly
        order = np.argsort(own)
        own[order] = probit(np.cumsum(weights[order]) - weights[order] / 2)
    knots = np.clip(np.searchsorted(NORMAL, normals) - 1, 0, KNOTS - 2)
    shares = (normals - NORMAL[knots]) / (NORMAL[knots + 1] - NORMAL[knots])
    return Paths(weights, knots.astype(np.int32), shares, np.zeros((rounds, PATHS)))


def _lattice(dimensions: int) -> Floats:
    """Richtmyer's points: the multiples of the roots of primes, modulo one."""
    primes = [n for n in range(2, 8 * dimensions + 8) if all(n % m for m in range(2, n))][:dimensions]
    return np.outer(np.sqrt(primes), np.arange(1.0, PATHS + 1)).astype(float) % 1
