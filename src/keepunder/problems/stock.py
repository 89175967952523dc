"""Orders that waste the least under a stock-out limit, a fill-rate limit or both."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from keepunder.errors import SettingError
from keepunder.options import number, option, whole
from keepunder.problems.base import Description
from keepunder.problems.bounds import Bounds
from keepunder.problems.selling import Selling

if TYPE_CHECKING:
    from keepunder.arrays import Floats
    from keepunder.engine.journal import Journal
    from keepunder.engine.layout import Layout
    from keepunder.learning.censoring import Shelves
    from keepunder.problems.bounds.terms import Terms
    from keepunder.problems.record import Record


@dataclass(frozen=True, kw_only=True)
class Stock(Selling, Bounds):
    """Order as little as a stock-out limit, a fill-rate limit or both allow.

    The order is the quantity to have on hand for the round. Nothing is carried over: for that, and for a lead
    time, there is replenish.
    """

    job = "stock"
    example = "demand.csv --target steak --stockouts 5% --known is_holiday --out orders.csv"
    objective = "pinball loss"
    headline = "left_over"

    cover: int = option(1, whole(1, 1000), "N", "order up to the demand of this round and the next N-1")
    worst_case: float | None = option(
        None, number(), "V", "the largest demand in one row; with it, limits hold at every round"
    )

    def check(self) -> None:
        super().check()
        if not self.limits:
            raise SettingError("stock needs a limit: --stockouts 5%, --fill-rate 98%, or both")

    @property
    def span(self) -> int:
        return self.cover

    def stocks(self, journal: Journal) -> Floats:
        return journal.decisions[:, 0]

    def shelves(self, journal: Journal) -> Shelves:
        from keepunder.learning.censoring import Shelves
        from keepunder.problems.bounds.context import CENTRE, SCALE, WHOLE

        context = journal.context
        forecasts = context[:, CENTRE], context[:, SCALE], context[:, WHOLE]
        return Shelves(
            self.stocks(journal),
            *forecasts,
            self.pack_size or 0.0,
            self.cover,
            self.worst_case or math.inf,
        )

    def terms(self) -> Terms:
        """Under a stock-out limit, waste alone would be least by giving up on the busiest rounds."""
        import numpy as np

        from keepunder.problems.bounds.terms import Terms

        return Terms(
            sides=np.ones(1),
            slack_cost=self.stockouts or 1.0,
            short_cost=1 - self.stockouts if self.stockouts else 0.0,
            rates=self.rates,
            by_amount=self.by_amount,
            is_order=True,
            pack=self.pack_size or 0.0,
            worst_case=(self.worst_case or math.nan) * self.cover,
        )

    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        return {"order": decisions[:, 0]}

    def describe(self, record: Record) -> Description:
        orders, demands = (
            record.journal.decisions[record.scored, 0],
            record.history.outcomes[record.scored, 0],
        )
        figures = {
            "order": float(orders.mean()),
            "demand": float(demands.mean()),
            "left_over": float((orders - demands).clip(min=0).mean()),
            "short": float((demands - orders).clip(min=0).mean()),
        }
        line = "Mean " + ", ".join(f"{name.replace('_', ' ')} {value:.5g}" for name, value in figures.items())
        lines = [line, *self.remarks_on_sales(record)]
        if self.cover > 1:
            lines.append(
                f"The order is a level to cover {self.cover} rounds, not a quantity to buy: "
                "take off what is on hand and on its way, or use replenish"
            )
        return Description(figures | ({"pinball_loss": record.mean_loss} if self.stockouts else {}), lines)
