"""Runs the classifiers on a block of rounds."""

import numpy as np

from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.learning.features import Features
from keepunder.scoring.ensemble import Scores, classify, new_ensemble
from keepunder.scoring.memory import with_slots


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
        scores = Scores(
            start, np.empty((rounds, self._width)), np.empty((rounds, 2)), np.empty((rounds, inputs))
        )
        while start < stop:
            end = self.features.stretch(history, start, stop)
            classify(self._ensemble, self.features.encoder, history, start, end, scores)
            start = end
        return scores
