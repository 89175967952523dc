"""The multipliers' half of Minimax Histogram Aggregation (Uziel and El-Yaniv, 2017, Algorithm 1).

Each expert proposes a saddle point: a decision and a multiplier for each limit. The loop mixes the
decisions with one Weak Aggregating Algorithm. Here a second one mixes the multipliers, and favours those
that would have made the played decisions' Lagrangian large. It has constant experts too: one at zero,
and one at each limit's largest multiplier.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Journal, Round
from keepunder.engine.parts import FIRST_LIMIT, Quote, Rules, Stance
from keepunder.engine.scales import Scales, new_scales
from keepunder.jit import add_scaled, compiled, dot, fill
from keepunder.methods.unpriced import let_through
from keepunder.mixers.exponential import Exponential, weak_aggregating

# By default, the largest multiplier is this many times the ratio of the losses' spans. By Slater's bound that
# is enough whenever some decision meets the limit with a tenth of its span to spare.
HEADROOM = 10.0


@compiled
class Mha(NamedTuple):
    mixer: Exponential  # over the experts, then the constant one of each limit, then the one at zero
    lambda_max: float  # NaN to follow the losses' scale
    scales: Scales
    lowest: Floats  # for each limit
    highest: Floats
    weights: Floats  # scratch, for each of the mixer's experts
    losses: Floats
    stand_ins: Floats

    def quote(self, now: Round, group: int) -> Quote:
        for limit in range(len(self.highest)):
            learnt = HEADROOM * self.scales.exchange_rate(limit)
            self.highest[limit] = learnt if np.isnan(self.lambda_max) else self.lambda_max
            now.anchors[limit] = self.highest[limit]  # kept for the round's scoring
        return Quote(self.lowest, self.highest, self.scales.means, 1.0)

    def settle(self, now: Round, multipliers: Floats) -> None:
        self.mixer.weigh(self.weights)
        fill(now.prices, 0.0)
        for expert in range(len(multipliers)):
            add_scaled(self.weights[expert], multipliers[expert], now.prices)
        for limit in range(len(self.highest)):
            now.prices[limit] += self.weights[len(multipliers) + limit] * self.highest[limit]

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        let_through(journal, now.t)

    def book(self, now: Round, history: History, journal: Journal) -> None:
        pass

    def give_up(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        pass

    def learn(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> None:
        self.scales.learn(rules, now, history)
        if len(multipliers) == 0:
            return
        rules.stand_ins(now, history, journal.decisions[now.t], self.stand_ins)
        excesses = self.stand_ins[
            FIRST_LIMIT:
        ]  # the objective is the same for all these experts, so it is left out
        for expert in range(len(multipliers)):
            self.losses[expert] = -dot(multipliers[expert], excesses)
        for limit in range(len(excesses)):
            self.losses[len(multipliers) + limit] = -now.anchors[limit] * excesses[limit]
        self.mixer.learn(self.losses, self.weights)

    def strained(self, group: int, limit: int) -> bool:
        return False

    def stance(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> Stance:
        return Stance((multipliers > 0).tolist())

    def with_room(self, rounds: int, groups: int) -> "Mha":
        return self


def mha(prior: Floats, limits: int, lambda_max: float | None) -> Mha:
    """Each constant expert has the mean of the others' prior."""
    prior = np.concatenate((prior, np.full(limits + 1, prior.mean())))
    return Mha(
        mixer=weak_aggregating(prior),
        lambda_max=np.nan if lambda_max is None else lambda_max,
        scales=new_scales(limits),
        lowest=np.zeros(limits),
        highest=np.zeros(limits),
        weights=np.zeros(len(prior)),
        losses=np.zeros(len(prior)),
        stand_ins=np.zeros(1 + limits),
    )
