"""Takes a live round, or its outcomes, to the blocks that have its series: to all of them, or to none."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from keepunder.arrays import Floats
from keepunder.errors import DataError
from keepunder.problems.base import Problem
from keepunder.running.blocks import Blocks, Homes
from keepunder.running.feed import Mark
from keepunder.running.live import Live
from keepunder.running.names import keyed_by_series, name_of, split_by_series

Given = Mapping[str, Any]  # what is given of a series, by column


def decide(
    blocks: Blocks, rounds: Mapping[Live, Mapping[int, Given]], seconds: float, id: str | None
) -> list[Any]:
    """Each block's series come with their known cells. Their decisions are returned in that order."""
    marks, decisions, was_read = [], [], False
    try:
        for live, known in rounds.items():
            stream = live.stream
            marks.append((stream, stream.mark(), stream.engine.decided))
            live.read_round(known, seconds, id)
        was_read = True
        for live, known in rounds.items():
            decisions += live.decide(known, seconds, id)
    except BaseException:
        for stream, mark, decided in marks:
            stream.rewind(mark)
            stream.engine.decided = decided
        if was_read:  # the learners were caught halfway, but the record is sound
            blocks.drop_learners()
        raise
    return decisions


def decide_named(
    blocks: Blocks, problem: Problem, names: list[Any], known: Given, seconds: float, id: str | None
) -> dict[Any, Any]:
    """Series that are new join the blocks. Without names, a first round has one for each target."""
    lives, marks, homes = list(blocks.lives), [each.mark() for each in blocks.streams], dict(blocks.homes)
    try:
        cells = split_by_series(known, names)
        if not names or any(name not in homes for name in names):
            homes |= blocks.enrol(problem, names, next(iter(cells.values())), timed=not math.isnan(seconds))
        rounds: dict[Live, dict[int, Given]] = {}
        for name in sorted(names or homes, key=lambda name: homes[name][0].stream.series[homes[name][1]].key):
            live, number = homes[name]
            rounds.setdefault(live, {})[number] = cells[name if names else None]
        order = [(live, number) for live, numbers in rounds.items() for number in numbers]
        decisions = dict(zip(order, decide(blocks, rounds, seconds, id), strict=True))
    except BaseException:
        for live, mark in zip(blocks.lives, marks, strict=False):
            live.stream.rewind(mark)
        blocks.settle(lives if blocks.lives else [])
        raise
    blocks.homes = homes
    return {name: decisions[homes[name]] for name in names or homes}


def read_outcomes(
    homes: Homes,
    problem: Problem,
    read: Callable[..., tuple[int, Floats]],
    outcome: Any,
    past: Given,
    id: str | None,
    round: int | None,
) -> dict[Live, dict[int, Floats]]:
    """For each block, the cells that an outcome speaks of, and their values."""
    if id is not None and round is not None:
        raise DataError("name the round by id= or by round=, not both")
    if len(homes) == 1 and not (
        problem.by and hasattr(outcome, "keys") and {*map(name_of, outcome.keys())} == homes.keys()
    ):
        (home,) = homes.values()
        reports = [(home, outcome, past)]
    else:
        outcomes = keyed_by_series(outcome, "for several series, the outcome")
        if strangers := outcomes.keys() - homes.keys():
            raise DataError(f"{min(strangers)!r} is not one of this agent's series")
        pasts = split_by_series(past, list(outcomes))
        reports = [(homes[name], outcomes[name], pasts[name]) for name in outcomes]

    marks: dict[Live, Mark] = {}
    values: dict[Live, dict[int, Floats]] = {}
    try:
        for (live, number), outcome, past in reports:
            if live not in marks:
                marks[live], values[live] = live.stream.feed.mark(), {}
            cell, row = read(live, number, round if id is None else live.row_named(number, id), outcome, past)
            values[live][cell] = row
    except BaseException:
        for live, mark in marks.items():
            live.stream.feed.rewind(mark)
        raise
    return values
