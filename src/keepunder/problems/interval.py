"""Prediction intervals that keep their coverage."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from keepunder.errors import SettingError
from keepunder.limits import Limit
from keepunder.options import number, one_of, option, rate, whole
from keepunder.problems.base import Description
from keepunder.problems.bounds import Bounds, limit_on_misses

if TYPE_CHECKING:
    from keepunder.arrays import Floats
    from keepunder.engine.layout import Layout
    from keepunder.problems.bounds.terms import Terms
    from keepunder.problems.record import Record

LONGEST_HORIZON = 1000
SIDES = {"both": {"lower": -1.0, "upper": 1.0}, "upper": {"upper": 1.0}, "lower": {"lower": -1.0}}


@dataclass(frozen=True, kw_only=True)
class Interval(Bounds):
    """Give the tightest prediction intervals that keep their coverage.

    They are scored by the Winkler score, or on one side by the pinball loss, so the rounds that are hard to
    forecast are not given up.

    Args:
        coverage: The least share of outcomes inside, as 0.9 or "90%", which is the default.
        side: Which bounds to give: "both", "upper" or "lower".
        horizon: How many rounds ahead to bound, each with a median.
        worst_case: The largest error of a forecast. With it, coverage holds at every round.
    """

    job = "interval"
    example = "weather.csv --target temp_max --coverage 90% --out intervals.csv"
    objective = "Winkler score"
    headline = "width"

    coverage: float = option(
        0.9, rate, "RATE", "the least share of outcomes inside (default: 90%)", sweeps=True
    )
    side: str = option("both", one_of(*SIDES), "SIDE", "both (the default), upper or lower")
    horizon: int | None = option(
        None, whole(1, LONGEST_HORIZON), "H", "bound each of this many rounds ahead, and give a median"
    )
    worst_case: float | None = option(
        None, number(), "V", "the largest error of a forecast; with it, coverage holds at every round"
    )

    def check(self) -> None:
        super().check()
        if self.horizon and not self.pools:
            raise SettingError(f"--horizon does not apply to --method {self.method}")

    @property
    def has_steps(self) -> bool:
        return self.horizon is not None

    @property
    def steps(self) -> int:
        return self.horizon or 1

    @property
    def miss_rate(self) -> float:
        return round(1 - self.coverage, 15)

    @property
    def limits(self) -> Sequence[Limit]:
        return [limit_on_misses("coverage", self.miss_rate, mirror=1.0)]

    def terms(self) -> Terms:
        import numpy as np

        from keepunder.problems.bounds.terms import Terms

        sides = np.array(list(SIDES[self.side].values()))
        tail = self.miss_rate / len(sides)
        unit = 1 / tail if self.side == "both" else 1.0
        return Terms(
            sides=sides,
            slack_cost=unit * tail,
            short_cost=unit * (1 - tail),
            rates=np.array([self.miss_rate]),
            by_amount=np.array([False]),
            is_order=False,
            pack=0.0,
            worst_case=self.worst_case or math.nan,
        )

    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        columns = {name: decisions[:, i] for i, name in enumerate(SIDES[self.side])}
        if self.horizon:
            columns["median"] = decisions[:, -1].clip(
                columns.get("lower", -math.inf), columns.get("upper", math.inf)
            )
        return {name: columns[name] for name in ("lower", "median", "upper") if name in columns}

    def describe(self, record: Record) -> Description:
        loss = record.mean_loss
        if self.side != "both":
            return Description({"pinball_loss": loss}, [f"Mean pinball loss {loss:.5g}"])
        lower, upper = record.journal.decisions[record.scored, :2].T
        width = float((upper - lower).mean())
        return Description(
            {"winkler_score": loss, "width": width}, [f"Mean width {width:.5g}, Winkler score {loss:.5g}"]
        )
