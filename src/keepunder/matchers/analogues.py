"""Nearest neighbours by a round's traits, for scouts that match inside their own kernels.

Each expert has its own measure of likeness, and looks among the last outcomes to arrive. These are kept
sorted by their errors, which are the table's first column. One pass then yields a sorted sample, from which
any quantile can be read at once, whatever the prices. The radius that takes in the wanted number of rounds
is found by bisection, since counting vectorises and selecting does not.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from keepunder.arrays import Floats, Ints, Points, Rows, ints
from keepunder.jit import compiled, kernel

WHOLE_WINDOW = 1 << 31  # a size that no window reaches


class Likeness(NamedTuple):
    """How an expert chooses its sample."""

    weights: dict[str, float]  # what each trait's squared difference counts for
    age: float = 0.1  # what a whole window's age adds to a squared distance; it also breaks ties
    share: float = 0.25  # the sample is this share of the window, within these sizes:
    least: int = 120
    most: int = 250


@compiled
class Analogues(NamedTuple):
    """The last outcomes to arrive, in a ring of slots."""

    weights: Points  # experts x traits: what a squared difference counts for
    shares: Floats  # for each expert, as in `Likeness`
    least: Ints
    most: Ints
    traits: Points  # traits x slots
    rounds: Rows  # for each slot
    errors: Floats  # rising
    slots: Rows  # in the order of the errors
    admitted: Ints  # one number: the outcomes so far
    distances: Points  # scratch

    def size(self) -> int:
        return min(self.admitted[0], len(self.rounds))

    def admit(self, round_: int, traits: Points, table: Floats) -> None:
        """Put a round in the oldest one's slot, and move that slot to its place among the errors."""
        errors, slots, size = self.errors, self.slots, self.size()
        error, slot, place = table[round_, 0], self.admitted[0] % len(slots), size
        if size == len(slots):
            place = _count_below(errors, table[self.rounds[slot], 0])
            while slots[place] != slot:
                place += 1
        goal = _count_below(errors[:size], error)
        goal -= goal > place
        _move_gap(errors, place, goal)
        _move_gap(slots, place, goal)
        errors[goal], slots[goal], self.rounds[slot] = error, slot, round_
        for trait in range(len(traits)):
            self.traits[trait, slot] = traits[trait]
        self.admitted[0] += 1

    def match(self, traits: Points, rows: Rows, starts: Ints, sizes: Ints) -> None:
        """Write the samples of the first experts, each of which needs room for its `most` rows."""
        size = self.size()
        distances = self.distances[:size]
        for expert in range(len(self.weights)):
            wanted = min(max(int(self.shares[expert] * size), self.least[expert]), self.most[expert])
            radius = np.float32(np.inf)
            if wanted < size:
                _measure(self.traits, traits, self.weights[expert], distances)
                radius = _radius(distances, wanted)
            sizes[expert] = _list_within(radius, distances, self.slots, self.rounds, rows[starts[expert] :])


@kernel
def _move_gap(values: Floats | Rows, start: int, goal: int) -> None:
    between = values[min(start, goal) : max(start, goal) + 1]
    if start < goal:
        for i in range(len(between) - 1):
            between[i] = between[i + 1]
    else:
        for i in range(len(between) - 1):
            between[np.uint64(len(between) - 1 - i)] = between[np.uint64(len(between) - 2 - i)]


@kernel
def _measure(points: Points, point: Points, weights: Points, distances: Points) -> None:
    for i in range(len(distances)):
        distances[i] = 0
    for trait, weight in enumerate(weights):
        if weight > 0:
            values, value = points[trait], point[trait]
            for i in range(len(distances)):
                distances[i] += weight * (values[i] - value) ** 2


@kernel
def _count_below(values: Points, bound: float | np.float32) -> int:
    count = np.int32(0)
    for i in range(len(values)):
        count = np.int32(count + (values[i] < bound))
    return int(count)


@kernel
def _radius(distances: Points, wanted: int) -> np.float32:
    """A radius that holds no more than the wanted number, and within a tenth of it unless ties forbid."""
    inner, outer, found = 1e-12, 1e12, 0.0
    for _ in range(30):
        middle = math.sqrt(inner * outer)
        count = _count_below(distances, np.float32(middle))
        if count > wanted:
            outer = middle
        else:
            inner = found = middle
            if count >= 0.9 * wanted:
                break
    return np.float32(found)


@kernel
def _list_within(radius: np.float32, distances: Points, slots: Rows, rounds: Rows, sample: Rows) -> int:
    """Test 64 slots at a time into the bits of a word, so that no branch or address waits on a test."""
    size, one = 0, np.uint64(1)
    for start in range(0, len(distances), 64):
        chunk, bits = slots[start : min(start + 64, len(distances))], np.uint64(0)
        for i in range(len(chunk)):
            bits |= np.uint64(distances[np.uint32(chunk[i])] < radius) << np.uint64(i)
        while bits:
            sample[size] = rounds[np.uint32(chunk[trailing_zeros(bits)])]
            size += 1
            bits &= bits - one
    return size


def new_analogues(experts: Sequence[Likeness], traits: Sequence[str], window: int) -> Analogues:
    """One of the traits must be the "round"."""
    weights = np.array([[each.weights.get(trait, 0.0) for trait in traits] for each in experts])
    weights[:, traits.index("round")] = [each.age / window**2 for each in experts]
    return Analogues(
        weights=weights.astype(np.float32),
        shares=np.array([each.share for each in experts]),
        least=np.array([each.least for each in experts]),
        most=np.array([min(each.most, window) for each in experts]),
        traits=np.zeros((weights.shape[1], window), np.float32),
        rounds=np.zeros(window, np.int32),
        errors=np.zeros(window),
        slots=np.zeros(window, np.int32),
        admitted=ints(1),
        distances=np.zeros(window, np.float32),
    )
