"""Five classifiers with different strengths, and a sixth that learns how far to trust each."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import clip, compiled, kernel
from keepunder.learning.features import Encoder, Features
from keepunder.learning.perceptron import padded
from keepunder.learning.scoring.logistic import Logistic, new_logistic
from keepunder.learning.scoring.memory import WINDOW, Memory, empty_memory, with_slots
from keepunder.learning.scoring.network import Network, new_network
from keepunder.learning.scoring.odds import SURE, logit, probability
from keepunder.learning.scoring.signals import PER_INPUT, Signals, new_signals, prior_variances
from keepunder.learning.scoring.trees import Trees, new_trees

LOG_ODDS, USUAL = range(2)  # a round's context: its own log-odds, and those of the base rate
CLASSIFIERS = 5
SPARSE, STEADY, AGILE, NETWORK, TREES, CONSTANT, STACK = range(7)  # places in `Memory.log_odds`
NETWORK_PACE = 4  # labels from one of its steps to the next
TREES_PACE = 192
WIDEST = 256  # signals for a logistic model, whose cost is their square; the inputs' levels are never cut


@compiled
class Ensemble(NamedTuple):
    encoder: Encoder
    signals: Signals
    memory: Memory
    sparse: Logistic  # for few signals that matter among many
    steady: Logistic  # for effects that drift slowly,
    agile: Logistic  # and quickly
    network: Network
    trees: Trees
    stack: Logistic  # on the log-odds of the five
    heard: Ints  # one number: how many settled rounds have been taken in
    features: Floats  # of the last round classified,
    relevance: Floats  # and that of each input, with a sum of about 1


@kernel
def classify(ensemble: Ensemble, history: History, t: int, context: Floats) -> None:
    """Learn from the newest labels, and write the next round's context."""
    while history.settled_at[ensemble.heard[0]] <= t:
        row = history.settled[ensemble.heard[0]]
        ensemble.heard[0] += 1
        if history.has_outcome(row) and t - row <= WINDOW:
            _learn(ensemble, row % WINDOW, history.outcomes[row, 0], t)
    memory, slot = ensemble.memory, t % WINDOW
    signals, said = memory.signals[slot], memory.log_odds[slot]
    ensemble.encoder.encode(history, t, ensemble.features)
    ensemble.signals.write(ensemble.encoder, history, t, ensemble.features, memory.base_rate(), signals)
    memory.interest[slot] = 0.0
    said[SPARSE] = ensemble.sparse.predict(signals)
    said[STEADY] = ensemble.steady.predict(signals)
    said[AGILE] = ensemble.agile.predict(signals)
    said[NETWORK] = clip(ensemble.network.predict(memory, signals), -SURE, SURE)
    said[TREES] = clip(ensemble.trees.predict(memory, slot), -SURE, SURE)
    said[CONSTANT] = 1.0
    said[STACK] = ensemble.stack.predict(said)
    context[LOG_ODDS], context[USUAL] = said[STACK], logit(memory.base_rate())
    ensemble.signals.relevance(ensemble.network.perceptron.reliance, ensemble.relevance)


@kernel
def _learn(ensemble: Ensemble, slot: int, label: float, now: int) -> None:
    memory = ensemble.memory
    signals, said = memory.signals[slot], memory.log_odds[slot]
    memory.label(slot, label, probability(said[STACK]))
    ensemble.signals.learn(label)
    ensemble.sparse.learn(signals, label)
    ensemble.sparse.prune()
    ensemble.steady.learn(signals, label)
    ensemble.agile.learn(signals, label)
    ensemble.stack.learn(said, label)
    labels = memory.counts[0] + memory.counts[1]
    if labels % NETWORK_PACE == 0:
        ensemble.network.learn(memory, now)
    if labels % min(TREES_PACE, 8 + labels // 256 * 8) == 0:
        ensemble.trees.learn(memory, now)


def new_ensemble(layout: Layout, features: Features) -> Ensemble:
    prior = prior_variances(layout, features)
    plain = len(prior) - PER_INPUT * len(features.encoder.inputs)
    width, linear = padded(len(prior)), prior[: max(plain, WIDEST)]
    trust, doubt = np.r_[np.full(CLASSIFIERS, 1 / CLASSIFIERS), 0], np.r_[np.full(CLASSIFIERS, 0.05), 0.3]
    return Ensemble(
        encoder=features.encoder,
        signals=new_signals(layout, features),
        memory=with_slots(empty_memory(width, STACK + 1), features.next_review),
        sparse=new_logistic(linear),
        steady=new_logistic(linear, drift=1e-5),
        agile=new_logistic(prior[:plain], drift=3e-4),
        network=new_network(width),
        trees=new_trees(len(prior)),
        stack=new_logistic(doubt, drift=1e-4, weights=trust),
        heard=ints(1),
        features=np.zeros(features.width),
        relevance=np.zeros(len(features.encoder.inputs)),
    )
