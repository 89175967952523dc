"""Alarms on the page: what they caught and missed, on a timeline."""

import numpy as np
import pandas as pd

from keepunder.arrays import Floats, Ints
from keepunder.learning.scoring.ensemble import LOG_ODDS
from keepunder.problems.alarm import ALARM, SCORE
from keepunder.report.blocks import AMBER, GREEN, GREY, INK, RED, Cell, Section, Trace
from keepunder.report.presenter import Gain, Presenter


class AlarmPresenter(Presenter):
    def figures(self) -> dict[str, Cell]:
        own = self.record.problem.describe(self.record).figures
        return {
            "Incidents missed": Cell(np.nan if own["miss_rate"] is None else own["miss_rate"], percent=True),
            "Incidents caught": Cell(own["caught"]),
            "Alarms raised": Cell(own["alarms"]),
        }

    def meaning(self, limit: int) -> str:
        return "This is the share of quiet rounds that got an alarm, not the share of alarms that were false."

    def gain(self) -> Gain:
        incidents = self.record.history.outcomes[self.rounds, 0].sum()
        return Gain("more of the incidents caught", len(self.rounds) / max(incidents, 1), percent=True)

    def rivals(self) -> dict[str, Floats]:
        record = self.record
        labels = pd.Series(record.history.outcomes[: record.rounds, 0])
        chance = np.random.default_rng(0).random(record.rounds)
        alarms = {
            "Alarm if the last label was an incident": labels.shift(1 + record.problem.delay).ffill() == 1,
            "Alarm at random, as often as the limit": chance < record.problem.limits[0].bound,
            "Never alarm": np.zeros(record.rounds),
            "Always alarm": np.ones(record.rounds),
        }
        places = np.arange(record.problem.variables(record.layout))
        return {name: np.outer(each, places == ALARM).astype(float) for name, each in alarms.items()}

    def picture(self) -> Section:
        alarm, score = self.decisions[:, ALARM] == 1, self.decisions[:, SCORE]
        incident = self.record.history.outcomes[self.rounds, 0] == 1
        kinds = (
            ("quiet, no alarm", ~alarm & ~incident, f"{GREY}66"),
            ("caught", alarm & incident, GREEN),
            ("false alarm", alarm & ~incident, AMBER),
            ("missed", ~alarm & incident, RED),
        )
        traces = [
            Trace(f"{name} ({which.sum():,})", self.rounds[which], score[which], colour, "dots")
            for name, which, colour in kinds
        ]
        if self.record.problem.method == "auto" and not self.record.groups:
            odds = self.record.journal.prices[self.rounds, 0]
            traces.append(Trace("chance needed for an alarm", self.rounds, odds / (1 + odds), INK, "thin"))
        title = "Each round, at the chance of an incident that it was given beforehand"
        return Section("Alarms on a timeline", [self.chart(title, traces, percent=True, height=360)])

    def decision_cells(self, decision: dict[str, float]) -> dict[str, Cell]:
        return {
            "alarm": Cell("yes" if decision["alarm"] else "no"),
            "chance of an incident": Cell(float(f"{decision['score']:.3g}"), percent=True),
        }

    def followed(self, t: int, rows: Ints) -> dict[str, Floats]:
        return {"incident": self.record.history.outcomes[rows, 0], "chance given": self._classified(rows)}

    def grounds(self, t: int) -> str:
        start = (
            "The decision rests first on fitted classifiers, which put the chance of an incident at "
            f"{self._classified(np.array([t]))[0]:.1%}. "
        )
        if self.record.problem.method != "auto":
            return start + "The moments only show how often incidents followed such a chance."
        odds = self.record.journal.prices[t, 0]
        return start + (
            "The moments only correct that, by how far incidents outran the chances given then. "
            f"At the limit's price, an alarm needed a chance above {odds / (1 + odds):.1%}."
        )

    def _classified(self, rows: Ints) -> Floats:
        return 1 / (1 + np.exp(-self.record.journal.context[rows, LOG_ODDS]))
