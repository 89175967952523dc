"""A neural network for smooth bends and interactions: normalised SGD on the log loss, with a group lasso."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled, kernel
from keepunder.learning.perceptron import UNITS, Perceptron, Singles, new_perceptron, product
from keepunder.learning.scoring.memory import Memory
from keepunder.learning.scoring.odds import logit, probability

BATCH = 24  # rounds in a step: about six looks at each label, at one step in four rounds
RATE = 0.07  # the usual length of a step
LASSO = 0.5  # the pull on each covariate's weights as a group, in standard errors of the gradient
SMOOTHING = 0.008  # the weight of the newest step in the average that predicts
POWER_RATE = 0.005  # the gradient's size is taken over 200 steps, since incidents come seldom and pull hard
BIAS = UNITS, UNITS  # its place among the weights


@compiled
class Network(NamedTuple):
    """Its output is added to the base rate's log-odds."""

    perceptron: Perceptron
    steps: Ints  # one number
    power: Floats  # one number: the gradient's mean square length
    keep: Singles  # scratch, like the rest
    slots: Ints
    shares: Floats

    def predict(self, memory: Memory, covariates: Singles) -> float:
        return logit(memory.base_rate()) + self.respond(self.perceptron.averaged, covariates)

    def respond(self, weights: Singles, covariates: Singles) -> float:
        self.perceptron.forward(weights, covariates)
        return self.perceptron.output(weights, 0) + weights[BIAS]

    def learn(self, memory: Memory, now: int) -> None:
        """One step of gradient descent on a batch drawn from the memory."""
        base = logit(memory.base_rate())
        for i in range(memory.draw(now, self.slots, self.shares)):
            covariates, label = memory.covariates[self.slots[i]], memory.labels[self.slots[i]]
            error = probability(base + self.respond(self.perceptron.weights, covariates)) - label
            self.backward(covariates, np.float32(error * self.shares[i]))
        self.steps[0] += 1
        self.descend(memory.size(), memory.base_rate())

    def backward(self, covariates: Singles, error: np.float32) -> None:
        self.perceptron.gradient[BIAS] += error
        self.perceptron.backward(covariates, (error,))

    def descend(self, examples: int, base_rate: float) -> None:
        """Step along the gradient and clear it. The penalty fades as examples come in, as a prior does."""
        perceptron, square = self.perceptron, 0.0
        for row in range(UNITS + 1):
            square += float(product(perceptron.gradient[row], perceptron.gradient[row]))
        self.power[0] += (square - self.power[0]) * max(POWER_RATE, 1 / self.steps[0])
        rate = RATE / math.sqrt(self.power[0] + 1e-3)
        self.shrinkage(rate * LASSO * math.sqrt(base_rate * (1 - base_rate) / examples))
        blend = np.float32(max(SMOOTHING, 4 / (self.steps[0] + 3)))
        for row in range(UNITS + 1):
            weights, average = perceptron.weights[row], perceptron.averaged[row]
            gradient = perceptron.gradient[row]
            for i in range(len(weights)):
                keep = self.keep[i] if row < UNITS else np.float32(1)
                weight = keep * weights[i] - np.float32(rate) * gradient[i]
                weights[i] = _flushed(weight)
                average[i] = _flushed(average[i] + blend * (weight - average[i]))
                gradient[i] = 0

    def shrinkage(self, pull: float) -> None:
        """The share of each covariate's weights that is left when their joint length is cut by `pull`."""
        keep, perceptron = self.keep, self.perceptron
        perceptron.weigh_inputs(perceptron.weights, 1e-12)
        for i in range(len(keep)):
            keep[i] = max(1 - pull / math.sqrt(perceptron.reliance[i]), 0.5)
        keep[0] = 1  # the constant covariate carries the units' biases


@kernel
def _flushed(value: np.float32) -> np.float32:
    """Weights that decay for ever would reach the subnormal numbers, on which processors crawl."""
    return value if abs(value) > np.float32(1e-9) else np.float32(0)


def new_network(covariates: int) -> Network:
    perceptron = new_perceptron(
        np.random.default_rng(0).normal(0, 0.5 / math.sqrt(covariates), (UNITS, covariates)), 1
    )
    perceptron.weights[UNITS, :UNITS] = perceptron.averaged[UNITS, :UNITS] = np.resize([0.2, -0.2], UNITS)
    keep = np.zeros_like(perceptron.reliance)
    return Network(perceptron, ints(1), np.zeros(1), keep, ints(BATCH), np.zeros(BATCH))
