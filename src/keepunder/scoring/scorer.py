"""Runs the classifiers on a block of rounds."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.forecasting.features import Features
from keepunder.scoring.ensemble import classify, new_ensemble
from keepunder.scoring.memory import with_slots

SCORE_RELEVANCE = 0.1


class Scores(NamedTuple):
    """A row for each round of the block."""

    features: Floats
    context: Floats  # see `LOG_ODDS` and `USUAL`
    relevance: Floats  # of each input, with a sum of about 1, and last of the log-odds themselves


class Scorer:
    def __init__(self, layout: Layout) -> None:
        self.features = Features(layout)
        self._ensemble = new_ensemble(layout, self.features)
        self._width = self.features.width

    def score(self, history: History, start: int, stop: int) -> Scores:
        """Each call begins where the last one ended."""
        if (memory := with_slots(self._ensemble.memory, stop)) is not self._ensemble.memory:
            self._ensemble = self._ensemble._replace(memory=memory)
        rounds, inputs = stop - start, len(self.features.encoder.inputs)
        relevance = np.full((rounds, inputs + 1), SCORE_RELEVANCE)
        scores = Scores(np.empty((rounds, self._width)), np.empty((rounds, 2)), relevance)
        self.features.describe(history, start, scores.features)
        classify(self._ensemble, self.features.encoder, history, start, *scores)
        return scores
