"""How much each pattern is really worth: the assets' expected returns, calibrated on what came true.

The best of a sample's mean returns is mostly luck, and an expert who believes it pays fees for nothing.
So the samples' means, a few plain signals and the user's own are combined by an online ridge regression
on the returns that followed. It pools all assets, so it learns far sooner than any portfolio's results
could teach. Everything is in units of each asset's volatility.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.samples import Samples
from keepunder.jit import add_scaled, compiled, copy, dot, fill, kernel, total
from keepunder.jit.linear import solve_in_place
from keepunder.problems.portfolio.context import Context, new_context
from keepunder.problems.portfolio.signals import FEATURES, Signals, new_signals
from keepunder.problems.portfolio.sums import add_rows

TRENDS = (0.0, 0.5, 0.8, 0.95, 0.995)  # an asset's own returns, averaged with these rates of fading
PREMIUM = 0.03  # the mean return expected before any evidence: a Sharpe ratio of about 0.5 on daily data
# Each prior is the number of imagined observations that show no effect. The more candidates of a kind
# there are, the less is expected of each.
SIGNAL_PRIOR = 5_000.0  # of a built-in signal, or of a premium other than the usual one
USERS_PRIOR = 500.0  # of the user's own signal, which was brought for a reason
LINK_PRIOR = 1_000.0  # of one asset's leading another
ECHO_PRIOR = 100.0  # of its following itself
SAMPLE_PRIOR = 30.0  # of a sample's mean
SOME_SKILL = 3.0  # a t-score that luck seldom reaches
FADE = 0.9998  # of what was learnt, in each round
SLACK = 8  # rounds beyond the stated delay for which signals are kept to be learnt from


@compiled
class PooledRidge(NamedTuple):
    """A ridge regression whose penalty goes with each signal's size, and eases as its effect proves real."""

    priors: Floats  # for each signal
    gram: Floats  # of the signals, and in the last row the target
    seen: Floats  # one number: the observations, fading
    weights: Floats
    built_in: int  # how many of the signals are not the user's
    agreement: Floats  # one number each, fading: the sum of their forecasts times the targets that followed,
    noise: Floats  # its variance,
    squared: Floats  # and the sum of the forecasts' squares
    factor: Floats  # scratch

    def credibility(self, signal_score: float) -> float:
        """The slope of the targets on the built-in signals' forecasts, shrunk as by James and Stein.

        Once the user's signals show skill, they count only this much, lest their noise drown a faint one.
        """
        agreement = self.agreement[0]
        if signal_score < SOME_SKILL:
            return 1.0
        if agreement <= 0:
            return 0.0
        return min(agreement / self.squared[0], 1.0) * max(1 - self.noise[0] / agreement**2, 0.0)

    def learn(self, columns: Floats) -> None:
        """Take observations: a row for each signal, and one for the target."""
        size, agreement, squared = len(self.weights), 0.0, 0.0
        for k in range(columns.shape[1]):
            forecast = dot(self.weights[: self.built_in], columns[:, k])
            agreement, squared = agreement + forecast * columns[size, k], squared + forecast**2
        self.agreement[0], self.squared[0] = (
            FADE * self.agreement[0] + agreement,
            FADE * self.squared[0] + squared,
        )
        self.noise[0] = FADE**2 * self.noise[0] + agreement**2
        self.seen[0] = FADE * self.seen[0] + columns.shape[1]
        for i in range(size + 1):
            for j in range(i + 1):
                self.factor[i, j] = self.gram[i, j] = FADE * self.gram[i, j] + dot(columns[i], columns[j])
        for i in range(size):
            penalty = self.priors[i] * self.gram[i, i] / self.seen[0] + 1e-6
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
            from_own[asset] = last[asset] * self.products[asset] / (self.squares[asset] + ECHO_PRIOR)
            from_all[asset] = dot(self.slopes[asset], last)


@compiled
class Expectations(NamedTuple):
    """The market's move and the assets' departures from it are forecast apart, having unequal evidence."""

    common: PooledRidge
    relative: PooledRidge
    links: Links
    users: Signals
    trends: Floats  # rate of fading x asset
    excess: Floats  # the summed common return beyond the prior premium, and the number of rounds
    signals: Floats  # a ring: slot x (signals and target) x asset
    rounds: Ints  # the round in each slot
    heard: Ints  # one number
    means: Floats  # scratch: (signals and target) x 1
    sums: Floats  # for each asset, over a sample
    squares: Floats
    today: Context

    def premium(self) -> float:
        return PREMIUM + self.excess[0] / (self.excess[1] + SIGNAL_PRIOR)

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
            users = self.relative.built_in
            self.users.judge(signals[users], signals[-1], self.means[users, 0], self.means[-1, 0])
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
            add_rows(samples.table, rows, shared, self.sums, self.squares)
            means = signals[len(TRENDS) + 2 + expert]
            for asset, summed in enumerate(self.sums):
                means[asset] = (summed - len(rows) * premium) / (len(rows) + SAMPLE_PRIOR)

    def foresee(self, samples: Samples, t: int) -> None:
        """Write round t's expected returns. The user's signals, which come last, may last for some rounds."""
        today, context = self.today, samples.context[t - samples.first]
        signals, size = self.signals[t % len(self.rounds)], len(self.common.weights)
        built_in = self.common.built_in
        self.rounds[t % len(self.rounds)] = t
        today.read(context)
        self.gather(samples, t, signals)
        self.users.write(today.scales, signals[built_in:size])
        self.predict(
            signals,
            0,
            built_in,
            self.common.credibility(self.users.score()),
            self.relative.credibility(self.users.score()),
            today.passing,
        )
        timing, ranking = self.users.trust(self.users.timing), self.users.trust(self.users.skill)
        self.predict(signals, built_in, size, timing, ranking, today.lasting)
        persistence, premium = self.users.persistence(), self.premium()
        for asset, expected in enumerate(today.lasting):
            today.passing[asset] += (1 - persistence) * expected
            today.lasting[asset] = premium + persistence * expected
        today.signal_score[0] = self.users.score()
        today.write_expectations(context)

    def predict(
        self, signals: Floats, first: int, stop: int, common: float, relative: float, expected: Floats
    ) -> None:
        """The part of the forecast that comes from some of the signals, with a factor on each regression."""
        fill(expected, 0.0)
        shift = 0.0
        for i in range(first, stop):
            weight = relative * self.relative.weights[i]
            add_scaled(weight, signals[i], expected)
            shift += (common * self.common.weights[i] - weight) * total(signals[i]) / len(expected)
        for asset in range(len(expected)):
            expected[asset] += shift


@kernel
def foresee(expectations: Expectations, history: History, samples: Samples) -> None:
    """Write the expected returns into each round's context."""
    for t in range(samples.first, samples.first + len(samples.sizes)):
        for place in history.newly_settled(expectations.heard, t):
            row = history.settled[place]
            if history.has_outcome(row):
                expectations.learn(row, samples.table[row])
            expectations.users.hear(history, row)
        expectations.foresee(samples, t)


def new_expectations(assets: int, samples: int, delay: int, first_signal: int) -> Expectations:
    built_in = len(TRENDS) + 2 + samples
    priors = np.array([SIGNAL_PRIOR] * built_in + [USERS_PRIOR] * FEATURES * (first_signal >= 0))
    size, slots = len(priors), delay + SLACK
    square = (size + 1, size + 1)
    common, relative = (
        PooledRidge(
            priors,
            np.zeros(square),
            np.zeros(1),
            np.zeros(size),
            built_in,
            np.zeros(1),
            np.zeros(1),
            np.zeros(1),
            np.zeros(square),
        )
        for _ in range(2)
    )
    inverse, slopes = np.eye(assets) / LINK_PRIOR, np.zeros((assets, assets))
    return Expectations(
        common=common,
        relative=relative,
        links=Links(np.zeros(assets), np.zeros(assets), inverse, slopes, np.zeros(assets)),
        users=new_signals(assets, first_signal),
        trends=np.zeros((len(TRENDS), assets)),
        excess=np.zeros(2),
        signals=np.zeros((slots, size + 1, assets)),
        rounds=ints(slots, fill=-1),
        heard=ints(1),
        means=np.zeros((size + 1, 1)),
        sums=np.zeros(assets),
        squares=np.zeros(assets),
        today=new_context(assets),
    )
