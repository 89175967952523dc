"""Miss as few incidents as the limits on alarms allow: Neyman-Pearson classification."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from keepunder.errors import DataError, SettingError
from keepunder.limits import Limit, Measure
from keepunder.options import flag_of, option, rate, text, whole
from keepunder.problems.base import Description, Problem, Where
from keepunder.text import folded

if TYPE_CHECKING:
    from keepunder.arrays import Floats
    from keepunder.engine.engine import Engine
    from keepunder.engine.layout import Layout
    from keepunder.engine.parts import Keeper, Rules, Scout
    from keepunder.problems.record import Record
    from keepunder.tables import Table

# The places of a decision. With `mha`, the test is the probability of an alarm in each band of the log-odds.
ALARM, SCORE, TEST = range(3)
BANDS = 8  # they span odds from a quarter of the usual ones to over 32 times them
# A round's context has the classifiers' three numbers, and then two of the keeper's: the chance that an alarm
# needed, and whether the round, having no label, counts by its score.
NEEDED, ESTIMATED, CONTEXT = range(3, 6)
LIMITS = ("false_alarms", "alarm_rate", "max_alarms", "precision", "recall")
FALSE_ALARMS, ALARM_RATE, MAX_ALARMS, PRECISION, RECALL = range(len(LIMITS))
USUAL_FALSE_ALARMS = 0.05  # if no limit is given


@dataclass(frozen=True, kw_only=True)
class Alarm(Problem):
    """Miss as few incidents as the limits on alarms allow, or raise as few alarms as a floor on recall does.

    The limits on false alarms, on the alarm rate and on the number of alarms hold after every round. Labels
    are 0 and 1, true and false, or yes and no. An empty cell is a round whose outcome was never learnt.

    Args:
        false_alarms: The largest share of quiet rounds with an alarm, as 0.05 or "5%". That is also the
            default, if no other limit is given.
        alarm_rate: The largest share of all rounds with an alarm. It needs no labels.
        max_alarms: The most alarms in each period of `every`. It needs no labels.
        precision: The least share of alarms that are true.
        recall: The least share of incidents to be caught.
        weight: The column of what each row costs if it is a missed incident.
        positive: The label of an incident. All others are then quiet.
        target: The column of labels, or several.
        known: Columns that are known before their row's label: numbers or categories.
        past: Columns that are seen only with the label.
        forecast: Columns of your own model's scores.
        delay: How late labels arrive: a number of rounds, or a duration such as "30d".
        every: "day", "week", "month", "quarter", "year" or a number of rounds, in each of which limits hold.
        per: "hour", "weekday" or a column, in each of whose groups the limits hold.
        by: The columns that name the series of a long table.
        overall: Whether the limits hold over all series together, and not in each.
        time: The time column, which is otherwise found in the table.
        season: The lengths of seasons, in rows, which are otherwise learnt.
        sum: "hour", "day", "week" or "month", to add up a log of single events.
        absent: What a time with no row means: "zero" or "unknown".
        start: A date or row before which rows only teach.
        memory: Among how many of the latest labelled rounds similar ones are sought: 1,024 by default.
        method: "auto", or "mha" for Minimax Histogram Aggregation, which takes only `false_alarms`.
        matcher: How to match on windows of the latest labels, in place of the default experts.
        windows: The longest such window.
        resolutions: The number of experts for each window.
        lambda_max: The largest Lagrange multiplier of "mha".
        prior: A positive weight for each of its experts.
    """

    job = "alarm"
    example = "weather.csv --target rain --false-alarms 10% --past temp_max,wind,precipitation"
    objective = "loss per round"
    has_cases = True
    unused = ("worst_case",)

    false_alarms: float | None = option(
        None,
        rate,
        "RATE",
        "the largest share of quiet rounds with an alarm (default: 5%, if no other limit is given)",
        sweeps=True,
    )
    alarm_rate: float | None = option(
        None, rate, "RATE", "the largest share of all rounds with an alarm", sweeps=True
    )
    max_alarms: int | None = option(
        None, whole(1, 10**9), "N", "the most alarms in each period of --every", sweeps=True
    )
    precision: float | None = option(
        None, rate, "RATE", "the least share of alarms that are true", sweeps=True
    )
    recall: float | None = option(
        None, rate, "RATE", "the least share of incidents to be caught, with the fewest alarms", sweeps=True
    )
    weight: str | None = option(
        None, text, "COL", "the column of what each row costs if it is a missed incident"
    )
    positive: str | None = option(None, text, "VALUE", "the label of an incident; all others are then quiet")

    def check(self) -> None:
        if not self.kinds:
            vars(self).update(false_alarms=USUAL_FALSE_ALARMS, _presumed=True)
        if (self.windows or self.resolutions) and self.approach.steers and not self.matcher:
            raise SettingError("--windows and --resolutions need --matcher or --method mha")
        for name in (*LIMITS[1:], "weight"):
            if self.approach.saddles and getattr(self, name) is not None:
                raise SettingError(f"{flag_of(name)} does not apply to --method mha")
        if self.max_alarms and not self.every:
            raise SettingError("--max-alarms needs a period, such as --every day or --every 100")

    def replace(self, **settings: Any) -> Self:
        """The same problem with some settings changed. A limit takes the place of the default one."""
        if settings and "_presumed" in vars(self):
            settings = {"false_alarms": None} | settings
        return super().replace(**settings)

    @property
    def kinds(self) -> list[int]:
        """Of the limits that are set."""
        return [kind for kind, name in enumerate(LIMITS) if getattr(self, name) is not None]

    @property
    def limits(self) -> Sequence[Limit]:
        return [_limit(kind, getattr(self, LIMITS[kind]), self.approach.steers) for kind in self.kinds]

    @property
    def headline(self) -> str:  # type: ignore[override]
        return "alarm_rate" if self.recall else "missed_weight_share" if self.weight else "miss_rate"

    @property
    def needs(self) -> Sequence[str]:
        return [self.weight] if self.weight else []

    def weight_column(self, layout: Layout) -> int:
        """Its place among the known cells, or -1 if there are no weights."""
        if not self.weight:
            return -1
        names = (*layout.known, *layout.forecasts)
        places = [i for i, name in enumerate(names) if folded(name) == folded(self.weight)]
        if not places or names[places[0]] in layout.categories:
            raise SettingError(
                f"--weight needs a column of numbers that is known in advance, not {self.weight!r}"
            )
        return places[0]

    def check_known(self, known: Floats, layout: Layout, where: Where) -> None:
        if self.weight and not (usable := known[:, self.weight_column(layout)] >= 0).all():
            raise DataError(
                f"{where(int(usable.argmin()))}: the weight {self.weight!r} must be a number of at least 0"
            )

    def read_target(self, table: Table, name: str) -> Floats:
        from keepunder.problems.alarm.labels import read_labels

        return read_labels(table, name, self.positive)

    def read_outcome(self, value: Any) -> Any:
        if self.positive is None and isinstance(value, (int, float)) and value in (0, 1):
            return float(value)
        from keepunder.problems.alarm.labels import read_label

        return read_label(value, self.positive)

    def scout(self, layout: Layout) -> Scout:
        from keepunder.problems.alarm.scout import alarm_scout

        return alarm_scout(self, layout)

    def rules(self, layout: Layout, scout: Scout) -> Rules:
        from keepunder.problems.alarm.rules import AlarmRules
        from keepunder.problems.alarm.saddle import saddle_rules
        from keepunder.problems.alarm.terms import terms_of

        terms = terms_of(self, layout)
        return saddle_rules(terms, self.limits[0].bound) if self.approach.saddles else AlarmRules(terms)

    def keeper(self, layout: Layout) -> Keeper:
        from keepunder.problems.alarm.keeper import alarm_keeper
        from keepunder.problems.alarm.terms import terms_of

        return alarm_keeper(terms_of(self, layout), self.limits, self.every)

    def amend(self, engine: Engine, t: int) -> bool:
        from keepunder.problems.alarm.corrections import amend

        return amend(engine, t, engine.history.values[t, 0])

    def variables(self, layout: Layout) -> int:
        return TEST + BANDS * self.approach.saddles

    def experts(self, scout: Scout) -> Sequence[str]:
        return scout.experts if self.approach.saddles else [*scout.experts, "classifiers alone"]

    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        return {"alarm": decisions[:, ALARM].astype(int), "score": decisions[:, SCORE]}

    def price_unit(self, record: Record, limit: int) -> Floats:
        if self.kinds[limit] != MAX_ALARMS or record.periods is None:
            return super().price_unit(record, limit)
        import numpy as np

        rounds = record.audit.ledger.rounds  # one more alarm is allowed in each period that they fill
        periods = np.bincount(record.periods.accounts, minlength=len(rounds)) / rounds.clip(min=1)
        return np.full(len(rounds), 1 / self.every) if isinstance(self.every, int) else periods

    def describe(self, record: Record) -> Description:
        from keepunder.problems.alarm.performance import describe

        return describe(self, record)


def _limit(kind: int, value: float, estimated: bool) -> Limit:
    name = LIMITS[kind].replace("_", " ")
    if kind == MAX_ALARMS:
        return Limit("alarms", value, Measure.TOTAL, certain=True, percent=False)
    if kind in (PRECISION, RECALL):
        return Limit(name, round(1 - value, 15), mirror=1.0, estimated=estimated)
    return Limit(name, value, certain=kind == ALARM_RATE, estimated=estimated and kind == FALSE_ALARMS)
