"""The settings that every job takes, and how each is read and checked."""

import dataclasses
import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from keepunder.errors import SettingError
from keepunder.limits import CALENDAR
from keepunder.options import flag_of, names, number, one_of, option, several, switch, text, whole
from keepunder.problems.approaches import APPROACHES, Approach

MATCHERS = ("histogram", "kernel", "neighbours", "correlation")
SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "min": 60, "s": 1}  # in the units of a duration
LONGEST_WINDOW = 100_000  # each round looks back over its window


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


@dataclass(frozen=True, kw_only=True)
class SharedSettings:
    job: ClassVar[str]  # its command
    methods: ClassVar[tuple[str, ...]] = ("auto", "mha")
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

    def replace(self, **settings: Any) -> Self:
        """The same problem with some settings changed."""
        if unknown := settings.keys() - {field.name for field in dataclasses.fields(self)}:
            raise SettingError(f"{type(self).__name__} has no setting {min(unknown)!r}")
        if "delay" in settings:
            settings = {"wait": None} | settings
        return dataclasses.replace(self, **settings) if settings else self

    @property
    def approach(self) -> Approach:
        return APPROACHES[self.method]

    @property
    def wait_seconds(self) -> float:
        """The delay, if it is a duration; else 0."""
        unit = (self.wait or "").lstrip("0123456789")
        return float(self.wait.removesuffix(unit)) * SECONDS[unit] if self.wait else 0.0
