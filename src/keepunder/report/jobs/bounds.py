"""Intervals and orders on the page, beside the rolling quantiles that one would try first."""

import functools
from typing import cast

import numpy as np
import pandas as pd

from keepunder.arrays import Floats, Ints
from keepunder.clock import DAY
from keepunder.problems.bounds import Bounds
from keepunder.problems.bounds.context import CENTRE, SCALE
from keepunder.problems.bounds.terms import Terms
from keepunder.report.blocks import BLUE, INK, RED, Block, Cell, Chart, Section, Table, Trace, spell, table_of
from keepunder.report.moments import MOST_DATED, by_date
from keepunder.report.presenter import Gain, Presenter, realised_cells

WINDOW, LEAST = 200, 20  # rounds behind a rolling quantile
CLOSE_UP = 120  # rounds
LEAD_UP = 5  # horizons of the past that a fan chart shows
PALE_BLUE = "#5b9be0"


class BoundsPresenter(Presenter):
    title: str
    outcome_name: str
    miss_name: str
    misses_title: str

    @functools.cached_property
    def terms(self) -> Terms:
        return cast(Bounds, self.record.problem).terms()

    @property
    def loss_name(self) -> str:
        if len(self.terms.sides) == 2:
            return "Winkler score"
        return "pinball loss" if self.terms.short_cost else "left over"

    @functools.cached_property
    def outcomes(self) -> Floats:
        return self.record.history.outcomes[self.rounds, 0]

    @functools.cached_property
    def shortfalls(self) -> Floats:
        return cast(Bounds, self.record.problem).shortfalls(self.record)

    def gain(self) -> Gain:
        return Gain(f"off the mean {self.loss_name}")

    def rivals(self) -> dict[str, Floats]:
        record = self.record
        values = pd.Series(record.history.outcomes[: record.rounds, 0])
        wait = record.problem.delay + record.problem.span  # the age of the newest outcome that is known
        bases = {
            f"Quantile of the last {WINDOW} rounds": 0.0,
            "Last value, plus a margin": values.shift(wait),
        }
        if season := self._season():
            lag = -(-wait // season) * season
            bases[f"Value {lag:,} rounds before, plus a margin"] = values.shift(lag)
        rivals = {}
        for name, base in bases.items():
            errors = (values - base).shift(wait).rolling(WINDOW, LEAST)
            bounds = np.column_stack([(base + errors.quantile(level)).ffill() for level in self._levels()])
            if 2 * np.isnan(bounds[self.rounds, 0]).sum() < len(self.rounds):
                rivals[name] = bounds
        rivals["Best fixed choice (hindsight)"] = self._fixed(np.sort(self.outcomes))
        if record.step:  # their medians count for nothing
            return {name: each[..., [*range(len(self.terms.sides)), 0]] for name, each in rivals.items()}
        if not self.terms.is_order:
            return rivals
        pack = self.terms.pack
        return {
            name: (np.ceil(each / pack) * pack if pack else each).clip(min=0) for name, each in rivals.items()
        }

    def picture(self) -> Section:
        blocks: list[Block] = [self.chart("The whole run", self._traces(slice(None)), height=320)]
        if len(self.rounds) > 2 * CLOSE_UP:
            blocks.append(self.chart(f"The last {CLOSE_UP} rounds", self._traces(slice(-CLOSE_UP, None))))
        return Section(self.title, blocks)

    def misses(self) -> list[Block]:
        missed = np.flatnonzero(self.shortfalls > 0)
        last = missed[-MOST_DATED:]
        columns = {self.outcome_name: self.outcomes[last], "missed by": self.shortfalls[last]}
        columns |= self.record.problem.columns(self.record.layout, self.decisions[last])
        cells = {name.capitalize(): [*map(Cell, column.tolist())] for name, column in columns.items()}
        return by_date(self.record, self.misses_title, self.rounds[missed], cells)

    def followed(self, t: int, rows: Ints) -> dict[str, Floats]:
        context, outcomes = self.record.journal.context, self.record.history.outcomes[rows, 0]
        errors = outcomes - context[rows, CENTRE]
        return {
            self.outcome_name: outcomes,
            "forecast": context[rows, CENTRE],
            "error": errors,
            "would mean now": context[t, CENTRE] + context[t, SCALE] * errors / context[rows, SCALE],
        }

    def grounds(self, t: int) -> str:
        centre, scale = self.record.journal.context[t, [CENTRE, SCALE]]
        if self.record.source and cast(Bounds, self.record.problem).is_pooled(self.record.source.layout):
            return (
                f"The forecast was {centre:,.6g}, with a usual error of {spell(scale)}. It "
                "blends a network that learns from every series with plain rules on this one."
            )
        return (
            f"The decision rests first on fitted forecasters, which expected {centre:,.6g} with a usual "
            f"error of {spell(scale)}. The moments only set the margin around that: their errors are "
            "rescaled to this round's, and each expert takes a quantile."
        )

    def _traces(self, part: slice) -> list[Trace]:
        rounds, outcomes, bounds = self.rounds[part], self.outcomes[part], self.decisions[part]
        name, *upper = (
            each for each in self.record.problem.columns(self.record.layout, bounds) if each != "median"
        )
        missed = self.shortfalls[part] > 0
        if upper:
            traces = [
                Trace("lower", rounds, bounds[:, 0], BLUE, "edge"),
                Trace("interval", rounds, bounds[:, 1], BLUE, "band"),
            ]
        else:
            is_dense = len(rounds) > 2 * CLOSE_UP
            traces = [Trace(name, rounds, bounds[:, 0], PALE_BLUE, "thin" if is_dense else "line")]
        return [
            *traces,
            Trace(self.outcome_name, rounds, outcomes, INK, "thin"),
            Trace(f"{self.miss_name} ({missed.sum():,})", rounds[missed], outcomes[missed], RED, "dots"),
        ]

    def _levels(self) -> Floats:
        """The quantile for each side that would just keep the first limit, were it one on misses."""
        sides = self.terms.sides
        return 0.5 + sides * (0.5 - self.terms.rates[0] / len(sides))

    def _fixed(self, outcomes: Floats) -> Floats:
        """The tightest constant bounds that keep every limit on some rising outcomes, groups aside."""
        terms = self.terms
        bounds = np.full(len(terms.sides), -np.inf)
        for rate, by_amount in zip(terms.rates, terms.by_amount, strict=True):
            if by_amount:
                # The demand that would be met, were each outcome in turn the order.
                met = outcomes.cumsum() + outcomes * np.arange(len(outcomes))[::-1]
                needed = np.interp((1 - rate) * met[-1], np.r_[0, met], np.r_[0, outcomes])
            else:
                passing = int(rate / len(terms.sides) * len(outcomes))
                needed = np.where(terms.sides > 0, outcomes[-1 - passing], -outcomes[passing])
            bounds = np.maximum(bounds, needed)
        return terms.sides * bounds

    def _season(self) -> int | None:
        """The first that was stated, or else a week of days, or a day of shorter steps."""
        if self.record.layout.seasons:
            return self.record.layout.seasons[0]
        steps = np.diff(self.record.history.times[: self.record.rounds])
        step = np.median(steps) if len(steps) else np.nan
        if step == DAY:
            return len(np.unique(self.record.history.times[self.rounds] // DAY % 7))
        return round(DAY / step) if 0 < step <= DAY / 2 else None


class IntervalPresenter(BoundsPresenter):
    title, outcome_name, miss_name = "The band around the series", "outcome", "outside"
    misses_title = "Outcomes that fell outside"
    baseline_note = (
        "A lower score is better: it charges for slack, and much more for each miss by its size. "
        "A margin is a quantile of the rule's own recent errors."
    )

    def figures(self) -> dict[str, Cell]:
        figures = {f"Mean {self.loss_name}": Cell(self.record.mean_loss)}
        if len(self.terms.sides) == 2:
            figures["Mean width"] = Cell(float(np.diff(self.decisions[:, :2]).mean()))
        return figures

    def picture(self) -> Section:
        section = super().picture()
        if not self.record.ahead:
            return section
        return section._replace(
            blocks=[self._fan(), self._by_step(), "The rest is of the first step.", *section.blocks]
        )

    def _fan(self) -> Chart:
        """The last forecast over its whole horizon, after the rounds that led up to it."""
        record, last = self.record, self.record.decided[-1]
        steps = np.array([step.journal.decisions[last] for step in (record, *record.ahead)])
        past, ahead = np.arange(max(last - LEAD_UP * len(steps), 0), last), last + np.arange(len(steps))
        columns = record.problem.columns(record.layout, steps)
        median = columns["median"]
        traces = [
            Trace("lower", ahead, columns.get("lower", median), BLUE, "edge"),
            Trace("interval", ahead, columns.get("upper", median), BLUE, "band"),
            Trace("median", ahead, median, BLUE),
            Trace(self.outcome_name, past, record.history.outcomes[past, 0], INK, "thin"),
        ]
        times = np.concatenate((record.history.times[: record.rounds], record.later))
        is_dated = (np.diff(times[past[:1].sum() :]) > 0).all()
        return Chart(f"The next {len(steps)} rounds", traces, times if is_dated else None, height=320)

    def _by_step(self) -> Table:
        steps = [step for step in (self.record, *self.record.ahead) if len(step.scored)]
        return table_of(
            [
                {"Step": Cell(step.step or 1), **type(self)(step).figures(), **realised_cells(step)}
                for step in steps
            ]
        )

    def result(self) -> list[str]:
        inside = f"{(self.shortfalls == 0).sum():,} of {len(self.rounds):,} outcomes fell inside"
        if width := self.figures().get("Mean width"):
            return [f"{inside} their interval, which was {width} wide on average."]
        return [f"{inside} their bound."]

    def meaning(self, limit: int) -> str:
        return "This is the share of outcomes that fell inside the bounds given beforehand."


class StockPresenter(BoundsPresenter):
    title, outcome_name, miss_name = "Orders against demand", "demand", "ran out"
    misses_title = "Stock-outs"
    baseline_note = (
        "Less left over and less short are better. A margin is a quantile of the rule's own recent errors."
    )

    def figures(self) -> dict[str, Cell]:
        own = self.record.problem.describe(self.record).figures
        figures = {"Mean left over": Cell(own["left_over"]), "Mean short": Cell(own["short"])}
        return figures | {f"Mean {self.loss_name}": Cell(self.record.mean_loss)}

    def result(self) -> list[str]:
        figures = self.record.problem.describe(self.record).figures
        own = {name: spell(value) for name, value in figures.items()}
        return [
            f"The average order was {own['order']}, against a demand of {own['demand']}. "
            f"That left {own['left_over']} over and {own['short']} short. "
            f"Stock ran out in {(self.shortfalls > 0).sum():,} of {len(self.rounds):,} rounds."
        ]

    def meaning(self, limit: int) -> str:
        if self.terms.by_amount[limit]:
            return "This is the share of all demand that was met from stock."
        return "This is the share of rounds in which demand was more than the order."
