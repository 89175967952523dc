"""What every problem has: the shared settings, and the questions that the rest of keepunder asks of it."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from keepunder.errors import SettingError
from keepunder.limits import CALENDAR, Limit, Measure
from keepunder.options import flag_of, names, number, one_of, option, several, switch, text, whole
from keepunder.problems.approaches import APPROACHES, Approach

if TYPE_CHECKING:
    from keepunder.arrays import Flags, Floats
    from keepunder.engine.engine import Engine
    from keepunder.engine.layout import Layout
    from keepunder.engine.parts import Keeper, Mixer, Rules, Scout
    from keepunder.matchers.view import Matcher
    from keepunder.problems.record import Record
    from keepunder.tables import Table

MATCHERS = ("histogram", "kernel", "neighbours", "correlation")
SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "min": 60, "s": 1}  # in the units of a duration
LONGEST_WINDOW = 100_000  # each round looks back over its window

Where = Callable[[int], str]  # names a row in a message


LABELS = ("row", "time", "series")  # the decisions file's own columns


@functools.lru_cache
def clear_of(reserved: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str, ...]:
    """Column names that are none of the reserved ones: an asset called "cash" becomes "cash_"."""
    taken, given = {*reserved, *wanted}, []
    for name in wanted:
        if name in reserved:
            while name in taken:
                name += "_"
            taken.add(name)
        given.append(name)
    return tuple(given)


def period(value: Any) -> str | int:
    if (name := str(value).strip().lower()) in CALENDAR:
        return name
    try:
        return int(whole(1, LONGEST_WINDOW)(value))
    except ValueError as rounds:
        raise ValueError(f"{', '.join(CALENDAR)} or {rounds}") from None


def lateness(value: Any) -> int | str:
    """A number of rounds, or a duration such as "30d", in the largest unit that measures it."""
    seconds = value.total_seconds() if isinstance(value, datetime.timedelta) else 0.0
    if written := re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(SECONDS)})", str(value).strip().lower()):
        seconds = round(float(written[1]) * SECONDS[written[2]], 6)
    if seconds >= 1 and seconds % 1 == 0:
        return next(f"{seconds // size:.0f}{unit}" for unit, size in SECONDS.items() if seconds % size == 0)
    try:
        return int(whole(0, 10_000)(value))
    except ValueError as rounds:
        raise ValueError(f"{rounds}, or a duration in {', '.join(SECONDS)}, such as 30d") from None


def moment(value: Any) -> str:
    return text(value if isinstance(value, str) else str(value))


class Description(NamedTuple):
    """A run's result, for programs and for people."""

    figures: dict[str, Any]
    lines: list[str]


@dataclass(frozen=True, kw_only=True)
class Problem(ABC):
    """A problem is its settings. It holds no state, and has no loop of its own."""

    job: ClassVar[str]  # its command
    example: ClassVar[str]  # a command line for its help
    objective: ClassVar[str]  # the name of the loss that it minimises
    headline: ClassVar[str] = ""  # the figure of its description that a sweep compares; by default the first
    methods: ClassVar[tuple[str, ...]] = ("auto", "mha")
    separate_targets: ClassVar[bool] = True  # whether each target is a series of its own
    pivots: ClassVar[bool] = False  # whether the names in a long table with one target are decided together
    holds_decision: ClassVar[bool] = False  # whether a decision stays in force through a row that has none
    names_series: ClassVar[bool] = False  # whether decisions name their series even when there is only one
    has_cases: ClassVar[bool] = False  # whether rows may be single events, many of which share a time
    prepared_as: ClassVar[str] = ""  # what `prepare` makes of a target, as words to put before its name
    unused: ClassVar[tuple[str, ...]] = ()  # shared settings that mean nothing here

    target: Sequence[str] = option(
        (), names, "COLS", "the columns to decide about: a comma list, with * patterns"
    )
    known: Sequence[str] = option((), names, "COLS", "columns that are known before their row's outcome")
    past: Sequence[str] = option((), names, "COLS", "columns that are seen only with the outcome")
    forecast: Sequence[str] = option((), names, "COLS", "your own model's forecasts or scores")
    time: str | None = option(None, text, "COL", "the time column (default: found in the file)")
    season: Sequence[int] = option(
        (), several(whole(2, 100_000)), "N,N", "lengths of seasons, in rows (default: learnt)"
    )
    per: str | None = option(None, text, "hour|weekday|COL", "hold the limits in each of these groups")
    every: str | int | None = option(
        None,
        period,
        "|".join((*CALENDAR, "N")),
        "hold the limits in each period, or in any N rounds in a row",
    )
    by: Sequence[str] = option((), names, "COLS", "the columns that name the series of a long table")
    overall: bool = switch(False, "hold the limits over all series together, and not in each")
    sum: str | None = option(
        None, one_of("hour", "day", "week", "month"), "hour|day|week|month", "add up a log of single events"
    )
    absent: str | None = option(
        None, one_of("zero", "unknown"), "zero|unknown", "what a time with no row means"
    )
    start: str | None = option(None, moment, "WHEN", "a date or row: earlier rows only teach")
    delay: int = option(
        0, lateness, "N|30d", "outcomes arrive this many rounds late, or this much later in time"
    )
    wait: str | None = None  # where a duration that is given as the delay is kept
    worst_case: float | None = option(
        None, number(), "V", "the worst outcome; with it, limits hold at every round"
    )
    method: str = option("auto", text, "NAME", "auto (the default), or mha for the published algorithm")
    matcher: str | None = option(
        None, one_of(*MATCHERS), "NAME", f"how to match the past: {', '.join(MATCHERS)}"
    )
    windows: int | None = option(None, whole(1, 30), "K", "the longest window that experts match on")
    resolutions: int | None = option(None, whole(1, 30), "H", "the number of experts for each window")
    memory: int | None = option(
        None, whole(10, 10_000_000), "N", "how many rounds back experts look for matches"
    )
    lambda_max: float | None = option(
        None, number(), "V", "mha's largest multiplier (default: from the losses' scale)"
    )
    prior: Sequence[float] = option(
        (), several(number()), "W,W", "a positive weight for each expert (not for auto)"
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is None:
                object.__setattr__(
                    self, field.name, None if field.default is dataclasses.MISSING else field.default
                )
            elif read := field.metadata.get("read"):
                try:
                    object.__setattr__(self, field.name, read(value))
                except ValueError as wanted:
                    raise SettingError(f"{flag_of(field.name)} must be {wanted}, not {value!r}") from None
            if field.name in self.unused and getattr(self, field.name) != field.default:
                raise SettingError(f"{flag_of(field.name)} does not apply to {self.job}")
        if (self.sum or self.absent) and not self.adds_up():
            raise SettingError(f"--sum and --absent do not apply to {self.job}")
        if isinstance(self.delay, str):
            vars(self).update(delay=0, wait=self.delay)
        object.__setattr__(self, "method", self.method.lower())
        if self.method not in self.methods:
            raise SettingError(f"--method must be one of {', '.join(self.methods)}, not {self.method!r}")
        graded = self.matcher != "correlation" if self.matcher else self.approach.graded
        for name, applies in (
            ("per", self.approach.steers),
            ("overall", self.approach.steers and not self.matcher),
            ("every", self.approach.steers),
            ("worst_case", self.approach.steers),
            ("prior", not self.approach.steers),
            ("lambda_max", self.approach.saddles),
            ("resolutions", graded),
        ):
            if getattr(self, name) not in (None, (), False) and not applies:
                matcher = f" and --matcher {self.matcher}" if self.matcher else ""
                raise SettingError(f"{flag_of(name)} does not apply to --method {self.method}{matcher}")
        self.check()

    @classmethod
    def adds_up(cls) -> bool:
        """Whether its targets are amounts, which can be summed by period or be zero."""
        return not (cls.pivots or cls.has_cases)

    def replace(self, **settings: Any) -> Self:
        """The same problem with some settings changed."""
        if unknown := settings.keys() - {field.name for field in dataclasses.fields(self)}:
            raise SettingError(f"{type(self).__name__} has no setting {min(unknown)!r}")
        if "delay" in settings:
            settings = {"wait": None} | settings
        return dataclasses.replace(self, **settings) if settings else self

    def with_limit(self, index: int, figure: float) -> Self | None:
        """The same problem with one limit set to that figure, as users state it. None if it cannot be."""
        wanted = [limit.as_stated(limit.bound) for limit in self.limits]
        wanted[index] = figure
        for field in dataclasses.fields(self):
            if field.metadata.get("sweeps"):
                with contextlib.suppress(SettingError):
                    other = self.replace(**{field.name: figure})
                    if [limit.as_stated(limit.bound) for limit in other.limits] == wanted:
                        return other
        return None

    @property
    def approach(self) -> Approach:
        return APPROACHES[self.method]

    def check(self) -> None:  # noqa: B027
        """Refuse settings that make no sense together."""

    # What is to be decided

    @property
    @abstractmethod
    def limits(self) -> Sequence[Limit]: ...

    @property
    def has_safe_decision(self) -> bool:
        return True

    @property
    def counts_sales(self) -> bool:
        """Whether absent or repeated times are a doubt to be settled by `--absent` or `--sum`."""
        return False

    @property
    def span(self) -> int:
        """How many rows' targets add up to one round's outcome."""
        return 1

    @property
    def wait_seconds(self) -> float:
        """The delay, if it is a duration; else 0."""
        unit = (self.wait or "").lstrip("0123456789")
        return float(self.wait.removesuffix(unit)) * SECONDS[unit] if self.wait else 0.0

    @property
    def lead(self) -> int:
        """How many first rows only set the scene."""
        return 0

    @property
    def has_steps(self) -> bool:
        """Whether decisions are given for each step of a horizon."""
        return False

    @property
    def steps(self) -> int:
        return 1

    @property
    def foresight(self) -> int:
        """For how many rounds, from its own on, a decision uses the known columns."""
        return self.steps

    @property
    def pools(self) -> bool:
        """Whether its scout can learn from a whole panel. Else each series gets one."""
        return False

    @property
    def committed(self) -> int:
        """How many of the rounds to come are already past changing."""
        return 0

    # Reading the data

    @property
    def needs(self) -> Sequence[str]:
        """Columns that its own settings name, and that are known whether or not `known` lists them."""
        return ()

    def find_targets(self, table: Table | None, known: Collection[str], taken: Collection[str]) -> list[str]:
        """The columns that hold the outcomes. A pattern takes no column that is known or otherwise taken.

        A live agent that starts from nothing has no table.
        """
        if table is None:
            return list(self.target) or ["value"]
        taken = {*known, *taken}
        if self.target:
            return table.select(self.target, exclude=taken)
        free = [name for name in table.names if name not in taken]
        if len(free := [name for name in free if table.is_numeric(name)] or free) != 1:
            raise SettingError(f"say which column to decide about with --target; there are {', '.join(free)}")
        return free

    def fitted(self, table: Table | None, saved: Mapping[str, Any]) -> Self:
        """The problem with the settings that it takes from the data, or from those that a state `saved`."""
        return self

    def arrange(self, table: Table, targets: Sequence[str]) -> Table:
        """The table as the rules need it, with the `past_columns`."""
        return table

    def past_columns(self, targets: Sequence[str]) -> list[str]:
        """Those that its own settings call for, besides `past`."""
        return []

    def with_position(self, layout: Layout) -> Layout:
        """The layout, with known cells for `position_to_come` if there is one."""
        return layout

    def position_to_come(self, layout: Layout) -> list[float]:
        """What the settings say is really held before the next decision, if anything."""
        return []

    def restated(self, targets: Floats, carry: Floats) -> Floats | None:
        """How far rounding may move each prepared value when old rows are given again. None if not at all."""
        return None

    def for_old_rows(self) -> Self:
        """The problem that reads rows that were played before, without doubting them again."""
        return self

    def read_target(self, table: Table, name: str) -> Floats:
        return table.numbers(name)

    def read_outcome(self, value: Any) -> Any:
        """One target's value, as a live agent is handed it, in a form that reads as a number."""
        return value

    def check_known(self, known: Floats, layout: Layout, where: Where) -> None:  # noqa: B027
        """Refuse rows of known cells on which no decision can be made."""

    def prepare(self, targets: Floats, known: Floats, layout: Layout, carry: Floats, where: Where) -> Floats:
        """Check rows of targets, and put them in the terms of the rules.

        `carry` has a number for each target, at first NaN, and is kept from call to call.
        """
        return targets

    # Its part of the loop

    @abstractmethod
    def scout(self, layout: Layout) -> Scout:
        """It must not depend on a setting that sweeps."""

    @abstractmethod
    def rules(self, layout: Layout, scout: Scout) -> Rules: ...

    @abstractmethod
    def variables(self, layout: Layout) -> int:
        """The length of a proposal or decision."""

    def experts(self, scout: Scout) -> Sequence[str]:
        """A name for each proposal."""
        return scout.experts

    def own_matcher(self) -> Matcher | None:
        """A new matcher to take the place of the built-in ones."""
        return None

    def mixer(self, experts: Sequence[str]) -> Mixer:
        """The default method's."""
        from keepunder.mixers.ml_poly import ml_poly

        return ml_poly(len(experts))

    def keeper(self, layout: Layout) -> Keeper:
        """The default method's."""
        from keepunder.methods.auto import auto

        return auto(
            self.limits,
            self.variables(layout),
            guarded=self.has_safe_decision,
            proved=self.worst_case is not None
            or "worst_case" in self.unused,  # it takes none if it needs none
            grouped=self.per is not None,
            every=self.every,
        )

    def amend(self, engine: Engine, t: int) -> bool:
        """Count a cell's corrected values in place of its outcome, if that needs no learning anew."""
        return False

    def explain_failure(self, layout: Layout) -> None:  # noqa: B027
        """Raise the error, if any, that compiled code met and could not raise."""

    # Showing the result

    @abstractmethod
    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        """Decisions, a row each, as the columns that users see."""

    def shown_context(self, layout: Layout) -> int | None:
        """How many first entries of a round's context its results need. None for all."""
        return None

    def beyond_worst_case(self, record: Record, worst: float) -> Flags:
        """For each round, a row with a flag set if the stated worst case was false."""
        return record.audit.amounts > worst

    def breach(self, record: Record) -> str | None:
        """A sentence on any decisions that broke a constraint which should hold in every round."""
        return None

    def price_unit(self, record: Record, limit: int) -> Floats:
        """For each group, what turns a price per unit of excess into one per unit of the figure."""
        stated, ledger = self.limits[limit], record.audit.ledger
        mean_bases = ledger.bases[:, limit] / ledger.rounds.clip(min=1)
        return mean_bases * (2 * stated.bound if stated.measure == Measure.DEVIATION else 1.0)

    def describe(self, record: Record) -> Description:
        mean = record.mean_loss
        return Description({self.objective: mean}, [f"Mean {self.objective}: {mean:.6g}"])
