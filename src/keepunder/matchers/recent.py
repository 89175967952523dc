"""Experts that look for no pattern: each takes the latest rounds, or the whole history."""

from collections.abc import Sequence

import numpy as np

from keepunder.arrays import Ints, ints
from keepunder.engine.history import History
from keepunder.engine.samples import Samples, blank_samples
from keepunder.jit import kernel
from keepunder.matchers.view import View

WHOLE = int(np.iinfo(np.int32).max)


class Recent:
    def __init__(self, counts: Sequence[int] = (WHOLE,)) -> None:
        self.experts = ["whole history" if count == WHOLE else f"latest {count}" for count in sorted(counts)]
        self.counts = np.sort(np.array(counts, np.int64))
        self.most = max(counts, default=0)
        self._lists = ints(len(counts))

    def match(self, view: View, history: History) -> Samples:
        capacity = min(view.stop, self.most)
        samples = blank_samples(view.start, view.stop, view.table, self._lists, capacity, view.context)
        list_latest(self.counts, history, samples)
        return samples


@kernel
def list_latest(counts: Ints, history: History, samples: Samples) -> None:
    """Write the samples of the last experts, which share the last list."""
    for b in range(len(samples.rows)):
        t, rows, size = samples.first + b, samples.rows[b, samples.starts[-1] :][: counts[-1]], 0
        for row in range(t - 1, -1, -1):
            if size == len(rows):
                break
            rows[size] = row
            size += history.scored_at[row] <= t
        for expert, count in enumerate(counts, len(samples.starts) - len(counts)):
            samples.sizes[b, expert] = min(size, count)
