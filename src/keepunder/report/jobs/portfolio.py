"""A portfolio on the page: wealth, drawdown and weights, never without what real trading would take away."""

import functools
from typing import Any, cast

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.limits import Measure
from keepunder.problems.portfolio import Portfolio
from keepunder.problems.portfolio.decisions import PATTERNS
from keepunder.problems.portfolio.rivals import LATE, TARGETED, paths
from keepunder.problems.portfolio.settings import LIMITS
from keepunder.problems.portfolio.terms import terms_of
from keepunder.report.blocks import (
    AMBER,
    BLUE,
    GREY,
    INK,
    PALETTE,
    Block,
    Cell,
    Section,
    Trace,
    spell,
    table_of,
)
from keepunder.report.presenter import MOST_DRAWN, Gain, Presenter, realised_cells
from keepunder.results.summary import largest_first

_MEANINGS = {
    "volatility": "This is the standard deviation of one period's return, after fees.",
    "drawdown": "This is the deepest fall of wealth from a peak, after fees.",
    "turnover": "This is the share of wealth that is bought or sold in an average period.",
    "tracking error": "This is the standard deviation of one period's return less the benchmark's.",
}
_COLOURS = {"keepunder": BLUE, LATE: AMBER, "equal weights": INK}


class PortfolioPresenter(Presenter):
    @property
    def problem(self) -> Portfolio:
        return cast(Portfolio, self.record.problem)

    @functools.cached_property
    def _figures(self) -> dict[str, Any]:
        return self.problem.describe(self.record).figures

    def figures(self) -> dict[str, Cell]:
        own = self._figures
        return {
            "Log growth a year": _rate(own["growth"]),
            "Sharpe ratio": Cell(round(own["sharpe"], 2)),
            "Wealth": Cell(own["wealth"]),
            "Wealth, a period late": Cell(own["beside"][LATE]["wealth"]),
            "Break-even fee": _rate(own["break_even_fee"], 5),
            "Deepest fall": _rate(own["drawdown"]),
        }

    def result(self) -> list[str]:
        own, charged = self._figures, terms_of(self.problem, self.record.layout).fees
        fees = " to ".join(spell(fee, True) for fee in sorted({charged.min(), charged.max()}))
        fees = f"after fees of {fees}" if charged.any() else "with no fee charged"
        return [
            f"A wealth of 1 became {spell(own['wealth'])}, {fees}. Its deepest fall from a peak was "
            f"{own['drawdown']:.1%}. {self._warning()}"
        ]

    def caveats(self) -> list[str]:
        return [
            "Wealth starts at 1, and assumes trades at the very prices that informed them. A period late, "
            "the same weights are traded one period after that. At the break-even fee, "
            "they would only match cash."
        ]

    def meaning(self, limit: int) -> str:
        if (stated := self.problem.limits[limit]).measure == Measure.CVAR:
            return f"This is the average loss in the worst {spell(stated.tail, True)} of periods, after fees."
        return _MEANINGS[stated.name]

    def gain(self) -> Gain:
        yearly = self._figures["periods_a_year"] if len(self.rounds) else np.nan
        return Gain("more growth a year", yearly, percent=True)

    def baselines(self) -> list[Block]:
        problem, lines = self.problem, []
        heads = {
            "cvar": f"CVaR({100 * problem.cvar_level:g}%)",
            "volatility": "Volatility",
            "drawdown": "Deepest fall",
            "turnover": "Traded a period",
        }
        for name, each in {"keepunder": self._figures, **self._figures["beside"]}.items():
            line = {"Rule": Cell(_named(name)), "Log growth a year": _rate(each["growth"])}
            line |= {"Wealth": Cell(each["wealth"]), "Sharpe ratio": Cell(round(each["sharpe"], 2))}
            for key, head in heads.items():
                over = each[key] > (getattr(problem, key) or np.inf) * (1 + 1e-9)
                line[head] = _rate(each[key], 4)._replace(tone="bad" if over else "")
            lines.append(line)
        note = "All pay the same fees, and none uses hindsight."
        if problem.limits:
            note += " A figure in red breaks its limit."
        if problem.limits and (problem.per or problem.every):
            limited = [key for key in LIMITS if getattr(problem, key)]
            for key, cell in zip(limited, realised_cells(self.record).values(), strict=True):
                lines[0] |= {heads[key]: cell} if key in heads else {}
            note += (
                " keepunder's limited figures are its worst group's or period's, and the others' the run's."
            )
        return [table_of(lines), f"{note} {self._warning()}"]

    def picture(self) -> Section:
        wealth, falls = [], []
        for name, path in reversed(paths(self.problem, self.record).items()):
            logs = np.minimum(path.log_wealth(), 700.0)  # or exp would overflow
            trace = Trace(_named(name), self.rounds, np.exp(logs), _COLOURS.get(name, GREY))
            wealth.append(trace if name == "keepunder" else trace._replace(style="thin"))
            if name in ("keepunder", "equal weights"):
                peaks = np.maximum.accumulate(np.maximum(logs, 0))
                falls.append(wealth[-1]._replace(y=np.expm1(logs - peaks)))
        blocks: list[Block] = [
            self.chart("Wealth, from a start of 1 (log scale)", wealth, log=True, height=320),
            f"Trading at the very prices that informed a decision flatters any strategy. {self._warning()}",
            self.chart("Drawdown: the fall from the last peak", falls, percent=True, height=220),
            self.chart("Weights, averaged over short stretches", self._weights(), percent=True),
        ]
        return Section("Wealth, drawdown and weights", blocks)

    def decision_cells(self, decision: dict[str, float]) -> dict[str, Cell]:
        if len(decision) > MOST_DRAWN:
            decision = largest_first(decision)
        return {name: _rate(weight, 4) for name, weight in decision.items()}

    def followed(self, t: int, rows: Ints) -> dict[str, Floats]:
        returns = list(super().followed(t, rows).items())
        order = np.argsort(-np.abs(self.record.journal.wanted[t, : len(returns)]), kind="stable")
        return dict(returns[asset] for asset in order)

    def spell_followed(self, value: float) -> str:
        return spell(value) if np.isnan(value) else f"{value:+.2%}"

    def grounds(self, t: int) -> str:
        if not self.problem.approach.steers:
            return (
                "Each expert proposed the portfolio that would have grown best on the returns of its moments."
            )
        return (
            f"These experts trade on patterns, and had earned {self.record.journal.wanted[t, PATTERNS]:.0%} "
            "of the decision. The rest is the core: equal weights, inverse volatility, minimum variance and "
            "momentum, sized by trend and risk. The moments below give the experts' risks, and a regression "
            "on all the samples' means and on other signals gives their expected returns."
        )

    def _warning(self) -> str:
        fee, late = self._figures["break_even_fee"], self._figures["beside"][LATE]["wealth"]
        start = f"Traded a period late, the same weights end at {spell(late)}."
        if fee:
            return f"{start} At a fee of {_rate(fee, 5)} they would only match cash."
        return f"{start} Even with no fee, cash did better."

    def _weights(self) -> list[Trace]:
        """Short positions cannot be stacked, so with those each weight is a line."""
        columns = self.problem.columns(self.record.layout, self.decisions)
        cash = columns.pop("cash")
        ranked = sorted(columns.items(), key=lambda each: -np.abs(each[1]).mean())
        if len(ranked) > MOST_DRAWN:
            rest = ranked[MOST_DRAWN - 1 :]
            ranked[MOST_DRAWN - 1 :] = [(f"{len(rest):,} others", sum(weights for _, weights in rest))]
        traces = [
            Trace(name, self.rounds, weights, colour, "stack")
            for (name, weights), colour in zip(ranked, PALETTE, strict=False)
        ]
        if self.problem.short:
            return [trace._replace(style="thin") for trace in traces]
        return [*traces, Trace("cash", self.rounds, np.maximum(cash, 0), "#dde2e8", "stack")]


def _rate(value: float, decimals: int = 3) -> Cell:
    return Cell(round(value, decimals), percent=True)


def _named(strategy: str) -> str:
    return {LATE: f"keepunder, {LATE}", TARGETED: f"equal weights, {TARGETED}"}.get(strategy, strategy)
