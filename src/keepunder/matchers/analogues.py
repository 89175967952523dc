"""Nearest neighbours by a round's traits, for scouts that match inside their own kernels.

Each expert has its own measure of likeness, and looks among the last outcomes to arrive. These are kept
sorted by their errors, which are the table's first column. One pass then yields a sorted sample, from which
any quantile can be read at once, whatever the prices. The radius that takes in the wanted number of rounds
is found by trial, since counting vectorises and selecting does not.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, Rows, ints
from keepunder.jit import compiled, kernel
from keepunder.jit.bits import trailing_zeros

WHOLE_WINDOW = 1 << 31  # a size that no window reaches
NEAREST, FARTHEST = 1e-12, 1e12  # squared distances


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
    slots: Rows  # in the order of the errors,
    ranked: Rows  # and their rounds
    admitted: Ints  # one number: the outcomes so far
    radii: Floats  # for each expert: the last one found
    distances: Points  # scratch, for each slot:
    members: Rows  # a bit for each expert whose sample has it,
    ranked_members: Rows  # and the same in the order of the errors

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
        _move_gap(self.ranked, place, goal)
        errors[goal], slots[goal], self.ranked[goal], self.rounds[slot] = error, slot, round_, round_
        for trait in range(len(traits)):
            self.traits[trait, slot] = traits[trait]
        self.admitted[0] += 1

    def match(self, traits: Points, rows: Rows, starts: Ints, sizes: Ints) -> None:
        """Write the samples of the first experts, each of which needs room for its `most` rows."""
        size = self.size()
        distances, members = self.distances[:size], self.members[:size]
        ranked_members = self.ranked_members[:size]
        for slot in range(size):
            members[slot] = 0
        for expert in range(len(self.weights)):
            sizes[expert] = min(
                max(int(self.shares[expert] * size), self.least[expert]), self.most[expert], size
            )
            if sizes[expert] < size:
                _measure(self.traits, traits, self.weights[expert], distances)
                self.radii[expert] = radius = _radius(distances, sizes[expert], self.radii[expert])
                _mark(distances, radius, np.int32(1 << expert), members)
        _gather(members, self.slots, ranked_members)
        for expert in range(len(self.weights)):
            sample = rows[starts[expert] :]
            if sizes[expert] < size:
                sizes[expert] = _list_members(ranked_members, np.int32(1 << expert), self.ranked, sample)
            else:
                for i in range(size):
                    sample[i] = self.ranked[i]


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
def _radius(distances: Points, wanted: int, guess: float) -> np.float32:
    """A radius that holds no more than the wanted number, and within a tenth of it unless ties forbid.

    In two dimensions the count goes with the squared radius, so a few steps by that rule mostly do. Bisection
    ends it.
    """
    inner, outer, found, middle = NEAREST, FARTHEST, 0.0, guess
    for step in range(30):
        if not inner < middle < outer or step > 4:
            middle = math.sqrt(inner * outer)
        count = _count_below(distances, np.float32(middle))
        if count > wanted:
            outer = middle
        else:
            inner = found = middle
            if count >= 0.9 * wanted:
                break
        middle *= 0.95 * wanted / max(count, 1)
    return np.float32(found)


@kernel
def _mark(distances: Points, radius: np.float32, bit: np.int32, members: Rows) -> None:
    for i in range(len(distances)):
        members[i] |= bit if distances[i] < radius else np.int32(0)


@kernel
def _gather(values: Rows, places: Rows, out: Rows) -> None:
    for i in range(len(out)):
        out[i] = values[np.uint32(places[i])]


@kernel
def _list_members(members: Rows, bit: np.int32, rounds: Rows, sample: Rows) -> int:
    """Test 64 slots at a time into the bits of a word, so that no branch or address waits on a test."""
    size, one = 0, np.uint64(1)
    for start in range(0, len(members), 64):
        chunk, bits = members[start : min(start + 64, len(members))], np.uint64(0)
        for i in range(len(chunk)):
            bits |= np.uint64(chunk[i] & bit != 0) << np.uint64(i)
        while bits:
            place = np.uint64(trailing_zeros(bits))  # type: ignore[arg-type]
            sample[np.uint64(size)] = rounds[np.uint64(start) + place]
            size += 1
            bits &= bits - one
    return size


def new_analogues(experts: Sequence[Likeness], traits: Sequence[str], window: int) -> Analogues:
    """One of the traits must be the "round". There may be 31 experts."""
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
        ranked=np.zeros(window, np.int32),
        admitted=ints(1),
        radii=np.ones(len(experts)),
        distances=np.zeros(window, np.float32),
        members=np.zeros(window, np.int32),
        ranked_members=np.zeros(window, np.int32),
    )
