"""How much each pattern is really worth: the assets' expected returns, calibrated on what came true.

The best of a sample's mean returns is mostly luck, and an expert who believes it pays fees for nothing.
So the samples' means, and a few plain signals, are combined by an online ridge regression on the returns
that followed. It pools all assets, so it learns far sooner than any portfolio's results could teach.
Everything is in units of each asset's volatility.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.samples import Samples
from keepunder.jit import add_scaled, compiled, copy, dot, fill, kernel, total
from keepunder.jit.linear import solve_in_place
from keepunder.problems.portfolio.sums import add_rows

TRENDS = (0.0, 0.5, 0.8, 0.95, 0.995)  # an asset's own returns, averaged with these rates of fading
PREMIUM = 0.03  # the mean return expected before any evidence: a Sharpe ratio of about 0.5 on daily data
DOUBT = 5_000.0  # as many imagined observations say that a signal is worthless
LINK_DOUBT = 1_000.0  # and as many rounds, that one asset does not lead another
ECHO_DOUBT = 100.0  # or follow itself
SAMPLE_DOUBT = 30.0  # and as many rows in each sample, that its mean is just the premium
FADE = 0.9998  # of what was learnt, in each round
SLACK = 8  # rounds beyond the stated delay for which signals are kept to be learnt from


@compiled
class Stack(NamedTuple):
    """A ridge regression whose penalty goes with each signal's size, and eases as its effect proves real."""

    gram: Floats  # of the signals, and in the last row the target
    seen: Floats  # one number: the observations, fading
    weights: Floats
    factor: Floats  # scratch

    def learn(self, columns: Floats) -> None:
        """Take observations: a row for each signal, and one for the target."""
        size = len(self.weights)
        self.seen[0] = FADE * self.seen[0] + columns.shape[1]
        for i in range(size + 1):
            for j in range(i + 1):
                self.factor[i, j] = self.gram[i, j] = FADE * self.gram[i, j] + dot(columns[i], columns[j])
        for i in range(size):
            penalty = DOUBT * self.gram[i, i] / self.seen[0] + 1e-6
            self.factor[i, i] += penalty / (1 + penalty * self.weights[i] ** 2)
            self.weights[i] = self.gram[size, i]
        solve_in_place(self.factor, self.weights)


@compiled
class Links(NamedTuple):
    """Each asset's next return from its own last, and from everyone's, by recursive least squares."""

    products: Floats  # for each asset, of successive returns
    squares: Floats
    inverse: Floats  # of the penalised Gram matrix
    slopes: Floats  # asset x asset
    gain: Floats  # scratch

    def learn(self, before: Floats, after: Floats) -> None:
        for asset in range(len(before)):
            self.products[asset] = FADE * self.products[asset] + before[asset] * after[asset]
            self.squares[asset] = FADE * self.squares[asset] + before[asset] ** 2
            self.gain[asset] = dot(self.inverse[asset], before)
        damping = 1 / (1 + dot(self.gain, before))
        for asset in range(len(before)):
            add_scaled(
                damping * (after[asset] - dot(self.slopes[asset], before)), self.gain, self.slopes[asset]
            )
            add_scaled(-damping * self.gain[asset], self.gain, self.inverse[asset])

    def predict(self, last: Floats, from_own: Floats, from_all: Floats) -> None:
        for asset in range(len(last)):
            from_own[asset] = last[asset] * self.products[asset] / (self.squares[asset] + ECHO_DOUBT)
            from_all[asset] = dot(self.slopes[asset], last)


@compiled
class Outlook(NamedTuple):
    """The market's move and the assets' departures from it are forecast apart, having unequal evidence."""

    common: Stack
    relative: Stack
    links: Links
    trends: Floats  # rate of fading x asset
    excess: Floats  # the summed common return beyond the prior premium, and the number of rounds
    signals: Floats  # a ring: slot x (signals and target) x asset
    rounds: Ints  # the round in each slot
    heard: Ints  # one number
    means: Floats  # scratch: (signals and target) x 1
    sums: Floats  # and two numbers for each asset

    def premium(self) -> float:
        return PREMIUM + self.excess[0] / (self.excess[1] + DOUBT)

    def learn(self, row: int, returns: Floats) -> None:
        signals = self.signals[row % len(self.rounds)]
        if self.rounds[row % len(self.rounds)] == row:
            self.links.learn(signals[0], returns)
            copy(returns, signals[-1])
            for i in range(len(signals)):
                self.means[i, 0] = total(signals[i]) / len(returns)
                for asset in range(len(returns)):
                    signals[i, asset] -= self.means[i, 0]
            self.means[-1, 0] -= self.premium()
            self.relative.learn(signals)
            self.common.learn(self.means)
        self.excess[0] += total(returns) / len(returns) - PREMIUM
        self.excess[1] += 1
        for i, fading in enumerate(TRENDS):
            for asset, value in enumerate(returns):
                self.trends[i, asset] += (1 - fading) * (value - self.premium() - self.trends[i, asset])

    def gather(self, samples: Samples, t: int, signals: Floats) -> None:
        for i in range(len(TRENDS)):
            copy(self.trends[i], signals[i])
        self.links.predict(self.trends[0], signals[len(TRENDS)], signals[len(TRENDS) + 1])
        premium = self.premium()
        for expert in range(len(samples.starts)):
            rows, shared = samples.of(t, expert)
            add_rows(samples.table, rows, shared, self.sums)
            means = signals[len(TRENDS) + 2 + expert]
            for asset, summed in enumerate(self.sums[0]):
                means[asset] = (summed - len(rows) * premium) / (len(rows) + SAMPLE_DOUBT)

    def predict(self, signals: Floats, expected: Floats) -> None:
        fill(expected, 0.0)
        shift = 0.0
        for i, weight in enumerate(self.relative.weights):
            add_scaled(weight, signals[i], expected)
            shift += (self.common.weights[i] - weight) * total(signals[i]) / len(expected)
        for asset in range(len(expected)):
            expected[asset] += shift


@kernel
def foresee(outlook: Outlook, history: History, samples: Samples) -> None:
    """End each round's context with each asset's expected passing return, and then the lasting premium."""
    assets = samples.table.shape[1]
    for t in range(samples.first, samples.first + len(samples.sizes)):
        while history.settled_at[outlook.heard[0]] <= t:
            row = history.settled[outlook.heard[0]]
            outlook.heard[0] += 1
            if history.has_outcome(row):
                outlook.learn(row, samples.table[row])
        slot, context = t % len(outlook.rounds), samples.context[t - samples.first]
        outlook.rounds[slot] = t
        outlook.gather(samples, t, outlook.signals[slot])
        outlook.predict(outlook.signals[slot], context[assets : 2 * assets])
        context[-1] = outlook.premium()


def new_outlook(assets: int, samples: int, delay: int) -> Outlook:
    size, slots = len(TRENDS) + 2 + samples, delay + SLACK
    square = (size + 1, size + 1)
    common, relative = (
        Stack(np.zeros(square), np.zeros(1), np.zeros(size), np.zeros(square)) for _ in range(2)
    )
    inverse, slopes = np.eye(assets) / LINK_DOUBT, np.zeros((assets, assets))
    return Outlook(
        common=common,
        relative=relative,
        links=Links(np.zeros(assets), np.zeros(assets), inverse, slopes, np.zeros(assets)),
        trends=np.zeros((len(TRENDS), assets)),
        excess=np.zeros(2),
        signals=np.zeros((slots, size + 1, assets)),
        rounds=ints(slots, fill=-1),
        heard=ints(1),
        means=np.zeros((size + 1, 1)),
        sums=np.zeros((2, assets)),
    )
