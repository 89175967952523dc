"""Why a decision was made: the past moments behind it, what followed them, and the limits that bound it."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from keepunder.clock import times_of
from keepunder.errors import SettingError
from keepunder.problems.headings import clear_of
from keepunder.problems.record import Record
from keepunder.report.blocks import spell
from keepunder.report.jobs import presenter_of
from keepunder.report.limits import bound_of
from keepunder.report.prices import Price
from keepunder.report.reenactment import Reenactment, reenact
from keepunder.report.when import read_when, round_at
from keepunder.results.summary import MOST_SHOWN, Summary, for_json

MOST_IN_JSON = 100  # moments
MOST_COLUMNS = 6  # of a table, or names in a line, that fit the width
WIDTH = 100  # characters
REASONS = {"brake": "after a long bad spell", "guard": "as the budget would not cover its worst case"}


class Explanation:
    """Prints readably. `moments` has every past round that had a say, the weightiest first.

    An expert's share of the mix is spread evenly over the rounds of its sample. So the weights add up to
    the share of the experts that had one.
    """

    def __init__(self, record: Record, t: int) -> None:
        self.row = t
        self._record, self._presenter = record, presenter_of(record)
        self._round = reenact(record, t)
        self.experts = dict(sorted(self._round.experts.items(), key=lambda each: -each[1]))
        self.decision = _parts(record, record.journal.decisions[t : t + 1])
        self.wanted = _parts(record, record.journal.wanted[t : t + 1])  # before the guard and the brake
        self.limits = [_limit(*record.keeping(t), self._round, i) for i in range(len(record.problem.limits))]

        weights = self._round.weights
        rows = np.lexsort((np.arange(t), weights))[::-1][: np.count_nonzero(weights)]
        labels: dict[str, Any] = {"row": rows}
        if not np.isnan(record.history.times[rows]).all():
            labels["time"] = times_of(record.history.times[rows])
        labels["weight"] = weights[rows]
        followed = self._presenter.followed(t, rows)
        self._followed = dict(zip(clear_of(tuple(labels), tuple(followed)), followed.values(), strict=True))
        self.moments = pd.DataFrame(labels | self._followed)

    def __repr__(self) -> str:
        return str(self.summary())

    def summary(self) -> Summary:
        """A dictionary, fit for JSON, that prints as the explanation. It has the weightiest moments."""
        first = self.moments.head(MOST_IN_JSON)
        if "time" in first:
            first = first.assign(time=[self._record.time_of(row) for row in first["row"]])
        content = {
            "series": self._record.name,
            "row": self.row,
            "time": self._record.time_of(self.row),
            "decision": self.decision,
            "wanted": self.wanted,
            "cut_back_by": self._round.cut_back_by,
            "limits": self.limits,
            "experts": self.experts,
            "grounds": self._presenter.grounds(self.row),
            "reproduced": self._round.reproduced,
            "moment_count": len(self.moments),
            "moments": first.to_dict("records"),
        }
        summary = Summary(for_json(content))
        paragraphs = [self._decision_lines(), self._limit_lines(), self._expert_lines()]
        texts = ["\n".join(textwrap.fill(line, WIDTH) for line in lines) for lines in paragraphs if lines]
        summary.text = "\n\n".join([*texts, self._moments_text()])
        return summary

    def _spelt(self, decision: dict[str, float]) -> str:
        parts = [f"{name} {cell}" for name, cell in self._presenter.decision_cells(decision).items()]
        return ", ".join(parts[:MOST_SHOWN]) + ", ..." * (len(parts) > MOST_SHOWN)

    def _decision_lines(self) -> list[str]:
        where = ", ".join(
            filter(None, [self._record.name, f"row {self.row}", self._record.time_of(self.row)])
        )
        lines = [f"Decision for {where}: {self._spelt(self.decision)}"]
        if by := self._round.cut_back_by:
            wanted = self._spelt(self.wanted)
            lines.append(f"The experts wanted {wanted}. The {by} {self._change()}, {REASONS[by]}.")
        if not self._round.reproduced:
            lines.append(
                "Playing the history again gives a different decision, perhaps because another version "
                "made it. What follows is this version's reasoning."
            )
        return lines

    def _change(self) -> str:
        made, wanted = (np.array(list(each.values()), float) for each in (self.decision, self.wanted))
        if self.decision.keys() & {"lower", "upper"}:
            return "widened that"
        return "raised that" if (made >= wanted).all() else "cut that back"

    def _limit_lines(self) -> list[str]:
        lines, (kept, t) = [], self._record.keeping(self.row)
        for i, (limit, line) in enumerate(zip(self._record.problem.limits, self.limits, strict=True)):
            name = f"{limit.name} [{line['group']}]" if line["group"] else limit.name
            text = f"{name}, {bound_of(kept.standings[i])}: {line['status']}."
            if not np.isnan(line["figure"]):
                text += f" It stood at {spell(line['figure'], limit.percent)}."
            if line["status"] == "binding" and not kept.standings_of(i)[kept.history.groups[t]].out_of_reach:
                price = Price(presenter_of(kept), i)
                text += f" At its price, {price.loosening} was worth {price.worth(t)}."
            lines.append(text)
        return lines

    def _expert_lines(self) -> list[str]:
        heard = [f"{name} ({weight:.0%})" for name, weight in self.experts.items() if weight >= 0.005]
        listed = "; ".join(heard[:MOST_COLUMNS]) + "; ..." * (len(heard) > MOST_COLUMNS)
        return [*([f"Experts: {listed}"] if heard else []), self._presenter.grounds(self.row)]

    def _moments_text(self) -> str:
        weights, first = self.moments["weight"], self.moments.head(MOST_SHOWN)
        if first.empty:
            return "No past moment had a say of its own: the experts that carried the mix had no sample."
        table = {"row": [*map(str, first["row"]), "all"]}
        if "time" in first:
            table["time"] = [*(self._record.time_of(row) or "" for row in first["row"]), "weighted mean"]
        table["weight"] = [f"{weight:.3%}" for weight in (*first["weight"], weights.sum())]
        for name in list(self._followed)[:MOST_COLUMNS]:
            values = self.moments[name]
            mean = (values * weights).sum() / (weights[values.notna()].sum() or np.nan)
            table[name] = [self._presenter.spell_followed(value) for value in (*first[name], mean)]
        title = (
            f"{len(weights):,} past moments carried {weights.sum():.0%} of the mix. "
            "The weightiest, and what followed each:"
        )
        return f"{title}\n{pd.DataFrame(table).to_string(index=False)}"


def explain(record: Record, when: Any) -> Explanation:
    t = round_at(record, read_when(when))
    if np.isnan(record.journal.shares[t]):
        raise SettingError(f"No decision was made for row {t}: it came too early.")
    return Explanation(record, t)


def _parts(record: Record, decision: Any) -> dict[str, float]:
    return {name: column.item() for name, column in record.problem.columns(record.layout, decision).items()}


def _limit(record: Record, t: int, played: Reenactment, index: int) -> dict[str, Any]:
    """How a limit stood in the round's group, on the outcomes that had arrived by then."""
    limit, group = record.problem.limits[index], record.history.groups[t]
    return {
        "name": limit.name,
        "group": record.groups[group] if record.groups else None,
        "limit": limit.as_stated(limit.bound),
        "figure": limit.as_stated(float(played.figures[index])),
        "price": float(record.journal.prices[t, index] * record.problem.price_unit(record, index)[group]),
        "status": played.statuses[index],
    }
