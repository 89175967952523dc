"""What reports and explanations show of a job in particular. The defaults here suit any problem."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.audit import audit
from keepunder.engine.parts import Rules
from keepunder.problems.record import ROUNDING, Record
from keepunder.report.blocks import PALETTE, Block, Cell, Chart, Section, Trace, spell, table_of

MOST_DRAWN = len(PALETTE)


class Gain(NamedTuple):
    """A fall in the mean loss, as users would put it."""

    name: str  # follows an amount, as in "0.3 off the mean loss"
    factor: float = 1.0
    percent: bool = False


class Presenter:
    """A job overrides what it has more to say about. Only `picture`, `rivals` and `baselines` may be slow."""

    baseline_note = ""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.rounds = record.scored

    # The result

    def figures(self) -> dict[str, Cell]:
        """The few figures by which runs are compared, the main one first."""
        return {f"Mean {self.record.problem.objective}": Cell(self.record.mean_loss)}

    def result(self) -> list[str]:
        """The sentences that follow the verdict."""
        return [f"{line}." for line in self.record.problem.describe(self.record).lines]

    def caveats(self) -> list[str]:
        """What must be said wherever the figures are shown."""
        return []

    # The limits

    def meaning(self, limit: int) -> str:
        """What the limit's figure is, for a reader who is new to it."""
        return ""

    def gain(self) -> Gain:
        return Gain(f"off the mean {self.record.problem.objective}")

    # The baselines

    def rivals(self) -> dict[str, Floats]:
        """Some plain rules' decisions: one for all rounds, or a row for each, NaN where there is none."""
        return {"Its average decision, held fixed (hindsight)": self.decisions.mean(axis=0)}

    def baselines(self) -> list[Block]:
        """The run and its rivals, scored alike on the run's own rounds."""
        record, rivals = self.record, self.rivals()
        own, helped = record.journal.decisions[: record.rounds], np.zeros(record.rounds, bool)
        lines = [{"Rule": Cell("keepunder"), **self.figures(), **realised_cells(record)}]
        for name, decisions in rivals.items():
            is_lacking = np.isnan(decisions).any(axis=-1, keepdims=True)
            helped |= is_lacking.ravel()
            rival = self.had_it_decided(np.where(is_lacking, own, decisions))
            lines.append({"Rule": Cell(name), **type(self)(rival).figures(), **realised_cells(rival)})
        notes = [self.baseline_note]
        if record.problem.limits:
            worst = " and ".join(["group"] * bool(record.groups) + ["period"] * bool(record.periods))
            where = f", in the worst {worst}" if worst else ""
            notes.append(f"A figure in red breaks its limit{where}.")
        if any("hindsight" in name for name in rivals):
            notes.append("A rule marked hindsight was fitted to the whole run, so nobody could follow it.")
        if count := helped[self.rounds].sum():
            notes.append(
                f"A rule with too little to go by takes keepunder's decision, in up to {count:,} rounds."
            )
        return [table_of(lines, bars=1), " ".join(notes)]

    def had_it_decided(self, decisions: Floats) -> Record:
        """The record with other decisions. Its standings are not redone."""
        record = self.record
        journal = record.journal._replace(decisions=record.journal.decisions.copy())
        journal.decisions[: record.rounds] = decisions
        counted = audit(self._rules, record.problem.limits, record.history, journal, 0, record.rounds)
        return dataclasses.replace(record, journal=journal, audit=counted)

    # The picture

    def picture(self) -> Section:
        record = self.record
        decided = record.problem.columns(record.layout, self.decisions)
        outcomes = dict(zip(record.layout.targets, record.history.outcomes[self.rounds].T, strict=True))
        return Section(
            "Decisions and outcomes",
            [self._lines("What was decided", decided), self._lines("What happened", outcomes)],
        )

    def misses(self) -> list[Block]:
        """The rounds that went wrong, as a list `by_date`."""
        return []

    def chart(self, title: str, traces: Sequence[Trace], **settings: Any) -> Chart:
        """A chart over the rounds, dated if their times are known and in order."""
        return Chart(title, traces, self._times, **settings)

    def decision_cells(self, decision: dict[str, float]) -> dict[str, Cell]:
        """A decision's parts, as they are best read."""
        return {name: Cell(value, digits=6) for name, value in decision.items()}

    # Explanations

    def followed(self, t: int, rows: Ints) -> dict[str, Floats]:
        """What came of the past rounds behind round `t`'s decision, in the user's units, main ones first."""
        return dict(zip(self.record.layout.targets, self.record.history.outcomes[rows].T, strict=True))

    def spell_followed(self, value: float) -> str:
        return spell(value)

    def grounds(self, t: int) -> str:
        """How the moments led to that round's decision, and what else it rests on."""
        return "Each expert proposed the decision that did best after its moments, given the limits."

    @property
    def decisions(self) -> Floats:
        return self.record.journal.decisions[self.rounds]

    def _lines(self, title: str, columns: dict[str, Any]) -> Chart:
        drawn = zip(columns.items(), PALETTE, strict=False)
        traces = [Trace(name, self.rounds, values, colour, "thin") for (name, values), colour in drawn]
        if len(columns) > MOST_DRAWN:
            title += f": the first {MOST_DRAWN} of {len(columns)}"
        return self.chart(f"{title}: {traces[0].name}" if len(traces) == 1 else title, traces, height=240)

    @functools.cached_property
    def _times(self) -> Floats | None:
        times = self.record.history.times
        return times if (np.diff(times[self.rounds], prepend=-np.inf) >= 0).all() else None

    @functools.cached_property
    def _rules(self) -> Rules:
        problem, layout = self.record.problem, self.record.layout
        return problem.rules(layout, problem.scout(layout))


def worst_figures(record: Record) -> Floats:
    """Each limit's figure in its worst group and period, as a bound from above."""
    return np.fmax.reduce(record.figures[: len(record.groups) or 1], axis=0)


def realised_cells(record: Record) -> dict[str, Cell]:
    """A series that only shares its limits breaks none."""
    cells, figures = {}, worst_figures(record).tolist()
    for name, limit, figure in zip(record.limit_names, record.problem.limits, figures, strict=True):
        over = bool(record.standings) and figure > limit.bound + ROUNDING * abs(limit.bound)
        cells[name] = Cell(limit.as_stated(figure), limit.percent, "bad" if over else "")
    return cells
