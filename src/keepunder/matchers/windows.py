"""What the matchers that rank windows by a distance have in common."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.history import History
from keepunder.engine.samples import Samples, blank_samples
from keepunder.jit import kernel
from keepunder.matchers.distances import Distances, distances_with_room, new_distances
from keepunder.matchers.recent import Recent, list_latest
from keepunder.matchers.selection import Selection, new_selection, selection_with_room
from keepunder.matchers.view import View


class Criterion(Protocol):
    """A compiled rule for how many of the nearest windows each expert takes."""

    def choose(self, view: View, t: int, length: int, distances: Floats, sizes: Ints, ranks: Floats) -> None:
        """Write the experts' sizes, smallest first, and a non-negative rank for each window."""


class WindowMatcher:
    """For each window length from 1 up, a nested set of experts; then any that take the latest rounds."""

    def __init__(
        self,
        criterion: Criterion,
        names: Sequence[str],
        longest: int,
        memory: int | None,
        earliest: bool,
        latest: Sequence[int] = (),
    ) -> None:
        self._recent = Recent(latest)
        self.experts = [f"window {length}, {name}" for length in range(1, longest + 1) for name in names]
        self.experts += self._recent.experts
        self._criterion = criterion
        self._earliest = earliest  # whether ties go to the earliest window or to the latest
        self._lists = np.repeat(np.arange(longest + 1), [len(names)] * longest + [len(latest)])
        self._distances = new_distances(longest, memory)
        self._selection = new_selection()

    def most(self, rounds: int) -> int:
        """The largest sample of windows that there can be among that many rounds."""
        return rounds

    def match(self, view: View, history: History) -> Samples:
        reach = min(view.stop, self._distances.memory)
        if len(self._selection.order) < reach:
            self._distances = distances_with_room(self._distances, reach)
            self._selection = selection_with_room(self._selection, reach)
        capacity, latest = max(self.most(reach), min(view.stop, self._recent.most)), self._recent.counts
        samples = blank_samples(view.start, view.stop, view.table, self._lists, capacity, view.context)
        _match(
            self._criterion, self._distances, self._selection, self._earliest, latest, view, history, samples
        )
        return samples


@kernel
def _match(
    criterion: Criterion,
    distances: Distances,
    selection: Selection,
    earliest: bool,
    latest: Ints,
    view: View,
    history: History,
    samples: Samples,
) -> None:
    if len(latest):
        list_latest(latest, history, samples)
    nested = (len(samples.starts) - len(latest)) // len(distances.passes)
    for t in range(view.start, view.stop):
        count = distances.begin(view, history, t)
        for length in range(1, len(distances.passes) + 1):
            distances.lengthen(t, length)
            first = (length - 1) * nested
            sizes, ranks = samples.sizes[t - view.start, first : first + nested], distances.by_round[:count]
            criterion.choose(view, t, length, distances.windows[:count], sizes, ranks)
            selection.nearest(ranks, sizes, earliest)
            rows = samples.rows[t - view.start, samples.starts[first] :]
            for i in range(sizes[-1]):
                rows[i] = t - 1 - selection.order[i]
