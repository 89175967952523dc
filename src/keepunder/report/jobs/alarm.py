"""Alarms on the page: what they caught and missed, on a timeline."""

import numpy as np

from keepunder.arrays import Flags, Floats, Ints
from keepunder.learning.scoring.ensemble import LOG_ODDS
from keepunder.problems.alarm import ALARM, NEEDED, SCORE, Alarm
from keepunder.report.blocks import AMBER, BLUE, GREEN, GREY, INK, RED, Block, Cell, Section, Trace
from keepunder.report.moments import MOST_DATED, by_date
from keepunder.report.presenter import Gain, Presenter
from keepunder.text import counted

MEANINGS = {
    "false alarms": "This is the share of quiet rounds that got an alarm, not of alarms that were false.",
    "alarm rate": "This is the share of all rounds that got an alarm, whether true or false.",
    "alarms": "This is the number of alarms in a period, whether true or false.",
    "precision": "This is the share of alarms that were true.",
    "recall": "This is the share of incidents that got an alarm, by weight if they have one.",
}
HEADLINES = {
    "miss_rate": "Incidents missed",
    "missed_weight_share": "Weight missed",
    "alarm_rate": "Rounds with an alarm",
}


class AlarmPresenter(Presenter):
    def figures(self) -> dict[str, Cell]:
        problem = self.record.problem
        own = problem.describe(self.record).figures
        shares = {
            HEADLINES[name]: Cell(np.nan if own[name] is None else own[name], percent=True)
            for name in (problem.headline, "miss_rate")
        }
        return shares | {"Incidents caught": Cell(own["caught"]), "Alarms raised": Cell(own["alarms"])}

    def caveats(self) -> list[str]:
        if not self.record.problem.describe(self.record).figures["estimated"]:
            return []
        return ["Labels came mainly for alarms. Misses and quiet rounds are estimated from the scores."]

    def meaning(self, limit: int) -> str:
        return MEANINGS[self.record.problem.limits[limit].name]

    def gain(self) -> Gain:
        problem, history = self.record.problem, self.record.history
        assert isinstance(problem, Alarm)
        if problem.recall:
            return Gain("fewer of the rounds with an alarm", percent=True)
        column = problem.weight_column(self.record.layout)
        at_stake = history.outcomes[self.rounds, 0] * (
            history.known[self.rounds, column] if column >= 0 else 1
        )
        what = "more of the incidents' weight caught" if problem.weight else "more of the incidents caught"
        return Gain(what, len(self.rounds) / (at_stake.sum() or 1), percent=True)

    def rivals(self) -> dict[str, Floats]:
        record = self.record
        history, rounds = record.history, np.arange(record.rounds)
        heard = np.argsort(history.scored_at[rounds], kind="stable")
        labels = np.r_[0, history.outcomes[heard, 0]][
            np.searchsorted(history.scored_at[heard], rounds, "right")
        ]
        chance = np.random.default_rng(0).random(record.rounds)
        alarms = {
            "Alarm if the last label was an incident": labels == 1,
            "Alarm at random, as often as keepunder": chance < self.decisions[:, ALARM].mean(),
            "Never alarm": np.zeros(record.rounds),
            "Always alarm": np.ones(record.rounds),
        }
        places = np.arange(record.problem.variables(record.layout))
        made = record.journal.decisions[: record.rounds]  # its scores stand for labels that never came
        return {name: np.where(places == ALARM, np.c_[each], made) for name, each in alarms.items()}

    def picture(self) -> Section:
        alarm, score = self.decisions[:, ALARM] == 1, self.decisions[:, SCORE]
        incident = self.record.history.outcomes[self.rounds, 0] == 1
        kinds = (
            ("quiet, no alarm", ~alarm & ~incident, f"{GREY}66"),
            ("caught", alarm & incident, GREEN),
            ("false alarm", alarm & ~incident, AMBER),
            ("missed", ~alarm & incident & ~self._withheld, RED),
            ("missed, alarm withheld", incident & self._withheld, BLUE),
        )
        traces = [
            Trace(f"{name} ({which.sum():,})", self.rounds[which], score[which], colour, "dots")
            for name, which, colour in kinds
            if which.any() or "withheld" not in name
        ]
        if self.record.problem.approach.steers and not self.record.groups:
            needed = self.record.journal.context[self.rounds, NEEDED]
            traces.append(Trace("chance needed for an alarm", self.rounds, needed, INK, "thin"))
        title = "Each round, at the chance of an incident that it was given beforehand"
        blocks: list[Block] = [self.chart(title, traces, percent=True, height=360)]
        if withheld := int((incident & self._withheld).sum()):
            blocks.append(
                f"{counted(withheld, 'incident')} had the chance needed, but the budget was spent, "
                "so the guard withheld the alarm."
            )
        return Section("Alarms on a timeline", blocks)

    def misses(self) -> list[Block]:
        incident = self.record.history.outcomes[self.rounds, 0] == 1
        missed = np.flatnonzero(incident & (self.decisions[:, ALARM] == 0))
        last = missed[-MOST_DATED:]
        cells = {
            "Chance given": [Cell(chance, percent=True) for chance in self.decisions[last, SCORE].tolist()],
            "Why": [Cell("budget spent" if each else "chance too low") for each in self._withheld[last]],
        }
        return by_date(self.record, "Missed incidents", self.rounds[missed], cells)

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
        if not self.record.problem.approach.steers:
            return start + "The moments only show how often incidents followed such a chance."
        needed = self.record.journal.context[t, NEEDED]
        return start + (
            "The moments only correct that, by how far incidents outran the chances given then. "
            f"Under the limits, an alarm needed a chance above {needed:.1%}."
        )

    @property
    def _withheld(self) -> Flags:
        return self.record.journal.wanted[self.rounds, ALARM] > self.decisions[:, ALARM]

    def _classified(self, rows: Ints) -> Floats:
        return 1 / (1 + np.exp(-self.record.journal.context[rows, LOG_ODDS]))
