"""A shelf on the page, beside the textbook's rule: one item's, or a whole assortment's."""

import functools
from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from keepunder.arrays import Floats, Ints
from keepunder.problems.record import Record
from keepunder.problems.replenish import Replenish
from keepunder.problems.replenish.flows import Flows, flows_of
from keepunder.problems.replenish.places import AVAILABLE, CENTRE, INCOMING, LEAD, ORDER, SHORTAGE
from keepunder.problems.replenish.textbook import WINDOW, textbook_decisions
from keepunder.report.blocks import AMBER, BLUE, INK, RED, Block, Cell, Chart, Section, Trace, spell, table_of
from keepunder.report.moments import MOST_DATED, by_date
from keepunder.report.presenter import Gain, Presenter
from keepunder.results.overall import Overall

TEXTBOOK = "Moving average, plus a normal safety stock"
SMOOTHING = 8  # rounds, over which the share of demand that was met is drawn
MOST_ITEMS = 10  # in a list of the worst


class ReplenishPresenter(Presenter):
    baseline_note = (
        f"The textbook rule orders up to the mean of the last {WINDOW} rounds over the lead time and one "
        "round more, plus the safety stock that normal demand would need. It has a simulated shelf."
    )

    @functools.cached_property
    def flows(self) -> Flows:
        return flows_of(self.record)

    @property
    def has_costs(self) -> bool:
        return cast(Replenish, self.record.problem).holding_cost is not None

    @functools.cached_property
    def textbook(self) -> Floats:
        return textbook_decisions(self.record)

    def figures(self) -> dict[str, Cell]:
        cost = {"Mean cost": Cell(self.record.mean_loss)} if self.has_costs else {}
        return cost | {"Mean stock": Cell(self.flows.stock.mean()), "Mean lost": Cell(self.flows.lost.mean())}

    def result(self) -> list[str]:
        stock, _, demand, lost = (spell(each.mean()) for each in self.flows)
        return [
            f"On average, {stock} were left on the shelf at a round's end, and {lost} of a demand of "
            f"{demand} were lost. Stock ran out in {np.count_nonzero(self.flows.lost):,} of "
            f"{len(self.rounds):,} rounds.",
            *(f"{line}." for line in cast(Replenish, self.record.problem).remarks_on_sales(self.record)),
        ]

    def meaning(self, limit: int) -> str:
        if cast(Replenish, self.record.problem).by_amount[limit]:
            return "This is the share of all demand that was met from the shelf."
        return "This is the share of rounds in which demand was more than the shelf held."

    def gain(self) -> Gain:
        return Gain(f"off the mean {'cost' if self.has_costs else 'stock'}")

    def rivals(self) -> dict[str, Floats]:
        return {TEXTBOOK: self.textbook}

    def picture(self) -> Section:
        rounds, flows, ran_out = self.rounds, self.flows, self.flows.lost > 0
        shelf = [
            Trace("textbook rule", rounds, self.textbook[rounds, AVAILABLE], AMBER, "thin"),
            Trace("on the shelf", rounds, self.decisions[:, AVAILABLE]),
            Trace("demand", rounds, flows.demand, INK, "thin"),
            Trace(f"ran out ({ran_out.sum():,})", rounds[ran_out], flows.demand[ran_out], RED, "dots"),
        ]
        orders = [Trace("order", rounds, flows.order, BLUE, "thin")]
        charts = (
            self.chart("What there was to sell", shelf, height=320),
            self.chart("Orders", orders, height=200),
        )
        return Section("The shelf against demand", charts)

    def misses(self) -> list[Block]:
        missed = np.flatnonzero(self.flows.lost)
        columns = {"Demand": self.flows.demand, "Lost": self.flows.lost}
        cells = {name: [*map(Cell, each[missed[-MOST_DATED:]].tolist())] for name, each in columns.items()}
        return by_date(self.record, "Stock-outs", self.rounds[missed], cells)

    def grounds(self, t: int) -> str:
        journal = self.record.journal
        decision, price = journal.decisions[t], journal.prices[t].sum() + journal.decisions[t, SHORTAGE]
        before = decision[AVAILABLE] + decision[INCOMING:].sum() - decision[ORDER]
        return (
            f"{spell(before)} were on hand or on their way, and this round's median demand was forecast at "
            f"{spell(journal.context[t, CENTRE])}. The shelf was run down many paths of demand, over the "
            f"lead time of {decision[LEAD]:g}. The order ends with the last unit whose chance of saving a "
            f"sale, priced at {spell(price)}, pays for holding it."
        )


def assortment_sections(overall: Overall) -> list[Section]:
    """All items together over time, and those that matter most."""
    own, rival = [], []
    for panel in overall.panels:
        presenter, names = ReplenishPresenter(panel.steps[0]), [each.name for each in panel.names.series]
        own.append(_lines(presenter.record, names))
        rival.append(_lines(presenter.had_it_decided(presenter.textbook), names))
    rules = {"keepunder": pd.concat(own), TEXTBOOK: pd.concat(rival)}
    if rules["keepunder"].empty:
        return []
    totals = [
        {"Rule": Cell(name), **_totals(lines, lines["time"].nunique())} for name, lines in rules.items()
    ]
    against: list[Block] = [
        table_of(totals, bars=1),
        ReplenishPresenter.baseline_note,
        *_courses(*rules.values()),
    ]
    items, largest = rules["keepunder"].groupby("item"), list[Block]()
    for title, ranked in (
        ("hold the most stock", items["stock"].mean()),
        ("lose the most", items["lost"].sum()),
    ):
        lines = [(name, items.get_group(name)) for name in ranked.nlargest(MOST_ITEMS).index]
        table = table_of([{"Item": Cell(name), **_totals(each, len(each))} for name, each in lines])
        largest += [f"The items that {title}:", table]
    return [
        Section("Stock and service, against the textbook rule", against),
        Section("Where to look", largest),
    ]


def _lines(record: Record, names: Sequence[str | None]) -> pd.DataFrame:
    history, cells = record.history, record.scored
    is_timed = not np.isnan(history.times[cells]).any()
    labels = {
        "time": history.times[cells] if is_timed else history.rows[cells],
        "item": np.array(names, object)[history.series[cells]],
        "cost": record.audit.losses[cells] if cast(Replenish, record.problem).holding_cost else np.nan,
    }
    return pd.DataFrame(labels | flows_of(record)._asdict())


def _totals(lines: pd.DataFrame, rounds: int) -> dict[str, Cell]:
    lost, cost = lines["lost"].sum(), lines["cost"].sum(min_count=1)
    return {
        "Mean stock": Cell(lines["stock"].sum() / rounds),
        "Lost in all": Cell(lost),
        "Demand met": Cell(1 - lost / (lines["demand"].sum() or np.nan), percent=True),
        "Stock-outs": Cell((lines["lost"] > 0).mean(), percent=True),
    } | ({} if np.isnan(cost) else {"Cost in all": Cell(cost)})


def _courses(own: pd.DataFrame, rival: pd.DataFrame) -> list[Chart]:
    stock, service = [], []
    for name, lines, colour in (("textbook rule", rival, AMBER), ("keepunder", own, BLUE)):
        sums = lines.groupby("time")[["stock", "lost", "demand"]].sum()
        rounds: Ints = np.arange(len(sums))
        recent = sums.rolling(SMOOTHING, 1).sum()
        stock.append(Trace(name, rounds, sums["stock"].to_numpy(), colour))
        service.append(Trace(name, rounds, (1 - recent["lost"] / recent["demand"]).to_numpy(), colour))
    times = sums.index.to_numpy() if sums.index.dtype.kind == "f" else None
    return [
        Chart("Stock at the end of each round", stock, times),
        Chart(f"Demand met, over the last {SMOOTHING} rounds", service, times, percent=True),
    ]
