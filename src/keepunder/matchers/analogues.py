"""The method of analogues: the nearest past rounds by a few traits, each sample in the order of its errors.

Each expert has its own weighted Euclidean distance, and looks among the last outcomes to arrive. These are
kept sorted by their errors, which are the table's first column. One pass then yields a sorted sample, from
which any quantile can be read at once, whatever the prices. The radius that takes in the wanted number of
rounds is found by trial, since counting vectorises and selecting does not.

It is a part for a scout's kernels, where a `Matcher` takes whole stretches and compares windows of points.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, Rows, ints
from keepunder.jit import compiled, copy, kernel
from keepunder.jit.bits import trailing_zeros
from keepunder.jit.vectors import SINGLES, aligned_zeros, below, count_ones, load, padded, store

WHOLE_WINDOW = 1 << 31  # a size that no window reaches
NEAREST, FARTHEST = 1e-12, 1e12  # squared distances
WORD = 64  # rounds that are tested at once, into the bits of one number
BURST = 12  # of those, how many are listed without a look at their count: a sample's usual eighth, and some


class Likeness(NamedTuple):
    """How an expert chooses its sample."""

    weights: dict[str, float]  # what each trait's squared difference counts for
    age: float = 0.1  # what a whole window's age adds to a squared distance; it also breaks ties
    share: float = 0.25  # the sample is this share of the window, within these sizes:
    least: int = 120
    most: int = 250


@compiled
class Analogues(NamedTuple):
    """The arrays from `errors` to `distances` are in the order of the errors, and padded to whole words."""

    weights: Points  # experts x traits: what a squared difference counts for
    shares: Floats  # for each expert, as in `Likeness`
    least: Ints
    most: Ints
    radii: Floats  # and the last one found
    arrivals: Rows  # a ring of the window's rounds, in the order in which they came
    admitted: Ints  # one number: the outcomes so far
    errors: Floats
    rounds: Rows
    traits: Points  # trait x round
    distances: Points  # scratch
    found: Rows  # scratch: a sample

    def size(self) -> int:
        return min(self.admitted[0], len(self.arrivals))

    def admit(self, round_: int, traits: Points, table: Floats) -> None:
        """Put a round in its place among the errors. The oldest leaves a full window."""
        errors, error = self.errors[: self.size()], table[round_, 0]
        slot, gap = self.admitted[0] % len(self.arrivals), self.size()
        if gap == len(self.arrivals):
            gap = _rank(errors, table[self.arrivals[slot], 0])
            while self.rounds[gap] != self.arrivals[slot]:
                gap += 1
        place = _rank(errors, error)
        place -= place > gap
        _move_gap(self.errors, gap, place)
        _move_gap(self.rounds, gap, place)
        self.errors[place], self.rounds[place], self.arrivals[slot] = error, round_, round_
        for trait in range(len(traits)):
            _move_gap(self.traits[trait], gap, place)
            self.traits[trait, place] = traits[trait]
        self.admitted[0] += 1

    def match(self, traits: Points, rows: Rows, starts: Ints, sizes: Ints) -> None:
        """Write the samples of the first experts, each of which needs room for its `most` rows."""
        size = self.size()
        distances = self.distances[: (size + WORD - 1) // WORD * WORD]
        for expert in range(len(self.weights)):
            wanted = min(max(int(self.shares[expert] * size), self.least[expert]), self.most[expert])
            sample = self.rounds[:size]
            if wanted < size:
                _measure(self.traits, traits, self.weights[expert], size, distances)
                self.radii[expert] = radius = _radius(distances, wanted, self.radii[expert])
                sample = self.found[: _list_within(distances, radius, self.rounds, self.found)]
            copy(sample, rows[starts[expert] :])  # type: ignore[arg-type]
            sizes[expert] = len(sample)


@kernel
def _rank(rising: Floats, value: float) -> int:
    """How many are smaller, by bisection."""
    low, count = 0, len(rising)
    while count:
        half = count // 2
        low += (count - half) * (rising[low + half] < value)
        count = half
    return low


@kernel
def _move_gap(values: Points | Rows, start: int, goal: int) -> None:
    between = values[min(start, goal) : max(start, goal) + 1]
    if start < goal:
        for i in range(len(between) - 1):
            between[i] = between[i + 1]
    else:
        for i in range(len(between) - 1):
            between[np.uint64(len(between) - 1 - i)] = between[np.uint64(len(between) - 2 - i)]


@kernel
def _measure(points: Points, point: Points, weights: Points, size: int, distances: Points) -> None:
    """Squared distances. The padding after the first `size` is infinitely far."""
    is_first = True  # the round always has a weight, so some trait is
    for trait, weight in enumerate(weights):
        if weight > 0:
            values, value = points[trait], point[trait]
            for start in range(0, len(distances), SINGLES):
                difference = load(values, start) - value
                term = difference * difference * weight
                store(distances, start, term if is_first else term + load(distances, start))
            is_first = False
    for i in range(size, len(distances)):
        distances[i] = np.inf


@kernel
def _within(distances: Points, start: int, radius: np.float32) -> np.uint64:
    """A bit for each of the `WORD` rounds from `start` on."""
    word = np.uint64(0)
    for offset in range(0, WORD, SINGLES):
        word |= below(load(distances, start + offset), radius) << np.uint64(offset)
    return word


@kernel
def _radius(distances: Points, wanted: int, guess: float) -> np.float32:
    """A radius that holds no more than the wanted number, and within a tenth of it unless ties forbid.

    In two dimensions the count goes with the squared radius, so a few steps by that rule mostly do. Bisection
    ends it.
    """
    inner, outer, found, middle = NEAREST, FARTHEST, 0.0, guess
    for step in range(30):  # enough halvings to part any two distances in single precision
        if not inner < middle < outer or step > 4:
            middle = math.sqrt(inner * outer)
        count = 0
        for start in range(0, len(distances), WORD):
            count += count_ones(_within(distances, start, np.float32(middle)))
        if count > wanted:
            outer = middle
        else:
            inner = found = middle
            if count >= 0.9 * wanted:
                break
        middle *= 0.95 * wanted / max(count, 1)
    return np.float32(found)


@kernel
def _list_within(distances: Points, radius: np.float32, rounds: Rows, found: Rows) -> int:
    """Return their number. Listing in bursts writes some rubbish past it, but leaves no branch to guess."""
    size, one, last = 0, np.uint64(1), np.uint64(1 << WORD - 1)
    for start in range(0, len(distances), WORD):
        word, own = _within(distances, start, radius), rounds[start:]
        end = size + count_ones(word)
        for first in range(size, end, BURST):
            burst = found[first:]
            for i in range(BURST):
                burst[i] = own[np.uint64(trailing_zeros(word | last))]  # type: ignore[arg-type]
                word &= word - one
        size = end
    return size


def new_analogues(experts: Sequence[Likeness], traits: Sequence[str], window: int) -> Analogues:
    """One of the traits must be the "round"."""
    weights = np.array([[each.weights.get(trait, 0.0) for trait in traits] for each in experts])
    weights[:, traits.index("round")] = [each.age / window**2 for each in experts]
    room = padded(window, WORD)
    return Analogues(
        weights=weights.astype(np.float32),
        shares=np.array([each.share for each in experts]),
        least=np.array([each.least for each in experts]),
        most=np.array([min(each.most, window) for each in experts]),
        radii=np.ones(len(experts)),
        arrivals=np.zeros(window, np.int32),
        admitted=ints(1),
        errors=np.zeros(room),
        rounds=np.zeros(room, np.int32),
        traits=aligned_zeros((len(traits), room), np.float32),
        distances=aligned_zeros((room,), np.float32),
        found=np.zeros(room + BURST, np.int32),
    )
