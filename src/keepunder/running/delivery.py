"""Delivers outcomes to the history. A sold-out row gets an estimate of its demand, and its sales as a floor.

The estimate needs the round's forecast, so such a row can go in only once its round has been decided.
"""

import copy

import numpy as np

from keepunder.arrays import Flags, Floats, Ints
from keepunder.engine.engine import Progress
from keepunder.learning.censoring import draw_demands, find_sell_outs
from keepunder.problems.selling import Selling
from keepunder.running.stream import Stream


def deliver_decided(stream: Stream, cells: Ints, values: Floats, told: Floats | None = None) -> None:
    """Of cells that have been decided. `told` is 1 for those said to be sold out, 0 if not, and else NaN."""
    engine = stream.engine
    values, engine.history.floors[cells] = estimated(stream, cells, values, told)
    engine.timeline.deliver(cells, values, np.array([engine.decided] * len(cells)))


def estimated(
    stream: Stream, cells: Ints, values: Floats, told: Floats | None = None
) -> tuple[Floats, Floats | float]:
    """The values with demand in place of sales, and their floors."""
    problem, engine = stream.problems[0], stream.engine
    if not isinstance(problem, Selling):
        return values, np.nan
    layout, sold_out = stream.feed.layout, _unannounced(stream, problem, cells, values)
    if problem.in_stock or layout.position:
        sold_out |= problem.sold_out(layout, values, engine.history.known[cells])
    if told is not None:
        sold_out = np.where(np.isnan(told), sold_out, (told > 0) & (values[:, 0] >= 0))
    if not np.count_nonzero(sold_out):
        return values, np.nan
    floors, values = np.where(sold_out, values[:, 0], np.nan), values.copy()
    demands, shelves = np.empty(np.count_nonzero(sold_out)), problem.shelves(engine.players[0].journal)
    draw_demands(
        shelves, engine.history, engine.timeline.cells.previous, cells[sold_out], floors[sold_out], demands
    )
    values[sold_out, 0] = demands
    return values, floors


def estimates_of(stream: Stream, cells: Ints, values: Floats) -> Floats:
    """For corrected rows: the demand where they were sold out, and else NaN. An added row has the cell -1."""
    values, floors = estimated(stream, cells, values)
    return np.where(np.isnan(floors), np.nan, values[:, 0])


def play_cells(stream: Stream, values: Floats, progress: Progress | None) -> None:
    """Decide the announced cells, which revealed these values.

    Whether outcomes keep equalling the stock shows only afterwards. If they do, they are played once more,
    and then round by round, just as a live agent would have played them.
    """
    problem, first = stream.problems[0], stream.engine.decided
    cells = first + np.arange(len(values))
    if not isinstance(problem, Selling):
        return _play(stream, cells, values, np.zeros(len(cells), bool), progress)
    waits = problem.sold_out(stream.feed.layout, values, stream.engine.history.known[cells])
    before = copy.deepcopy(stream) if _watches(stream, problem) else None
    _play(stream, cells, values, waits, progress)
    missed = _unannounced(stream, problem, cells, values) & np.isnan(stream.engine.history.floors[cells])
    if before and missed.any():
        stream.engine, waits[missed.argmax() :] = before.engine, True
        _play(stream, cells, values, waits, None)
    return None


def _play(stream: Stream, cells: Ints, values: Floats, waits: Flags, progress: Progress | None) -> None:
    """The rounds of the cells that wait are decided before their values go in."""
    engine, done = stream.engine, 0
    first = engine.decided
    starts = np.flatnonzero(np.append(engine.timeline.cells.begins[cells], True))
    rounds = np.unique(np.searchsorted(starts, np.flatnonzero(waits), "right") - 1)
    for start, stop in [
        *zip(starts[rounds].tolist(), starts[rounds + 1].tolist(), strict=True),
        (len(cells),) * 2,
    ]:
        engine.timeline.deliver(cells[done:start], values[done:start], cells[done:start] + 1)
        if start < stop == start + 1 == done + 1:  # spares a single cell the second thread
            stream.run(engine.step, first + stop)
            if progress:
                progress(1)
        else:
            stream.run(engine.advance, first + stop, progress)
        if start < stop:
            deliver_decided(stream, cells[start:stop], values[start:stop])
        done = stop


def _watches(stream: Stream, problem: Selling) -> bool:
    """Whether an outcome that equals the stock can mean anything: a sweep's orders were never placed."""
    return len(stream.problems) == 1 and problem.span == 1 and not problem.in_stock


def _unannounced(stream: Stream, problem: Selling, cells: Ints, values: Floats) -> Flags:
    engine, found, sales = stream.engine, np.zeros(len(cells), bool), values[:, 0]
    journal = engine.players[0].journal
    if _watches(stream, problem) and np.count_nonzero(sales == problem.stocks(journal)[cells]):
        previous = engine.timeline.cells.previous
        find_sell_outs(problem.shelves(journal), engine.history, previous, cells, sales.copy(), found)
    return found
