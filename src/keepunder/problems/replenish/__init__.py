"""Purchases for a shelf that is carried over, with a lead time and lost sales."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from keepunder.errors import DataError, SettingError
from keepunder.options import Reader, flag_of, number, option, text, whole
from keepunder.problems.base import Description, Where
from keepunder.problems.replenish.places import AVAILABLE, CENTRE, INCOMING, ORDER, SCALE, WHOLE
from keepunder.problems.selling import Selling

if TYPE_CHECKING:
    from keepunder.arrays import Flags, Floats
    from keepunder.engine.journal import Journal
    from keepunder.engine.layout import Layout
    from keepunder.engine.parts import Keeper, Rules, Scout
    from keepunder.learning.censoring import Shelves
    from keepunder.problems.record import Record

LONGEST_LEAD_TIME = 120  # rounds: each costs a forecast in every cell
USUAL_LONGEST = 12  # for a column of lead times, unless the user says otherwise
LARGEST = 1e14  # demand: past it, floats cannot tell one piece from the next
TERMS = ("lead_time", "holding_cost", "shortage_cost")  # each a number, or the column that gives it


def _or_column(read: Reader) -> Reader:
    def read_either(value: Any) -> Any:
        try:
            float(str(value).strip().removesuffix("%"))
        except ValueError:
            if isinstance(value, str) and value.strip():
                return text(value)
        try:
            return read(value)
        except ValueError as wanted:
            raise ValueError(f"{wanted}, or a column") from None

    return read_either


@dataclass(frozen=True, kw_only=True)
class Replenish(Selling):
    """Buy for a shelf with a lead time: the least stock under a limit on service, or the least cost.

    In each round the order is placed, that of a lead time ago arrives, and demand is served. What cannot be
    served is lost, and the rest of the stock is carried over. A replay starts with an empty shelf. This is
    periodic-review inventory control with lost sales.

    Args:
        lead_time: The rounds from an order to its arrival, or the column that gives them. It is required.
        fill_rate: The least share of all demand that is met, as 0.95 or "95%".
        stockouts: The largest share of rounds in which demand exceeds the stock.
        overall: Whether the limits hold for all items together, and not for each.
        holding_cost: Of a unit that is left at a round's end, or the column that gives it.
        shortage_cost: Of a unit of demand that is lost, or a column. Give both costs or neither.
        pack_size: Orders are multiples of this.
        in_stock: A column that is false where the shelf ran empty, so that demand was at least the sales.
        position: A table or file of the real shelf: the keys of `by`, `on_hand`, and `due_1` to `due_L`.
        longest_lead_time: The most that a column of lead times may say: 12 by default.
        target: The column of sales, or one for each item.
        by: The columns that name the items of a long table.
        known: Columns that are known for the whole lead time, such as promotions and prices.
        per: "hour", "weekday" or a column, in each of whose groups the limits hold.
        time: The time column, which is otherwise found in the table.
        season: The lengths of seasons, in rows, which are otherwise learnt.
        sum: "hour", "day", "week" or "month", to add up a log of single sales.
        absent: What a time with no row means: "zero" or "unknown".
        start: A date or row before which rows only teach.
    """

    job = "replenish"
    example = "sales.csv --by item --target sold --lead-time 2 --fill-rate 95% --overall --out orders.csv"
    objective = "cost"
    methods = ("auto",)
    unused = (
        *("past", "forecast", "every", "delay", "worst_case", "method"),
        *("matcher", "windows", "resolutions", "memory", "lambda_max", "prior"),
    )

    lead_time: int | str | None = option(
        None, _or_column(whole(0, LONGEST_LEAD_TIME)), "L|COL", "the rounds from an order to its arrival"
    )
    longest_lead_time: int | None = option(
        None,
        whole(0, LONGEST_LEAD_TIME),
        "L",
        f"the most that such a column may say (default: {USUAL_LONGEST})",
    )
    holding_cost: float | str | None = option(
        None, _or_column(number()), "C|COL", "of a unit that is left at a round's end", sweeps=True
    )
    shortage_cost: float | str | None = option(
        None, _or_column(number(closed=True)), "C|COL", "of a unit of demand that is lost", sweeps=True
    )
    position: Any = option(  # noqa: RUF009 (it declares the field, as for the others)
        None,
        lambda given: given,
        "FILE",
        "the real shelf: the keys, on_hand, and due_1 to due_L",
        saved=False,
    )

    def check(self) -> None:
        super().check()
        if self.lead_time is None:
            raise SettingError("replenish needs --lead-time: the rounds from an order to its arrival, or 0")
        if self.longest_lead_time is not None and not isinstance(self.lead_time, str):
            raise SettingError("--longest-lead-time applies only if --lead-time names a column")
        if self.holding_cost is None and self.shortage_cost is not None:
            raise SettingError("--shortage-cost needs --holding-cost")
        if self.shortage_cost is None and self.holding_cost is not None:
            raise SettingError("--holding-cost needs --shortage-cost, which may be 0 under a limit")
        if not (self.limits or self.shortage_cost):
            raise SettingError(
                "replenish needs --fill-rate 95%, --stockouts 5%, or --holding-cost and a --shortage-cost"
            )

    @property
    def has_safe_decision(self) -> bool:
        return False

    @property
    def foresight(self) -> int:
        if isinstance(self.lead_time, int):
            return self.lead_time + 1
        return 1 + (USUAL_LONGEST if self.longest_lead_time is None else self.longest_lead_time)

    @property
    def pools(self) -> bool:
        return True

    @property
    def needs(self) -> Sequence[str]:
        return [*dict.fromkeys(term for name in TERMS if isinstance(term := getattr(self, name), str))]

    @property
    def carried(self) -> Sequence[str]:
        return [name for name in self.needs if name not in self.known]

    @property
    def position_columns(self) -> tuple[str, ...]:
        return "on_hand", *(f"due_{rounds}" for rounds in range(1, self.foresight))

    def check_known(self, known: Floats, layout: Layout, where: Where) -> None:
        import numpy as np

        for name, column in zip(TERMS, self._columns(layout), strict=True):
            if column < 0:
                continue
            cells, title = known[:, column], layout.known[column]
            if title in layout.categories:
                raise DataError(f"{flag_of(name)} names the column {title!r}, which does not hold numbers")
            is_wrong, wanted = {
                "lead_time": (
                    (cells < 0) | (cells % 1 > 0) | (cells >= self.foresight),
                    f"a whole number from 0 to {self.foresight - 1}. Or raise --longest-lead-time",
                ),
                "holding_cost": (cells <= 0, "above 0"),
                "shortage_cost": (cells < 0, "at least 0"),
            }[name]
            if is_wrong.any():
                row = int(is_wrong.argmax())
                raise DataError(f"{where(row)}: {title} is {cells[row]:g}, and must be {wanted}.")
        position = known[:, -len(layout.position) :]
        for row, column in np.argwhere(position < 0)[:1]:
            raise DataError(f"{where(row)}: {layout.position[column]} cannot be {position[row, column]:g}")

    def prepare(self, targets: Floats, known: Floats, layout: Layout, carry: Floats, where: Where) -> Floats:
        for row in (targets > LARGEST).nonzero()[0][:1]:
            raise DataError(
                f"{where(row)}: {layout.targets[0]} is over {LARGEST:g}. Count it in larger units."
            )
        return super().prepare(targets, known, layout, carry, where)

    def sold_out(self, layout: Layout, values: Floats, known: Floats) -> Flags:
        """A real shelf that sold all it had was empty, whatever the row says."""
        import numpy as np

        position = known[:, -len(layout.position) :]
        stocks = position[:, 0] + np.nan_to_num(position[:, 1:2]).sum(axis=1)
        return super().sold_out(layout, values, known) | (values[:, 0] == stocks)

    def shelves(self, journal: Journal) -> Shelves:
        from keepunder.learning.censoring import Shelves

        context = journal.context
        forecasts = context[:, CENTRE], context[:, SCALE], context[:, WHOLE]
        return Shelves(journal.decisions[:, AVAILABLE], *forecasts, self.pack_size or 0.0, 1)

    def scout(self, layout: Layout) -> Scout:
        from keepunder.problems.replenish.scout import DemandScout

        return DemandScout(layout, self._columns(layout)[0])

    def rules(self, layout: Layout, scout: Scout) -> Rules:
        import numpy as np

        from keepunder.problems.replenish.ordering import new_ordering
        from keepunder.problems.replenish.rules import ShelfRules

        terms = self.lead_time, self.holding_cost or 1.0, self.shortage_cost or 0.0
        return ShelfRules(
            ordering=new_ordering(self.foresight - 1),
            terms=np.array([math.nan if isinstance(term, str) else term for term in terms], float),
            columns=np.array(self._columns(layout)),
            position=layout.known_width - len(layout.position),
            pack=self.pack_size or 0.0,
            rates=self.rates,
            by_amount=self.by_amount,
        )

    def keeper(self, layout: Layout) -> Keeper:
        from keepunder.problems.replenish.keeper import new_keeper

        return new_keeper(self.rates, self.by_amount)

    def variables(self, layout: Layout) -> int:
        return INCOMING + max(self.foresight - 1, 1)

    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        return {"order": decisions[:, ORDER]}

    def describe(self, record: Record) -> Description:
        from keepunder.problems.replenish.flows import flows_of

        flows = flows_of(record)
        figures = {name: float(each.mean()) for name, each in flows._asdict().items()}
        lines = ["Mean " + ", ".join(f"{name} {value:.5g}" for name, value in figures.items())]
        if self.holding_cost:
            figures = {"cost": record.mean_loss} | figures
            lines.append(
                f"Cost {record.mean_loss * len(record.scored):,.6g}, or {record.mean_loss:.5g} a round"
            )
        if not self.fill_rate and figures["demand"]:
            lines.append(f"{1 - figures['lost'] / figures['demand']:.2%} of the demand was met")
        return Description(figures, [*lines, *self.remarks_on_sales(record)])

    def _columns(self, layout: Layout) -> list[int]:
        """For each of the terms, the known column that gives it, or -1."""
        from keepunder.text import folded

        places = {folded(name): place for place, name in enumerate(layout.known)}
        return [
            places[folded(term)] if isinstance(term := getattr(self, name), str) else -1 for name in TERMS
        ]
