"""Stacking (Wolpert, 1992): six classifiers, and a logistic regression on their out-of-sample log-odds."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import clip, compiled, kernel
from keepunder.learning.features import Encoder, Features
from keepunder.learning.perceptron import padded
from keepunder.learning.scoring.covariates import Covariates, new_covariates, prior_variances
from keepunder.learning.scoring.forests import Forests, unfitted_forests
from keepunder.learning.scoring.logistic import Logistic, new_logistic
from keepunder.learning.scoring.memory import WINDOW, Memory, empty_memory, with_slots
from keepunder.learning.scoring.network import Network, new_network
from keepunder.learning.scoring.odds import SURE, logit, probability
from keepunder.learning.scoring.residuals import Residuals
from keepunder.learning.scoring.tree_inputs import TreeInputs, new_tree_inputs

# A round's context: its own log-odds, those of the base rate, and how many incidents have been learnt from.
LOG_ODDS, USUAL, INCIDENTS = range(3)
# The places in `Memory.log_odds`: the classifiers, the stack's other two inputs, and its output.
SPARSE, STEADY, AGILE, NETWORK, BOOSTED, BAGGED, RESIDUAL, CONSTANT, STACK = range(9)
CLASSIFIERS = RESIDUAL
# A Kalman filter with the drift d remembers about 1 / sqrt(d) informative rounds: here 300, 60 and 100.
STEADY_DRIFT, AGILE_DRIFT, STACK_DRIFT = 1e-5, 3e-4, 1e-4
# The stack starts as the classifiers' mean, and stays near it. It is less sure of the residuals, of
# whose step it first takes half, and of its intercept.
STACK_MEANS = (*[1 / CLASSIFIERS] * CLASSIFIERS, 0.5, 0.0)
STACK_VARIANCES = (*[0.05] * CLASSIFIERS, 0.3, 0.3)
NETWORK_PACE = 4  # labels from one of its steps to the next, since a step costs as much as several rounds
WIDEST = 256  # covariates for a logistic model, whose cost is their square; the inputs' levels are never cut


@compiled
class Ensemble(NamedTuple):
    encoder: Encoder
    covariates: Covariates
    cells: TreeInputs
    memory: Memory
    sparse: Logistic  # for few covariates that matter among many
    steady: Logistic  # for effects that drift slowly,
    agile: Logistic  # and quickly
    network: Network
    forests: Forests
    residuals: Residuals
    stack: Logistic  # on the log-odds of the six, and the forest's step on their residuals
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
            ensemble.covariates.learn(probability(memory.log_odds[row % WINDOW, STACK]))
    encoder, features = ensemble.encoder, ensemble.features
    encoder.encode(history, t, features)
    ensemble.covariates.write(encoder, history, t, features, memory.base_rate(), memory.covariates[slot])
    ensemble.cells.write(encoder, history, t, features, memory.cells[slot])
    memory.inclusion[slot] = 0.0
    _predict(ensemble, t)
    context[LOG_ODDS], context[USUAL] = memory.log_odds[slot, STACK], logit(memory.base_rate())
    context[INCIDENTS] = memory.incidents()
    ensemble.covariates.relevance(ensemble.network.perceptron.reliance, ensemble.relevance)


@kernel
def _predict(ensemble: Ensemble, t: int) -> None:
    memory, forests, slot = ensemble.memory, ensemble.forests, t % WINDOW
    covariates, cells, log_odds = memory.covariates[slot], memory.cells[slot], memory.log_odds[slot]
    log_odds[SPARSE] = ensemble.sparse.predict(covariates)
    log_odds[STEADY] = ensemble.steady.predict(covariates)
    log_odds[AGILE] = ensemble.agile.predict(covariates)
    log_odds[NETWORK] = clip(ensemble.network.predict(memory, covariates), -SURE, SURE)
    if forests.fits[0]:
        log_odds[BOOSTED], log_odds[BAGGED] = forests.boosted_log_odds(cells), forests.bagged_log_odds(cells)
    else:
        log_odds[BOOSTED] = log_odds[BAGGED] = logit(memory.base_rate())
    log_odds[RESIDUAL] = ensemble.residuals.step(forests.bagged, t) if forests.fits[0] else 0.0
    log_odds[CONSTANT] = 1.0
    log_odds[STACK] = ensemble.stack.predict(log_odds)
    memory.informed[slot] = memory.labelled()
    ensemble.walked[0] = slot


@kernel
def _learn(ensemble: Ensemble, t: int, label: float, now: int) -> None:
    memory, forests, slot = ensemble.memory, ensemble.forests, t % WINDOW
    covariates, log_odds = memory.covariates[slot], memory.log_odds[slot]
    if 2 * memory.informed[slot] < memory.labelled():
        _predict(ensemble, t)  # their log-odds on half the labels are no guide to their weights now
    if ensemble.walked[0] != slot:
        forests.bagged.walk(memory.cells[slot])
    forests.learn(label)
    ensemble.residuals.add(forests.bagged, t, label, probability(log_odds[STACK]))
    ensemble.walked[0] = -1
    memory.label(slot, label, probability(log_odds[STACK]))
    ensemble.covariates.learn(label)
    ensemble.sparse.learn(covariates, label)
    ensemble.sparse.prune()
    ensemble.steady.learn(covariates, label)
    ensemble.agile.learn(covariates, label)
    ensemble.stack.learn(log_odds, label)
    if memory.labelled() % NETWORK_PACE == 0:
        ensemble.network.learn(memory, now)


def new_ensemble(layout: Layout, features: Features) -> Ensemble:
    covariates, prior = new_covariates(layout, features), prior_variances(layout, features)
    plain = covariates.places.squares  # the covariates up to the levels
    width, linear = padded(len(prior)), prior[: max(plain, WIDEST)]
    cells, first = new_tree_inputs(layout, features), np.zeros(len(prior))
    first[covariates.places.levels + covariates.forecasts] = (
        1.0  # until labels say otherwise, high means an incident
    )
    return Ensemble(
        encoder=features.encoder,
        covariates=covariates,
        cells=cells,
        memory=with_slots(empty_memory(width, len(cells.is_category), STACK + 1), features.next_review),
        sparse=new_logistic(linear, weights=first[: len(linear)].copy()),
        steady=new_logistic(linear, drift=STEADY_DRIFT, weights=first[: len(linear)].copy()),
        agile=new_logistic(prior[:plain], drift=AGILE_DRIFT),
        network=new_network(width),
        forests=unfitted_forests(),
        residuals=Residuals(np.zeros((0, 1)), np.zeros((0, 1)), 0),
        stack=new_logistic(np.array(STACK_VARIANCES), drift=STACK_DRIFT, weights=np.array(STACK_MEANS)),
        heard=ints(1),
        walked=ints(1, fill=-1),
        features=np.zeros(features.width),
        relevance=np.zeros(len(features.encoder.inputs)),
    )
