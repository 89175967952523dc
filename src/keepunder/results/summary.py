"""A run in a few lines: the result, each limit against its realised figure, and the next decision."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keepunder.clock import next_time, show
from keepunder.limits import Standing
from keepunder.problems.base import Description
from keepunder.problems.record import Record
from keepunder.results.overall import Overall
from keepunder.results.remarks import guard_remarks, limit_remarks, remarks
from keepunder.text import counted

MOST_APART = 4  # series that each get their own lines, and the worst of many that are named
MOST_SHOWN = 10  # of series, broken limits or parts of a decision; the dictionary has them all
NOTHING_SCORED = "Nothing has been scored yet."


class Summary(dict[str, Any]):
    """A dictionary, fit for JSON, that prints as its text."""

    text = ""

    def __repr__(self) -> str:
        return self.text


def summarise(overall: Overall, failures: Mapping[str, str]) -> Summary:
    content = {
        "job": overall.problem.job,
        "method": overall.problem.method,
        "held": overall.held,
        "series": list(map(_series_entry, overall.records)),
        "failures": failures,
        "notes": list(overall.reading.notes),
    }
    if len(overall.names) > 1:
        content["overall"] = _overall_entry(overall)
    summary = Summary(for_json(content))
    summary.text = summary_text(overall, failures)
    return summary


def summary_text(overall: Overall, failures: Mapping[str, str]) -> str:
    """A few series each get their own lines. Many get one summary."""
    count = len(overall.names)
    blocks: list[list[str]] = []
    if count <= MOST_APART:
        blocks += map(_series_lines, sorted(overall.records, key=lambda record: record.held))
    if count > MOST_APART or (count > 1 and overall.problem.overall):
        blocks.append(overall_lines(overall))
    if count > MOST_APART:
        blocks += [_worst_lines(overall), _next_lines(overall)]
    blocks.append([*overall.remarks, *failure_lines(failures), *_verdict_lines(overall)])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def failure_lines(failures: Mapping[str, str]) -> list[str]:
    return _cut([f"FAILED {name}: {reason}" for name, reason in failures.items()], "failed")


def ruined(overall: Overall) -> str | None:
    is_ruined = any(panel.steps[0].ruined_at is not None for panel in overall.panels)
    return ruin(overall.records) if is_ruined else None


def ruin(records: Sequence[Record]) -> str | None:
    for record in records:
        if (row := record.ruined_at) is not None:
            where = f"row {row}" + (f" of {record.name}" if record.name else "")
            return f"RUINED at {where}: the loss there was total, and what follows it means nothing."
    return None


def breaches(records: Sequence[Record]) -> list[str]:
    return [breach for record in records if (breach := record.problem.breach(record))]


def verdict(standings: Sequence[Standing]) -> str:
    broken, tested = sum(not each.held for each in standings), sum(each.is_tested for each in standings)
    if not tested:
        return "No limit has been tested yet."
    if len(standings) == 1:
        return "The limit was EXCEEDED." if broken else "The limit held."
    if broken:
        return f"{broken:,} of {len(standings):,} limits EXCEEDED."
    if tested < len(standings):
        return f"{counted(tested, 'limit')} held, and {len(standings) - tested:,} had nothing to measure."
    return f"All {len(standings):,} limits held."


def next_decision(record: Record) -> dict[str, Any] | None:
    t = record.upcoming
    if t >= record.rounds:
        return None
    line = {name: column[0] for name, column in record.columns(t, t + 1).items()}
    if "time" in line:
        line["time"] = record.time_of(t)
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in line.items()}


def needs_a_row(record: Record) -> str:
    """Which row the next decision lacks."""
    layout, per = record.layout, record.problem.per or ""
    seconds = next_time(record.history.times[: record.rounds])
    needed = [*layout.known, *layout.forecasts, *[per] * (per.lower() not in ("", "hour", "weekday"))]
    given = ", ".join(needed[:MOST_SHOWN]) + " and the rest" * (len(needed) > MOST_SHOWN)
    when = "" if np.isnan(seconds) else f" for {show(seconds)}"
    return (
        f"For the next decision, add a row{when} with {given or 'its time'} filled in "
        f"and {', '.join(layout.targets[:MOST_SHOWN])} empty."
    )


def largest_first(decision: Mapping[str, float]) -> dict[str, float]:
    """The parts of a long decision, less those that would show as 0.00%."""
    parts = sorted(decision.items(), key=lambda part: -abs(part[1]))
    return {name: value for name, value in parts if abs(value) >= 5e-5}


def _has_counted(record: Record) -> bool:
    """A limit that the decisions alone settle needs no outcome."""
    return bool(len(record.scored)) or any(limit.certain for limit in record.problem.limits)


def _result(record: Record) -> Description:
    return record.problem.describe(record) if _has_counted(record) else Description({}, [NOTHING_SCORED])


def _series_entry(record: Record) -> dict[str, Any]:
    result = _result(record)
    return {
        "name": record.name,
        "rounds": len(record.scored),
        "result": result.figures,
        **({"steps": [_result(each).figures for each in (record, *record.ahead)]} if record.step else {}),
        "limits": [_limit_entry(each) for each in record.all_standings],
        **remarks(record),
        "ruined_at": record.ruined_at,
        "worse_than_worst_case": record.surprises,
        "next_decision": next_decision(record),
    }


def _overall_entry(overall: Overall) -> dict[str, Any]:
    joint, steps = overall.joint_record(), range(overall.problem.steps)
    figures = zip(joint.limit_names, overall.problem.limits, overall.joint_figures().tolist(), strict=True)
    return {
        "rounds": len(joint.scored),
        "result": _result(joint).figures,
        **({"steps": [_result(overall.joint_record(step)).figures for step in steps]} if joint.step else {}),
        "figures": {name: limit.as_stated(figure) for name, limit, figure in figures},
        "limits": list(map(_limit_entry, overall.standings if overall.problem.overall else ())),
        "overall_would_save": overall.saving,
    }


def _limit_entry(standing: Standing) -> dict[str, Any]:
    return {key: value for key, value in vars(standing).items() if key != "percent"}


def _verdict_lines(overall: Overall) -> list[str]:
    if lost := ruined(overall):
        return [lost]
    is_scored = any(_has_counted(panel.steps[0]) for panel in overall.panels)
    lines = [verdict(overall.standings)] if overall.standings and is_scored else []
    return lines + breaches([panel.steps[0] for panel in overall.panels])


def overall_lines(overall: Overall) -> list[str]:
    joint, problem = overall.joint_record(), overall.problem
    title = f"All {len(overall.names):,} series: {len(joint.scored):,} rounds by method {problem.method}"
    if not len(joint.scored):
        return [title, NOTHING_SCORED]
    if ends := overall.time_range:
        title += f", {show(ends[0])} to {show(ends[1])}"
    lines = [title, *_result_lines(joint, overall.joint_record(problem.steps - 1))]
    if problem.overall:
        lines += _limit_lines(overall.standings, len(problem.limits))
    for i, limit in enumerate(() if problem.overall else problem.limits):
        own = overall.standings[i :: len(problem.limits)]
        broken, figure = {each.series for each in own if not each.held}, overall.joint_figures()[i]
        bound = f"{'at least' if own[0].floor else 'at most'} {own[0].show(own[0].limit)}"
        tested = len({each.series for each in own if each.is_tested})
        lines.append(
            f"{limit.name}: {own[0].show(limit.as_stated(figure))} over all, and {bound} in "
            f"{tested - len(broken):,} of the {tested:,} series"
            + " that had anything to measure"
            * (tested < len(overall.names))
        )
    if surprises := sum(whole.surprises for panel in overall.panels for whole in panel.steps[:1]):
        lines.append(f"{surprises:,} rounds were worse than --worst-case, so its guarantee does not apply.")
    if (saving := overall.saving) is not None:
        change = f"save {saving:.1%} of" if saving > 0 else "save none of"
        lines.append(f"One limit for all series, with --overall, would {change} the {problem.objective}.")
    return lines


def _worst_lines(overall: Overall) -> list[str]:
    lines = ["The worst series" + ", which have no limit of their own" * overall.problem.overall + ":"]
    for place in overall.worst_first[:MOST_APART]:
        record = overall.record(place)
        if own := record.all_standings:
            lines.append(str(max(own, key=_strain)))
        else:
            figures = zip(record.problem.limits, overall.standings, overall.figures[place], strict=False)
            shown = (f"{limit.name} {like.show(limit.as_stated(figure))}" for limit, like, figure in figures)
            lines.append(f"{record.name}: {', '.join(shown)}")
    return lines if overall.problem.limits and len(overall.joint_record().scored) else []


def _next_lines(overall: Overall) -> list[str]:
    lines = [f"{overall.names[i]}: {_next_line(overall.record(i))}" for i in range(MOST_APART - 1)]
    return [*lines, "--out writes every series' decisions, and --json gives all their figures."]


def _strain(standing: Standing) -> tuple[bool, float]:
    over = (standing.realised - standing.limit) * (-1 if standing.floor else 1) / (abs(standing.limit) or 1)
    return not standing.held, np.nan_to_num(over, nan=-math.inf)


def _result_lines(first: Record, last: Record) -> list[str]:
    if (last.step or 1) == 1:
        return _result(first).lines
    return [f"Step {each.step}: {line}" for each in (first, last) for line in _result(each).lines]


def _series_lines(record: Record) -> list[str]:
    scored, problem, steps = record.scored, record.problem, (record, *record.ahead)
    title = f"{record.name or problem.job}: {len(scored):,} rounds by method {problem.method}"
    if record.period:
        title += f", {record.period}"
    standings = [standing for step in steps for standing in step.standings] if _has_counted(record) else []
    lines = [title, *_result_lines(record, steps[-1]), *_limit_lines(standings, len(problem.limits))]
    lines += [line for limit in range(len(problem.limits)) for line in limit_remarks(record, limit)]
    lines += guard_remarks(record)
    if record.surprises:
        lines.append(
            f"{record.surprises:,} rounds were worse than --worst-case, so its guarantee does not apply."
        )
    return [*lines, _next_line(record)]


def _limit_lines(standings: Sequence[Standing], count: int) -> list[str]:
    """Every broken one of that many limits, and of each one's groups and steps that held, the closest."""
    lines = []
    for groups in (standings[limit::count] for limit in range(count)):
        lines += _cut([str(standing) for standing in groups if not standing.held], "exceeded")
        if (
            held := [each for each in groups if each.held and each.is_tested]
            or [each for each in groups if each.held][:1]
        ):
            closest = min(held, key=lambda each: np.nan_to_num(abs(each.realised - each.limit), nan=math.inf))
            among = (
                f" (the closest of {len(held)} {'groups' if closest.group else 'steps'} that held)"
                if len(held) > 1
                else ""
            )
            lines.append(f"{closest}{among}")
    if count > 1 and any(standing.out_of_reach for standing in standings):
        lines.append("The limits may conflict: loosening one can bring another within reach.")
    return lines


def _next_line(record: Record) -> str:
    if (decision := next_decision(record)) is None:
        return needs_a_row(record)
    when = f"row {decision.pop('row')}" + (f", {time}" if (time := decision.pop("time", None)) else "")
    decision.pop("series", None), decision.pop("step", None)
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
