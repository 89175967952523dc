"""The alarm's classifiers, one at a time. Their methods also run as plain Python, which these tests use."""

import cvxpy as cp
import numpy as np
import pytest

from keepunder.jit import kernel
from keepunder.learning.scoring import network
from keepunder.learning.scoring.bins import BINS, EMPTY, binned
from keepunder.learning.scoring.forests import refitted, unfitted_forests
from keepunder.learning.scoring.growth import Growth, new_grower
from keepunder.learning.scoring.logistic import new_logistic
from keepunder.learning.scoring.memory import WINDOW, empty_memory, with_slots
from keepunder.learning.scoring.odds import log_loss, logit, probability
from keepunder.learning.scoring.ranks import KEPT, PROBIT, new_ranks
from keepunder.learning.scoring.residuals import HORIZON, RIDGE, residuals_in
from keepunder.learning.scoring.trees import stumps


@kernel
def teach(model, covariates, labels, prune):
    for i in range(len(labels)):
        model.learn(covariates[i], labels[i])
        if prune:
            model.prune()


@kernel
def draw(memory, now, slots, weights):
    return memory.draw(now, slots, weights)


@kernel
def rehearse(model, memory, now, lessons):
    for _ in range(lessons):
        model.learn(memory, now)


def logistic_data(rounds, weights, seed=0):
    rng = np.random.default_rng(seed)
    covariates = np.c_[np.ones(rounds), rng.normal(size=(rounds, len(weights) - 1))]
    return covariates, 1.0 * (rng.logistic(size=rounds) < covariates @ weights)


def covariance_of(model):
    size = len(model.weights)
    return np.array([[model.entry(i, j) for j in range(size)] for i in range(size)])


def memory_of(covariates, labels):
    """A memory with these rounds, which nobody had an opinion on."""
    memory = with_slots(empty_memory(64, 64, 1), len(labels))
    memory.covariates[: len(labels), : covariates.shape[1]] = covariates
    memory.cells[:] = memory.covariates
    for slot, label in enumerate(labels):
        if not np.isnan(label):
            memory.label(slot, label, np.nanmean(labels))
    return memory


def test_odds_and_probabilities_are_inverses_and_stay_finite():
    assert probability(logit(0.03)) == pytest.approx(0.03)
    assert log_loss(logit(0.2), 1.0) == pytest.approx(-np.log(0.2))
    assert log_loss(logit(0.2), 0.0) == pytest.approx(-np.log(0.8))
    assert np.isfinite([logit(0.0), logit(1.0), log_loss(1e6, 0.0), probability(-1e6)]).all()


def test_one_pass_of_the_logistic_filter_comes_close_to_the_batch_optimum():
    covariates, labels = logistic_data(3000, [-2.0, 1.5, -1.0, 0.0])
    model = new_logistic(np.full(4, 2.0))
    teach(model, covariates, labels, False)

    best = cp.Variable(4)
    likelihood = labels @ covariates @ best - cp.sum(cp.logistic(covariates @ best))
    cp.Problem(cp.Maximize(likelihood - cp.sum_squares(best) / 4)).solve(cp.CLARABEL)
    chances = 1 / (1 + np.exp(-covariates @ best.value))
    errors = np.diag(np.linalg.inv(covariates.T * (chances * (1 - chances)) @ covariates)) ** 0.5
    assert (abs(model.weights - best.value) < errors).all()
    assert np.diag(covariance_of(model)) ** 0.5 == pytest.approx(errors, rel=0.1)


def test_pruning_is_the_exact_change_of_a_gaussian_prior():
    model = new_logistic(np.ones(4))
    teach(model, *logistic_data(200, [0.0, 0.0, 2.0, 1.0]), False)
    precision = np.linalg.inv(covariance_of(model))
    evidence = precision @ model.weights
    for _ in range(5):
        model.sweep()
        model.prune()
    precision += np.diag(model.precision - 1)
    assert model.precision[1] > 1 > model.precision[2]
    assert covariance_of(model) == pytest.approx(np.linalg.inv(precision))
    assert model.weights == pytest.approx(np.linalg.solve(precision, evidence))


def test_a_prediction_changes_nothing_that_is_learnt():
    covariates, labels = logistic_data(60, [0.0, 1.0, -1.0])
    silent, asked = new_logistic(np.ones(3)), new_logistic(np.ones(3))
    teach(silent, covariates, labels, True)
    for t in range(60):
        asked.predict(covariates[t - t % 3])
        teach(asked, covariates[t : t + 1], labels[t : t + 1], True)
    assert asked.weights == pytest.approx(silent.weights)


def test_pruning_fades_the_useless_covariates():
    data = logistic_data(1500, np.r_[-1.0, 2.0, np.zeros(40)])
    plain, pruned = new_logistic(np.full(42, 0.1)), new_logistic(np.full(42, 0.1))
    teach(plain, *data, False)
    teach(pruned, *data, True)
    assert np.linalg.norm(pruned.weights[2:]) < 0.7 * np.linalg.norm(plain.weights[2:])
    assert abs(pruned.weights[1] - 2) < abs(plain.weights[1] - 2)


def test_a_drifting_filter_follows_an_effect_that_turns_round():
    model = new_logistic(np.ones(2), drift=1e-3)
    teach(model, *logistic_data(3000, [0.0, 2.0]), False)
    teach(model, *logistic_data(1000, [0.0, -2.0]), False)
    assert model.weights[1] == pytest.approx(-2, abs=0.5)


def test_draws_favour_surprises_but_their_weights_undo_it():
    labels = 1.0 * (np.arange(4000) % 50 == 25)
    labels[::4] = np.nan
    slots, weights = np.zeros(40_000, np.int64), np.zeros(40_000)
    assert draw(memory_of(np.ones((4000, 1)), labels), 4000, slots, weights) == len(slots)
    assert labels[slots].mean() > 4 * np.nanmean(labels)
    assert weights @ labels[slots] == pytest.approx(np.nanmean(labels), rel=0.1)


def test_a_memory_without_labels_gives_an_empty_draw_and_never_outgrows_its_window():
    memory = with_slots(empty_memory(1, 1, 1), 10 * WINDOW)
    assert len(memory.labels) == WINDOW
    assert draw(memory, 10 * WINDOW, np.zeros(8, np.int64), np.zeros(8)) == 0


def test_the_networks_gradient_matches_finite_differences():
    model, rng = network.new_network(64), np.random.default_rng(0)
    weights, gradient = model.perceptron.weights, model.perceptron.gradient
    covariates, direction = rng.normal(size=64).astype(np.float32), rng.normal(size=weights.shape)

    def output(weights):
        return (
            weights[-1, : network.UNITS] @ np.maximum(weights[:-1] @ covariates, 0)
            + weights[-1, network.UNITS]
        )

    assert model.predict(empty_memory(64, 64, 1), covariates) == pytest.approx(output(weights), abs=1e-5)
    model.backward(covariates, np.float32(1))
    slope = (output(weights + 1e-7 * direction) - output(weights - 1e-7 * direction)) / 2e-7
    assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-4)


def table(rows, seed=0):
    """A number with ties and empty cells, a category, and a number that is mostly 0."""
    rng = np.random.default_rng(seed)
    cells = np.c_[rng.normal(size=rows).round(2), rng.integers(70, size=rows), rng.lognormal(size=rows)]
    cells[::9, 0], cells[::7, 1], cells[rng.random(rows) < 0.8, 2] = EMPTY, EMPTY, 0
    return cells.astype(np.float32), np.array([False, True, False])


def test_bins_hold_equal_shares_and_a_common_value_wastes_none():
    cells, is_category = table(5000)
    bins = binned(cells, is_category)
    for column in (0, 2):
        expected = np.searchsorted(bins.edges[column, 1:], cells[:, column])
        assert (bins.places[column] == expected).all()
    assert np.bincount(bins.places[0])[1:].max() < 1.5 * len(cells) / BINS
    assert len(set(bins.places[2])) == BINS - 1
    codes = cells[:, 1]
    assert (bins.places[1] == np.where((codes >= 0) & (codes < BINS - 1), codes + 1, 0)).all()


@pytest.mark.parametrize("column", range(3))
def test_the_best_split_is_the_best_of_all_tried_one_by_one(column):
    cells, is_category = table(300)
    grower, rng = new_grower(binned(cells, is_category), np.arange(3), 3, 0), np.random.default_rng(1)
    grower.slopes[:] = np.c_[rng.normal(size=300), rng.random(300)]
    places = grower.bins.places[column]

    def score(first):
        inside = places == first if is_category[column] else places >= first
        gradients, curvatures = (np.bincount(inside, each, 2) for each in grower.slopes.T)
        return (gradients**2 / (curvatures + 2.0)).sum()

    found, first, _ = grower.best_range(column, grower.order, *grower.slopes.sum(axis=0), 2.0)
    assert found == pytest.approx(max(map(score, range(1, BINS)))) == pytest.approx(score(first))


def test_a_walk_ends_at_the_leaf_that_the_row_was_grown_into_and_finds_its_mean():
    cells, is_category = table(400)
    grower, tree = new_grower(binned(cells, is_category), np.arange(3), 31, 0), stumps(1, 31)
    labels = np.random.default_rng(1).normal(size=400) + 3 * (cells[:, 1] == 5) + (cells[:, 0] == EMPTY)
    grower.slopes[:] = np.c_[labels, np.ones(400)]
    grower.grow(Growth(6, 9, 0.0, 1e-9, 1.0), 400, tree, 0)
    values, leaves = np.array([(tree.walk(row), tree.reached[0]) for row in cells]).T
    assert len(set(leaves)) > 8
    assert values == pytest.approx(grower.fitted, abs=1e-5)
    assert values == pytest.approx([labels[leaves == leaf].mean() for leaf in leaves], abs=1e-5)


def test_the_network_and_the_trees_learn_what_no_line_separates():
    rng = np.random.default_rng(0)
    covariates = np.c_[np.ones(4000), rng.normal(size=(4000, 5))]
    labels = 1.0 * (covariates[:, 1] * covariates[:, 2] > 0)
    memory, net = memory_of(covariates, labels), network.new_network(64)
    memory.inclusion[3800:] = 0
    rehearse(net, memory, 3800, 1500)
    forests = refitted(unfitted_forests(), memory, np.zeros(64, bool), np.ones(64, bool))
    for predict in (lambda row: net.predict(memory, row), forests.boosted_log_odds, forests.bagged_log_odds):
        assert np.mean([(predict(memory.covariates[t]) > 0) == labels[t] for t in range(3800, 4000)]) > 0.9
    assert net.perceptron.reliance[1:3].min() > 10 * net.perceptron.reliance[3:].max()


def test_the_forest_knows_a_repeated_case_before_it_is_fitted_again():
    covariates, labels = logistic_data(2000, [-3.0, 1.0, 1.0])
    memory = memory_of(covariates, labels)
    forests = refitted(unfitted_forests(), memory, np.zeros(64, bool), np.ones(64, bool))
    case, other = memory.cells[covariates[:, 1:].sum(axis=1).argsort()[[1500, 200]]]
    before = [forests.bagged_log_odds(row) for row in (other, case)]
    for _ in range(3):
        forests.learn(1.0)
    assert forests.bagged_log_odds(case) > before[1] + 1
    assert forests.bagged_log_odds(other) == pytest.approx(before[0], abs=0.2)


def test_the_residual_step_is_the_fading_newton_step_of_the_rounds_in_the_same_leaves():
    covariates, labels = logistic_data(300, [-1.0, 1.0, 1.0])
    memory = memory_of(covariates, labels)
    forest = refitted(unfitted_forests(), memory, np.zeros(64, bool), np.ones(64, bool)).bagged
    residuals, leaves = residuals_in(forest, memory, 300), []
    for row in memory.cells[:300]:
        forest.walk(row)
        leaves.append(forest.reached.copy())
    weights = (leaves == leaves[-1]).T * np.exp((np.arange(300) - 310) / HORIZON)
    steps = weights @ (labels - 0.5) / (weights.sum(axis=1) / 4 + RIDGE)  # all the chances were even
    assert residuals.step(forest, 310) == pytest.approx(steps.mean())


def test_ranks_are_normal_scores_among_the_values_so_far():
    values, ranks = np.random.default_rng(0).lognormal(0, 3, 3000).round(1), new_ranks(1)
    scores = np.array([ranks.admit(0, value) for value in values])
    places = [
        ((values[:t] < x).sum() + (values[:t] == x).sum() / 2 + 0.5) / (t + 1) for t, x in enumerate(values)
    ]
    found = 1 / (1 + np.exp(-scores / PROBIT))
    assert found[:KEPT] == pytest.approx(places[:KEPT])
    assert found == pytest.approx(places, abs=0.07)
