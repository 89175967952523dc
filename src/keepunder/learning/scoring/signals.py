"""What the classifiers see: a round's features, and a few more that tell incidents from quiet rounds."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Points
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import clip, compiled, kernel, total
from keepunder.learning.features import LAGS, Encoder, Features
from keepunder.learning.scoring.odds import logit
from keepunder.learning.scoring.ranks import Ranks, new_ranks

LABEL_RATES = (0.2, 0.04, 0.005)  # running means of the labels, over about 5, 25 and 200 rounds
LEVEL_RATE = 0.04  # an input's recent level is its mean over about 25 rounds,
SIZE_RATE = 0.01  # and the size of its moves over about 100, since a size needs more rounds than a mean
PER_INPUT = 6  # signals
OUTLIER = 5.8  # a level this large, once squeezed, was 45 standard deviations
NEGLIGIBLE = 0.02  # of all relevance


@compiled
class Signals(NamedTuple):
    """Turns a round's features into signals, the likeliest to matter first.

    They are a constant, the labels' running means, the forecasts' log-odds, the last labels, the features
    listed in `copied`, and then the inputs' squares, ranks, changes, departures,
    and marks of empty cells and outliers.

    A square lets a linear model find both tails risky. A departure is the distance from the input's own
    recent level. Changes and departures are measured against their recent size, which a calm spell shrinks.
    An outlier is marked so that a glitch need not be read as a high level.
    """

    copied: Ints  # they end with the inputs' levels
    forecasts: Ints  # their columns among the known cells
    is_probability: Flags  # for each forecast: whether it has always been between 0 and 1
    label_means: Floats
    last_labels: Floats  # newest first
    levels: Floats  # for each input, a running mean
    sizes: Floats  # inputs x 2: the mean size of its changes and of its departures
    ranks: Ranks

    def learn(self, label: float) -> None:
        """Take a round's label, or its chance of an incident if it got none.

        To pass over such rounds would make incidents look common where only alarms are labelled.
        """
        for lag in range(LAGS - 1, 0, -1):
            self.last_labels[lag] = self.last_labels[lag - 1]
        self.last_labels[0] = label
        for i, rate in enumerate(LABEL_RATES):
            self.label_means[i] += rate * (label - self.label_means[i])

    def relevance(self, reliance: Points, out: Floats) -> None:
        """Share out 1 among the inputs, by a classifier's reliance on their levels, squares and ranks."""
        squares = 1 + len(self.label_means) + len(self.forecasts) + LAGS + len(self.copied)
        count = len(self.levels)
        for i in range(count):
            out[i] = reliance[squares - count + i] + reliance[squares + i] + reliance[squares + count + i]
        mass = total(out[:count])
        for i in range(count):
            out[i] = out[i] / mass if out[i] > NEGLIGIBLE * mass else 0.0

    def write(
        self, encoder: Encoder, history: History, t: int, features: Floats, base_rate: float, out: Points
    ) -> None:
        out[0], at, known = 1.0, 1, history.known[t]
        for mean in self.label_means:
            out[at] = 2 * (math.sqrt(mean) - math.sqrt(base_rate))
            at += 1
        for i, column in enumerate(self.forecasts):
            self.is_probability[i] &= not (known[column] < 0 or known[column] > 1)
            usable = self.is_probability[i] and not np.isnan(known[column])
            out[at] = logit(clip(known[column], 1e-4, 1 - 1e-4)) / 3 if usable else 0.0
            at += 1
        for label in self.last_labels:
            out[at] = encoder.scales.standard(len(self.levels), label)
            at += 1
        for feature in self.copied:
            out[at] = features[feature]
            at += 1
        self.write_inputs(t, features, out[at:])
        self.ranks.write(encoder, history, t, out[at + len(self.levels) :])

    def write_inputs(self, t: int, features: Floats, out: Points) -> None:
        count, size_rate = len(self.levels), max(SIZE_RATE, 1 / (t + 1))
        for i in range(count):
            level, change, empty = features[i], features[count + i], features[2 * count + i]
            departure = 0.0 if empty else level - self.levels[i]
            self.levels[i] += LEVEL_RATE * departure
            out[i] = 0.0 if empty else (min(level * level, 9.0) - 1) / 2
            out[2 * count + i] = _relative(change, self.sizes[i, :1], size_rate)
            out[3 * count + i] = _relative(departure, self.sizes[i, 1:], size_rate)
            out[4 * count + i] = empty
            out[5 * count + i] = math.copysign(3.0, level) if abs(level) > OUTLIER else 0.0


@kernel
def _relative(move: float, size: Floats, rate: float) -> float:
    """The move against the running mean of its size, which is updated. Large ones are squeezed."""
    size[0] += rate * (abs(move) + 1e-9 - size[0])
    ratio = move / size[0]
    return ratio / math.sqrt(1 + abs(ratio))


def new_signals(layout: Layout, features: Features) -> Signals:
    places = np.arange(features.width)
    parts = ("seasonal_lags", "calendar", "indicators", "levels")
    copied = np.concatenate([places[features.parts[part]] for part in parts])
    inputs, forecasts = len(features.encoder.inputs), len(layout.forecasts)
    return Signals(
        copied=copied,
        forecasts=len(layout.known) + np.arange(forecasts),
        is_probability=np.ones(forecasts, bool),
        label_means=np.zeros(len(LABEL_RATES)),
        last_labels=np.full(LAGS, np.nan),
        levels=np.zeros(inputs),
        sizes=np.zeros((inputs, 2)),
        ranks=new_ranks(inputs),
    )


def prior_variances(layout: Layout, features: Features) -> Floats:
    """How large each signal's weight may be expected to be. Many columns share what a few would have."""
    size = {name: part.stop - part.start for name, part in features.parts.items()}
    inputs, forecasts = size["levels"], len(layout.forecasts)
    column = 8.0 / max(inputs, 2)
    levels = np.full(inputs, column)
    levels[len(layout.known) :][:forecasts] = 1.0
    return np.concatenate([
        [4.0],
        np.full(len(LABEL_RATES), 0.5),
        np.full(forecasts, 4.0),
        0.5 / np.arange(1, size["lags"] + 1) ** 2,
        np.full(size["seasonal_lags"], 0.1),
        np.full(size["calendar"], 0.1),
        np.full(size["indicators"], 0.3),
        levels,
        np.repeat([column / 4, column / 2, column / 8, column / 8, column / 8, column], inputs),
    ])  # fmt: skip
