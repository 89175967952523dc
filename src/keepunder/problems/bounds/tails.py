"""Quantiles of a sample of errors, out to any level: peaks over threshold (Pickands, 1975).

A sample is some rows of the table, in rising order of their errors. Within it, the k-th error from the edge
is passed with a chance of k / (n + 1). Beyond it, the largest tenth are taken to have a generalised Pareto
distribution,

    error = threshold + scale x ((share beyond the threshold / tail)^shape - 1) / shape

whose shape comes from the largest sample, since it takes hundreds of errors to tell.
"""

import math
from typing import NamedTuple

from keepunder.arrays import Floats, Rows
from keepunder.jit import clip, compiled, kernel

# A sample's tail is its largest tenth, but enough errors for a mean, and no more than a shape needs.
PEAKS, FEWEST_PEAKS, MOST_PEAKS = 0.1, 6, 100
PRIOR_SHAPE, PRIOR_PEAKS = 0.25, 20.0  # tails like Student's t with 4 degrees of freedom, worth so many peaks
PLOTTING = 0.35  # Hosking and Wallis's plotting position is (rank - 0.35) / count
SMOOTHING = 0.25  # a quantile is averaged over tails this share larger and smaller, which hardly biases it
LIGHTEST, HEAVIEST = 0.01, 0.8  # shapes: an exponential tail, and one that hardly has a mean
ACCIDENT = 10.0  # an error this many times those that come after it in size, and than
PLAIN = 3.0  # this many scales, belongs to no tail: it is a glitch, or the moment of a break
FEWEST_ACCIDENTS, MOST_ACCIDENTS = 2, 40  # to a side: those of one break, and a fiftieth of the usual memory


@compiled
class Side(NamedTuple):
    """One side of a sample, counted from its edge inward, with outward as the positive direction."""

    table: Floats
    rows: Rows
    sign: float
    skipped: int  # accidents at its edge

    def size(self) -> int:
        return len(self.rows) - self.skipped

    def at(self, depth: int) -> float:
        depth += self.skipped
        return self.sign * self.table[self.rows[len(self.rows) - 1 - depth if self.sign > 0 else depth], 0]

    def beyond(self, size: float) -> int:
        """How many errors are larger, up to a quarter of all."""
        count = 0
        while count < self.size() // 4 and self.at(count) > size:
            count += 1
        return count

    def peaks(self) -> int:
        return min(max(int(PEAKS * self.size()), FEWEST_PEAKS), MOST_PEAKS)

    def shape(self) -> float:
        """By probability-weighted moments (Hosking and Wallis, 1987), drawn toward the prior.

        Most of its standard error is added, since an uncertain shape makes the tail to be expected heavier.
        """
        peaks, mean, weighted = self.peaks(), 0.0, 0.0
        for depth in range(peaks):
            excess = self.at(depth) - self.at(peaks)
            mean += excess / peaks
            weighted += excess * (depth + PLOTTING) / peaks**2
        estimate = max(2 - mean / (mean - 2 * weighted), -0.5) if mean > 2 * weighted else 0.0
        shape = (peaks * estimate + PRIOR_PEAKS * PRIOR_SHAPE) / (peaks + PRIOR_PEAKS)
        return clip(shape + 0.8 / math.sqrt(peaks + PRIOR_PEAKS), LIGHTEST, HEAVIEST)

    def covers(self, tail: float) -> bool:
        return tail * (self.size() + 1) >= 1

    def within(self, tail: float) -> float:
        """The error that a new one passes with the chance `tail`, which the sample covers."""
        depth = clip(tail * (self.size() + 1), 1, self.size()) - 1
        outer, inner = self.at(int(depth)), self.at(math.ceil(depth))
        return outer + (depth - int(depth)) * (inner - outer)

    def smoothed(self, tail: float) -> float:
        """The mean of that and its neighbours in the sample, which varies less than one error does."""
        width = min(SMOOTHING * min(tail, 1 - tail), tail - 1 / (self.size() + 1))
        total = 0.0
        for step in (-1.0, -0.5, 0.0, 0.5, 1.0):
            total += self.within(tail + step * width)
        return total / 5

    def extrapolated(self, tail: float, shape: float) -> float:
        """The same for a smaller tail. It goes on from the worst error, or a higher fitted curve."""
        peaks, mean = self.peaks(), 0.0
        for depth in range(peaks):
            mean += (self.at(depth) - self.at(peaks)) / peaks
        median, share = self.at(peaks // 2) - self.at(peaks), (peaks + 1) / (self.size() + 1)
        scale = max(mean * (1 - shape), median * shape / (2**shape - 1))  # by the mean excess, or the median
        at_worst = scale * ((peaks + 1) ** shape - 1) / shape
        at_tail = scale * ((share / tail) ** shape - 1) / shape
        lift = max(self.at(peaks) + at_worst - self.at(0), 0.0) * (1 - tail * (self.size() + 1))
        return self.at(0) + at_tail - at_worst + lift


@kernel
def tail_quantile(
    table: Floats, rows: Rows, everything: Rows, side: float, tail: float, rate: float
) -> float:
    """The error that a new one passes with the chance `tail`, on that side.

    `everything` is the largest sample. Accidents are left out, as long as they would use little of the `rate`
    allowed.
    """
    whole = Side(table, everything, side, 0)
    spared = int(clip(min(rate, 0.2) / 2 * len(everything), FEWEST_ACCIDENTS, MOST_ACCIDENTS))
    accident = ACCIDENT * max(whole.at(spared), PLAIN)
    sample = Side(table, rows, side, Side(table, rows, side, 0).beyond(accident))
    if sample.covers(tail):
        return side * sample.smoothed(tail)
    return side * sample.extrapolated(tail, Side(table, everything, side, whole.beyond(accident)).shape())
