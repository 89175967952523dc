"""What the alarms caught, and what they cost."""

from typing import Any

import numpy as np

from keepunder.engine.history import NEVER
from keepunder.problems.alarm import ALARM, ESTIMATED, SCORE, Alarm
from keepunder.problems.base import Description
from keepunder.problems.record import Record
from keepunder.text import counted


def describe(problem: Alarm, record: Record) -> Description:
    figures = _figures(problem, record)
    warnings = _warning_lines(problem, figures, len(record.scored))
    return Description(figures, [*_result_lines(problem, figures, len(record.scored)), *warnings])


def _figures(problem: Alarm, record: Record) -> dict[str, Any]:
    """Counts are of the labelled rounds. Shares take in the others by their scores, if they are estimated."""
    history, journal, scored = record.history, record.journal, record.scored
    played, is_closed = record.decided, history.seen_at[record.decided] != NEVER
    closed, awaited = played[is_closed], played[~is_closed]
    if len(awaited) == len(set(history.series[awaited])):  # only each series' next round
        played, awaited = closed, awaited[:0]
    unlabelled = closed[history.scored_at[closed] == NEVER]
    estimated = problem.approach.steers and bool(journal.context[unlabelled, ESTIMATED].any())
    rounds = np.r_[scored, unlabelled] if estimated else scored
    labels = history.outcomes[rounds, 0]
    labels[len(scored) :] = journal.decisions[rounds[len(scored) :], SCORE]
    raised, column = journal.decisions[:, ALARM] == 1, problem.weight_column(record.layout)
    incident, alarm = history.outcomes[scored, 0] == 1, raised[scored]
    alarms, caught = int(alarm.sum()), int((incident & alarm).sum())
    figures = {
        "incidents": int(incident.sum()),
        "caught": caught,
        "miss_rate": _share(labels @ ~raised[rounds], labels.sum()),
        "alarms": alarms,
        "false_alarms": alarms - caught,
        "precision": _share(caught, alarms),
        "alarm_rate": _share(raised[played].sum(), len(played)),
        "held_back": int(((journal.wanted[played, ALARM] == 1) & ~raised[played]).sum()),
        "unlabelled": len(unlabelled),
        "unlabelled_alarms": int(raised[unlabelled].sum()),
        "open_alarms": int(raised[awaited].sum()),
        "estimated": estimated,
    }
    if column >= 0:
        at_stake = labels * history.known[rounds, column]
        missed = float(at_stake @ ~raised[rounds])
        figures |= {"missed_weight": missed, "missed_weight_share": _share(missed, at_stake.sum())}
    return figures


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _result_lines(problem: Alarm, figures: dict[str, Any], labelled: int) -> list[str]:
    caught, incidents, missed = figures["caught"], figures["incidents"], figures["miss_rate"]
    if figures["estimated"]:
        lines = [f"Caught {counted(caught, 'incident')}, at an estimated miss rate of {missed:.1%}"]
    elif incidents:
        lines = [f"Caught {caught:,} of {incidents:,} incidents, a miss rate of {missed:.1%}"]
    elif labelled:
        lines = ["No incident was seen. If there were some, name their label with --positive"]
    else:
        lines = ["No label has come yet"]
    if figures.get("missed_weight_share") is not None:
        about = "an estimated " * figures["estimated"]
        lines.append(
            f"Missed {about}{figures['missed_weight']:,.6g} of the incidents' {problem.weight}, "
            f"or {figures['missed_weight_share']:.1%}"
        )
    raised = f"Raised {figures['alarms'] + figures['unlabelled_alarms']:,} alarms"
    raised += f", on {figures['alarm_rate']:.1%} of the rounds" * bool(problem.recall)
    raised += f", of which {figures['false_alarms']:,} were false"
    return [
        *lines,
        raised + f" and {figures['unlabelled_alarms']:,} got no label" * bool(figures["unlabelled_alarms"]),
    ]


def _warning_lines(problem: Alarm, figures: dict[str, Any], labelled: int) -> list[str]:
    lines = [f"Raised {counted(figures['open_alarms'], 'more alarm')}, with no label yet"] * bool(
        figures["open_alarms"]
    )
    if figures["held_back"]:
        lines.append(f"The guard withheld {counted(figures['held_back'], 'more alarm')}, for want of budget")
    if figures["estimated"]:
        lines.append(
            f"{figures['unlabelled']:,} rounds have no label. Labels came mainly for alarms, "
            "so the others are counted by their scores"
        )
    elif figures["unlabelled"]:
        lines.append(
            f"No label came for {counted(figures['unlabelled'], 'round')}, which these figures leave out"
        )
    if figures["alarm_rate"] == 0 and problem.precision:
        lines.append("No case was known to be likely enough for this precision, so it was never tested")
    if figures["alarm_rate"] == 0 and problem.false_alarms and (problem.delay or problem.wait):
        lines.append(
            "No alarm was raised at all: --false-alarms must wait for late labels, and --alarm-rate need not"
        )
    if labelled and figures["incidents"] == labelled:
        lines.append("No quiet round was seen. An empty label counts as unknown, so fill in the quiet ones")
    return lines
