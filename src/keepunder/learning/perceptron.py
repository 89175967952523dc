"""A neural network with one layer of rectified units. Its loss and its steps are left to its owner."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats
from keepunder.jit import compiled, kernel

Singles: TypeAlias = NDArray[np.float32]  # twice as many fit a register

UNITS = 32
LANES = 32  # inputs are padded to a multiple of this, so that vectorised loops leave no remainder


@compiled
class Perceptron(NamedTuple):
    """Weights are one matrix: a row for each unit, then a row for each output that begins with its weights.

    Steps are noisy, so predictions should come from a running average of the weights.
    """

    weights: Singles
    averaged: Singles
    gradient: Singles
    activity: Singles  # of the units, at the last call to `forward`
    reliance: Singles  # on each input, at the last call to `weigh_inputs`

    def forward(self, weights: Singles, inputs: Singles) -> None:
        for unit in range(len(self.activity)):
            self.activity[unit] = max(product(weights[unit], inputs), np.float32(0))

    def output(self, weights: Singles, output: int) -> float:
        return float(product(self.activity, weights[UNITS + output]))

    def backward(self, inputs: Singles, slopes: tuple[np.float32, ...]) -> None:
        """Add the last forward pass to the gradient, given the loss's slope in each output."""
        for unit, activity in enumerate(self.activity):
            if activity > 0:
                blame, gradient = np.float32(0), self.gradient[unit]
                for output in range(len(slopes)):
                    self.gradient[UNITS + output, unit] += slopes[output] * activity
                    blame += slopes[output] * self.weights[UNITS + output, unit]
                for i in range(len(gradient)):
                    gradient[i] += blame * inputs[i]

    def weigh_inputs(self, weights: Singles, least: float) -> None:
        """Sum the squares of each input's weights. A penalty on its root silences useless inputs."""
        reliance = self.reliance
        for i in range(len(reliance)):
            reliance[i] = least
        for unit in range(UNITS):
            row = weights[unit]
            for i in range(len(reliance)):
                reliance[i] += row[i] * row[i]


@kernel
def product(left: Singles, right: Singles) -> np.float32:
    """A dot product that stays in single precision."""
    result = np.float32(0)
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


def padded(inputs: int) -> int:
    return -(-inputs // LANES) * LANES


def new_perceptron(first: Floats, outputs: int) -> Perceptron:
    """`first` has the units' first weights, `UNITS` x inputs. The outputs' weights start at zero."""
    inputs = first.shape[1]
    weights = np.zeros((UNITS + outputs, padded(inputs)), np.float32)
    weights[:UNITS, :inputs] = first
    activity, reliance = np.zeros(UNITS, np.float32), np.ones(padded(inputs), np.float32)
    return Perceptron(weights, weights.copy(), np.zeros_like(weights), activity, reliance)
