"""A run in a few lines: the result, each limit against its realised figure, and the next decision."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keepunder.limits import Standing
from keepunder.problems.base import Description
from keepunder.problems.record import Record

MOST_SHOWN = 10  # of series, broken limits or parts of a decision; the dictionary has them all
NOTHING_SCORED = "Nothing has been scored yet."
NEEDS_A_ROW = "For the next decision, add a row with its known columns and an empty target."


class Summary(dict[str, Any]):
    """A dictionary, fit for JSON, that prints as its text."""

    text = ""

    def __repr__(self) -> str:
        return self.text


def summarise(records: Sequence[Record], failures: Mapping[str, str]) -> Summary:
    problem, results = records[0].problem, [_result(record) for record in records]
    content = {
        "job": problem.job,
        "method": problem.method,
        "held": all(record.held for record in records),
        "series": list(map(_series_entry, records, results)),
        "failures": failures,
    }
    worst_first = sorted(range(len(records)), key=lambda i: records[i].held)
    blocks = [_series_lines(records[i], results[i]) for i in worst_first[:MOST_SHOWN]]
    if len(records) > MOST_SHOWN:
        blocks.append([f"... and {len(records) - MOST_SHOWN:,} more series: --json lists them all."])
    blocks.append([*failure_lines(failures), *_verdict_lines(records)])
    summary = Summary(for_json(content))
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
    if broken:
        return f"{broken:,} of {len(standings):,} limits EXCEEDED."
    return f"All {len(standings):,} limits held."


def next_decision(record: Record) -> dict[str, Any] | None:
    t = record.upcoming
    if t >= record.rounds:
        return None
    line = {name: column[0] for name, column in record.columns(t, t + 1).items()}
    if "time" in line:
        line["time"] = record.time_of(t)
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in line.items()}


def largest_first(decision: Mapping[str, float]) -> dict[str, float]:
    """The parts of a long decision, less those that would show as 0.00%."""
    parts = sorted(decision.items(), key=lambda part: -abs(part[1]))
    return {name: value for name, value in parts if abs(value) >= 5e-5}


def _result(record: Record) -> Description:
    return record.problem.describe(record) if len(record.scored) else Description({}, [NOTHING_SCORED])


def _series_entry(record: Record, result: Description) -> dict[str, Any]:
    return {
        "name": record.name,
        "rounds": len(record.scored),
        "result": result.figures,
        "limits": list(map(_limit_entry, record.standings)),
        "ruined_at": record.ruined_at,
        "worse_than_worst_case": record.surprises,
        "next_decision": next_decision(record),
    }


def _limit_entry(standing: Standing) -> dict[str, Any]:
    return {key: value for key, value in vars(standing).items() if key != "percent"}


def _verdict_lines(records: Sequence[Record]) -> list[str]:
    if lost := ruin(records):
        return [lost]
    standings = [standing for record in records for standing in record.standings]
    return [verdict(standings)] if standings and any(len(record.scored) for record in records) else []


def _series_lines(record: Record, result: Description) -> list[str]:
    scored, problem = record.scored, record.problem
    title = f"{record.name or problem.job}: {len(scored):,} rounds by method {problem.method}"
    if record.period:
        title += f", {record.period}"
    lines = [title, *result.lines, *(_limit_lines(record) if len(scored) else ())]
    if record.surprises:
        lines.append(
            f"{record.surprises:,} rounds were worse than --worst-case, so its guarantee does not apply."
        )
    return [*lines, _next_line(record)]


def _limit_lines(record: Record) -> list[str]:
    """Every broken limit, and of each limit's groups that held, the closest."""
    lines, count = [], len(record.problem.limits)
    for groups in map(record.standings_of, range(count)):
        lines += _cut([str(standing) for standing in groups if not standing.held], "exceeded")
        if held := [standing for standing in groups if standing.held]:
            closest = min(held, key=lambda each: np.nan_to_num(abs(each.realised - each.limit), nan=math.inf))
            among = f" (the closest of {len(held)} groups that held)" if len(held) > 1 else ""
            lines.append(f"{closest}{among}")
    if count > 1 and any(standing.reachable is not None for standing in record.standings):
        lines.append("The limits may conflict: loosening one can bring another within reach.")
    return lines


def _next_line(record: Record) -> str:
    if (decision := next_decision(record)) is None:
        return NEEDS_A_ROW
    when = f"row {decision.pop('row')}" + (f", {time}" if (time := decision.pop("time", None)) else "")
    decision.pop("series", None)
    if np.isnan(record.journal.shares[record.upcoming]):
        return f"Next decision ({when}): none yet, for want of data."
    if len(decision) > MOST_SHOWN:
        decision = largest_first(decision)
    parts = [f"{name} {round(value, 12):.6g}" for name, value in decision.items()]
    return f"Next decision ({when}): {', '.join(_cut(parts, 'smaller'))}"


def _cut(lines: list[str], what: str) -> list[str]:
    if len(lines) <= MOST_SHOWN:
        return lines
    return [*lines[:MOST_SHOWN], f"and {len(lines) - MOST_SHOWN:,} more {what}"]


def for_json(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, Mapping):
        return {key: for_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [for_json(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
