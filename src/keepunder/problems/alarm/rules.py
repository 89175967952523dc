"""The alarm problem, as the loop sees it.

By the lemma of Neyman and Pearson, the fewest misses for a given share of false alarms come from a cut on
the odds of an incident. The cut is the limit's price. So experts propose log-odds, which are mixed on the
log loss, and only the mix is turned into an alarm.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, kernel
from keepunder.learning.scoring.ensemble import LOG_ODDS, USUAL
from keepunder.learning.scoring.odds import log_loss, probability
from keepunder.problems.alarm import ALARM, SCORE

TRUST = 3.0  # the curvature that a sample needs before it makes half of the correction that it suggests
THRIFT = 3.0  # false alarms in hand, before one is risked on a round that looks no worse than usual


@compiled
class AlarmRules(NamedTuple):
    limit: float
    prior: Floats  # one number: imagined rounds of each kind, lest the first incident make the cut jump

    def advise(
        self,
        now: Round,
        history: History,
        samples: Samples,
        quote: Quote,
        proposals: Floats,
        multipliers: Floats,
    ) -> int:
        """Correct the classifiers' log-odds by one Newton step on their errors in each sample."""
        for expert in range(len(samples.starts)):
            surprise, curvature = 0.0, TRUST
            for row in samples.of(now.t, expert)[0]:
                expected = samples.table[row, 0]
                surprise += history.outcomes[row, 0] - expected
                curvature += expected * (1 - expected)
            proposals[expert, SCORE] = now.context[LOG_ODDS] + surprise / curvature
        proposals[-1, SCORE] = now.context[LOG_ODDS]
        return ADVISED

    def finish(self, now: Round, decision: Floats) -> None:
        decision[ALARM] = math.exp(decision[SCORE]) > now.prices[0]
        decision[SCORE] = probability(decision[SCORE])

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        losses[0], losses[1] = log_loss(proposal[SCORE], history.outcomes[now.t, 0]), 0.0

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        """Start the cut at the base rate's odds, times the likelihood ratio usual for such a limit."""
        label, prior = history.outcomes[now.t, 0], self.prior[0]
        spans[0], spans[1] = (label + prior) * (4 * self.limit) ** -0.4, 1 - label + prior
        self.prior[0] = 0.0

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        return outcome_of(decision[ALARM], history.outcomes[now.t, 0], amounts, bases)

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        """A false alarm, and more than one if the case for it is weak.

        Only quiet rounds earn budget, so an incident that begins when it is all spent is missed to its end.
        Overstating a weak alarm's cost keeps the last of the budget for strong ones.
        """
        odds = decision[SCORE] / (1 - decision[SCORE])
        amounts[0] = decision[ALARM] * max(1.0, THRIFT * math.exp(now.context[USUAL]) / odds)
        bases[0] = decision[ALARM]

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        copy(wanted, decision)
        decision[ALARM] *= share > 0

    def with_room(self, rows: int) -> "AlarmRules":
        return self


def alarm_rules(limit: float) -> AlarmRules:
    return AlarmRules(limit, np.array([0.5]))


@kernel
def outcome_of(alarm: float, label: float, amounts: Floats, bases: Floats) -> float:
    """Write the false alarm and the quiet round that it counts against, and return the miss."""
    amounts[0], bases[0] = alarm * (1 - label), 1 - label
    return label * (1 - alarm)
