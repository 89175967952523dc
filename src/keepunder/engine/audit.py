"""A fresh count of what really happened, from the decisions and every outcome at hand, late ones included."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Journal
from keepunder.engine.ledger import Ledger, empty_ledger, ledger_with_room
from keepunder.engine.parts import Rules
from keepunder.jit import compiled, kernel
from keepunder.limits import Limit


@compiled
class Audit(NamedTuple):
    """A row for each round, NaN where it was not scored."""

    losses: Floats  # the objective
    amounts: Floats  # for each limit
    bases: Floats
    figures: Floats  # each limit's figure so far, in the round's group
    ledger: Ledger  # as it stands at the end


def audit(
    rules: Rules, limits: Sequence[Limit], history: History, journal: Journal, start: int, stop: int
) -> Audit:
    """Count the rounds from `start` to `stop`. The rules see unscored ones too, if a limit counts them."""
    groups = int(history.groups[:stop].max(initial=0)) + 1
    amounts, bases, figures = (np.full((stop, len(limits)), np.nan) for _ in range(3))
    result = Audit(
        np.full(stop, np.nan), amounts, bases, figures, ledger_with_room(empty_ledger(limits), stop, groups)
    )
    unscored = any(limit.certain or limit.estimated for limit in limits)
    _count(rules, history, journal, start, unscored, result)
    return result


@kernel
def _count(
    rules: Rules, history: History, journal: Journal, start: int, unscored: bool, result: Audit
) -> None:
    for t in range(start, len(result.losses)):
        if (unscored or history.has_outcome(t)) and not np.isnan(journal.shares[t]):
            amounts, bases, group = result.amounts[t], result.bases[t], history.groups[t]
            result.losses[t] = rules.realise(journal.round(t), history, journal.decisions[t], amounts, bases)
            result.ledger.record(group, amounts, bases)
            for limit in range(len(amounts)):
                result.figures[t, limit] = result.ledger.figure(group, limit)
