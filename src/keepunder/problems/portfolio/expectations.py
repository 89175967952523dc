"""The assets' expected returns, by stacking (Wolpert, 1992): forecasts are weighed by what came true.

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
from keepunder.jit import add_scaled, compiled, copy, fill, kernel, total
from keepunder.problems.portfolio.context import Context, new_context
from keepunder.problems.portfolio.regressions import Links, PooledRidge, new_links, new_pooled_ridge
from keepunder.problems.portfolio.signals import FEATURES, Signals, new_signals
from keepunder.problems.portfolio.sums import add_rows

TRENDS = (0.0, 0.5, 0.8, 0.95, 0.995)  # rates of fading of an asset's mean return: from a day to a year
PREMIUM = 0.03  # the mean return expected before any evidence: a Sharpe ratio of about 0.5 on daily data
# Each prior is a ridge penalty, as a number of observations that show no effect. The more candidates of a
# kind there are, the less is expected of each.
SIGNAL_PRIOR = 5_000.0  # of a built-in signal, or of a premium other than the usual one
USERS_PRIOR = 500.0  # of the user's own signal, which was brought for a reason
SAMPLE_PRIOR = 30.0  # of a sample's mean
SLACK = 8  # rounds beyond the stated delay for which signals are kept to be learnt from
# The rows of a round's signals: the trends, the two links, each sample's mean, the user's, and the target.
LAST_RETURN, OWN_LINK, ALL_LINKS, FIRST_SAMPLE, TARGET = 0, len(TRENDS), len(TRENDS) + 1, len(TRENDS) + 2, -1


@compiled
class Expectations(NamedTuple):
    """The market's move and the assets' departures from it are forecast apart, having unequal evidence."""

    common: PooledRidge
    relative: PooledRidge
    links: Links
    users: Signals
    trends: Floats  # rate of fading x asset
    excess: Floats  # one number each: the summed common return beyond the prior premium,
    counted: Floats  # and the number of rounds
    signals: Floats  # a ring: slot x (signals and target) x asset
    rounds: Ints  # the round in each slot
    heard: Ints  # one number
    means: Floats  # scratch: (signals and target) x 1
    sums: Floats  # for each asset, over a sample
    squares: Floats
    today: Context

    def premium(self) -> float:
        return PREMIUM + self.excess[0] / (self.counted[0] + SIGNAL_PRIOR)

    def learn(self, row: int, returns: Floats) -> None:
        signals = self.signals[row % len(self.rounds)]
        if self.rounds[row % len(self.rounds)] == row:
            self.links.learn(signals[LAST_RETURN], returns)
            copy(returns, signals[TARGET])
            for i in range(len(signals)):
                self.means[i, 0] = total(signals[i]) / len(returns)
                for asset in range(len(returns)):
                    signals[i, asset] -= self.means[i, 0]
            self.means[TARGET, 0] -= self.premium()
            users = self.relative.built_in
            self.users.judge(signals[users], signals[TARGET], self.means[users, 0], self.means[TARGET, 0])
            self.relative.learn(signals)
            self.common.learn(self.means)
        self.excess[0] += total(returns) / len(returns) - PREMIUM
        self.counted[0] += 1
        for i, fading in enumerate(TRENDS):
            for asset, value in enumerate(returns):
                self.trends[i, asset] += (1 - fading) * (value - self.premium() - self.trends[i, asset])

    def gather(self, samples: Samples, t: int, signals: Floats) -> None:
        for i in range(len(TRENDS)):
            copy(self.trends[i], signals[i])
        self.links.predict(self.trends[LAST_RETURN], signals[OWN_LINK], signals[ALL_LINKS])
        premium = self.premium()
        for expert in range(len(samples.starts)):
            rows, shared = samples.of(t, expert)
            add_rows(samples.table, rows, shared, self.sums, self.squares)
            means = signals[FIRST_SAMPLE + expert]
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
    built_in = FIRST_SAMPLE + samples
    priors = np.array([SIGNAL_PRIOR] * built_in + [USERS_PRIOR] * FEATURES * (first_signal >= 0))
    size, slots = len(priors), delay + SLACK
    return Expectations(
        common=new_pooled_ridge(priors, built_in),
        relative=new_pooled_ridge(priors, built_in),
        links=new_links(assets),
        users=new_signals(assets, first_signal),
        trends=np.zeros((len(TRENDS), assets)),
        excess=np.zeros(1),
        counted=np.zeros(1),
        signals=np.zeros((slots, size + 1, assets)),
        rounds=ints(slots, fill=-1),
        heard=ints(1),
        means=np.zeros((size + 1, 1)),
        sums=np.zeros(assets),
        squares=np.zeros(assets),
        today=new_context(assets),
    )
