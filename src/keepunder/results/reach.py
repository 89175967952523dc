"""What to offer in place of a limit that is out of reach: a looser one that holds when it is asked for.

The figure that the run came to proves nothing. It was reached at a price that no binding limit keeps up, and
prices need a margin. So the history is played again under each limit that is tried.
"""

import copy
import dataclasses
import math
from bisect import bisect_left

import numpy as np

from keepunder.engine.audit import audit
from keepunder.engine.timeline import Timeline
from keepunder.methods.players import new_engine
from keepunder.problems.record import Record
from keepunder.results.standings import held_of

MARGINS = np.geomspace(0.004, 0.6, 15)  # over the figure that was reached: four trials choose among them
MOST_CELLS = 100_000  # in a longer run, the trials would be a long wait
DIGITS = 3  # significant ones, as a person would type the limit


def offer_what_holds(record: Record, timeline: Timeline) -> None:
    """Write an offer into each standing that is out of reach. The record is of a whole panel."""
    count = len(record.problem.limits)
    for limit in range(count if record.rounds <= MOST_CELLS else 0):
        own = record.standings_of(limit)
        if any(each.out_of_reach for each in own):
            offer = _least_that_holds(record, timeline, limit)
            record.standings[limit::count] = [
                dataclasses.replace(each, reachable=offer) if each.out_of_reach else each for each in own
            ]


def _least_that_holds(record: Record, timeline: Timeline, index: int) -> float | None:
    limit, reached = record.problem.limits[index], float(np.nanmax(record.figures[:, index]))
    size = max(abs(reached), reached - limit.bound)
    if not math.isfinite(size):
        return None
    step = 10.0 ** (math.floor(math.log10(size)) + 1 - DIGITS)
    bounds = [math.ceil((reached + margin * size) / step) * step for margin in MARGINS]
    offers = [float(f"{limit.as_stated(bound):.12g}") for bound in bounds]
    first = bisect_left(offers, True, key=lambda offer: _holds(record, timeline, index, offer))
    return offers[first] if first < len(offers) else None


def _holds(record: Record, timeline: Timeline, index: int, offer: float) -> bool:
    """Whether that limit then holds in every account, and so does each that held before."""
    if (problem := record.problem.with_limit(index, offer)) is None:
        return False
    engine = new_engine([problem], record.layout)
    engine.timeline = copy.deepcopy(timeline)
    engine.advance(record.rounds)
    player = engine.players[(record.step or 1) - 1]
    journal, rounds = player.journal, slice(record.rounds)
    journal.shares[rounds][np.isnan(record.journal.shares[rounds])] = np.nan  # as before `--start`
    counted = audit(player.rules, problem.limits, record.history, journal, 0, record.rounds)
    held = held_of(dataclasses.replace(record, problem=problem, journal=journal, audit=counted))
    return bool(held[:, index].all() and held[held_of(record)].all())
