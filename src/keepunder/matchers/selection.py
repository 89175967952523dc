"""Picks nested sets of nearest candidates without sorting them.

A small poll suggests a distance, as in Floyd and Rivest's selection (1975), that enough candidates are
within, and one pass shortlists those. A counting sort on their distances' leading bits then does nearly all
the rest: only a bucket that a set's edge cuts through needs a closer look.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Rows, grown
from keepunder.jit import compiled, kernel
from keepunder.jit.chance import GOLDEN

POLL = 64  # distances: enough to place a quantile within a few percent, and few enough to compare in pairs
BUCKETS = 1024  # their counts stay in the first-level cache
FARTHEST = float(np.finfo(np.float64).max)


@compiled
class Selection(NamedTuple):
    order: Rows  # the result
    shortlist: Rows  # scratch: candidates, those that win ties first,
    distances: Floats  # their distances,
    buckets: Rows  # their buckets,
    ends: Rows  # and where each bucket ends
    poll: Floats

    def nearest(self, distances: Floats, sizes: Ints, last_wins: bool) -> None:
        """Arrange `order` so that its first `size` entries are the nearest candidates, for each rising size.

        Infinite and NaN distances are left out, and the sizes are cut to fit. Ties go to the first
        candidate, or the last.
        """
        wanted = sizes[-1]
        count = self.list_within(distances, _polled_reach(distances, wanted, self.poll), wanted, last_wins)
        if count < wanted:
            count = self.list_within(distances, FARTHEST, wanted, last_wins)
        order, ends, done = self.order, self.ends, 0
        _sort_roughly(
            self.distances[:count].view(np.int64), self.buckets, ends[: min(count + 2, BUCKETS)], order
        )
        for expert in range(len(sizes)):
            size = sizes[expert] = min(sizes[expert], count)
            if size > done:
                cut = self.buckets[order[size - 1]]
                begin = max(done, ends[cut - 1] if cut else 0)
                if cut:  # the first bucket holds exact matches, in order already
                    _split(order[begin : ends[cut]], size - begin, self.distances)
                done = size
        for i in range(done):
            order[i] = self.shortlist[np.uint32(order[i])]

    def list_within(self, distances: Floats, reach: float, wanted: int, last_wins: bool) -> int:
        count, index, step = 0, (len(distances) - 1) * last_wins, 1 - 2 * last_wins
        enough = wanted if reach == 0 else len(distances)  # no later candidate can beat an exact match
        for _ in range(len(distances)):
            if count >= enough:
                break
            distance = distances[np.uint64(index)]
            self.shortlist[np.uint64(count)], self.distances[np.uint64(count)] = index, distance
            count += distance <= reach
            index += step
        return count


@kernel
def _polled_reach(distances: Floats, wanted: int, poll: Floats) -> float:
    """A distance that very likely, but not surely, has that many candidates within it."""
    expected = POLL * wanted / max(len(distances), 1)
    needed, reach = expected + 2 * np.sqrt(expected) + 1, FARTHEST
    if len(distances) < 4 * POLL or needed >= POLL:
        return reach
    for i in range(POLL):
        poll[i] = distances[int((i * GOLDEN % 1) * len(distances))]  # no season keeps step with this
    for distance in poll:
        within = 0
        for i in range(POLL):
            within += poll[i] <= distance
        reach = min(reach, distance if within >= needed else reach)
    return reach


@kernel
def _sort_roughly(keys: Ints, buckets: Rows, ends: Rows, order: Rows) -> None:
    """A stable counting sort by the leading bits of non-negative floats, which rise as the floats do."""
    least, most = np.iinfo(np.int64).max, 0
    for i in range(len(keys)):
        least, most = min(least, keys[i] if keys[i] > 0 else np.iinfo(np.int64).max), max(most, keys[i])
    shift = 0
    while most > least and (most - least) >> shift >= len(ends) - 1:
        shift += 1
    for bucket in range(len(ends)):
        ends[bucket] = 0
    for i in range(len(keys)):
        buckets[i] = ((keys[i] - least) >> shift) + 1 if keys[i] > 0 else 0
    for i in range(len(keys)):
        ends[np.uint32(buckets[i])] += 1
    start = 0
    for bucket in range(len(ends)):
        ends[bucket], start = start, start + ends[bucket]
    for i in range(len(keys)):
        own = np.uint32(buckets[i])
        order[np.uint32(ends[own])] = i
        ends[own] += 1


@kernel
def _split(order: Rows, size: int, distances: Floats) -> None:
    """Hoare's selection: bring the `size` nearest to the front."""
    low, high = 0, len(order) - 1
    while low < size <= high:
        pivot = order[(low + high) // 2]
        rank, left, right = (distances[pivot], pivot), low, high
        while left <= right:
            while (distances[order[left]], order[left]) < rank:
                left += 1
            while (distances[order[right]], order[right]) > rank:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if size <= right:
            high = right
        else:
            low = left


def new_selection(candidates: int = 0) -> Selection:
    order, shortlist, buckets = (np.zeros(candidates, np.int32) for _ in range(3))
    return Selection(
        order, shortlist, np.zeros(candidates), buckets, np.zeros(BUCKETS, np.int32), np.zeros(POLL)
    )


def selection_with_room(selection: Selection, candidates: int) -> Selection:
    return new_selection(len(grown(selection.order, candidates)))
