"""What the trees see: the table's cells as they are, since no rescaling changes a split."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Points
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import clip, compiled
from keepunder.learning.features import INDICATORS, Encoder, Features
from keepunder.learning.scoring.bins import EMPTY

LARGEST = float(np.finfo(np.float32).max)


@compiled
class TreeInputs(NamedTuple):
    """The inputs, then each category's mean label, and the first season's phase if rows have times.

    Past columns show that the rows are a series, and bring their changes and the last label. On a plain table
    those would only be noise to split on.
    """

    copied: Ints  # the features that follow the inputs
    is_category: Flags  # for each column

    def write(self, encoder: Encoder, history: History, t: int, features: Floats, out: Points) -> None:
        inputs = len(encoder.inputs)
        for i in range(inputs):
            cell, _ = encoder.cells(history, t, i)
            out[i] = EMPTY if np.isnan(cell) else clip(cell, -LARGEST, LARGEST)
        for i, feature in enumerate(self.copied):
            out[inputs + i] = features[feature]


def new_tree_inputs(layout: Layout, features: Features) -> TreeInputs:
    is_category = features.encoder.scales.is_category[:-1]
    places = {name: np.arange(part.start, part.stop) for name, part in features.parts.items()}
    moves = [places["changes"][-len(layout.past) :], places["lags"][:1]] if layout.past else []
    phase = places["calendar"][: 2 if layout.time else 0]
    copied = np.concatenate([np.flatnonzero(is_category), phase, *moves])
    return TreeInputs(copied, np.r_[is_category, np.zeros(len(copied), bool)])


def usable_columns(cells: TreeInputs, rows: Points) -> Flags:
    """A category's mean label is left out where it has few values: trees do better to ask for each."""
    many = rows[:, cells.is_category].max(axis=0, initial=0) >= INDICATORS
    usable, first = np.ones(len(cells.is_category), bool), len(cells.is_category) - len(cells.copied)
    usable[first : first + len(many)] = many
    return usable
