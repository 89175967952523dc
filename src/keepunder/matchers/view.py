"""What a matcher is given, and what it must offer."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from keepunder.arrays import Floats, Points
from keepunder.engine.history import History
from keepunder.engine.samples import Samples
from keepunder.jit import compiled


@compiled
class View(NamedTuple):
    """A stretch of rounds, with each round up to its end seen as a point. A window is a run of points."""

    start: int
    stop: int
    points: Points  # coordinate x round, from what was known when that round was decided; NaN if nothing was
    weights: Floats  # round of the stretch x coordinate: what a squared difference counts for
    table: Floats  # these two pass through to the samples
    context: Floats


class Matcher(Protocol):
    """Sees every stretch once, in order. A sample holds only rounds whose outcomes had arrived."""

    @property
    def experts(self) -> Sequence[str]:
        """A name for each sample."""

    def match(self, view: View, history: History) -> Samples: ...
