"""A neural network for what the linear models miss: a shift of the centre, and the error's size.

It learns online by RMSprop, from each new outcome and a few old ones drawn from memory (experience replay).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import clip, compiled
from keepunder.jit.chance import GOLDEN
from keepunder.learning.perceptron import UNITS, Perceptron, Singles, new_perceptron, padded

MEMORY = 8192  # rounds: as many as a new ensemble is trained on
DRAWS = 6  # rounds learnt from at each outcome, which makes this about a tenth of the work
RATE = 0.015  # the first step size, which falls to a third
DECAY = 20.0  # over the number of rounds in memory: the pull of all weights toward zero,
GROUP_DECAY = 80.0  # and of each input's weights together, which silences useless inputs (a group lasso)
AVERAGING = 300  # steps over which the weights that forecast are averaged, to even out their noise


@compiled
class Network(NamedTuple):
    picks: Ints  # where the inputs lie in the vector that `predict` is given
    perceptron: Perceptron
    squares: Singles  # the gradient's running mean square
    shrink: Singles  # scratch, for each input
    inputs: Singles  # a ring of rounds x inputs
    targets: Floats  # NaN until the round's outcome
    outcomes: Ints  # one number: the outcomes so far

    def predict(self, round_: int, vector: Floats) -> tuple[float, float]:
        """The shift, and the logarithm of the error's size."""
        place = round_ % len(self.targets)
        for i, pick in enumerate(self.picks):
            self.inputs[place, i] = vector[pick]
        self.targets[place] = np.nan
        return self.respond(self.perceptron.averaged, self.inputs[place])

    def respond(self, weights: Singles, inputs: Singles) -> tuple[float, float]:
        self.perceptron.forward(weights, inputs)
        return self.perceptron.output(weights, 0), clip(self.perceptron.output(weights, 1), -4.0, 4.0)

    def learn(self, round_: int, target: float) -> None:
        self.targets[round_ % len(self.targets)] = target
        self.outcomes[0] += 1
        count, remembered = self.outcomes[0], min(self.outcomes[0], MEMORY)
        for draw in range(DRAWS):
            age = int((count * DRAWS + draw) * GOLDEN % 1 * remembered) if draw else 0
            place = (round_ - age) % len(self.targets)
            if not np.isnan(self.targets[place]):
                self.add_gradient(self.inputs[place], self.targets[place])
        if count % 2 == 0:
            self.step(count // 2, RATE / math.sqrt(1 + remembered / 1000), 1 / (remembered + 100))

    def add_gradient(self, inputs: Singles, target: float) -> None:
        """Of log(size) + sqrt(1 + z^2), with z the error over its size: a likelihood with Laplace's tails."""
        shift, log_size = self.respond(self.perceptron.weights, inputs)
        sharpness = math.exp(-log_size)
        z = 1.5 * (target - shift) * sharpness
        pull = z / math.sqrt(1 + z * z)
        by_shift, by_size = -1.5 * pull * min(sharpness, 4.0), max(1 - z * pull, -8.0)
        self.perceptron.backward(inputs, (np.float32(by_shift), np.float32(by_size)))

    def step(self, steps: int, rate: float, prior_weight: float) -> None:
        forget, follow = np.float32(1 / min(steps, 256)), np.float32(1 / min(1 + steps / 8, AVERAGING))
        pace, tiny = np.float32(rate), np.float32(1e-6)  # tiny amounts keep clear of slow subnormal numbers
        perceptron, pull = self.perceptron, rate * prior_weight
        perceptron.weigh_inputs(perceptron.averaged, 1e-3)
        for i in range(len(self.shrink)):
            self.shrink[i] = min(pull * (DECAY + GROUP_DECAY / math.sqrt(perceptron.reliance[i])), 0.5)
        for row in range(len(self.squares)):
            weights, averaged = perceptron.weights[row], perceptron.averaged[row]
            gradient, squares = perceptron.gradient[row], self.squares[row]
            for i in range(len(weights)):
                squares[i] += forget * (gradient[i] * gradient[i] + tiny - squares[i])
                gradient[i] /= np.sqrt(squares[i])
            for i in range(len(weights)):
                shrink = self.shrink[i] if row < UNITS else np.float32(pull * DECAY)
                weight = weights[i] - (pace * gradient[i] + shrink * weights[i] - tiny * tiny)
                weights[i], gradient[i] = weight, 0
                averaged[i] += follow * (weight - averaged[i])


def new_network(picks: Sequence[int], wait: int) -> Network:
    """`wait` is the most rounds that may pass between a forecast and its outcome."""
    first = np.random.default_rng(0).normal(0, 0.7 / math.sqrt(len(picks)), (len(picks), UNITS))
    perceptron = new_perceptron(first.T, 2)
    return Network(
        picks=np.array(picks, np.int64),
        perceptron=perceptron,
        squares=np.zeros_like(perceptron.weights),
        shrink=np.zeros_like(perceptron.reliance),
        inputs=np.zeros((MEMORY + wait, padded(len(picks))), np.float32),
        targets=np.full(MEMORY + wait, np.nan),
        outcomes=ints(1),
    )
