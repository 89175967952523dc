"""What went on and off the shelf in a record's scored rounds."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.problems.record import Record
from keepunder.problems.replenish.places import AVAILABLE, ORDER


class Flows(NamedTuple):
    stock: Floats  # at the round's end
    order: Floats
    demand: Floats  # estimated, where the row was sold out
    lost: Floats


def flows_of(record: Record) -> Flows:
    decisions, demand = record.journal.decisions[record.scored], record.history.outcomes[record.scored, 0]
    available, sales = decisions[:, AVAILABLE], np.fmin(demand, record.history.floors[record.scored])
    return Flows(
        (available - sales).clip(min=0), decisions[:, ORDER], demand, (demand - available).clip(min=0)
    )
