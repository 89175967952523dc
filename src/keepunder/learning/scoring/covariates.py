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
PER_INPUT = 6  # blocks of `Places` after the levels
FAR = 3.0  # standard deviations: no square or mark is larger, so that one row cannot swing a weight
OUTLIER = 5.8  # a level this large, once squeezed, was 45 standard deviations
NEGLIGIBLE = 0.02  # of all relevance: such an input would only add noise to a distance


@compiled
class Places(NamedTuple):
    """Where each block begins that has an entry for each input."""

    changes_read: int  # among the features, which begin with the levels
    empties_read: int
    levels: int  # among the covariates, like the rest
    squares: int  # let a linear model find both tails risky
    ranks: int
    changes: int  # over their recent size, which a calm spell shrinks, like the next
    departures: int  # from the input's own recent level
    empties: int
    outliers: int  # marked so that a glitch need not be read as a high level


@compiled
class Covariates(NamedTuple):
    """Turns a round's features into covariates, the likeliest to matter first.

    They are a constant, the labels' running means, the forecasts' log-odds, the last labels, the features
    listed in `copied`, and then the blocks of `places`.
    """

    places: Places
    copied: Ints  # they end with the inputs' levels
    forecasts: Ints  # their columns among the known cells
    is_probability: Flags  # for each forecast: whether it has always been between 0 and 1
    label_means: Floats
    last_labels: Floats  # newest first
    levels: Floats  # for each input, running means: of its level,
    change_sizes: Floats  # and of the sizes of its moves
    departure_sizes: Floats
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
        places, count = self.places, len(self.levels)
        for i in range(count):
            out[i] = reliance[places.levels + i] + reliance[places.squares + i] + reliance[places.ranks + i]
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
        self.write_inputs(t, features, out)
        self.ranks.write(encoder, history, t, out[self.places.ranks :])

    def write_inputs(self, t: int, features: Floats, out: Points) -> None:
        at, size_rate = self.places, max(SIZE_RATE, 1 / (t + 1))
        for i in range(len(self.levels)):
            level, change, empty = features[i], features[at.changes_read + i], features[at.empties_read + i]
            departure = 0.0 if empty else level - self.levels[i]
            self.levels[i] += LEVEL_RATE * departure
            out[at.squares + i] = 0.0 if empty else (min(level * level, FAR**2) - 1) / 2
            out[at.changes + i] = _relative(change, self.change_sizes, i, size_rate)
            out[at.departures + i] = _relative(departure, self.departure_sizes, i, size_rate)
            out[at.empties + i] = empty
            out[at.outliers + i] = math.copysign(FAR, level) if abs(level) > OUTLIER else 0.0


@kernel
def _relative(move: float, sizes: Floats, i: int, rate: float) -> float:
    """The move against the running mean of its size, which is updated. Large ones are squeezed."""
    sizes[i] += rate * (abs(move) + 1e-9 - sizes[i])
    ratio = move / sizes[i]
    return ratio / math.sqrt(1 + abs(ratio))


def new_covariates(layout: Layout, features: Features) -> Covariates:
    parts, numbers = features.parts, np.arange(features.width)
    names = ("seasonal_lags", "calendar", "indicators", "levels")
    copied = np.concatenate([numbers[parts[name]] for name in names])
    inputs, forecasts = len(features.encoder.inputs), len(layout.forecasts)
    levels = 1 + len(LABEL_RATES) + forecasts + LAGS + len(copied) - inputs
    blocks = (levels + block * inputs for block in range(1 + PER_INPUT))
    return Covariates(
        places=Places(parts["changes"].start, parts["empty"].start, *blocks),
        copied=copied,
        forecasts=len(layout.known) + np.arange(forecasts),
        is_probability=np.ones(forecasts, bool),
        label_means=np.zeros(len(LABEL_RATES)),
        last_labels=np.full(LAGS, np.nan),
        levels=np.zeros(inputs),
        change_sizes=np.zeros(inputs),
        departure_sizes=np.zeros(inputs),
        ranks=new_ranks(inputs),
    )


def prior_variances(layout: Layout, features: Features) -> Floats:
    """The variance of each weight's normal prior, in squared log-odds.

    The columns share a variance of 8, so that any number of them move the log-odds by about 3. The intercept
    and a user's probability are nearly free, and whatever is derived from a column gets less.
    """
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
