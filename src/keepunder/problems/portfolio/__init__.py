"""The portfolio job: online portfolio selection under limits on risk.

settings, statements, terms    what the user states
returns, inputs, listings      the prices, as returns
scout, market, expectations    before each round: samples, volatilities and expected returns
experts, losses, mandate       each expert's log-optimal portfolio within the mandate
core, styles, evidence         the default method's own portfolio, and the experts' share beside it
rules, retreat, book           the job as the loop and the guard see it
performance, rivals, trades    the result
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from keepunder.errors import SettingError
from keepunder.limits import Measure
from keepunder.problems.approaches import APPROACHES
from keepunder.problems.base import Description, Where
from keepunder.problems.headings import LABELS, clear_of
from keepunder.problems.portfolio.settings import Settings

if TYPE_CHECKING:
    from keepunder.arrays import Flags, Floats
    from keepunder.engine.layout import Layout
    from keepunder.engine.parts import Mixer, Rules, Scout
    from keepunder.problems.record import Record
    from keepunder.tables import Table


@dataclass(frozen=True, kw_only=True)
class Portfolio(Settings):
    """Grow a portfolio as fast as its risk limits allow.

    Limits and rates are per period, unless they are written as in 10%/yr. Risk is measured on returns net
    of fees. An empty cell is an asset that did not trade.
    """

    job = "portfolio"
    example = "prices.csv --cvar 2% --fee 0.1% --out weights.csv"
    objective = "negative log growth"
    headline = "growth"
    methods = tuple(APPROACHES)
    separate_targets = False
    pivots = True
    holds_decision = True
    prepared_as = "the return of "
    unused = ("known", "past", "forecast", "season")

    def find_targets(self, table: Table | None, known: Collection[str], taken: Collection[str]) -> list[str]:
        """The benchmark is one of them, though it may be one that cannot be held."""
        from keepunder.problems.portfolio.inputs import rate_column, signal_of
        from keepunder.problems.portfolio.returns import find_assets
        from keepunder.text import folded

        if table is None and not self.target:
            raise SettingError(
                "name the assets with target=[...], or start the agent with observe() or replay()"
            )
        if table is not None:
            signals = {signal_of(name) for name in table.names} if self.signals is not None else set()
            rates = [table.find(name)] if (name := rate_column(self)) and not self.by else []
            taken = [*taken, *rates, *(name for name in table.names if name in signals)]
        assets = (
            super().find_targets(table, known, taken)
            if self.target or table is None
            else find_assets(table, taken)
        )
        if self.benchmark and not self.by and folded(self.benchmark) not in map(folded, assets):
            assets.append(self.benchmark if table is None else table.find(self.benchmark))
        return assets

    def past_columns(self, targets: Sequence[str]) -> list[str]:
        from keepunder.problems.portfolio.inputs import RATE, signal_of

        signals = list(map(signal_of, targets)) if self.signals is not None else []
        return [RATE, *signals] if isinstance(self.rate, str) else signals

    def arrange(self, table: Table, targets: Sequence[str]) -> Table:
        from keepunder.problems.portfolio.inputs import arranged

        return arranged(self, table, targets)

    def with_position(self, layout: Layout) -> Layout:
        """From the first time that holdings are stated, each round has a known cell for each asset."""
        held = tuple(f"{asset} held" for asset in layout.targets)
        return replace(layout, position=held) if self.holdings or layout.position else layout

    def position_to_come(self, layout: Layout) -> list[float]:
        from keepunder.problems.portfolio.trades import holdings_of

        if not self.holdings:
            return []
        values, wealth = holdings_of(self.holdings, layout.targets)
        return (values / wealth).tolist()

    def fitted(self, table: Table | None, saved: Mapping[str, Any]) -> Portfolio:
        from keepunder.problems.portfolio.inputs import fitted

        return fitted(self, table, saved)

    def restated(self, targets: Floats, carry: Floats) -> Floats | None:
        from keepunder.problems.portfolio.returns import slack_of_returns

        return slack_of_returns(targets, carry) if self.input == "prices" else None

    def for_old_rows(self) -> Portfolio:
        return self.replace(accept_jumps=True)

    def read_target(self, table: Table, name: str) -> Floats:
        from keepunder.problems.portfolio.inputs import in_percent

        numbers = table.numbers(name, refuse_nan_text=True)
        return in_percent(table, name, numbers) if self.input == "percent" else numbers

    def prepare(self, targets: Floats, known: Floats, layout: Layout, carry: Floats, where: Where) -> Floats:
        """A retired asset's price stands still, so that it is sold at once and not frozen."""
        import numpy as np

        from keepunder.problems.portfolio.returns import as_returns

        returns = as_returns(targets, self.input, layout.targets, carry, self.accept_jumps, where)
        if layout.retired:
            returns[np.ix_(~np.isnan(returns).all(axis=1), np.isin(layout.targets, layout.retired))] = 0.0
        return returns

    def scout(self, layout: Layout) -> Scout:
        from keepunder.problems.portfolio.feasibility import check_mandate
        from keepunder.problems.portfolio.scout import MarketScout
        from keepunder.problems.portfolio.terms import terms_of

        if yearly := self.yearly_settings:
            raise SettingError(f"{yearly[0]} is stated by the year, so a live agent needs periods_a_year=")
        check_mandate(self, layout)
        self.position_to_come(layout)  # a misspelt name is refused before the run
        return MarketScout(self, terms_of(self, layout), len(layout.targets) + len(layout.past))

    def rules(self, layout: Layout, scout: Scout) -> Rules:
        from keepunder.problems.portfolio.rules import portfolio_rules
        from keepunder.problems.portfolio.terms import terms_of

        return portfolio_rules(self, terms_of(self, layout), len(scout.experts))

    def variables(self, layout: Layout) -> int:
        from keepunder.problems.portfolio.decisions import EXTRAS

        return len(layout.targets) + EXTRAS

    def mixer(self, experts: Sequence[str]) -> Mixer:
        import numpy as np

        from keepunder.mixers.hedge import hedge

        return hedge(np.ones(len(experts)))

    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        weights = decisions[:, : len(layout.targets)]
        cash = (1 - weights.sum(axis=1)).round(15) + 0.0
        names = clear_of((*LABELS, "cash"), layout.targets)
        return {name: weights[:, asset] for asset, name in enumerate(names)} | {"cash": cash}

    def beyond_worst_case(self, record: Record, worst: float) -> Flags:
        """Under a delay, so is a pause: it freezes a stake that the orders already given count on selling."""
        import numpy as np

        returns = record.history.values[: record.rounds, : len(record.layout.targets)]
        pauses = np.diff(np.isnan(returns).astype(int), axis=0, prepend=1) > 0
        pauses &= (self.delay > 0) & ~np.isnan(returns).all(axis=1, keepdims=True)
        return (abs(returns) * (1 - 1e-12) > worst) | pauses

    def breach(self, record: Record) -> str | None:
        from keepunder.problems.portfolio.performance import mandate_breach

        return mandate_breach(record)

    def price_unit(self, record: Record, limit: int) -> Floats:
        """Growth under a limit on drawdown is in proportion to it, and its price is on the squared return."""
        import numpy as np

        if self.limits[limit].measure != Measure.LARGEST:
            return super().price_unit(record, limit)
        mean_square = (record.audit.losses[record.scored] ** 2).sum() / max(len(record.scored), 1)
        return np.full(len(record.audit.ledger.rounds), mean_square / self.limits[limit].bound)

    def describe(self, record: Record) -> Description:
        from keepunder.problems.portfolio.performance import describe

        return describe(self, record)
