"""Orders that waste the least under a stock-out limit, a fill-rate limit or both."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from keepunder.errors import DataError, SettingError
from keepunder.limits import Limit
from keepunder.options import number, option, rate, whole
from keepunder.problems.base import Description
from keepunder.problems.bounds import Bounds, limit_on_misses

if TYPE_CHECKING:
    from keepunder.arrays import Floats
    from keepunder.engine.layout import Layout
    from keepunder.problems.base import Where
    from keepunder.problems.bounds.terms import Terms
    from keepunder.problems.record import Record


@dataclass(frozen=True, kw_only=True)
class Stock(Bounds):
    """Order as little as a stock-out limit, a fill-rate limit or both allow.

    The order is the quantity to have on hand for the round. The target must be demand: sales understate it
    on the days that stock ran out.
    """

    job = "stock"
    example = "demand.csv --target steak --stockouts 5% --known is_holiday --out orders.csv"
    objective = "pinball loss"
    headline = "left_over"

    stockouts: float | None = option(
        None, rate, "RATE", "the largest share of rounds that may run out", sweeps=True
    )
    fill_rate: float | None = option(None, rate, "RATE", "the least share of demand to be met", sweeps=True)
    cover: int = option(1, whole(1, 1000), "N", "order up to the demand of this round and the next N-1")
    pack_size: float | None = option(None, number(), "N", "order in multiples of this", sweeps=True)
    worst_case: float | None = option(
        None, number(), "V", "the largest demand in one row; with it, limits hold at every round"
    )

    def check(self) -> None:
        super().check()
        if not self.limits:
            raise SettingError("stock needs a limit: --stockouts 5%, --fill-rate 98%, or both")

    @property
    def limits(self) -> Sequence[Limit]:
        limits = []
        if self.stockouts:
            limits.append(limit_on_misses("stock-outs", self.stockouts))
        if self.fill_rate:
            limits.append(Limit("fill rate", round(1 - self.fill_rate, 15), mirror=1.0))
        return limits

    @property
    def span(self) -> int:
        return self.cover

    def prepare(self, targets: Floats, known: Floats, layout: Layout, carry: Floats, where: Where) -> Floats:
        if len(negative := (targets < 0.0).nonzero()[0]):
            row = int(negative[0])
            raise DataError(
                f"{where(row)}: the demand for {layout.targets[0]} is {targets[row, 0]:g}. "
                "Demand cannot be negative: write 0 for a return, or leave the cell empty."
            )
        return super().prepare(targets, known, layout, carry, where)

    def terms(self) -> Terms:
        """Under a stock-out limit, waste alone would be least by giving up on the busiest rounds."""
        import numpy as np

        from keepunder.problems.bounds.terms import Terms

        return Terms(
            sides=np.ones(1),
            slack_cost=self.stockouts or 1.0,
            short_cost=1 - self.stockouts if self.stockouts else 0.0,
            rates=np.array([limit.bound for limit in self.limits]),
            by_amount=np.array([limit.name == "fill rate" for limit in self.limits]),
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
        return Description(figures | ({"pinball_loss": record.mean_loss} if self.stockouts else {}), [line])
