"""What intervals and stock share: each decision is a bound, or two, that the outcome should seldom pass."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from keepunder.errors import SettingError
from keepunder.limits import Limit
from keepunder.options import flag_of
from keepunder.problems.base import Problem, Where

if TYPE_CHECKING:
    from keepunder.arrays import Flags, Floats
    from keepunder.engine.layout import Layout
    from keepunder.engine.parts import Rules, Scout
    from keepunder.problems.bounds.terms import Terms
    from keepunder.problems.record import Record

MEMORY = 2048  # past errors that the experts choose from: they give a 1% quantile twenty errors to rest on
LEAST = 1e-150  # a smaller outcome counts as zero: as a unit for those that follow, it would overflow


def limit_on_misses(name: str, rate: float, mirror: float | None = None) -> Limit:
    """Its price's base moves slowly until three misses were to be expected."""
    return Limit(name, rate, spread=math.sqrt(rate * (1 - rate)), settling=3 / rate, mirror=mirror)


@dataclass(frozen=True, kw_only=True)
class Bounds(Problem):
    names_series = True

    @abstractmethod
    def terms(self) -> Terms: ...

    def check(self) -> None:
        for name in ("matcher", "windows", "resolutions"):
            if getattr(self, name) and not self.approach.saddles:
                raise SettingError(f"for {self.job}, {flag_of(name)} applies only to --method mha")

    def prepare(self, targets: Floats, known: Floats, layout: Layout, carry: Floats, where: Where) -> Floats:
        return targets * (abs(targets) >= LEAST)

    @property
    def pools(self) -> bool:
        return self.approach.steers

    def is_pooled(self, layout: Layout) -> bool:
        """Whether the global model forecasts. One step of one series is left to its own forecaster alone."""
        return self.pools and (layout.panel or self.has_steps)

    def scout(self, layout: Layout) -> Scout:
        from keepunder.problems.bounds.scout import ErrorScout, PatternScout

        if self.is_pooled(layout):
            from keepunder.problems.bounds.pooled import PooledScout

            return PooledScout(layout, self.steps, self.span, None if self.wait else self.delay, self.memory)
        if self.approach.steers:
            return ErrorScout(layout, self.memory or MEMORY)
        from keepunder.matchers.presets import asked_matcher

        matcher = asked_matcher(self, coordinates=1, most=MEMORY)
        assert matcher is not None
        return PatternScout(layout, matcher)

    def rules(self, layout: Layout, scout: Scout) -> Rules:
        from keepunder.problems.bounds.quantiles import Quantiles
        from keepunder.problems.bounds.rules import BoundRules

        terms = self.terms()
        if self.is_pooled(layout):
            from keepunder.problems.bounds.pooled import Fans

            return BoundRules(terms, Fans(Quantiles(terms)))
        if self.approach.steers:
            return BoundRules(terms, Quantiles(terms))
        from keepunder.problems.bounds.saddles import new_saddles

        return BoundRules(terms, new_saddles(terms, len(scout.experts)))

    def shown_context(self, layout: Layout) -> int | None:
        from keepunder.problems.bounds.context import SCALE

        return SCALE + 1 if self.is_pooled(layout) else None

    def variables(self, layout: Layout) -> int:
        return len(self.terms().sides) + self.has_steps  # a horizon has a median too

    def shortfalls(self, record: Record) -> Floats:
        """How far each scored outcome passed its bounds."""
        sides = self.terms().sides
        gaps = record.history.outcomes[record.scored] - record.journal.decisions[record.scored, : len(sides)]
        return (sides * gaps).clip(min=0).sum(axis=1)

    def beyond_worst_case(self, record: Record, worst: float) -> Flags:
        from keepunder.problems.bounds.context import CENTRE

        values = (record.history.outcomes if record.step else record.history.values)[: record.rounds, :1]
        centres = record.journal.context[: record.rounds, [CENTRE]]
        return (values if self.terms().is_order else abs(values - centres)) > worst

    def price_unit(self, record: Record, limit: int) -> Floats:
        """A miss is priced by its shortfall, or with `mha` against a loss in scales of the error."""
        from keepunder.problems.bounds.context import SCALE

        sizes = (
            record.journal.context[record.scored, SCALE] if self.approach.saddles else self.shortfalls(record)
        )
        usual = 1.0 if self.terms().by_amount[limit] or not sizes.any() else sizes[sizes > 0].mean()
        return super().price_unit(record, limit) * usual
