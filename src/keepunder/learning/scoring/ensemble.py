"""Six classifiers with different strengths, and a seventh that learns how far to trust each."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import clip, compiled, kernel
from keepunder.learning.features import Encoder, Features
from keepunder.learning.perceptron import padded
from keepunder.learning.scoring.cells import TreeInputs, new_cells
from keepunder.learning.scoring.forests import Forests, unfitted_forests
from keepunder.learning.scoring.logistic import Logistic, new_logistic
from keepunder.learning.scoring.memory import WINDOW, Memory, empty_memory, with_slots
from keepunder.learning.scoring.network import Network, new_network
from keepunder.learning.scoring.odds import SURE, logit, probability
from keepunder.learning.scoring.signals import PER_INPUT, Signals, new_signals, prior_variances
from keepunder.learning.scoring.streaks import Streaks

# A round's context: its own log-odds, those of the base rate, and how many incidents have been learnt from.
LOG_ODDS, USUAL, INCIDENTS = range(3)
CLASSIFIERS = 6
SPARSE, STEADY, AGILE, NETWORK, BOOSTED, BAGGED, STREAK, CONSTANT, STACK = range(
    9
)  # places in `Memory.log_odds`
NETWORK_PACE = 4  # labels from one of its steps to the next
WIDEST = 256  # signals for a logistic model, whose cost is their square; the inputs' levels are never cut


@compiled
class Ensemble(NamedTuple):
    encoder: Encoder
    signals: Signals
    cells: TreeInputs
    memory: Memory
    sparse: Logistic  # for few signals that matter among many
    steady: Logistic  # for effects that drift slowly,
    agile: Logistic  # and quickly
    network: Network
    forests: Forests
    streaks: Streaks
    stack: Logistic  # on the log-odds of the six, and the streaks' correction
    heard: Ints  # one number: how many settled rounds have been taken in
    walked: Ints  # one number: the slot at whose leaves the forest's last walk ended, if they are unchanged
    features: Floats  # of the last round classified,
    relevance: Floats  # and that of each input, with a sum of about 1


@kernel
def classify(ensemble: Ensemble, history: History, t: int, context: Floats) -> None:
    """Learn from the newest labels, and write the next round's context."""
    memory, slot = ensemble.memory, t % WINDOW
    for place in history.newly_settled(ensemble.heard, t):
        row = history.settled[place]
        if t - row <= WINDOW and history.has_outcome(row):
            _learn(ensemble, row, history.outcomes[row, 0], t)
        elif t - row <= WINDOW and memory.labelled():
            ensemble.signals.learn(probability(memory.log_odds[row % WINDOW, STACK]))
    encoder, features = ensemble.encoder, ensemble.features
    encoder.encode(history, t, features)
    ensemble.signals.write(encoder, history, t, features, memory.base_rate(), memory.signals[slot])
    ensemble.cells.write(encoder, history, t, features, memory.cells[slot])
    memory.interest[slot] = 0.0
    _predict(ensemble, t)
    context[LOG_ODDS], context[USUAL] = memory.log_odds[slot, STACK], logit(memory.base_rate())
    context[INCIDENTS] = memory.counts[1]
    ensemble.signals.relevance(ensemble.network.perceptron.reliance, ensemble.relevance)


@kernel
def _predict(ensemble: Ensemble, t: int) -> None:
    memory, forests, slot = ensemble.memory, ensemble.forests, t % WINDOW
    signals, cells, said = memory.signals[slot], memory.cells[slot], memory.log_odds[slot]
    said[SPARSE] = ensemble.sparse.predict(signals)
    said[STEADY] = ensemble.steady.predict(signals)
    said[AGILE] = ensemble.agile.predict(signals)
    said[NETWORK] = clip(ensemble.network.predict(memory, signals), -SURE, SURE)
    if forests.fits[0]:
        said[BOOSTED], said[BAGGED] = forests.boosted_log_odds(cells), forests.bagged_log_odds(cells)
    else:
        said[BOOSTED] = said[BAGGED] = logit(memory.base_rate())
    said[STREAK] = ensemble.streaks.step(forests.bagged, t) if forests.fits[0] else 0.0
    said[CONSTANT] = 1.0
    said[STACK] = ensemble.stack.predict(said)
    memory.informed[slot] = memory.labelled()
    ensemble.walked[0] = slot


@kernel
def _learn(ensemble: Ensemble, t: int, label: float, now: int) -> None:
    memory, forests, slot = ensemble.memory, ensemble.forests, t % WINDOW
    signals, said = memory.signals[slot], memory.log_odds[slot]
    if 2 * memory.informed[slot] < memory.labelled():
        _predict(ensemble, t)  # what they said on half the labels is no guide to how far to trust them now
    if ensemble.walked[0] != slot:
        forests.bagged.walk(memory.cells[slot])
    forests.learn(label)
    ensemble.streaks.add(forests.bagged, t, label, probability(said[STACK]))
    ensemble.walked[0] = -1
    memory.label(slot, label, probability(said[STACK]))
    ensemble.signals.learn(label)
    ensemble.sparse.learn(signals, label)
    ensemble.sparse.prune()
    ensemble.steady.learn(signals, label)
    ensemble.agile.learn(signals, label)
    ensemble.stack.learn(said, label)
    if memory.labelled() % NETWORK_PACE == 0:
        ensemble.network.learn(memory, now)


def new_ensemble(layout: Layout, features: Features) -> Ensemble:
    prior = prior_variances(layout, features)
    plain = len(prior) - PER_INPUT * len(features.encoder.inputs)
    width, linear = padded(len(prior)), prior[: max(plain, WIDEST)]
    shares, variances = (
        np.r_[np.full(CLASSIFIERS, 1 / CLASSIFIERS), 0.5, 0],
        np.r_[np.full(CLASSIFIERS, 0.05), 0.3, 0.3],
    )
    cells, first = new_cells(layout, features), np.zeros(len(prior))
    # Until labels say otherwise, a high forecast means an incident. The plain signals end with the levels.
    first[plain - len(features.encoder.inputs) + len(layout.known) :][: len(layout.forecasts)] = 1.0
    return Ensemble(
        encoder=features.encoder,
        signals=new_signals(layout, features),
        cells=cells,
        memory=with_slots(empty_memory(width, len(cells.is_category), STACK + 1), features.next_review),
        sparse=new_logistic(linear, weights=first[: len(linear)].copy()),
        steady=new_logistic(linear, drift=1e-5, weights=first[: len(linear)].copy()),
        agile=new_logistic(prior[:plain], drift=3e-4),
        network=new_network(width),
        forests=unfitted_forests(),
        streaks=Streaks(np.zeros((0, 1)), np.zeros((0, 1)), 0),
        stack=new_logistic(variances, drift=1e-4, weights=shares),
        heard=ints(1),
        walked=ints(1, fill=-1),
        features=np.zeros(features.width),
        relevance=np.zeros(len(features.encoder.inputs)),
    )
