"""A small neural network for what the linear models miss: a shift of the centre, and the error's size.

It has one hidden layer and learns online by RMSprop, each round from the newest outcome and a few old ones
drawn from memory. Forecasts use a running average of the weights, which is far steadier than the last.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import clip, compiled, kernel

Singles = NDArray[np.float32]

HIDDEN = 32
MEMORY = 8192  # rounds
DRAWS = 6  # rounds learnt from at each lesson
RATE = 0.015  # the first step size, which falls to a third
DECAY = 20.0  # over the number of rounds in memory: the pull of all weights toward zero,
GROUP_DECAY = 80.0  # and of each input's weights together, which silences useless inputs (a group lasso)
AVERAGING = 300  # steps
GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread the draws evenly, with no generator to save


@compiled
class Network(NamedTuple):
    """Weights are (inputs + 2) x `HIDDEN`: a row for each input, then one for each output."""

    picks: Ints  # where the inputs lie in the vector that `predict` is given; a multiple of four of them
    weights: Singles
    averaged: Singles
    gradient: Singles
    squares: Singles  # the gradient's running mean square
    hidden: Singles  # scratch, 2 x `HIDDEN`
    inputs: Singles  # a ring of rounds x inputs
    targets: Floats  # NaN until the round's lesson
    lessons: Ints  # one number

    def predict(self, round_: int, vector: Floats) -> tuple[float, float]:
        """The shift, and the logarithm of the error's size."""
        place = round_ % len(self.targets)
        for i, pick in enumerate(self.picks):
            self.inputs[place, i] = vector[pick]
        self.targets[place] = np.nan
        return _forward(self.averaged, self.inputs[place], self.hidden[0])

    def learn(self, round_: int, target: float) -> None:
        self.targets[round_ % len(self.targets)] = target
        self.lessons[0] += 1
        lessons, remembered = self.lessons[0], min(self.lessons[0], MEMORY)
        for draw in range(DRAWS):
            age = int((lessons * DRAWS + draw) * GOLDEN % 1 * remembered) if draw else 0
            place = (round_ - age) % len(self.targets)
            if not np.isnan(self.targets[place]):
                _add_gradient(
                    self.weights, self.inputs[place], self.targets[place], self.hidden, self.gradient
                )
        if lessons % 2 == 0:
            self.step(lessons // 2, RATE / math.sqrt(1 + remembered / 1000), 1 / (remembered + 100))

    def step(self, steps: int, rate: float, prior_weight: float) -> None:
        forget, follow = np.float32(1 / min(steps, 256)), np.float32(1 / min(1 + steps / 8, AVERAGING))
        pace, tiny = np.float32(rate), np.float32(1e-6)  # tiny amounts keep clear of slow subnormal numbers
        for i in range(len(self.weights)):
            weights, averaged, gradient, squares = (
                self.weights[i],
                self.averaged[i],
                self.gradient[i],
                self.squares[i],
            )
            norm = np.float32(1e-3)
            for unit in range(HIDDEN):
                norm += averaged[unit] * averaged[unit]
            decay = DECAY + (GROUP_DECAY / math.sqrt(norm) if i < len(self.picks) else 0.0)
            shrink = np.float32(min(rate * prior_weight * decay, 0.5))
            for unit in range(HIDDEN):
                slope, weight = gradient[unit], weights[unit]
                square = squares[unit] + forget * (slope * slope + tiny - squares[unit])
                weight -= pace * slope / np.sqrt(square) + shrink * weight - tiny * tiny
                squares[unit], weights[unit], gradient[unit] = square, weight, 0
                averaged[unit] += follow * (weight - averaged[unit])


@kernel
def _forward(weights: Singles, inputs: Singles, hidden: Singles) -> tuple[float, float]:
    count, zero = len(inputs), np.float32(0)
    for unit in range(HIDDEN):
        hidden[unit] = zero
    for i in range(0, count, 4):  # four at a time, to load and store the sums less often
        a, b, c, d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
        for unit in range(HIDDEN):
            hidden[unit] += (
                a * weights[i, unit]
                + b * weights[i + 1, unit]
                + c * weights[i + 2, unit]
                + d * weights[i + 3, unit]
            )
    shift, size = zero, zero
    for unit in range(HIDDEN):
        hidden[unit] = max(hidden[unit], zero)
        shift += hidden[unit] * weights[count, unit]
        size += hidden[unit] * weights[count + 1, unit]
    return float(shift), clip(float(size), -4.0, 4.0)


@kernel
def _add_gradient(
    weights: Singles, inputs: Singles, target: float, scratch: Singles, gradient: Singles
) -> None:
    """Of log(size) + sqrt(1 + z^2), with z the error over its size: a likelihood with Laplace's tails."""
    count, hidden, blame = len(inputs), scratch[0], scratch[1]
    shift, log_size = _forward(weights, inputs, hidden)
    sharpness = math.exp(-log_size)
    z = 1.5 * (target - shift) * sharpness
    pull = z / math.sqrt(1 + z * z)
    by_shift, by_size = np.float32(-1.5 * pull * min(sharpness, 4.0)), np.float32(max(1 - z * pull, -8.0))
    for unit in range(HIDDEN):
        gradient[count, unit] += by_shift * hidden[unit]
        gradient[count + 1, unit] += by_size * hidden[unit]
        through = by_shift * weights[count, unit] + by_size * weights[count + 1, unit]
        blame[unit] = through if hidden[unit] > 0 else np.float32(0)
    for i in range(count):
        value = inputs[i]
        for unit in range(HIDDEN):
            gradient[i, unit] += value * blame[unit]


def new_network(picks: Sequence[int], wait: int) -> Network:
    """`wait` is the most rounds that may pass between a forecast and its lesson."""
    count = -(-len(picks) // 4) * 4
    weights = (
        np.random.default_rng(0).normal(0, 0.7 / math.sqrt(count), (count + 2, HIDDEN)).astype(np.float32)
    )
    weights[count:] = 0
    return Network(
        picks=np.resize(np.array(picks, np.int64), count),
        weights=weights,
        averaged=weights.copy(),
        gradient=np.zeros_like(weights),
        squares=np.zeros_like(weights),
        hidden=np.zeros((2, HIDDEN), np.float32),
        inputs=np.zeros((MEMORY + wait, count), np.float32),
        targets=np.full(MEMORY + wait, np.nan),
        lessons=ints(1),
    )
