"""What each stage of the ensemble forecast for the recent rounds, kept until their outcomes are learnt."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled
from keepunder.learning.calendar import SEASONS


@compiled
class Stages(NamedTuple):
    """Each field is a ring of rounds. Forecasts are of the adjusted series, standardised."""

    linear: Floats  # the regressions' mean
    averaged: Floats  # the Bayesian average of that and the other candidates
    stacked: Floats  # plus the stacked regression
    centres: Floats  # plus the network's shift
    spreads: Floats  # the factor that the user's quantiles put on the error
    usual: Floats  # the recent mean absolute error, times that factor
    scales: Floats  # the error to expect in this very round
    floors: Floats  # the fences, outside which a value is an outlier
    ceilings: Floats
    candidates: Floats  # x candidate
    phases: Ints  # x season

    def depth(self) -> int:
        return len(self.centres)

    def place(self, round_: int) -> int:
        return round_ % len(self.centres)

    def fenced(self, place: int, value: float) -> float:
        return min(max(value, self.floors[place]), self.ceilings[place])


def new_stages(depth: int, candidates: int) -> Stages:
    numbers = np.zeros((len(Stages._fields) - 2, depth))
    return Stages._make([*numbers, np.zeros((depth, candidates)), ints(depth, SEASONS)])
