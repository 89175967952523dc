"""The order in which any global model learns: hear the outcomes that are in, train, and take the new cell."""

from typing import Protocol

import numpy as np

from keepunder.arrays import Ints
from keepunder.engine.history import History
from keepunder.jit import kernel
from keepunder.learning.pooling.fan import LEVELS
from keepunder.learning.pooling.network import Network

GROWTH = 0.62  # training grows with this power of the outcomes, since each adds less than the one before
FEWEST = 16  # outcomes, before which the network would learn them by heart
SLOPES = 1 / np.sqrt(LEVELS * (1 - LEVELS) + 0.01)  # make the knots' gradients about equal in size


class GlobalModel(Protocol):
    @property
    def network(self) -> Network: ...

    @property
    def heard(self) -> Ints:
        """One number: the settled cells so far."""

    def hear(self, history: History, cell: int) -> None:
        """Take a settled cell, which may have no outcome."""

    def train(self, history: History) -> None:
        """Take one step of the network."""

    def enter(self, history: History, cell: int) -> None:
        """Take a cell that is about to be forecast."""


@kernel
def catch_up(model: GlobalModel, history: History, cell: int, pace: float) -> None:
    """Make the model ready to forecast the cell. After n outcomes it has had pace x n^GROWTH steps."""
    places = history.newly_settled(model.heard, cell)
    for place in places:
        model.hear(history, history.settled[place])
    if len(places) and model.heard[0] >= FEWEST:
        while model.network.steps[0] < pace * model.heard[0] ** GROWTH:
            model.train(history)
    model.enter(history, cell)
