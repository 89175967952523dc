"""Correlation (Li, Hoi and Gopalkrishnan, 2011): each expert takes the windows that correlate well enough."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, grown
from keepunder.engine.history import History
from keepunder.engine.samples import Samples
from keepunder.jit import compiled
from keepunder.matchers.kernel import count_within
from keepunder.matchers.view import View
from keepunder.matchers.windows import WindowMatcher


@compiled
class Correlated(NamedTuple):
    """Ranks by one less the correlation, found from the distance and the windows' means and spreads."""

    bounds: Floats
    means: Floats  # window length x round
    norms: Floats  # the root of the summed squares about the mean

    def choose(self, view: View, t: int, length: int, distances: Floats, sizes: Ints, ranks: Floats) -> None:
        means, norms = self.means[length - 1], self.norms[length - 1]
        window = view.points[:, max(0, t - length + 1) : t + 1]
        total, squares = 0.0, 0.0
        for value in window.flat:
            total += float(value)
        means[t] = total / window.size
        for value in window.flat:
            squares += (float(value) - means[t]) ** 2
        norms[t] = np.sqrt(squares)
        for i in range(len(ranks)):
            mean, norm = means[t - 1 - i], norms[t - 1 - i]
            centred = distances[i] - window.size * (mean - means[t]) ** 2
            ranks[i] = abs(centred - (norm - norms[t]) ** 2) / (2 * norm * norms[t])
        count_within(ranks, self.bounds, sizes)


class Correlation(WindowMatcher):
    """A flat window correlates with nothing. All coordinates count alike, whatever the view's weights."""

    _criterion: Correlated

    def __init__(self, longest: int, thresholds: Sequence[float], *, memory: int | None = None) -> None:
        thresholds = sorted(thresholds, reverse=True)
        criterion = Correlated(1.0 - np.array(thresholds), np.zeros((longest, 0)), np.zeros((longest, 0)))
        super().__init__(
            criterion, [f"correlation {least:g}" for least in thresholds], longest, memory, earliest=False
        )

    def match(self, view: View, history: History) -> Samples:
        bounds, means, norms = self._criterion
        self._criterion = Correlated(bounds, grown(means, view.stop, axis=1), grown(norms, view.stop, axis=1))
        return super().match(view._replace(weights=np.ones_like(view.weights)), history)
