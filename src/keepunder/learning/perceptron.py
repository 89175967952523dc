"""A neural network with one layer of rectified units. Its loss and its steps are left to its owner."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats
from keepunder.jit import compiled, kernel, vectors
from keepunder.jit.vectors import SINGLES, aligned_zeros, load, repeated, store, summed

Singles: TypeAlias = NDArray[np.float32]  # twice as many fit a register

UNITS = 32  # hidden ones: a whole number of vectors, and few enough to train in every round
LANES = 32  # inputs are padded to a multiple of this: whole vectors, and room for an output's weights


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
        """Four units at a time, which share the loads of the inputs."""
        zero = np.float32(0)
        for unit in range(0, UNITS, 4):
            a = b = c = d = repeated(zero)
            for start in range(0, weights.shape[1], SINGLES):
                part = load(inputs, start)
                a, b = a + load(weights[unit], start) * part, b + load(weights[unit + 1], start) * part
                c, d = c + load(weights[unit + 2], start) * part, d + load(weights[unit + 3], start) * part
            for i, sums in enumerate((a, b, c, d), unit):
                self.activity[i] = summed(sums)
        for unit in range(UNITS):
            self.activity[unit] = max(self.activity[unit], zero)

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
                for start in range(0, len(gradient), SINGLES):
                    store(gradient, start, load(gradient, start) + load(inputs, start) * blame)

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
    """A dot product in single precision, of padded rows."""
    sums = repeated(np.float32(0))
    for start in range(0, len(left), SINGLES):
        sums = sums + load(left, start) * load(right, start)
    return np.float32(summed(sums))


def padded(inputs: int) -> int:
    return vectors.padded(inputs, LANES)


def new_perceptron(first: Floats, outputs: int) -> Perceptron:
    """`first` has the units' first weights, `UNITS` x inputs. The outputs' weights start at zero."""
    inputs = first.shape[1]
    weights, averaged, gradient = aligned_zeros((3, UNITS + outputs, padded(inputs)), np.float32)
    weights[:UNITS, :inputs] = averaged[:UNITS, :inputs] = first
    activity, reliance = np.zeros(UNITS, np.float32), np.ones(padded(inputs), np.float32)
    return Perceptron(weights, averaged, gradient, activity, reliance)
