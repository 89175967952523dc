"""The scale on which the network sees demand: gain x log((demand + offset) / (level + offset))."""

import math
from typing import NamedTuple

from keepunder.jit import compiled

# The offset keeps zero demand at a finite distance. It is over half a piece, so that a count may be jittered,
# and grows with the level, so that a fast mover's closed day is no outlier.
PIECES, LEVEL_SHARE = 0.6, 0.15
LARGEST_LOG = 30.0  # keeps the exponential finite


@compiled
class Transform(NamedTuple):
    level: float
    unit: float  # one piece or, where demand is not counted in pieces, a tenth of its mean
    gain: float  # magnifies a steady item, so that all vary about as much

    def offset(self) -> float:
        return PIECES * self.unit + LEVEL_SHARE * self.level

    def log_ratio(self, above: float, below: float, offset: float) -> float:
        return self.gain * math.log((above + offset) / (below + offset))

    def encoded(self, demand: float) -> float:
        return self.log_ratio(demand, self.level, self.offset())

    def ratio(self, demand: float) -> float:
        return (demand + self.offset()) / (self.level + self.offset())

    def decoded(self, value: float, largest_ratio: float) -> float:
        return (
            min(math.exp(min(value / self.gain, LARGEST_LOG)), largest_ratio) * (self.level + self.offset())
            - self.offset()
        )
