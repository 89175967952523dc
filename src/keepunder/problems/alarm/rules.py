"""The alarm problem, as the loop sees it.

By the lemma of Neyman and Pearson, the best test under any of the limits is a cut on the odds of an
incident. So experts propose log-odds, which are mixed on the log loss, and `keeper.py` sets the cut.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, fill
from keepunder.learning.scoring.ensemble import LOG_ODDS
from keepunder.learning.scoring.odds import log_loss, probability
from keepunder.problems.alarm import ALARM, ESTIMATED, FALSE_ALARMS, SCORE
from keepunder.problems.alarm.terms import Terms

# The precision of a normal prior on a sample's correction: it is presumed to be within 0.6 in log-odds.
PRIOR_PRECISION = 3.0


@compiled
class AlarmRules(NamedTuple):
    terms: Terms

    def advise(
        self,
        now: Round,
        history: History,
        samples: Samples,
        quote: Quote,
        proposals: Floats,
        multipliers: Floats,
    ) -> int:
        """Correct the classifiers' log-odds by one Newton step on their log loss in each sample."""
        for expert in range(len(samples.starts)):
            gradient, curvature = 0.0, PRIOR_PRECISION
            for row in samples.of(now.t, expert)[0]:
                expected = samples.table[row, 0]
                gradient += history.outcomes[row, 0] - expected
                curvature += expected * (1 - expected)
            proposals[expert, SCORE] = now.context[LOG_ODDS] + gradient / curvature
        proposals[-1, SCORE] = now.context[LOG_ODDS]
        return ADVISED

    def finish(self, now: Round, decision: Floats) -> None:
        decision[SCORE] = probability(decision[SCORE])

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        fill(losses, 0.0)
        losses[0] = log_loss(proposal[SCORE], history.outcomes[now.t, 0])

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        fill(spans, 1.0)

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        """A round with no label has no loss. If the keeper has marked it, its score stands for the label."""
        labelled = history.has_outcome(now.t)
        unknown = decision[SCORE] if now.context[ESTIMATED] else np.nan
        label = history.outcomes[now.t, 0] if labelled else unknown
        loss = self.terms.realise(decision[ALARM], label, self.terms.weight(history, now.t), amounts, bases)
        return loss if labelled else np.nan

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        """An alarm is false, and a round without one is an incident. Unguarded limits go by the score."""
        alarm, weight = decision[ALARM], self.terms.weight(history, now.t)
        for limit, kind in enumerate(self.terms.kinds):
            label = 1 - alarm if kind == FALSE_ALARMS else decision[SCORE]
            amounts[limit], bases[limit] = self.terms.charge(limit, alarm, label, weight)

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        copy(wanted, decision)
        decision[ALARM] *= share > 0

    def with_room(self, rows: int) -> "AlarmRules":
        return self
