"""Miss as few incidents as a limit on false alarms allows: Neyman-Pearson classification."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from keepunder.errors import SettingError
from keepunder.limits import Limit
from keepunder.options import option, rate, text
from keepunder.problems.base import Description, Problem

if TYPE_CHECKING:
    from keepunder.arrays import Floats
    from keepunder.engine.layout import Layout
    from keepunder.engine.parts import Rules, Scout
    from keepunder.problems.record import Record
    from keepunder.tables import Table

ALARM, SCORE = range(2)  # the first two places of a decision
BANDS = 8  # with `mha`, they are followed by the probability of an alarm in each band of the log-odds


@dataclass(frozen=True, kw_only=True)
class Alarm(Problem):
    """Miss as few incidents as a limit on false alarms allows.

    The limit is on the share of quiet rounds that get an alarm, and holds after every round. Labels are
    0 and 1, true and false, or yes and no. An empty cell is a round whose outcome was never learnt.
    """

    job = "alarm"
    example = "weather.csv --target rain --false-alarms 10% --past temp_max,wind,precipitation"
    objective = "misses per round"
    headline = "miss_rate"
    unused = ("worst_case",)

    false_alarms: float = option(
        0.05, rate, "RATE", "the largest share of quiet rounds with an alarm (default: 5%)", sweeps=True
    )
    positive: str | None = option(None, text, "VALUE", "the label of an incident; all others are then quiet")

    def check(self) -> None:
        if (self.windows or self.resolutions) and self.method == "auto" and not self.matcher:
            raise SettingError("--windows and --resolutions need --matcher or --method mha")

    @property
    def limits(self) -> Sequence[Limit]:
        bound = self.false_alarms
        return [Limit("false alarms", bound, spread=(bound * (1 - bound)) ** 0.5, settling=20 / bound)]

    def read_target(self, table: Table, name: str) -> Floats:
        from keepunder.problems.alarm.labels import read_labels

        return read_labels(table, name, self.positive)

    def read_outcome(self, value: Any) -> float:
        if self.positive is None and isinstance(value, (int, float)) and value in (0, 1):
            return float(value)
        from keepunder.problems.alarm.labels import read_label

        return read_label(value, self.positive)

    def scout(self, layout: Layout) -> Scout:
        from keepunder.problems.alarm.scout import alarm_scout

        return alarm_scout(self, layout)

    def rules(self, layout: Layout, scout: Scout) -> Rules:
        from keepunder.problems.alarm.rules import alarm_rules
        from keepunder.problems.alarm.saddle import saddle_rules

        return saddle_rules(self.false_alarms) if self.method == "mha" else alarm_rules(self.false_alarms)

    def variables(self, layout: Layout) -> int:
        return 2 + BANDS * (self.method == "mha")

    def experts(self, scout: Scout) -> Sequence[str]:
        return scout.experts if self.method == "mha" else [*scout.experts, "classifiers alone"]

    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        return {"alarm": decisions[:, ALARM].astype(int), "score": decisions[:, SCORE]}

    def describe(self, record: Record) -> Description:
        from keepunder.problems.alarm.performance import describe

        return describe(record)
