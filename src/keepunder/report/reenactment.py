"""Plays a record again up to one round, to see what is not kept: its samples, and the experts' weights."""

import copy
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.audit import audit
from keepunder.engine.engine import Engine
from keepunder.engine.history import NEVER, History
from keepunder.engine.ledger import final_figures
from keepunder.engine.loop import Player
from keepunder.engine.parts import Scout
from keepunder.engine.samples import Samples
from keepunder.matchers.histogram import Histogram
from keepunder.methods.auto import Auto
from keepunder.methods.mha import Mha
from keepunder.problems.record import Record
from keepunder.running.stream import Stream
from keepunder.state.relearning import PLAYED, relearn

SLACK = 0.7  # a log price that has fallen this share of the way to its floor hardly moves decisions


class Reenactment(NamedTuple):
    weights: Floats  # for each earlier round
    experts: dict[str, float]
    figures: Floats  # for each limit, in the round's group
    statuses: list[str]  # binding, slack or not kept
    cut_back_by: str | None  # the guard or the brake
    reproduced: bool


def reenact(record: Record, t: int) -> Reenactment:
    engine = _engine_before(record, t)
    engine.scout = witness = _Witness(engine.scout)
    engine.step()
    player, group = engine.players[0], int(record.history.groups[t])
    shares, weights = player.advice.weights[t % len(player.advice.rounds)], np.zeros(t)
    for expert in range(len(witness.samples.starts)):
        if len(rows := witness.samples.of(t, expert)[0]):
            np.add.at(weights, rows, shares[expert] / len(rows))

    made, wanted = record.journal.decisions[t], record.journal.wanted[t]
    reproduced = bool(np.allclose(player.journal.decisions[t], made, rtol=1e-3, atol=1e-4))
    statuses, cut_back_by = _statuses(player, t, group), None
    shown = record.problem.columns(record.layout, np.array([made, wanted])).values()
    if isinstance(player.keeper, Auto) and any(column[0] != column[1] for column in shown):
        cut_back_by, culprits = _restraint(player, player.keeper, engine.history, t)
        statuses = ["binding" if i in culprits else status for i, status in enumerate(statuses)]
    experts = dict(zip(record.weights, shares.tolist(), strict=True))
    figures = _figures_before(record, player, t)[group]
    return Reenactment(weights, experts, figures, statuses, cut_back_by, reproduced)


def _engine_before(record: Record, t: int) -> Engine:
    engine, history = Stream([record.problem], record.layout).engine, record.history
    engine.history = copy.deepcopy(history)
    rows = slice(record.rounds)
    engine.announce(history.known[rows], history.times[rows], history.groups[rows])
    for name in PLAYED:
        getattr(engine.players[0].journal, name)[:t] = getattr(record.journal, name)[:t]
    relearn(engine, t)
    return engine


class _Witness:
    """A scout that keeps the samples it hands on, and has them list their rows."""

    samples: Samples

    def __init__(self, scout: Scout) -> None:
        self.experts, self.context_width, self._scout = scout.experts, scout.context_width, scout
        for part in vars(scout).values():
            if isinstance(part, Histogram):
                part.unpool()

    def survey(self, history: History, start: int, stop: int) -> Samples:
        self.samples = self._scout.survey(history, start, stop)
        return self.samples


def _figures_before(record: Record, player: Player, t: int) -> Floats:
    """Each group's figure for each limit, on the outcomes that had arrived by round `t`."""
    scored_at = record.history.scored_at
    arrived = record.history._replace(scored_at=np.where(scored_at <= t, scored_at, NEVER))
    return final_figures(audit(player.rules, record.problem.limits, arrived, record.journal, 0, t + 1).ledger)


def _statuses(player: Player, t: int, group: int) -> list[str]:
    if isinstance(player.keeper, Auto):
        steering = player.keeper.steering
        binding = steering.log_prices[group] > SLACK * steering.lowest
    elif isinstance(player.keeper, Mha):
        slot = t % len(player.advice.rounds)
        binding = player.advice.weights[slot] @ player.advice.multipliers[slot] > 0
    else:
        return ["not kept"] * player.journal.prices.shape[1]
    return ["binding" if each else "slack" for each in binding]


def _restraint(player: Player, keeper: Auto, history: History, t: int) -> tuple[str, list[int]]:
    """What held the decision back, and for the sake of which limits. It overwrites the round's decision."""
    guard, journal, group = keeper.guard, player.journal, history.groups[t]
    limits = range(len(guard.budgets))
    if tripped := [i for i in limits if guard.trips(keeper.steering, group, i)]:
        return "brake", tripped
    with np.errstate(all="ignore"):
        guard.allows(player.rules, journal.round(t), history, journal, 1.0)
    worst = [guard.worst_excess(journal, t, i, guard.anchors[i]) for i in limits]
    return "guard", [i for i in limits if not worst[i] <= guard.budgets[i]]
