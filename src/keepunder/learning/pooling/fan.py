"""A forecast as a fan: its quantiles at a few fixed levels, from which any other is read."""

import math
from statistics import NormalDist

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import kernel

# About evenly spread in their logits, and with the usual 80% and 95% intervals among them.
LEVELS = np.array([0.003, 0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975, 0.997])
KNOTS = len(LEVELS)
LOW, MEDIAN, HIGH = 2, 4, 6  # the places of 10%, 50% and 90%
LOGITS = np.log(LEVELS / (1 - LEVELS))
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
BEND = 2.0  # scales: errors are seen through asinh, which is about straight up to here and then logarithmic


@kernel
def bent(error: float) -> float:
    """BEND x asinh(error / BEND). The library's takes several times as long, for digits that nobody needs."""
    size = min(abs(error) / BEND, 1e100)
    return math.copysign(BEND * math.log(size + math.sqrt(1 + size * size)), error)


@kernel
def unbent(value: float) -> float:
    """The inverse, kept from overflowing."""
    grown = math.exp(min(max(value / BEND, -30.0), 30.0))
    return BEND * (grown - 1 / grown) / 2


@kernel
def logit(level: float) -> float:
    return math.log(level / (1 - level))


@kernel
def quantile(fan: Floats, log_odds: float) -> float:
    """The quantile of a fan of errors in scales, at the level that has this `logit`.

    Once bent, the fan is taken as linear in the logit: so tails that are near stay exponential, and far ones
    follow a power law, also beyond the outer knots.
    """
    knot = 0
    while knot < KNOTS - 2 and log_odds > LOGITS[knot + 1]:
        knot += 1
    inner, outer = bent(fan[knot]), bent(fan[knot + 1])
    return unbent(inner + (outer - inner) * (log_odds - LOGITS[knot]) / (LOGITS[knot + 1] - LOGITS[knot]))


@kernel
def put_in_order(fan: Floats) -> None:
    """Sort the quantiles, which can only lower their pinball loss (Chernozhukov and others, 2010)."""
    for knot in range(1, len(fan)):
        value, place = fan[knot], knot
        while place and fan[place - 1] > value:
            fan[place] = fan[place - 1]
            place -= 1
        fan[place] = value


@kernel
def empirical(values: Floats, ordered: Floats, fan: Floats) -> None:
    """A sample's own quantiles. `ordered` is scratch. Ranks are counted, since counting vectorises."""
    count = len(values)
    for i in range(count):
        value, rank = values[i], 0
        for j in range(count):
            rank += (values[j] < value) | ((values[j] == value) & (j < i))
        ordered[rank] = value
    for knot in range(KNOTS):
        fan[knot] = ordered[int(LEVELS[knot] * count)]
