"""What stock and replenish share: limits on service, and rows that may be sales from an empty shelf."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from keepunder.errors import DataError, SettingError
from keepunder.limits import Limit
from keepunder.options import number, option, rate, text
from keepunder.problems.base import Problem, Where
from keepunder.problems.bounds import limit_on_misses

if TYPE_CHECKING:
    from keepunder.arrays import Flags, Floats
    from keepunder.engine.journal import Journal
    from keepunder.engine.layout import Layout
    from keepunder.learning.censoring import Shelves
    from keepunder.problems.record import Record


@dataclass(frozen=True, kw_only=True)
class Selling(Problem):
    names_series = True

    stockouts: float | None = option(
        None, rate, "RATE", "the largest share of rounds that may run out", sweeps=True
    )
    fill_rate: float | None = option(None, rate, "RATE", "the least share of demand to be met", sweeps=True)
    pack_size: float | None = option(None, number(), "N", "order in multiples of this", sweeps=True)
    in_stock: str | None = option(
        None, text, "COL", "a column that is false where stock ran out, so that demand was at least the sales"
    )

    def check(self) -> None:
        super().check()
        if self.in_stock and self.sum:
            raise SettingError(
                "--in-stock marks whole rounds, so it cannot go with --sum. Add the rows up first."
            )

    @property
    def limits(self) -> Sequence[Limit]:
        limits = []
        if self.stockouts:
            limits.append(limit_on_misses("stock-outs", self.stockouts))
        if self.fill_rate:
            limits.append(Limit("fill rate", round(1 - self.fill_rate, 15), mirror=1.0))
        return limits

    @property
    def rates(self) -> Floats:
        import numpy as np

        return np.array([limit.bound for limit in self.limits], float)

    @property
    def by_amount(self) -> Flags:
        """For each limit, whether it is on the share of demand that is lost, and not of rounds."""
        import numpy as np

        return np.array([limit.name == "fill rate" for limit in self.limits], bool)

    @property
    def counts_sales(self) -> bool:
        return True

    @property
    def carried(self) -> Sequence[str]:
        """Known columns whose last value holds until there is another, so a round to come needs no row."""
        return ()

    @property
    def position_columns(self) -> tuple[str, ...]:
        """The cells of a real position, if it takes one."""
        return ()

    def prepare(self, targets: Floats, known: Floats, layout: Layout, carry: Floats, where: Where) -> Floats:
        if len(negative := (targets < 0.0).nonzero()[0]):
            row = int(negative[0])
            raise DataError(
                f"{where(row)}: the demand for {layout.targets[0]} is {targets[row, 0]:g}. "
                "Demand cannot be negative: write 0 for a return, or leave the cell empty."
            )
        return super().prepare(targets, known, layout, carry, where)

    @abstractmethod
    def shelves(self, journal: Journal) -> Shelves:
        """What each round had to sell, and what it expected."""

    def stocks(self, journal: Journal) -> Floats:
        return self.shelves(journal).stocks

    def sold_out(self, layout: Layout, values: Floats, known: Floats) -> Flags:
        """The rows which say that their shelf was empty. The column of `in_stock` is the last past one."""
        return (values[:, -1] < 1) & (values[:, 0] >= 0) if self.in_stock else values[:, 0] < 0

    def remarks_on_sales(self, record: Record) -> list[str]:
        floors = record.history.floors[record.scored]
        if not (count := int((floors >= 0).sum())):
            return []
        return [f"{count:,} rounds were sold out, so their demand, and all that rests on it, is estimated"]
