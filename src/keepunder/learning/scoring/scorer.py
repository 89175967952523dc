"""Looks after the classifiers between blocks of rounds."""

from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.learning.features import Features
from keepunder.learning.scoring.ensemble import new_ensemble
from keepunder.learning.scoring.memory import with_slots


class Scorer:
    def __init__(self, layout: Layout) -> None:
        self.features = Features(layout)
        self.ensemble = new_ensemble(layout, self.features)

    def stretch(self, history: History, start: int, stop: int) -> int:
        """Make the ensemble ready for some rounds from `start` on, and return where they end."""
        stop = self.features.stretch(history, start, stop)
        if self.ensemble.encoder is not self.features.encoder:
            memory = with_slots(self.ensemble.memory, self.features.next_review)
            self.ensemble = self.ensemble._replace(encoder=self.features.encoder, memory=memory)
        return stop
