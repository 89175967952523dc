"""Picks nested sets of nearest candidates without sorting them."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Rows, grown
from keepunder.jit import compiled, kernel

BUCKETS = 1024
INFINITY_BITS = (
    0x7FF0_0000_0000_0000  # non-negative floats are ordered like their bits, and NaN comes after this
)


@compiled
class Selection(NamedTuple):
    ends: Rows  # scratch: where each bucket ends,
    buckets: Rows  # each candidate's bucket,
    order: Rows  # and the result

    def nearest(self, distances: Floats, sizes: Ints, last_wins: bool) -> None:
        """Arrange `order` so that its first `size` entries index the nearest candidates, for each rising size.

        Infinite and NaN distances are left out, and the sizes are cut to fit. Ties go to the first candidate,
        or the last. A counting sort on the distances' leading bits does nearly all the work; only a bucket
        that a size cuts through needs a closer look.
        """
        keys = distances.view(np.uint64)
        _fill_buckets(keys, self.buckets, self.ends)
        ends, buckets, order = self.ends, self.buckets, self.order
        for i in range(len(keys)):
            bucket = np.uint32(buckets[i])
            order[np.uint32(ends[bucket])] = i
            ends[bucket] += 1
        done = 0
        for expert in range(len(sizes)):
            size = sizes[expert] = min(sizes[expert], ends[BUCKETS - 1])
            if size > done:
                cut = buckets[order[size - 1]]
                begin = max(done, ends[cut - 1] if cut else 0)
                _split(order[begin : ends[cut]], size - begin, distances, -1 if last_wins else 1)
                done = size


@kernel
def _fill_buckets(keys: Ints, buckets: Rows, starts: Rows) -> None:
    """Spread the keys over the buckets, with one more for those left out, and find where each bucket starts."""
    infinity, one = np.uint64(INFINITY_BITS), np.uint64(1)
    least, most = infinity, np.uint64(0)
    for i in range(len(keys)):
        least = min(least, keys[i] - one)  # zero wraps round, so exact matches do not stretch the range
        most = max(most, keys[i] if keys[i] < infinity else np.uint64(0))
    shift = np.uint64(0)
    while most > least and (most - least) >> shift >= BUCKETS - 1:
        shift += one
    for i in range(len(keys)):
        bucket = np.int32((keys[i] - least) >> shift) + 1 if keys[i] > least else 0
        buckets[i] = bucket if keys[i] < infinity else BUCKETS
    for bucket in range(BUCKETS + 1):
        starts[bucket] = 0
    for i in range(len(keys)):
        starts[np.uint32(buckets[i])] += 1
    start = 0
    for bucket in range(BUCKETS + 1):
        starts[bucket], start = start, start + starts[bucket]


@kernel
def _split(order: Rows, size: int, distances: Floats, tie_sign: int) -> None:
    """Hoare's selection: bring the `size` nearest to the front."""
    low, high = 0, len(order) - 1
    while low < size <= high:
        pivot = order[(low + high) // 2]
        rank, left, right = (distances[pivot], tie_sign * pivot), low, high
        while left <= right:
            while (distances[order[left]], tie_sign * order[left]) < rank:
                left += 1
            while (distances[order[right]], tie_sign * order[right]) > rank:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if size <= right:
            high = right
        else:
            low = left


def new_selection(candidates: int = 0) -> Selection:
    return Selection(
        np.zeros(BUCKETS + 1, np.int32), np.zeros(candidates, np.int32), np.zeros(candidates, np.int32)
    )


def selection_with_room(selection: Selection, candidates: int) -> Selection:
    return Selection(selection.ends, grown(selection.buckets, candidates), grown(selection.order, candidates))
