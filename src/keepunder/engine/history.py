"""Everything that the world has shown, and from which round on each piece may be used."""

from typing import Any, NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.jit import add_scaled, compiled, copy, fill, kernel

NEVER = np.iinfo(np.int64).max


@compiled
class History(NamedTuple):
    """Append-only arrays with a row for each round, and spare rows at the end.

    A replay writes its whole input here before it plays, so the arrays hold the future too. Round `t` may
    read `known`, `times` and `groups` up to row `t`, `values[row]` if `seen_at[row] <= t`, and
    `outcomes[row]` if `scored_at[row] <= t`. Outcomes may come late, out of order or never. A stage that
    learns from each outcome once keeps a cursor into `settled`, and catches up before it decides:

        while history.settled_at[cursor] <= t:
            row = history.settled[cursor]
            cursor += 1
            if history.has_outcome(row): ...
    """

    known: Floats  # seen before the row's decision; NaN is an empty cell, and a category is its code
    values: Floats  # seen after it: the targets, then the past columns
    times: Floats  # seconds since 1970 on the user's clock, or NaN
    groups: Ints  # the group in which the round's limits count
    seen_at: Ints
    outcomes: Floats  # what the round is scored on: the targets, summed over the `span` rows from here on
    scored_at: Ints  # NEVER while the round is open, and for good if its outcome is missing
    settled: Ints  # rounds, in the order in which they were scored or given up
    settled_at: Ints  # the first round that may know of each; NEVER past the end
    settled_count: Ints  # one number
    span: int
    delay: int
    lead: int  # first rows that only set the scene, as a first price does: seen, but never scored

    def has_outcome(self, row: int) -> bool:
        return self.scored_at[row] != NEVER


def empty_history(
    known: int, targets: int, past: int, span: int = 1, delay: int = 0, lead: int = 0
) -> History:
    return History(
        known=np.zeros((0, known)),
        values=np.zeros((0, targets + past)),
        times=np.zeros(0),
        groups=ints(0),
        seen_at=ints(0),
        outcomes=np.zeros((0, targets)),
        scored_at=ints(0),
        settled=ints(0),
        settled_at=ints(0),
        settled_count=ints(1),
        span=span,
        delay=delay,
        lead=lead,
    )


def with_room(history: History, rounds: int) -> History:
    """The same history, with rows for that many rounds and for the look past their end."""
    length = rounds + history.span
    if len(history.times) >= length:
        return history
    blanks = {
        "known": np.nan,
        "values": np.nan,
        "times": np.nan,
        "outcomes": np.nan,
        "groups": 0,
        "settled": 0,
    }
    blanks |= dict.fromkeys(("seen_at", "scored_at", "settled_at"), NEVER)
    arrays: dict[str, Any] = {name: grown(getattr(history, name), length, blanks[name]) for name in blanks}
    return history._replace(**arrays)


@kernel
def deliver(history: History, first: int, values: Floats, now: int) -> None:
    """Record the values of the rows from `first` on, for round `now` and later, as the delay allows."""
    for i in range(len(values)):
        row, count = first + i, history.settled_count[0]
        copy(values[i], history.values[row])
        latest = history.settled_at[count - 1] if count else 0
        history.seen_at[row] = max(now, row + 1 + history.delay, latest)
        for round_ in range(max(0, row - history.span + 1), row + 1):
            _settle_if_complete(history, round_, history.seen_at[row])


@kernel
def _settle_if_complete(history: History, round_: int, now: int) -> None:
    for row in range(round_, round_ + history.span):
        if history.seen_at[row] == NEVER:
            return
    outcome = history.outcomes[round_]
    fill(outcome, 0.0)
    for row in range(round_, round_ + history.span):
        add_scaled(1.0, history.values[row, : len(outcome)], outcome)
    for value in outcome:
        if round_ >= history.lead and not np.isnan(value):  # one asset may pause while the others trade
            history.scored_at[round_] = now
    count = history.settled_count[0]
    history.settled[count], history.settled_at[count] = round_, now
    history.settled_count[0] += 1
