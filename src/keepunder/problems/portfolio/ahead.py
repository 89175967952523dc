"""Work for the second thread: the classic strategies' experts heed no prices, so they can answer early.

The scout runs a stretch ahead of the loop, and has little else to do. It takes the first experts on itself.
"""

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import copy, kernel
from keepunder.problems.portfolio.experts import PortfolioExperts, consult, new_experts
from keepunder.problems.portfolio.settings import LIMITS, Settings
from keepunder.problems.portfolio.terms import Terms

SHARE = 0.5  # of the lists of nested samples: two threads, half each
TYPICAL_MOVE = 0.02  # a share's in a day. It only sets the solver's tolerance.


class Ahead:
    def __init__(self, problem: Settings, terms: Terms) -> None:
        self._experts = new_experts(problem.replace(**dict.fromkeys(LIMITS)), terms, 0)
        self._rows = 0

    def answer(self, history: History, samples: Samples) -> Samples:
        """The same samples, with the first experts' answers. If any fails, all are left to the loop."""
        if not len(self._experts.last):
            lists = np.unique(samples.starts)
            count = int(np.searchsorted(samples.starts, lists[int(SHARE * len(lists))]))
            self._experts = self._experts._replace(last=np.zeros((count, self._experts.last.shape[1])))
        if samples.largest() > self._rows:
            self._rows = 2 * samples.largest()
            self._experts = self._experts.with_room(self._rows)
        count, answers = len(self._experts.last), np.empty((len(samples.sizes), *self._experts.last.shape))
        quote = Quote(np.zeros(0), np.zeros(0), np.array([TYPICAL_MOVE]), 0.0)
        first = samples._replace(starts=samples.starts[:count])
        solved = _answer(self._experts, history, first, quote, answers, np.zeros((count, 0)))
        return samples._replace(answers=answers) if solved else samples


@kernel
def _answer(
    experts: PortfolioExperts,
    history: History,
    samples: Samples,
    quote: Quote,
    answers: Floats,
    multipliers: Floats,
) -> bool:
    none = quote.lowest  # these experts heed neither prices nor what was played
    for b in range(len(answers)):
        now = Round(samples.first + b, samples.context[b], none, none, none, answers[b, :0])
        experts.begin(now, history)
        if consult(experts, now, samples, quote, 1, answers[b], multipliers) != ADVISED:
            return False
        for expert in range(len(samples.starts)):
            copy(answers[b, expert], experts.last[expert])
    return True
