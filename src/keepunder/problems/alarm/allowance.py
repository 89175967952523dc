"""What a round may spend of a limit: what it earns, and its share of the budget above a reserve.

    allowance = earnings + (budget - reserve) / horizon        reserve = z * sqrt(variance * horizon / 2)

The budget then moves as an Ornstein-Uhlenbeck process, whose mean lies z of its standard deviations above
nothing. The horizon grows with the run, so the cut settles, and the reserve is an ever smaller share.
"""

import math
from typing import NamedTuple

from keepunder.jit import compiled


class Policy(NamedTuple):
    share: float  # the horizon is this share of the rounds so far,
    risks: float  # and at least the rounds that pay for this many failed risks
    z: float


# Behind a guard, an empty budget only delays an alarm. Shorter horizons chase the seasons of real streams.
GUARDED = Policy(0.4, 8.0, 1.5)
# Under a floor on recall it brings an alarm in every round, and under one on precision a broken limit.
FOR_RECALL = Policy(0.2, 8.0, 1.5)
FOR_PRECISION = Policy(0.1, 2.0, 2.5)
PERIOD_MARGIN = 2.0  # standard deviations of a period's figure: chance then breaks one period in 44


@compiled
class Balance(NamedTuple):
    """How one limit stands in one account."""

    budget: float
    earnings: float  # in a round
    variance: float  # of a round's excess, with its correlation to its neighbours'
    rounds_a_risk: float
    age: float  # in rounds
    open_rounds: float

    def horizon(self, policy: Policy) -> float:
        return max(policy.share * self.age, policy.risks * self.rounds_a_risk)

    def guarded_allowance(self, to_come: float) -> float:
        """Less than one alarm is of no use. Half the reserve is kept of a budget that will soon lapse."""
        horizon, z = self.horizon(GUARDED), GUARDED.z
        if to_come < horizon:
            horizon, z = to_come, z / 2
        reserve = 1 + z * math.sqrt(self.variance * horizon / 2)
        return self.earnings + (self.budget - reserve) / horizon

    def floor_allowance(self, policy: Policy, period: float) -> float:
        """Open rounds are counted as they are expected to end, so the reserve must cover their surprises too.

        No period may spend what another saved, and each needs a margin of its own.
        """
        horizon = self.horizon(policy)
        surplus = self.budget - policy.z * math.sqrt(self.variance * (horizon / 2 + self.open_rounds))
        if period == math.inf:
            return self.earnings + surplus / horizon
        return self.earnings + min(surplus, 0.0) / horizon - PERIOD_MARGIN * math.sqrt(self.variance / period)
