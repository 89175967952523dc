"""A limit's price in the user's terms: what a small, round step of the limit would buy."""

import math

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.report.blocks import Cell, spell
from keepunder.report.presenter import Presenter

NEGLIGIBLE = 1e-4  # of the mean loss


class Price:
    def __init__(self, presenter: Presenter, limit: int) -> None:
        self.gain = presenter.gain()
        self._record, self._index = presenter.record, limit
        self._limit = presenter.record.problem.limits[limit]
        bound = abs(self._limit.bound)
        self._step = 10.0 ** math.floor(math.log10(bound / 5) + 1e-9) if bound else 1.0
        units = self._record.problem.price_unit(self._record, limit)
        self._factors = units * self._step * self.gain.factor  # for each group

    def at(self, rounds: Ints) -> Floats:
        record = self._record
        return record.journal.prices[rounds, self._index] * self._factors[record.history.groups[rounds]]

    @property
    def loosening(self) -> str:
        limit = self._limit
        old, new = (spell(limit.as_stated(limit.bound + step), limit.percent) for step in (0, self._step))
        return f"loosening it from {old} to {new}"

    def cell(self, t: int) -> Cell:
        """To two digits, since it is an estimate."""
        return Cell(float(f"{self.at(np.array([t]))[0]:.2g}"), self.gain.percent)

    def worth(self, t: int) -> str:
        cell = self.cell(t)
        if float(cell.value) < NEGLIGIBLE * abs(self._record.mean_loss) * self.gain.factor:
            return "next to nothing"
        losses = self._record.audit.losses[self._record.scored]
        if len(losses) and float(cell.value) > np.abs(losses).mean() * self.gain.factor:
            return "more than it can put a figure on"  # the slope is too steep for such a step
        return f"about {cell} {self.gain.name}"
