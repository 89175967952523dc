"""A run in a few lines: the result, each limit against its realised figure, and the next decision."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keepunder.clock import show
from keepunder.limits import Standing
from keepunder.problems.base import Description
from keepunder.results.record import Record

MOST_SHOWN = 10  # of series, broken limits or parts of a decision; the dictionary has them all


class Summary(dict[str, Any]):
    text = ""

    def __repr__(self) -> str:
        return self.text


def summarise(records: Sequence[Record], failures: Mapping[str, str]) -> Summary:
    problem, standings = records[0].problem, [standing for record in records for standing in record.standings]
    results = [
        record.problem.describe(record)
        if len(record.scored)
        else Description({}, ["Nothing has been scored yet."])
        for record in records
    ]
    series = [
        {
            "name": record.name,
            "rounds": len(record.scored),
            "result": result.figures,
            "limits": [
                {key: value for key, value in vars(each).items() if key != "percent"}
                for each in record.standings
            ],
            "ruined_at": record.ruined_at,
            "worse_than_worst_case": record.surprises,
            "next_decision": next_decision(record),
        }
        for record, result in zip(records, results, strict=True)
    ]
    held = all(record.held for record in records)
    content = {
        "job": problem.job,
        "method": problem.method,
        "held": held,
        "series": series,
        "failures": failures,
    }
    summary = Summary(for_json(content))

    worst_first = sorted(range(len(records)), key=lambda i: records[i].held)
    blocks = [_series_lines(records[i], results[i]) for i in worst_first[:MOST_SHOWN]]
    if len(records) > MOST_SHOWN:
        blocks.append([f"... and {len(records) - MOST_SHOWN:,} more series: --json lists them all."])
    ending = failure_lines(failures)
    if lost := ruin(records):
        ending.append(lost)
    elif standings and any(len(record.scored) for record in records):
        ending.append(verdict(standings))
    blocks.append(ending)
    summary.text = "\n\n".join("\n".join(block) for block in blocks if block)
    return summary


def failure_lines(failures: Mapping[str, str]) -> list[str]:
    return _cut([f"FAILED {name}: {reason}" for name, reason in failures.items()], "failed")


def ruin(records: Sequence[Record]) -> str | None:
    for record in records:
        if (row := record.ruined_at) is not None:
            where = f"row {row}" + (f" of {record.name}" if record.name else "")
            return f"RUINED at {where}: the loss there was total, and what follows it means nothing."
    return None


def verdict(standings: Sequence[Standing]) -> str:
    broken = sum(not standing.held for standing in standings)
    if len(standings) == 1:
        return "The limit was EXCEEDED." if broken else "The limit held."
    return (
        f"{broken:,} of {len(standings):,} limits EXCEEDED."
        if broken
        else f"All {len(standings):,} limits held."
    )


def next_decision(record: Record) -> dict[str, Any] | None:
    t = record.upcoming
    if t >= record.rounds:
        return None
    line = {name: column[0] for name, column in record.columns(t, t + 1).items()}
    if "time" in line:
        line["time"] = None if np.isnat(line["time"]) else show(record.history.times[t])
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in line.items()}


def _series_lines(record: Record, result: Description) -> list[str]:
    scored, problem = record.scored, record.problem
    title = f"{record.name or problem.job}: {len(scored):,} rounds by method {problem.method}"
    if len(scored) and not np.isnan(times := record.history.times[scored[[0, -1]]]).any():
        title += f", {show(times[0])} to {show(times[1])}"
    lines = [title, *result.lines, *(_limit_lines(record) if len(scored) else ())]
    if record.surprises:
        lines.append(
            f"{record.surprises:,} rounds were worse than --worst-case, so its guarantee does not apply."
        )
    return [*lines, _next_line(record)]


def _limit_lines(record: Record) -> list[str]:
    """Every broken limit, and of each limit's groups that held, the closest."""
    lines, count = [], len(record.problem.limits)
    for groups in (record.standings[i::count] for i in range(count)):
        lines += _cut([str(standing) for standing in groups if not standing.held], "exceeded")
        if held := [standing for standing in groups if standing.held]:
            closest = min(held, key=lambda each: np.nan_to_num(abs(each.realised - each.limit), nan=math.inf))
            lines.append(
                f"{closest}" + (f" (the closest of {len(held)} groups that held)" if len(held) > 1 else "")
            )
    if sum(standing.reachable is not None for standing in record.standings) and count > 1:
        lines.append("The limits may conflict: loosening one can bring another within reach.")
    return lines


def _next_line(record: Record) -> str:
    if (decision := next_decision(record)) is None:
        return "For the next decision, add a row with its known columns and an empty target."
    when = f"row {decision.pop('row')}" + (f", {time}" if (time := decision.pop("time", None)) else "")
    decision.pop("series", None)
    if all(value != value for value in decision.values()):
        return f"Next decision ({when}): none yet, for want of data."
    if len(decision) > MOST_SHOWN:
        decision = dict(
            sorted(((name, w) for name, w in decision.items() if abs(w) > 5e-5), key=lambda x: -abs(x[1]))
        )
    parts = [f"{name} {round(value, 12):.6g}" for name, value in decision.items()]
    return f"Next decision ({when}): {', '.join(_cut(parts, 'smaller'))}"


def _cut(lines: list[str], what: str) -> list[str]:
    return (
        lines
        if len(lines) <= MOST_SHOWN
        else [*lines[:MOST_SHOWN], f"and {len(lines) - MOST_SHOWN:,} more {what}"]
    )


def for_json(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, Mapping):
        return {key: for_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [for_json(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
