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
from keepunder.problems.record import Record
from keepunder.running.stream import Stream
from keepunder.state.relearning import PLAYED, relearn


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
    multipliers = shares @ player.advice.multipliers[t % len(player.advice.rounds)]
    stance = player.keeper.stance(
        player.rules, player.journal.round(t), engine.history, player.journal, multipliers
    )
    statuses = ["not kept"] * len(multipliers)
    if stance.binding is not None:
        statuses = ["binding" if each else "slack" for each in stance.binding]
    shown = record.problem.columns(record.layout, np.array([made, wanted])).values()
    cut_back_by = stance.restraint if any(column[0] != column[1] for column in shown) else None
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
