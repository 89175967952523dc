"""Plays a table's rows on a stream, and then the rounds to come. A series with bad rows is left out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, ints
from keepunder.engine.cells import in_rounds, positions
from keepunder.engine.engine import Progress
from keepunder.engine.timeline import Announcement
from keepunder.errors import DataError, KeepunderError
from keepunder.problems.base import Where
from keepunder.results.panel import PanelResult
from keepunder.running.delivery import play_cells
from keepunder.running.future import present, refuse_leap
from keepunder.running.overlap import check_columns, new_rows
from keepunder.running.positions import rounds_of
from keepunder.running.rows import Rows, oldest_first
from keepunder.running.saving import revised_stream
from keepunder.running.series import Part
from keepunder.running.stream import Stream

Failures = dict[str, KeepunderError]  # by the series' name


class Batch(NamedTuple):
    """Some series' new rows, read and checked."""

    series: list[int]
    news: Announcement  # of the cells that have been observed, in the order of play
    values: Floats
    to_come: Rows


def read_sound(
    stream: Stream, part: Part, accept_revisions: bool, overlaps: bool = True
) -> tuple[Stream, Batch | None, Failures]:
    """The stream to go on with, the batch of the series that can be read, and why the others cannot.

    Unless the table `overlaps` what has been played, all its rows are new. If old rows were corrected, the
    stream is a new one that has learnt from them.
    """
    carry = stream.feed.carry.copy()
    batch, failures = _read_sound(stream, part, accept_revisions, overlaps)
    if stream.revisions is None:
        return stream, batch, failures
    stream = revised_stream(stream, stream.revisions, carry)
    return stream, *_read_sound(stream, part, False, overlaps)


def _read_sound(
    stream: Stream, part: Part, accept_revisions: bool, overlaps: bool
) -> tuple[Batch | None, Failures]:
    failures: Failures = {}

    def attempt(chosen: Sequence[int]) -> Batch | None:
        mark = stream.mark()
        try:
            return _read(stream, part.only(chosen), accept_revisions, overlaps)
        except KeepunderError as error:
            stream.rewind(mark)
            if len(chosen) == 1:  # the error's frames would keep the stream alive
                failures[str(part.series[chosen[0]].name)] = error.with_traceback(None)
            return None

    everyone = range(len(part.series))
    if batch := attempt(everyone):
        return batch, failures
    sound = _sound_among(everyone, stream, attempt)
    return (_read(stream, part.only(sound), accept_revisions, overlaps) if sound else None), failures


def _sound_among(
    suspects: Sequence[int], stream: Stream, attempt: Callable[[Sequence[int]], Batch | None]
) -> list[int]:
    """By bisection, of series that cannot be read together."""
    sound: list[int] = []
    for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]) * (len(suspects) > 1):
        mark = stream.mark()
        sound += half if attempt(half) else _sound_among(half, stream, attempt)
        stream.rewind(mark)
    return sound


def play(stream: Stream, batch: Batch, progress: Progress | None = None) -> None:
    engine = stream.engine
    cells = engine.decided + len(batch.values)
    to_come = len(batch.to_come.series) + len(batch.series)  # room for them now spares a larger copy later
    engine.timeline.make_room(cells + to_come, len(stream.series), len(stream.accounts))
    engine.timeline.announce(engine.decided, batch.news)
    play_cells(stream, batch.values, progress)
    stream.note_position()


def conclude(stream: Stream, batch: Batch, first: int) -> list[PanelResult]:
    """Decide the rounds to come, and count the run: its new cells begin with `first`.

    Those rounds are a series' rows without an outcome, or else one more if nothing needs to be known of it,
    after any that are `committed`.
    Where a decision looks several rounds ahead, the rows after the first only tell of those.
    """
    feed, rows = stream.feed, batch.to_come
    is_decided = _decided_now(stream, rows)
    _decide(stream, _announce(stream, rows, is_decided)[0])
    for turn in range(0 if feed.needs_known(rows.table) else 1 + feed.problem.committed):
        series = np.setdiff1d(np.array(batch.series), rows.series[rows.turns >= turn])
        times = stream.times_after(1)[series, 0]
        if feed.problem.per:  # one row gives no step to guess by
            series, times = series[~np.isnan(times)], times[~np.isnan(times)]
        guessed = Rows(rows.table, np.empty((len(series), 0)), series)
        _decide(stream, _announce(stream, guessed, np.ones(len(series), bool), times)[0])
    times = feed.times(rows.table)[~is_decided]
    stated = [times[own] for own in positions(rows.series[~is_decided], len(stream.series))]
    return stream.results(batch.series, first, stated)


def _read(stream: Stream, part: Part, accept_revisions: bool, overlaps: bool) -> Batch:
    feed, problem = stream.feed, stream.problems[0]
    numbers = np.array([stream.enrol(series) for series in part.series])
    check_columns(feed.layout, part.layout, problem)
    rows = oldest_first(part, numbers, problem, feed.layout)
    if stream.engine.decided and overlaps:
        rows = new_rows(stream, part.layout, rows, accept_revisions)
    to_come = rows.to_come()
    _require_values(stream, numbers, rows, to_come)
    _note_positions(stream, part, rows.take(~to_come))
    news, cells = _announce(stream, rows, ~to_come)
    _refuse_leaps(stream, news, lambda cell: rows.table.where(cells[cell]))
    values = np.zeros((0, stream.engine.history.values.shape[1]))
    if len(cells):
        stream.check_prices_in_order(stream.engine.decided)
        values = feed.values(rows.table, cells, rows.targets[cells], news.known, part.layout.targets)

    later, mark = rows.take(to_come), stream.mark()
    _announce(stream, later, _decided_now(stream, later))
    stream.rewind(mark)  # they were read only to be checked: tomorrow's data may say something else of them
    for number, series in zip(numbers, part.series, strict=True):
        stream.series[number] = stream.series[number]._replace(name=series.name)
    return Batch(numbers.tolist(), news, values, later)


def _note_positions(stream: Stream, part: Part, rows: Rows) -> None:
    """They are kept until their rounds have sales, so that tomorrow's run decides those as today's did."""
    if not part.positions:
        return
    history, played, times = stream.engine.history, stream.cells_by_series(), stream.feed.times(rows.table)
    new, width = positions(rows.series, len(played)), len(part.layout.position)
    for series in part.series:
        old = played[number := stream.numbers[series.key]]
        own_times = np.r_[history.times[old], times[new[number]]]
        stated = rounds_of(series.name, part.positions[series.key], own_times, history.known[old, -width:])
        waiting = stream.positions.get(series.key, {}).items()
        stream.positions[series.key] = {row: cells for row, cells in waiting if row >= len(old)} | stated


def _require_values(stream: Stream, numbers: Ints, rows: Rows, to_come: Flags) -> None:
    """A series with no value yet is a newcomer to a panel if it has only a few rows, else a mistake."""
    count, layout = len(stream.series), stream.feed.layout
    rounds = stream.rounds_by_series() + np.bincount(rows.series[~to_come], minlength=count)
    is_new = np.bincount(rows.series, minlength=count) <= layout.foresight * stream.problems[0].pools
    if len(empty := numbers[((rounds == 0) & ~(is_new & rounds.any()))[numbers]]):
        raise DataError(f"no row has a value of {', '.join(stream.series[empty[0]].targets)}")


def _refuse_leaps(stream: Stream, news: Announcement, where: Where) -> None:
    if not (is_future := news.times > present()).any():
        return
    history, played = stream.engine.history, stream.cells_by_series()
    for series, own in enumerate(positions(news.series, len(played))):
        if len(future := own[is_future[own]]):
            earlier = np.r_[history.times[played[series]], news.times[own[own < future[0]]]]
            refuse_leap(earlier, news.times[future[0]], where(future[0]))


def _decided_now(stream: Stream, to_come: Rows) -> Flags:
    return to_come.turns < (1 if stream.feed.layout.foresight > 1 else np.inf)


def _announce(
    stream: Stream, rows: Rows, chosen: Flags, times: Floats | None = None
) -> tuple[Announcement, Ints]:
    """The chosen rows in the order of play, and where they stand."""
    feed, cells = stream.feed, np.flatnonzero(chosen)
    times = (feed.times(rows.table) if times is None else times)[cells]
    own_rows, ranks = (stream.rounds_by_series()[rows.series] + rows.turns)[cells], ints(len(stream.series))
    ranks[[stream.numbers[key] for key in sorted(stream.numbers)]] = np.arange(len(ranks))
    order, begins = in_rounds(rows.series[cells], times, own_rows, ranks)
    cells, times = cells[order], times[order]
    ahead = rows.with_following(cells, feed.layout.foresight)
    known, groups = feed.announce(rows.table, ahead if rows.targets.size else np.full_like(ahead, -1), times)
    stream.add_positions(known, rows.series[cells], own_rows[order])
    accounts = stream.accounts.of_cells(rows.series[cells], groups, own_rows[order], times)
    return Announcement(known, times, accounts, rows.series[cells], begins), cells


def _decide(stream: Stream, news: Announcement) -> None:
    stream.engine.timeline.announce(stream.engine.decided, news)
    stream.run(stream.engine.advance, stream.engine.decided + len(news.times))
