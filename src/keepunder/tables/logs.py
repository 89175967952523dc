"""How a table's series lie in time: their step, and the times that are repeated or have no row."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from keepunder.arrays import Flags, Floats, Ints
from keepunder.tables import cadence, sizes
from keepunder.tables.cadence import DAY, HOUR, WEEK
from keepunder.tables.table import Table

_JITTER = 0.2  # of a step: a late timer, or a weekly count that a holiday moved by a day
_REGULAR = 0.9  # the share of gaps that must be whole steps
_CHANCE = 1e-3  # a slot that is always empty is closed, if luck would leave it so no more often than this


class Step(NamedTuple):
    length: float
    in_months: bool = False  # or else in seconds


class Absences(NamedTuple):
    """The times that have no row."""

    after: Ints  # for each, the log's row before it
    seconds: Floats
    closed: Flags  # whether no series ever has a row at this hour, weekday or month
    rested: Flags  # whether its own series never has


class Earlier(NamedTuple):
    """The rounds that a saved state has played. Today's table may leave them out."""

    labels: list[tuple[str, ...]]  # of each series, in the keys' columns
    series: Ints
    seconds: Floats


class Log:
    """A table's rows by series and then by time. Rows with no legible time are left out.

    Earlier rounds come before their series' first row, as row -1.
    """

    def __init__(self, table: Table, time: str, keys: Sequence[str], earlier: Earlier | None = None) -> None:
        self.table = table
        series, self.labels = _numbered(table, keys)
        seconds = cadence.seconds_of(table.legible_times(time))
        rows = np.flatnonzero(~np.isnan(seconds))
        series, seconds = series[rows], seconds[rows]
        if earlier:
            numbers = {labels: at for at, labels in enumerate(dict.fromkeys([*self.labels, *earlier.labels]))}
            self.labels = list(numbers)
            own = np.array([numbers[labels] for labels in earlier.labels], np.int64)[earlier.series]
            firsts = np.full(len(numbers), np.inf)
            np.minimum.at(firsts, series, seconds)
            kept = earlier.seconds < firsts[own]
            rows = np.r_[np.full(kept.sum(), -1), rows]
            series, seconds = np.r_[own[kept], series], np.r_[earlier.seconds[kept], seconds]
        order = np.argsort(series, kind="stable")
        if ((np.diff(seconds[order]) < 0) & (np.diff(series[order]) == 0)).any():
            order = np.lexsort((seconds, series))
        self.rows, self.series, self.seconds = rows[order], series[order], seconds[order]
        self.ends = np.diff(self.series, append=-1) != 0  # whether a row is its series' last

    @cached_property
    def repeats(self) -> Ints:
        """The rows whose time their series has had already, but for the hour at the end of summer time."""
        again = np.flatnonzero((np.diff(self.seconds) == 0) & ~self.ends[:-1]) + 1
        is_twice = (np.diff(again) > 1).all()
        return again[:0] if is_twice and is_clock_change(self.seconds[again] // HOUR) else again

    @cached_property
    def step(self) -> Step | None:
        """What nearly all gaps are multiples of. Single events have none, or one that they seldom fill."""
        gaps = np.diff(self.seconds)[~self.ends[:-1]]
        tally = pd.Series(gaps[gaps > 0]).value_counts(normalize=True)
        gaps, shares = tally.index.to_numpy(), tally.to_numpy()
        if not len(gaps):
            return Step(DAY)
        months = cadence.whole_months(gaps)
        is_in_weeks = shares[gaps % WEEK == 0].sum() >= _REGULAR and gaps[0] < 5 * WEEK
        if shares[months > 0].sum() >= _REGULAR and not is_in_weeks:
            return Step(np.gcd.reduce(months), in_months=True)
        for length in (gaps[0], WEEK, DAY, HOUR):
            steps = gaps / length
            if shares[np.abs(steps - np.rint(steps).clip(min=1)) <= _JITTER].sum() >= _REGULAR:
                return Step(length)
        return None

    @property
    def has_single_events(self) -> bool:
        """Whether the times are those of single events, and not of periods."""
        if self.step is None or self.step.in_months or self.step.length >= HOUR:
            return self.step is None
        return bool((self.count_absent(self.step) > 0).mean() > 0.5)

    def count_absent(self, step: Step, until: float = -np.inf) -> Ints:
        """For each row, how many steps go by before its series' next. The last looks on `until` that time."""
        places, end = (
            self._places(self.seconds, step),
            self._places(np.array([max(until, self.seconds.min())]), step),
        )
        gaps = np.where(
            self.ends,
            np.floor((end - places) / step.length + _JITTER) + 1,
            np.diff(places, append=0) / step.length,
        )
        return (np.rint(gaps) - 1).clip(min=0).astype(np.int64)

    def absences(self, step: Step, counts: Ints) -> Absences:
        sizes.check_shape(len(self.rows) + int(counts.sum()), 1, "With a row for each absent time, the table")
        after = np.repeat(np.arange(len(counts)), counts)
        turns = np.arange(len(after)) - np.repeat(np.cumsum(counts) - counts, counts) + 1
        present = self._places(self.seconds, step)
        absent = present[after] + turns * step.length
        closed, rested = np.zeros((2, len(after)), bool)
        for cycle in (12,) if step.in_months else (DAY, WEEK):
            if cycle > step.length and len(after):
                slots = int(np.ceil(cycle / step.length))
                full, empty = (
                    np.rint((each - present[0]) % cycle / step.length).astype(np.int64) % slots
                    for each in (present, absent)
                )
                closed |= _never_filled(0 * full, full, 0 * empty, empty, slots)
                rested |= _never_filled(self.series, full, self.series[after], empty, slots)
        if not step.in_months:  # one weekend is enough to explain itself
            weekdays = absent // DAY % 7  # from Thursday
            rested |= np.isin(weekdays, (2, 3)) & ~np.isin(weekdays, pd.unique(present // DAY % 7))
        else:
            months, which = np.unique(absent.astype(np.int64), return_inverse=True)
            absent = cadence.in_months(np.unique(self.seconds), months)[0][which]
        return Absences(after, absent, closed, rested | closed)

    @staticmethod
    def _places(seconds: Floats, step: Step) -> Floats:
        return cadence.months_of(seconds).astype(float) if step.in_months else seconds


def is_clock_change(hours: Floats) -> bool:
    """Whether times that come twice, in hours since 1970, lie in one hour of one night a year."""
    nights = np.unique(hours)
    return bool(np.isin(nights % 24, (1, 2, 3, 23)).all() and (np.diff(nights) > 100 * 24).all())


def _numbered(table: Table, keys: Sequence[str]) -> tuple[Ints, list[tuple[str, ...]]]:
    series, columns = np.zeros(len(table), np.int64), [table.labels(key) for key in keys]
    for codes, names in columns:
        series = pd.factorize(series * len(names) + codes)[0]
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(series), prepend=-1))
    return series, [*zip(*(names[codes[firsts]] for codes, names in columns), strict=True)] or [()]


def _never_filled(owners: Ints, slots: Ints, absent_owners: Ints, absent_slots: Ints, count: int) -> Flags:
    """For each absence, whether its owner's slot is empty in every cycle, too often for chance."""
    codes, pairs = pd.factorize(
        np.concatenate([owners * count + slots, absent_owners * count + absent_slots])
    )
    filled, empty = (np.bincount(part, minlength=len(pairs)) for part in np.split(codes, [len(slots)]))
    owner = pairs // count
    misses = np.bincount(owner, empty * (filled > 0))
    miss_rate = misses / (misses + np.bincount(owner, filled)).clip(min=1)
    return ((filled == 0) & (empty > 1) & (miss_rate[owner] ** empty <= _CHANCE))[codes[len(slots) :]]
