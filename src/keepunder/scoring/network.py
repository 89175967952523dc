"""A small neural network that learns from the memory. It finds smooth bends and interactions."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, ints
from keepunder.jit import compiled, kernel
from keepunder.scoring.memory import Memory
from keepunder.scoring.odds import logit, probability

UNITS = 32
BATCH = 24
RATE = 0.07  # the usual length of a step
LASSO = 0.5  # the pull on each signal's weights as a group, in standard errors of the gradient
SMOOTHING = 0.008  # the weight of the newest step in the average that predicts


@compiled
class Network(NamedTuple):
    """One layer of rectified units, added to the base rate's log-odds.

    Weights are one matrix: a row for each unit, and a last row that starts with the units' output weights
    and the bias. Steps are noisy, so predictions come from a running average of the weights.
    """

    weights: Points
    average: Points
    steps: Ints  # one number
    power: Floats  # one number: the gradient's mean square length
    reliance: Points  # on each signal: the sum of its weights' squares
    gradient: Points  # scratch, like the rest
    activity: Points
    keep: Points
    slots: Ints
    shares: Floats

    def predict(self, memory: Memory, signals: Points) -> float:
        return logit(memory.base_rate()) + _forward(self.average, signals, self.activity)

    def learn(self, memory: Memory, now: int) -> None:
        """One step of gradient descent on a batch drawn from the memory."""
        base = logit(memory.base_rate())
        for i in range(memory.draw(now, self.slots, self.shares)):
            signals, label = memory.signals[self.slots[i]], memory.labels[self.slots[i]]
            error = probability(base + _forward(self.weights, signals, self.activity)) - label
            self.backward(signals, np.float32(error * self.shares[i]))
        self.steps[0] += 1
        self.descend(memory.size(), memory.base_rate())

    def backward(self, signals: Points, error: np.float32) -> None:
        self.gradient[UNITS, UNITS] += error
        for unit in range(UNITS):
            if self.activity[unit] > 0:
                self.gradient[UNITS, unit] += error * self.activity[unit]
                blame, gradient = error * self.weights[UNITS, unit], self.gradient[unit]
                for i in range(len(gradient)):
                    gradient[i] += blame * signals[i]

    def descend(self, examples: int, base_rate: float) -> None:
        """Step along the gradient and clear it. The penalty fades as examples come in, as a prior does."""
        square = 0.0
        for row in self.gradient:
            square += float(_product(row, row))
        self.power[0] += (square - self.power[0]) * max(0.005, 1 / self.steps[0])
        rate = RATE / math.sqrt(self.power[0] + 1e-3)
        self.shrinkage(rate * LASSO * math.sqrt(base_rate * (1 - base_rate) / examples))
        blend = np.float32(max(SMOOTHING, 4 / (self.steps[0] + 3)))
        for row in range(UNITS + 1):
            weights, average, gradient = self.weights[row], self.average[row], self.gradient[row]
            for i in range(len(weights)):
                keep = self.keep[i] if row < UNITS else np.float32(1)
                weight = keep * weights[i] - np.float32(rate) * gradient[i]
                weights[i] = _flushed(weight)
                average[i] = _flushed(average[i] + blend * (weight - average[i]))
                gradient[i] = 0

    def shrinkage(self, pull: float) -> None:
        """The share of each signal's weights that is left when their joint length is cut by `pull`."""
        keep, reliance = self.keep, self.reliance
        for i in range(len(keep)):
            reliance[i] = 1e-12
        for weights in self.weights[:UNITS]:
            for i in range(len(keep)):
                reliance[i] += weights[i] * weights[i]
        for i in range(len(keep)):
            keep[i] = max(1 - pull / math.sqrt(reliance[i]), 0.5)
        keep[0] = 1  # the constant signal carries the units' biases


@kernel
def _forward(weights: Points, signals: Points, activity: Points) -> float:
    for unit in range(UNITS):
        activity[unit] = max(_product(weights[unit], signals), np.float32(0))
    return _product(activity, weights[UNITS]) + weights[UNITS, UNITS]


@kernel
def _product(left: Points, right: Points) -> np.float32:
    """A dot product that stays in single precision, where twice as many numbers fit a register."""
    result = np.float32(0)
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


@kernel
def _flushed(value: np.float32) -> np.float32:
    """Weights that decay for ever would reach the subnormal numbers, on which processors crawl."""
    return value if abs(value) > np.float32(1e-9) else np.float32(0)


def new_network(signals: int) -> Network:
    weights = np.zeros((UNITS + 1, signals), np.float32)
    weights[:UNITS] = np.random.default_rng(0).normal(0, 0.5 / math.sqrt(signals), (UNITS, signals))
    weights[UNITS, :UNITS] = np.resize([0.2, -0.2], UNITS)
    return Network(
        weights=weights,
        average=weights.copy(),
        steps=ints(1),
        power=np.zeros(1),
        reliance=np.ones(signals, np.float32),
        gradient=np.zeros_like(weights),
        activity=np.zeros(UNITS, np.float32),
        keep=np.zeros(signals, np.float32),
        slots=ints(BATCH),
        shares=np.zeros(BATCH),
    )
