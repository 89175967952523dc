"""Grow a portfolio as fast as its risk limits allow."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from keepunder.errors import SettingError
from keepunder.limits import Limit, Measure
from keepunder.options import names, number, one_of, option, rate, switch, text
from keepunder.problems.base import LABELS, Description, Problem, Where, clear_of

if TYPE_CHECKING:
    from keepunder.arrays import Flags, Floats
    from keepunder.engine.layout import Layout
    from keepunder.engine.parts import Mixer, Rules, Scout
    from keepunder.problems.record import Record
    from keepunder.tables import Table

PRESETS = ("bnn", "bk", "bh", "corn")
SLACK_PRICE = 0.1  # any lower, and the logarithm's own dislike of risk outweighs it
_fraction = number(0, 0.5, closed=True)


@dataclass(frozen=True, kw_only=True)
class Portfolio(Problem):
    """Grow a portfolio as fast as its risk limits allow.

    Limits and rates are per period, and risk is measured on returns net of fees. An empty cell is an asset
    that did not trade.
    """

    job = "portfolio"
    example = "prices.csv --cvar 2% --fee 0.1% --out weights.csv"
    objective = "negative log growth"
    headline = "growth"
    methods = ("auto", "mha", *PRESETS)
    separate_targets = False
    pivots = True
    unused = ("known", "past", "forecast", "season")

    cvar: float | None = option(
        None, rate, "RATE", "the most that the worst periods may lose on average", sweeps=True
    )
    cvar_level: float = option(0.95, rate, "RATE", "with 95%, the default, the worst periods are 5% of all")
    volatility: float | None = option(
        None, rate, "RATE", "the largest standard deviation of returns", sweeps=True
    )
    fee: float = option(0.0, _fraction, "RATE", "the cost of each unit bought or sold", sweeps=True)
    input: str = option(
        "prices",
        one_of("prices", "returns", "relatives"),
        "KIND",
        "prices (the default), returns or relatives",
    )
    cash: bool = switch(True, "stay fully invested")
    max_weight: float | None = option(None, number(), "W", "the largest weight of any asset, long or short")
    leverage: float = option(1.0, number(0, 100), "L", "the largest sum of absolute weights (default: 1)")
    short: bool = switch(False, "allow short positions")
    rate: float = option(
        0.0, _fraction, "RATE", "the interest that cash earns, and borrowing costs, each period"
    )
    target: Sequence[str] = option((), names, "COLS", "the assets (default: every column of numbers)")
    worst_case: float | None = option(
        None,
        number(),
        "RATE",
        "the largest move of a price in one period; with it, limits hold at every round",
    )
    method: str = option(
        "auto", text, "NAME", "auto (the default), mha, or a classic strategy: bnn, bk, bh, corn"
    )

    def check(self) -> None:
        if not self.cash and (self.short or self.leverage != 1 or self.worst_case):
            raise SettingError("--short, --leverage and --worst-case all need cash: leave out --no-cash")
        if self.volatility and self.rate > self.volatility / 2:
            raise SettingError("--rate is per period, and must be less than half of --volatility")
        if self.matcher and self.method in PRESETS:
            raise SettingError(f"--matcher does not apply to --method {self.method}, which has its own")
        if self.cvar_level < 0.5:
            raise SettingError("--cvar-level must be at least 50%: for the worst 5% of periods, write 95%")

    @property
    def limits(self) -> Sequence[Limit]:
        limits, tail = [], self.tail
        if self.cvar:
            name = f"CVaR({100 * self.cvar_level:g}%)"
            spread = 0.4 * self.cvar / tail**0.5  # a loss in the tail passes its threshold by about 40%
            limits.append(Limit(name, self.cvar, Measure.CVAR, tail, spread, SLACK_PRICE))
        if bound := self.volatility:
            limits.append(
                Limit("volatility", bound, Measure.DEVIATION, spread=bound**2, slack_price=SLACK_PRICE)
            )
        return limits

    @property
    def has_safe_decision(self) -> bool:
        return self.cash

    @property
    def heeds_fees(self) -> bool:
        """The classic strategies pay them too, but were published blind to them."""
        return self.fee > 0 and self.method not in PRESETS

    @property
    def tail(self) -> float:
        return round(1 - self.cvar_level, 15)

    @property
    def lead(self) -> int:
        return int(self.input == "prices")

    def find_targets(self, table: Table | None, known: Collection[str], taken: Collection[str]) -> list[str]:
        from keepunder.problems.portfolio.returns import find_assets

        if self.target:
            return super().find_targets(table, known, taken)
        if table is None:
            raise SettingError(
                "name the assets with target=[...], or start the agent with observe() or replay()"
            )
        return find_assets(table, taken)

    def read_target(self, table: Table, name: str) -> Floats:
        return table.numbers(name, refuse_nan_text=True)

    def prepare(self, targets: Floats, known: Floats, layout: Layout, carry: Floats, where: Where) -> Floats:
        from keepunder.problems.portfolio.returns import as_returns

        return as_returns(targets, self.input, layout.targets, carry, where)

    def scout(self, layout: Layout) -> Scout:
        from keepunder.problems.portfolio.scout import MarketScout

        return MarketScout(self, len(layout.targets))

    def rules(self, layout: Layout, scout: Scout) -> Rules:
        from keepunder.problems.portfolio.rules import portfolio_rules

        return portfolio_rules(self, len(layout.targets), len(scout.experts))

    def variables(self, layout: Layout) -> int:
        return len(layout.targets) + 2

    def experts(self, scout: Scout) -> Sequence[str]:
        return [*scout.experts, *self.plain_experts]

    @property
    def plain_experts(self) -> dict[str, float]:
        """What the mix falls back on when patterns do not pay, and each one's share of the prior."""
        plain = {"equal weights": 0.1, "holding still": 0.02, "cash": 0.02}
        return {
            name: share
            for name, share in plain.items()
            if self.method == "auto" and (self.cash or name != "cash")
        }

    def mixer(self, experts: Sequence[str]) -> Mixer:
        import numpy as np

        from keepunder.mixers.hedge import hedge

        plain = list(self.plain_experts.values())
        sampled = len(experts) - len(plain)
        return hedge(np.array([(1 - sum(plain)) / sampled] * sampled + plain))

    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        weights = decisions[:, : len(layout.targets)]
        cash = (1 - weights.sum(axis=1)).round(15) + 0.0
        names = clear_of((*LABELS, "cash"), layout.targets)
        return {name: weights[:, asset] for asset, name in enumerate(names)} | {"cash": cash}

    def beyond_worst_case(self, record: Record, worst: float) -> Flags:
        return abs(record.history.values[: record.rounds]) * (1 - 1e-12) > worst

    def describe(self, record: Record) -> Description:
        from keepunder.problems.portfolio.performance import describe

        return describe(self, record)
