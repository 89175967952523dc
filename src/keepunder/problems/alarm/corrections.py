"""Changes a label that has been counted, without playing the history again: chargebacks come every day."""

import numpy as np

from keepunder.engine.engine import Engine
from keepunder.problems.alarm.keeper import AlarmKeeper
from keepunder.problems.alarm.scout import LabelScout, NeighbourScout


def amend(engine: Engine, t: int, label: float) -> bool:
    """Write the label, and put the guard's books and the classifiers' memory right, if that can be done."""
    history, player, scout = engine.history, engine.players[0], engine.scout
    keeper, journal = player.keeper, player.journal
    if np.isnan(label) or not (
        isinstance(keeper, AlarmKeeper) and isinstance(scout, NeighbourScout | LabelScout)
    ):
        return False
    before, after = np.zeros((2, 2, len(keeper.amounts)))  # the amounts, and the bases
    player.rules.realise(journal.round(t), history, journal.decisions[t], *before)
    history.outcomes[t], history.scored_at[t] = label, history.seen_at[t]
    if not journal.is_open[t]:  # else the label is still to be heard
        player.rules.realise(journal.round(t), history, journal.decisions[t], *after)
        guard, account, (amounts, bases) = keeper.guard, history.groups[t], after - before
        guard.ledger.amounts[account] += amounts
        guard.ledger.bases[account] += bases
        for limit in range(len(amounts)) if guard.has_periods() else ():
            excess = guard.ledger.excess(limit, amounts[limit], bases[limit], 0.0)
            guard.allowances.charge(account, t, limit, excess)
        scout.scorer.relabel(t, label, engine.decided)
    return True
