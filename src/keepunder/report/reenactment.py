"""Plays a record again up to one round, to see what is not kept: its samples, and the experts' weights."""

import copy
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.audit import audit
from keepunder.engine.engine import Engine
from keepunder.engine.history import NEVER, History
from keepunder.engine.journal import PLAYED
from keepunder.engine.ledger import final_figures
from keepunder.engine.loop import Player
from keepunder.engine.parts import Scout
from keepunder.engine.periods import period_of
from keepunder.engine.samples import Samples
from keepunder.matchers.histogram import Histogram
from keepunder.methods.players import new_engine
from keepunder.problems.record import Record, Source


class Reenactment(NamedTuple):
    weights: Floats  # for each earlier round
    experts: dict[str, float]
    figures: Floats  # for each limit, in the round's group
    statuses: list[str]  # binding, slack or not kept
    cut_back_by: str | None  # the guard or the brake
    reproduced: bool


def reenact(record: Record, t: int) -> Reenactment:
    assert record.source is not None
    cells, row = record.source.cells, t
    engine, t = _engine_before(record, record.source, int(cells[row])), int(cells[row])
    engine.scout = witness = _Witness(engine.scout)
    engine.step(t + 1)
    player = engine.players[0]
    slot = player.advice.slot(engine.history, t)
    shares, weights = player.advice.weights[slot], np.zeros(t)
    for expert in range(len(witness.samples.starts)):
        if len(rows := witness.samples.of(t, expert)[0]):
            np.add.at(weights, rows, shares[expert] / len(rows))

    made, wanted = record.journal.decisions[row], record.journal.wanted[row]
    reproduced = bool(np.allclose(player.journal.decisions[t], made, rtol=1e-3, atol=1e-4))
    multipliers = shares @ player.advice.multipliers[slot]
    stance = player.keeper.stance(
        player.rules, player.journal.round(t), engine.history, player.journal, multipliers
    )
    statuses = ["not kept"] * len(multipliers)
    if stance.binding is not None:
        statuses = ["binding" if each else "slack" for each in stance.binding]
    shown = record.problem.columns(record.layout, np.array([made, wanted])).values()
    cut_back_by = stance.restraint if any(column[0] != column[1] for column in shown) else None
    experts = dict(zip(record.weights, shares.tolist(), strict=True))
    figures = _figures_before(*record.keeping(row), player)
    return Reenactment(weights[cells[:row]], experts, figures, statuses, cut_back_by, reproduced)


def _engine_before(record: Record, source: Source, cell: int) -> Engine:
    saved = [checkpoint for checkpoint in source.checkpoints if checkpoint.cells <= cell]
    engine = saved[-1].restore() if saved else new_engine([record.problem], source.layout)
    engine.timeline = copy.deepcopy(source.timeline)
    engine.make_room()
    for player, journal in zip(engine.players, source.journals, strict=True):
        for name in PLAYED:
            getattr(player.journal, name)[:cell] = getattr(journal, name)[:cell]
    engine.relearn(cell)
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


def _figures_before(record: Record, t: int, player: Player) -> Floats:
    """Each limit's figure in round `t`'s group and period, on the outcomes that had arrived by then."""
    assert record.source is not None
    panel, cells = record.source.timeline.history, record.source.cells
    scored_at = record.history.scored_at.copy()
    scored_at[: len(cells)][~np.isin(cells, panel.settled[panel.settled_at <= cells[t]])] = NEVER
    arrived, start = record.history._replace(scored_at=scored_at), _period_start(record, t)
    counted = audit(player.rules, record.problem.limits, arrived, record.journal, start, t + 1)
    return final_figures(counted.ledger)[record.history.groups[t]]


def _period_start(record: Record, t: int) -> int:
    period, history = period_of(record.problem.every), record.history
    if period.on_calendar():
        return int(
            (
                history.times[: t + 1] >= period.start(period.number(np.nanmax(history.times[: t + 1])))
            ).argmax()
        )
    own = np.flatnonzero(history.groups[: t + 1] == history.groups[t])
    return int(own[-period.rounds :][0]) if record.problem.every else 0
