"""The one loop: every problem, method and interface plays its rounds here.

samples -> experts' proposals -> mixer -> guard -> decision
                  ^                                   | outcome
                prices  <--------- ledger <-----------+
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.history import History
from keepunder.engine.journal import Advice, Journal, Round, advice_with_room, journal_with_room
from keepunder.engine.parts import ADVISED, UNSOLVED, Keeper, Mixer, Rules
from keepunder.engine.samples import Samples
from keepunder.jit import add_scaled, compiled, copy, dot, fill, kernel


@compiled
class Player(NamedTuple):
    rules: Rules
    mixer: Mixer
    keeper: Keeper
    journal: Journal
    advice: Advice
    heard: Ints  # one number: how many settled rounds have been taken in
    standing: Ints  # one number: the first rounds, whose decisions are already in the journal and stand
    weight_sums: Floats  # each expert's weight, summed over the rounds
    probe: Floats  # scratch: a decision
    stand_ins: Floats  # scratch: the probe's objective and excesses
    losses: Floats  # scratch: each expert's priced loss

    def with_room(self, cells: int, series: int, accounts: int) -> "Player":
        """Called from Python."""
        return self._replace(
            journal=journal_with_room(self.journal, cells),
            advice=advice_with_room(self.advice, series),
            keeper=self.keeper.with_room(cells, accounts),
        )


@kernel
def play(player: Player, history: History, samples: Samples, step: int) -> int:
    """Play a stretch of cells. Return -1, or the cell in which an expert's problem could not be solved."""
    rules, keeper, journal, advice = player.rules, player.keeper, player.journal, player.advice
    for t in range(samples.first, samples.first + len(samples.sizes)):
        for place in history.newly_settled(player.heard, t):
            _hear(player, history, history.settled[place])

        copy(samples.context[samples.place(t, step)], journal.context[t])
        now, slot = journal.round(t), advice.slot(history, t)
        quote = keeper.quote(now, history.groups[t])
        status = rules.advise(now, history, samples, quote, advice.proposals[slot], advice.multipliers[slot])
        stands = t < player.standing[0]  # a saved history is being learnt anew
        if status == UNSOLVED and not stands:
            return t
        if status == ADVISED:
            keeper.settle(now, advice.multipliers[slot])
            _mix(player.mixer, advice.proposals[slot], advice.weights[slot], advice.mixed[slot])
            add_scaled(1.0, advice.weights[slot], player.weight_sums)
            copy(advice.mixed[slot], journal.wanted[t])
            rules.finish(now, journal.wanted[t])
            if not stands:
                keeper.restrain(rules, now, history, journal)
            advice.rounds[slot] = t
        elif stands:
            copy(journal.decisions[t], journal.wanted[t])
        journal.is_open[t] = not np.isnan(journal.shares[t])
        if journal.is_open[t]:
            keeper.book(now, history, journal)
    return -1


@kernel
def _mix(mixer: Mixer, proposals: Floats, weights: Floats, mixed: Floats) -> None:
    mixer.weigh(weights)
    fill(mixed, 0.0)
    for expert in range(len(weights)):
        add_scaled(weights[expert], proposals[expert], mixed)


@kernel
def _hear(player: Player, history: History, t: int) -> None:
    """Close a round, and learn from its outcome if it has one."""
    journal, advice = player.journal, player.advice
    was_open, journal.is_open[t] = journal.is_open[t], False
    if was_open and history.has_outcome(t):
        now, slot = journal.round(t), advice.slot(history, t)
        experts = len(player.losses) if advice.rounds[slot] == t else 0
        if experts:
            _score_experts(player, now, history, advice.proposals[slot], advice.mixed[slot])
            player.mixer.learn(player.losses, advice.weights[slot])
        player.keeper.learn(player.rules, now, history, journal, advice.multipliers[slot, :experts])
    elif was_open:
        player.keeper.give_up(player.rules, journal.round(t), history, journal)


@kernel
def _score_experts(player: Player, now: Round, history: History, proposals: Floats, mixed: Floats) -> None:
    reach, probe, stand_ins = player.mixer.reach, player.probe, player.stand_ins
    for expert in range(len(proposals)):
        for i in range(len(probe)):
            probe[i] = (1 - reach) * mixed[i] + reach * proposals[expert, i]
        player.rules.stand_ins(now, history, probe, stand_ins)
        player.losses[expert] = stand_ins[0] + dot(now.prices, stand_ins[1:])
