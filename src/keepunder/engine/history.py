"""Everything that the world has shown, and from which round on each piece may be used."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Rows, grown, ints
from keepunder.jit import compiled

NEVER = np.iinfo(np.int64).max


@compiled
class History(NamedTuple):
    """Append-only arrays with a row for each cell, and spare rows at the end. A `Timeline` fills them.

    With one series a cell is a round. A replay writes its whole input here before it plays, so the arrays
    hold the future too. Round `t` may read `known`, `times` and `groups` up to row `t`, `values[row]` if
    `seen_at[row] <= t`, and `outcomes[row]` if `scored_at[row] <= t`. In a panel, those two count the rounds
    of the row's own series. Outcomes may come late, out of order or never. A stage that learns from each
    outcome once keeps a cursor, and catches up before it decides:

        for place in history.newly_settled(heard, t):
            if history.has_outcome(row := history.settled[place]): ...
    """

    known: Floats  # seen before the row's decision; NaN is an empty cell, and a category is its code
    values: Floats  # seen after it: the targets, then the past columns
    floors: (
        Floats  # where a row was sold out: its sales, while its target in `values` is an estimate. Else NaN.
    )
    times: Floats  # seconds since 1970 on the user's clock, or NaN
    groups: Ints  # the account in which the cell's limits count
    series: Rows
    rows: Rows  # the cell's number in its own series,
    rounds: Rows  # and that of its round in the panel
    seen_at: Ints
    outcomes: Floats  # what the round is scored on: the targets, summed over the `span` rows from here on
    scored_at: Ints  # NEVER while the round is open, and for good if its outcome is missing
    settled: Ints  # cells, in the order in which they were scored or given up
    settled_at: Ints  # the first cell that may know of each; NEVER past the end
    settled_count: Ints  # one number
    opened: Ints  # one number: the cells that have a place in their series
    span: int
    delay: int
    lead: int  # first rows that only set the scene, as a first price does: seen, but never scored

    def has_outcome(self, row: int) -> bool:
        return self.scored_at[row] != NEVER

    def recorded(self, row: int) -> float:
        """The first target, as the user gave it."""
        return self.values[row, 0] if np.isnan(self.floors[row]) else self.floors[row]

    def add_settled(self, cell: int, known_from: int) -> None:
        count = self.settled_count[0]
        self.settled[count], self.settled_at[count] = cell, known_from
        self.settled_count[0] += 1

    def newly_settled(self, heard: Ints, t: int) -> range:
        """The places in `settled`, from `heard[0]` on, that cell `t` may know of. That count moves past."""
        first = heard[0]
        while self.settled_at[heard[0]] <= t:
            heard[0] += 1
        return range(first, heard[0])


def as_stated(history: History, cells: Ints | slice) -> tuple[Floats, Floats]:
    """Those cells' values as the user gave them, and the estimate that replaced each one's sales, or NaN."""
    values, floors = history.values[cells].copy(), history.floors[cells]
    estimates = np.where(np.isnan(floors), np.nan, values[:, 0])
    np.copyto(values[:, 0], floors, where=~np.isnan(floors))
    return values, estimates


def empty_history(
    known: int, targets: int, past: int, span: int = 1, delay: int = 0, lead: int = 0
) -> History:
    return History(
        known=np.zeros((0, known)),
        values=np.zeros((0, targets + past)),
        floors=np.zeros(0),
        times=np.zeros(0),
        groups=ints(0),
        series=np.zeros(0, np.int32),
        rows=np.zeros(0, np.int32),
        rounds=np.zeros(0, np.int32),
        seen_at=ints(0),
        outcomes=np.zeros((0, targets)),
        scored_at=ints(0),
        settled=ints(0),
        settled_at=ints(0),
        settled_count=ints(1),
        opened=ints(1),
        span=span,
        delay=delay,
        lead=lead,
    )


BLANKS = (  # the arrays that have a row for each cell, and what a spare row holds
    dict.fromkeys(("known", "values", "floors", "times", "outcomes"), np.nan)
    | dict.fromkeys(("groups", "series", "rows", "rounds", "settled"), 0)
    | dict.fromkeys(("seen_at", "scored_at", "settled_at"), NEVER)
)


def with_room(history: History, cells: int, names: Iterable[str] = BLANKS) -> History:
    """The same history, with rows for that many cells and for the look past their end."""
    length = cells + history.span
    arrays: dict[str, Any] = {name: grown(getattr(history, name), length, BLANKS[name]) for name in names}
    return history._replace(**arrays)
