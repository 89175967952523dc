"""What the alarms caught, and what they cost."""

from keepunder.problems.alarm import ALARM
from keepunder.problems.base import Description
from keepunder.problems.record import Record


def describe(record: Record) -> Description:
    rounds = record.scored
    incident, alarm = record.history.outcomes[rounds, 0] == 1, record.journal.decisions[rounds, ALARM] == 1
    incidents, alarms, caught = int(incident.sum()), int(alarm.sum()), int((incident & alarm).sum())
    held_back = int(((record.journal.wanted[rounds, ALARM] == 1) & ~alarm).sum())
    figures = {
        "incidents": incidents,
        "caught": caught,
        "miss_rate": 1 - caught / incidents if incidents else None,
        "alarms": alarms,
        "false_alarms": alarms - caught,
        "precision": caught / alarms if alarms else None,
        "held_back": held_back,
    }
    lines = [
        f"Caught {caught:,} of {incidents:,} incidents, a miss rate of {1 - caught / incidents:.1%}"
        if incidents
        else "No incident was seen. If there were some, name their label with --positive",
        f"Raised {alarms:,} alarms, of which {alarms - caught:,} were false",
    ]
    if incidents == len(incident):
        lines.append("No quiet round was seen, so no alarm could be risked. An empty label counts as unknown")
    return Description(figures, lines)
