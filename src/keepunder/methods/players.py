"""Puts a problem's rules together with its method's mixer and keeper, and those in an engine."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from keepunder.arrays import Floats, ints
from keepunder.engine.engine import Engine
from keepunder.engine.history import empty_history
from keepunder.engine.journal import empty_advice, empty_journal
from keepunder.engine.lanes import Apart, Lane
from keepunder.engine.layout import Layout
from keepunder.engine.loop import Player
from keepunder.engine.parts import Keeper, Mixer, Scout
from keepunder.engine.timeline import Timeline
from keepunder.errors import SettingError
from keepunder.methods.mha import mha
from keepunder.methods.unpriced import unpriced
from keepunder.mixers.exponential import by_wealth, weak_aggregating
from keepunder.problems.base import Problem


def new_engine(problems: Sequence[Problem], layout: Layout) -> Engine:
    """The problems are variants of one, which share a scout."""
    first, scout = problems[0], new_scout(problems[0], layout)
    widths = layout.known_width, len(layout.targets), len(layout.past)
    if first.wait and not layout.time:
        raise SettingError(
            f"--delay {first.wait} needs each round's time. Or give a number of rounds: --delay 100"
        )
    history = empty_history(*widths, first.span, first.delay, first.lead)
    timeline = Timeline(history, first.steps, first.wait_seconds)
    players = [new_player(each, layout, scout, step) for each in problems for step in range(first.steps)]
    return Engine(timeline, scout, players)


def new_scout(problem: Problem, layout: Layout) -> Scout:
    if problem.pools or not layout.panel:
        return problem.scout(layout)
    return Apart(partial(Lane, layout, problem.span, problem.delay), partial(problem.scout, layout))


def new_player(problem: Problem, layout: Layout, scout: Scout, step: int = 0) -> Player:
    experts, limits, variables = problem.experts(scout), problem.limits, problem.variables(layout)
    mixer: Mixer
    keeper: Keeper
    if isinstance(problem.every, str) and not layout.time:
        raise SettingError(
            f"--every {problem.every} needs each round's time. Or give a number of rounds: --every 100"
        )
    if problem.approach.steers:
        mixer, keeper = problem.mixer(experts), problem.keeper(layout)
    elif problem.approach.saddles:
        prior = _prior(problem, experts)
        mixer, keeper = weak_aggregating(prior), mha(prior, len(limits), problem.lambda_max)
    else:
        mixer, keeper = by_wealth(_prior(problem, experts)), unpriced(len(limits))
    return Player(
        rules=problem.rules(layout, scout),
        mixer=mixer,
        keeper=keeper,
        journal=empty_journal(scout.context_width, variables, len(limits)),
        advice=empty_advice(problem.delay + problem.span + step, len(experts), variables, len(limits)),
        heard=ints(1),
        standing=ints(1),
        weight_sums=np.zeros(len(experts)),
        probe=np.zeros(variables),
        stand_ins=np.zeros(1 + len(limits)),
        losses=np.zeros(len(experts)),
    )


def _prior(problem: Problem, experts: Sequence[str]) -> Floats:
    if problem.prior and len(problem.prior) != len(experts):
        raise SettingError(f"--prior needs {len(experts)} weights, one for each expert: {'; '.join(experts)}")
    return np.array(problem.prior or [1.0] * len(experts))
