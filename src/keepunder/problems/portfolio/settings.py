"""A portfolio's settings, which of them go together, and the limits that they state."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keepunder.errors import SettingError
from keepunder.limits import Limit, Measure
from keepunder.options import flag_of, names, number, one_of, option, rate, switch, text
from keepunder.problems.base import Problem
from keepunder.problems.portfolio.statements import (
    FEE,
    Yearly,
    period_or_rounds,
    periodic,
    rate_or_column,
    read_holdings,
    read_mandate,
    read_signals,
)

STEERED_LIMITS = ("drawdown", "turnover", "tracking_error")  # the paper's algorithm has no form for them
LIMITS = ("cvar", "volatility", *STEERED_LIMITS)  # in the order of `limits`
SLACK_PRICE = 0.1  # any lower, and the logarithm's own dislike of risk outweighs it
# A yearly figure is a period's times the number of periods to this power.
_POWERS = {"cvar": 0.5, "volatility": 0.5, "tracking_error": 0.5, "turnover": 1.0, "rate": 1.0}


def _as_given(source: Any) -> Any:
    """A file or a table, whose faults need more words than a setting's."""
    return source


@dataclass(frozen=True, kw_only=True)
class Settings(Problem):
    cvar: float | None = option(
        None, periodic(rate), "RATE", "the most that the worst periods may lose on average", sweeps=True
    )
    cvar_level: float = option(0.95, rate, "RATE", "with 95%, the default, the worst periods are 5% of all")
    volatility: float | None = option(
        None, periodic(rate), "RATE", "the largest standard deviation of returns, as in 10%/yr", sweeps=True
    )
    drawdown: float | None = option(None, rate, "RATE", "the deepest fall from a peak", sweeps=True)
    turnover: float | None = option(
        None,
        periodic(number()),
        "RATE",
        "the largest mean of a period's summed changes of weight",
        sweeps=True,
    )
    benchmark: str | None = option(
        None, text, "COL", "the column to track; it is held only if --target names it"
    )
    tracking_error: float | None = option(
        None,
        periodic(rate),
        "RATE",
        "the largest standard deviation of returns less the benchmark's",
        sweeps=True,
    )
    fee: float = option(0.0, FEE, "RATE", "the cost of each unit bought or sold, as in 5bp", sweeps=True)
    input: str = option(
        "prices",
        one_of("prices", "returns", "percent", "relatives"),
        "KIND",
        "prices (the default), returns, percent or relatives",
    )
    cash: bool = switch(True, "stay fully invested")
    max_weight: float | None = option(None, number(), "W", "the largest weight of any asset, long or short")
    leverage: float = option(1.0, number(0, 100), "L", "the largest sum of absolute weights (default: 1)")
    short: bool = switch(False, "allow short positions")
    rate: float | str = option(
        0.0, rate_or_column, "RATE|COL", "the interest that cash earns, and borrowing costs, each period"
    )
    rebalance: str | int = option(
        1, period_or_rounds, "week|month|N", "how often to trade (default: each period)"
    )
    mandate: Mapping[str, Any] | None = option(
        None, _as_given, "FILE.toml", "bounds on assets and groups, and fees by asset"
    )
    signals: Any = option(  # noqa: RUF009 (it returns a field)
        None,
        _as_given,
        "FILE",
        "your own forecasts or scores, shaped like the prices",
        saved=False,
    )
    holdings: Mapping[str, float] | None = option(
        None, _as_given, "FILE", "what is really held now (asset, value); lists the trades", saved=False
    )
    periods_a_year: float | None = option(
        None, number(), "N", "for rates that are written per year (default: from the dates)"
    )
    accept_jumps: bool = switch(False, "believe prices that jump as if by a slip or a split", saved=False)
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
        from keepunder.text import folded

        for name, read in (("mandate", read_mandate), ("holdings", read_holdings), ("signals", read_signals)):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, read(getattr(self, name)))
        if self.periods_a_year:
            for name in self.yearly_settings:
                object.__setattr__(self, name, getattr(self, name) / self.periods_a_year ** _POWERS[name])
        if not self.cash and (self.short or self.leverage != 1 or self.worst_case or self.drawdown):
            raise SettingError(
                "--short, --leverage, --drawdown and --worst-case all need cash: leave out --no-cash"
            )
        if (
            self.volatility
            and isinstance(self.rate, float)
            and not self.yearly_settings
            and self.rate > self.volatility / 2
        ):
            raise SettingError(
                "--rate is per period, and must be under half of --volatility. "
                f"If it is yearly, write {100 * self.rate:g}%/yr."
            )
        if self.matcher and not self.approach.prices:
            raise SettingError(f"--matcher does not apply to --method {self.method}, which has its own")
        if self.cvar_level < 0.5:
            raise SettingError("--cvar-level must be at least 50%: for the worst 5% of periods, write 95%")
        if self.tracking_error and not self.benchmark:
            raise SettingError("--tracking-error needs --benchmark, the column to track")
        if self.worst_case and (self.tracking_error or isinstance(self.rate, str)):
            raise SettingError("--worst-case can prove nothing with --tracking-error or a column of rates")
        if self.drawdown and self.per:
            raise SettingError("--drawdown runs across groups, so --per does not apply: see --every")
        if twice := [name for name, count in Counter(map(folded, self.target)).items() if count > 1]:
            raise SettingError(f"--target names the asset {twice[0]!r} twice")
        unkept = STEERED_LIMITS if self.approach.saddles else ()  # the classic strategies measure any limit
        for name in () if self.approach.steers else ("signals", *unkept):
            if getattr(self, name) is not None:
                raise SettingError(f"{flag_of(name)} does not apply to --method {self.method}")

    @property
    def yearly_settings(self) -> list[str]:
        """Those that still wait for the number of periods in a year."""
        return [name for name in _POWERS if isinstance(getattr(self, name), Yearly)]

    @property
    def limits(self) -> Sequence[Limit]:
        limits, tail = [], self.tail
        if self.cvar:
            name = f"CVaR({100 * self.cvar_level:g}%)"
            spread = 0.4 * self.cvar / tail**0.5  # a loss in the tail passes its threshold by about 40%
            limits.append(Limit(name, self.cvar, Measure.CVAR, tail, spread, SLACK_PRICE, brakes=self.cash))
        if self.volatility:
            limits.append(_deviation("volatility", self.volatility, brakes=self.cash))
        if self.drawdown:
            limits.append(Limit("drawdown", self.drawdown, Measure.LARGEST, brakes=False))
        if self.turnover:
            limits.append(
                Limit("turnover", self.turnover, spread=self.turnover, slack_price=SLACK_PRICE, brakes=False)
            )
        if self.tracking_error:
            limits.append(
                _deviation("tracking error", self.tracking_error, brakes=self.safe_portfolio == "replica")
            )
        return limits

    @property
    def risk_is_limited(self) -> bool:
        return bool(self.cvar or self.volatility or self.drawdown)

    @property
    def safe_portfolio(self) -> str:
        """The portfolio to which the guard retreats."""
        if self.cash and self.risk_is_limited:
            return "least risk"
        return "holdings" if self.turnover else "replica" if self.tracking_error else "least risk"

    @property
    def has_safe_decision(self) -> bool:
        return self.cash or self.safe_portfolio != "least risk"

    @property
    def tail(self) -> float:
        return round(1 - self.cvar_level, 15)

    @property
    def lead(self) -> int:
        return int(self.input == "prices")

    @property
    def committed(self) -> int:
        """Under a delay, the trades of that many rounds were ordered before today's prices came."""
        return self.delay


def _deviation(name: str, bound: float, brakes: bool) -> Limit:
    return Limit(name, bound, Measure.DEVIATION, spread=bound**2, slack_price=SLACK_PRICE, brakes=brakes)
