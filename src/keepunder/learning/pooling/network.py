"""A quantile regression network: two layers of rectified units and a linear skip, trained by AdamW.

It works in single precision, and adds up every sum in one fixed order, so a forecast does not depend on how
many are made at once.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Ints, ints
from keepunder.jit import compiled, fill, kernel
from keepunder.jit.vectors import SINGLES, aligned_zeros, load, padded, repeated, store
from keepunder.learning.perceptron import Singles

UNITS, BATCH = 128, 128  # a layer and a batch of this size stay in the inner caches
TILE = 8  # rows of a product that are summed at once: enough to keep two multipliers busy
RATE = 2e-3  # twice Adam's usual, as steps are few, and averaging takes out their noise
# Of the weights. A panel has many cells but few times, and would learn each time's shocks by heart.
DECAY = 0.5
MOMENTUM, VARIANCE = 10, 200  # steps, over which Adam takes the gradient's mean and mean square
AVERAGED = 0.06  # the share of all steps so far over which the weights that forecast are averaged


@compiled
class Layer(NamedTuple):
    weights: Singles  # input x output
    averaged: Singles
    gradient: Singles
    momentum: Singles
    variance: Singles

    def step(self, steps: int, decay: float) -> None:
        forget, follow = np.float32(1 / min(steps, VARIANCE)), np.float32(1 / (1 + AVERAGED * steps))
        rate, kept, floor = np.float32(RATE), np.float32(1 - RATE * decay), np.float32(1e-6)
        speed, tiny = np.float32(1 / MOMENTUM), np.float32(1e-12)  # keeps clear of slow subnormal numbers
        for row in range(len(self.weights)):
            weights, averaged, gradient = self.weights[row], self.averaged[row], self.gradient[row]
            momentum, variance = self.momentum[row], self.variance[row]
            for i in range(len(weights)):
                momentum[i] += speed * (gradient[i] + tiny - momentum[i])
                variance[i] += forget * (gradient[i] * gradient[i] + floor - variance[i])
            for i in range(len(weights)):
                weights[i] = kept * weights[i] - rate * momentum[i] / np.sqrt(variance[i])
                averaged[i] += follow * (weights[i] - averaged[i])


@compiled
class Network(NamedTuple):
    """An input that is always 1 gives the biases. The arrays after the layers have a row for each example."""

    first: Layer
    second: Layer
    last: Layer
    skip: Layer
    inputs: Singles
    lower: Singles  # the two layers' activities
    upper: Singles
    outputs: Singles  # and then, for `learn`, the loss's slopes in them
    lower_slopes: Singles  # the same in the activities
    upper_slopes: Singles
    transposed: Singles  # scratch
    steps: Ints  # one number
    decay: float

    def predict(self) -> None:
        """For the first example alone, by the averaged weights."""
        for row in (self.lower[0], self.upper[0], self.outputs[0]):
            fill(row, 0.0)
        _add_response(self.inputs[0], self.first.averaged, self.lower[0])
        _rectify(self.lower[:1])
        _add_response(self.lower[0], self.second.averaged, self.upper[0])
        _rectify(self.upper[:1])
        _add_response(self.upper[0], self.last.averaged, self.outputs[0])
        _add_response(self.inputs[0], self.skip.averaged, self.outputs[0])

    def forward(self) -> None:
        multiply(self.inputs, self.first.weights, self.lower, False)
        _rectify(self.lower)
        multiply(self.lower, self.second.weights, self.upper, False)
        _rectify(self.upper)
        multiply(self.upper, self.last.weights, self.outputs, False)
        multiply(self.inputs, self.skip.weights, self.outputs, True)

    def learn(self) -> None:
        """Take a step against the slopes that have been written over the outputs of `forward`."""
        multiply(self.inputs.T, self.outputs, self.skip.gradient, False)
        self.backward(self.last, self.upper, self.outputs, self.upper_slopes)
        self.backward(self.second, self.lower, self.upper_slopes, self.lower_slopes)
        multiply(self.inputs.T, self.lower_slopes, self.first.gradient, False)
        self.steps[0] += 1
        for layer in (self.first, self.second, self.last, self.skip):
            layer.step(self.steps[0], self.decay)

    def backward(self, layer: Layer, activities: Singles, slopes: Singles, out: Singles) -> None:
        """Given the loss's slopes in a layer's outputs, write its gradient, and the slopes in its inputs."""
        multiply(activities.T, slopes, layer.gradient, False)
        transposed = self.transposed[: slopes.shape[1]]
        _transpose(layer.weights, transposed)
        multiply(slopes, transposed, out, False)
        for example in range(BATCH):
            own, active = out[example], activities[example]
            for unit in range(len(own)):
                own[unit] *= np.float32(active[unit] > 0)
            own[0] = 0  # it is held at 1


@kernel
def multiply(left: Singles, right: Singles, out: Singles, adds: bool) -> None:
    """Write left @ right, or add it. A tile of sums stays in registers, as in BLAS, but with no threads."""
    for top in range(0, len(out), TILE):
        for column in range(0, out.shape[1], SINGLES):
            a = b = c = d = e = f = g = h = repeated(np.float32(0))
            for k in range(len(right)):
                row, by = load(right[k], column), left[top:, k]
                a, b, c, d = (
                    a + row * by[0],
                    b + row * by[1],
                    c + row * by[2],
                    d + row * by[3],
                )
                e, f, g, h = (
                    e + row * by[4],
                    f + row * by[5],
                    g + row * by[6],
                    h + row * by[7],
                )
            for i, sums in enumerate((a, b, c, d, e, f, g, h), top):
                store(out[i], column, load(out[i], column) + sums if adds else sums)


@kernel
def _transpose(matrix: Singles, out: Singles) -> None:
    """A strip at a time, so that each cache line is fetched once."""
    for top in range(0, len(matrix), TILE):
        strip = matrix[top:]
        for column in range(len(out)):
            row = out[column, top:]
            for i in range(TILE):
                row[i] = strip[i, column]


@kernel
def _add_response(inputs: Singles, weights: Singles, out: Singles) -> None:
    for k in range(0, len(inputs), 4):
        a, b, c, d = inputs[k], inputs[k + 1], inputs[k + 2], inputs[k + 3]
        row_0, row_1, row_2, row_3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(0, len(out), SINGLES):
            terms = load(row_0, j) * a + load(row_1, j) * b + load(row_2, j) * c + load(row_3, j) * d
            store(out, j, load(out, j) + terms)


@kernel
def _rectify(batch: Singles) -> None:
    """The first unit is held at 1, for the next layer's biases."""
    for example in range(len(batch)):
        units = batch[example]
        for unit in range(len(units)):
            units[unit] = max(units[unit], np.float32(0))
        units[0] = 1


def new_network(inputs: int, outputs: int, units: int = UNITS, decay: float = DECAY) -> Network:
    """Its outputs start at zero. Each width is padded to whole vectors."""
    inputs, outputs = padded(inputs, SINGLES), padded(outputs, SINGLES)
    random = np.random.default_rng(0)

    def layer(shape: tuple[int, int], spread: float) -> Layer:
        new = Layer(*aligned_zeros((len(Layer._fields), *shape), np.float32))
        new.weights[:] = new.averaged[:] = random.normal(0, spread / math.sqrt(shape[0]), shape)
        return new

    shapes = (inputs, units), (units, units), (units, outputs), (inputs, outputs)
    widths = inputs, units, units, outputs, units, units
    batches = (aligned_zeros((BATCH, width), np.float32) for width in widths)
    transposed = aligned_zeros((max(outputs, units), units), np.float32)
    return Network._make([*map(layer, shapes, (1.0, 1.0, 0.0, 0.0)), *batches, transposed, ints(1), decay])
