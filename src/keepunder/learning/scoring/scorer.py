"""What the classifiers need from Python between stretches of rounds: room, new scales and refitted trees."""

from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.learning.features import Features
from keepunder.learning.scoring.ensemble import STACK, new_ensemble
from keepunder.learning.scoring.forests import refitted
from keepunder.learning.scoring.memory import WINDOW, with_slots
from keepunder.learning.scoring.odds import probability
from keepunder.learning.scoring.residuals import residuals_in
from keepunder.learning.scoring.tree_inputs import usable_columns

FIRST_FIT = 32  # labels; also the fewest rounds between fits
FIT_GROWTH = 6  # trees are refitted when the rounds in memory have grown by one part in this many,
# so that the number of fits grows only as the log of the rounds, until the memory is full


class Scorer:
    def __init__(self, layout: Layout) -> None:
        self.features = Features(layout)
        self.ensemble = new_ensemble(layout, self.features)
        self._next_fit = FIRST_FIT  # a round

    def stretch(self, history: History, start: int, stop: int) -> int:
        """Make the ensemble ready for some rounds from `start` on, and return where they end."""
        stop = self.features.stretch(history, start, stop)
        if self.ensemble.encoder is not self.features.encoder:
            memory = with_slots(self.ensemble.memory, self.features.next_review)
            self.ensemble = self.ensemble._replace(encoder=self.features.encoder, memory=memory)
        if start >= self._next_fit:
            self._refit(start)
        return min(stop, self._next_fit)

    def relabel(self, t: int, label: float, now: int) -> None:
        """The network and the trees find the new label in the memory. The logistic models keep the old."""
        memory, slot = self.ensemble.memory, t % WINDOW
        if now - t <= WINDOW:
            memory.counts[int(memory.labels[slot])] -= memory.inclusion[slot] > 0
            memory.label(slot, label, probability(memory.log_odds[slot, STACK]))

    def _refit(self, now: int) -> None:
        memory, cells, forests = self.ensemble.memory, self.ensemble.cells, self.ensemble.forests
        labels = int((memory.inclusion > 0).sum())
        if labels >= FIRST_FIT - 1:  # the last round's label is heard only when this round is classified
            usable = usable_columns(cells, memory.cells)
            forests = refitted(forests, memory, cells.is_category, usable)
        self.ensemble = self.ensemble._replace(
            forests=forests, residuals=residuals_in(forests.bagged, memory, now)
        )
        self.ensemble.walked[0] = -1
        self._next_fit = now + max(FIRST_FIT, min(now, WINDOW) // FIT_GROWTH)
