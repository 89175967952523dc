"""A quantile regression network: two layers of rectified units and a linear skip, trained by AdamW.

It works in single precision, and adds up every sum in one fixed order, so a forecast does not depend on how
many are made at once.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Ints, ints
from keepunder.jit import compiled, fill, kernel
from keepunder.learning.perceptron import Singles

UNITS, BATCH = 128, 128
LANES = 16  # layers are padded to a multiple of this, so that vectorised loops leave no remainder
RATE = 2e-3
DECAY = (
    0.5  # of the weights. A panel has many cells but few times, and would learn each time's shocks by heart.
)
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
                gradient[i] = 0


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
    blame_lower: Singles
    blame_upper: Singles
    flipped: Singles  # scratch, for a transpose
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
        for batch in (self.lower, self.upper, self.outputs):
            _clear(batch)
        add_product(self.inputs, False, self.first.weights, self.lower)
        _rectify(self.lower)
        add_product(self.lower, False, self.second.weights, self.upper)
        _rectify(self.upper)
        add_product(self.upper, False, self.last.weights, self.outputs)
        add_product(self.inputs, False, self.skip.weights, self.outputs)

    def learn(self) -> None:
        """Take a step against the slopes that have been written over the outputs of `forward`."""
        add_product(self.inputs, True, self.outputs, self.skip.gradient)
        self.backward(self.last, self.upper, self.outputs, self.blame_upper)
        self.backward(self.second, self.lower, self.blame_upper, self.blame_lower)
        add_product(self.inputs, True, self.blame_lower, self.first.gradient)
        self.steps[0] += 1
        for layer in (self.first, self.second, self.last, self.skip):
            layer.step(self.steps[0], self.decay)

    def backward(self, layer: Layer, activities: Singles, slopes: Singles, blame: Singles) -> None:
        add_product(activities, True, slopes, layer.gradient)
        flipped = self.flipped[: slopes.shape[1]]
        for unit in range(blame.shape[1]):
            for output in range(len(flipped)):
                flipped[output, unit] = layer.weights[unit, output]
        _clear(blame)
        add_product(slopes, False, flipped, blame)
        for example in range(BATCH):
            own, active = blame[example], activities[example]
            for unit in range(len(own)):
                own[unit] = own[unit] if active[unit] > 0 else np.float32(0)
            own[0] = 0  # it is held at 1


@kernel
def add_product(left: Singles, transposed: bool, right: Singles, out: Singles) -> None:
    """Add left @ right, or left.T @ right, in tiles of 4 x 4. That nearly matches BLAS, with no threads."""
    for i in range(0, len(out), 4):
        out_0, out_1, out_2, out_3 = out[i], out[i + 1], out[i + 2], out[i + 3]
        for k in range(0, len(right), 4):
            a, b = _four(left, transposed, i, k), _four(left, transposed, i + 1, k)
            c, d = _four(left, transposed, i + 2, k), _four(left, transposed, i + 3, k)
            row_0, row_1, row_2, row_3 = right[k], right[k + 1], right[k + 2], right[k + 3]
            for j in range(len(out_0)):
                w, x, y, z = row_0[j], row_1[j], row_2[j], row_3[j]
                out_0[j] += a[0] * w + a[1] * x + a[2] * y + a[3] * z
                out_1[j] += b[0] * w + b[1] * x + b[2] * y + b[3] * z
                out_2[j] += c[0] * w + c[1] * x + c[2] * y + c[3] * z
                out_3[j] += d[0] * w + d[1] * x + d[2] * y + d[3] * z


@kernel
def _four(matrix: Singles, transposed: bool, i: int, k: int) -> tuple[np.float32, ...]:
    if transposed:
        return matrix[k, i], matrix[k + 1, i], matrix[k + 2, i], matrix[k + 3, i]
    return matrix[i, k], matrix[i, k + 1], matrix[i, k + 2], matrix[i, k + 3]


@kernel
def _add_response(inputs: Singles, weights: Singles, out: Singles) -> None:
    for k in range(0, len(inputs), 4):
        a, b, c, d = inputs[k], inputs[k + 1], inputs[k + 2], inputs[k + 3]
        row_0, row_1, row_2, row_3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(len(out)):
            out[j] += a * row_0[j] + b * row_1[j] + c * row_2[j] + d * row_3[j]


@kernel
def _rectify(batch: Singles) -> None:
    """The first unit is held at 1, for the next layer's biases."""
    for example in range(len(batch)):
        units = batch[example]
        for unit in range(len(units)):
            units[unit] = max(units[unit], np.float32(0))
        units[0] = 1


@kernel
def _clear(batch: Singles) -> None:
    for example in range(len(batch)):
        fill(batch[example], 0.0)


def new_network(inputs: int, outputs: int, units: int = UNITS, decay: float = DECAY) -> Network:
    """Its outputs start at zero."""
    inputs, outputs = (-(-count // LANES) * LANES for count in (inputs, outputs))
    random = np.random.default_rng(0)

    def layer(shape: tuple[int, int], spread: float) -> Layer:
        weights = random.normal(0, spread / math.sqrt(shape[0]), shape).astype(np.float32)
        return Layer(weights, weights.copy(), *(np.zeros_like(weights) for _ in range(3)))

    shapes = (inputs, units), (units, units), (units, outputs), (inputs, outputs)
    batches = (
        np.zeros((BATCH, width), np.float32) for width in (inputs, units, units, outputs, units, units)
    )
    flipped = np.zeros((max(outputs, units), units), np.float32)
    return Network._make([*map(layer, shapes, (1.0, 1.0, 0.0, 0.0)), *batches, flipped, ints(1), decay])
