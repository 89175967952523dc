"""Each matcher's samples, and the classic strategies built on them, against their naive twins."""

import functools

import naive
import numpy as np
import pytest
from histories import deliver

import keepunder as ku
from keepunder.engine.history import empty_history, with_room
from keepunder.matchers.correlation import Correlation
from keepunder.matchers.histogram import Histogram
from keepunder.matchers.kernel import Kernel
from keepunder.matchers.neighbours import Neighbours
from keepunder.matchers.panel import Panel
from keepunder.matchers.recent import Recent
from keepunder.matchers.selection import new_selection
from keepunder.matchers.view import View

ROUNDS = 150
CASES = {
    "neighbours": (
        lambda: Neighbours(3, [0.05, 0.3], earliest=True),
        [(naive.nearest_sample, k, share) for k in (1, 2, 3) for share in (0.05, 0.3)],
    ),
    "kernel": (
        lambda: Kernel(2, [2.5, 1.2]),
        [(naive.kernel_sample, k, radius) for k in (1, 2) for radius in (1.2, 2.5)],
    ),
    "correlation": (
        lambda: Correlation(3, [0.123]),
        [(naive.correlation_sample, k, 0.123) for k in (1, 2, 3)],
    ),
    "histogram": (
        lambda: Histogram(3, 2, 2),
        [(naive.histogram_sample, k, h) for k, h in [(0, 0), (1, 1), (1, 2), (2, 1), (2, 2)]],
    ),
}


def samples_of(matcher, rows, block, delay=0):
    history = with_room(empty_history(0, rows.shape[1], 0, delay=delay), len(rows))
    deliver(history, rows)
    points = np.vstack([np.full((1 + delay, rows.shape[1]), np.nan), rows]).T.copy()
    for start in range(0, len(rows), block):
        stop = min(start + block, len(rows))
        weights, context = np.ones((stop - start, rows.shape[1])), np.zeros((stop - start, 0))
        samples = matcher.match(View(start, stop, points, weights, rows, context), history)
        for t in range(start, stop):
            yield t, samples


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_samples_equal_the_naive_ones(name, ties):
    rows = np.random.default_rng(0).normal(size=(ROUNDS, 3))
    rows = rows.round() if ties else rows
    make, twins = CASES[name]
    for t, samples in samples_of(make(), rows, block=7):
        for expert, (twin, window, size) in enumerate(twins):
            assert sorted(samples.of(t, expert)[0]) == sorted(twin(rows[:t], window, size)), (t, expert)


@pytest.mark.parametrize("make", [*(make for make, _ in CASES.values()), lambda: Recent([5, 500])])
def test_no_sample_holds_a_round_whose_outcome_has_not_arrived(make):
    rows = np.random.default_rng(1).normal(size=(ROUNDS, 3))
    gaps = [
        t - samples.of(t, e)[0].max(initial=-99)
        for t, samples in samples_of(make(), rows, 50, 4)
        for e in (0, 1)
    ]
    assert min(gaps) == 5


def test_a_pooled_sample_is_the_mean_of_its_rows():
    rows = np.random.default_rng(2).normal(size=(3_000, 1))
    listed, pooled = (samples_of(Histogram(1, 3, 5, pooled=each), rows, 500) for each in (False, True))
    for (t, plain), (_, means) in zip(listed, pooled, strict=True):
        expert = t % len(plain.starts)
        assert plain.sizes[t % 500, expert] == means.sizes[t % 500, expert]
        if len(plain.of(t, expert)[0]):
            assert means.table[means.of(t, expert)[0][0]] == pytest.approx(
                rows[plain.of(t, expert)[0]].mean()
            )


def test_windows_and_the_latest_rounds_match_together_as_they_do_apart():
    rows = np.random.default_rng(4).normal(size=(ROUNDS, 2))
    together = Neighbours(2, [0.1, 0.5], [4, 9], memory=20, latest=[3, 40])
    apart = Panel([Neighbours(2, [0.1, 0.5], [4, 9], memory=20), Recent([3, 40])])
    assert together.experts == apart.experts
    for (t, one), (_, other) in zip(
        *(samples_of(each, rows, 7, 2) for each in (together, apart)), strict=True
    ):
        for expert in range(len(apart.experts)):
            assert one.of(t, expert)[0].tolist() == other.of(t, expert)[0].tolist()


def test_memory_bounds_how_far_back_a_match_may_lie():
    rows = np.random.default_rng(3).normal(size=(ROUNDS, 2))
    for t, samples in samples_of(Neighbours(2, [1.0], [6], memory=30), rows, 11):
        near = {
            row: distance for row, distance in naive.window_distances(rows[:t], 2).items() if row >= t - 30
        }
        assert sorted(samples.of(t, 1)[0]) == sorted(sorted(near, key=near.get)[:6])


def test_a_histogram_lists_only_the_rounds_within_its_memory():
    rows = np.random.default_rng(3).normal(size=(ROUNDS, 1))
    both = (samples_of(Histogram(1, 2, 2, memory=memory), rows, 11) for memory in (None, 30))
    for (t, whole), (_, recent) in zip(*both, strict=True):
        for expert in range(5):
            assert [*recent.of(t, expert)[0]] == [row for row in whole.of(t, expert)[0] if row >= t - 30]


@pytest.mark.parametrize("last_wins", [False, True])
def test_selection_equals_a_stable_sort(last_wins):
    rng = np.random.default_rng(4)
    for count in [0, 1, 2, 50, 700, 5_000] * 10:
        distances = np.abs(rng.standard_cauchy(count).round(rng.integers(6))) * 10.0 ** rng.integers(
            -200, 200
        )
        distances[rng.random(count) < 0.1] = rng.choice([np.nan, np.inf, 0.0])
        sizes = np.sort(rng.integers(0, count // rng.choice([1, 20]) + 3, 4))
        selection, found = new_selection(count), sizes.copy()
        selection.nearest(distances, found, last_wins)
        ranked = np.lexsort((np.arange(count) * (-1 if last_wins else 1), distances))[
            : np.isfinite(distances).sum()
        ]
        for size, kept in zip(sizes, found, strict=True):
            assert sorted(selection.order[:kept]) == sorted(ranked[:size])


@pytest.mark.parametrize(
    ("method", "twin", "sizes"),
    [
        ("bnn", naive.nearest_sample, [0.02, 0.52]),
        ("bk", naive.kernel_sample, [1, 0.5]),
        ("corn", naive.correlation_sample, [0.1]),
        ("bh", naive.histogram_sample, [1, 2]),
    ],
)
def test_a_classic_strategy_equals_its_naive_twin(method, twin, sizes):
    relatives = np.exp(np.random.default_rng(5).normal(0, 0.2, (60, 3)))
    resolutions = None if method == "corn" else 2
    problem = ku.Portfolio(input="relatives", cash=False, method=method, windows=2, resolutions=resolutions)
    samplers = [
        functools.partial(lambda past, k, size: twin(past - 1, k, size), k=k, size=s)
        for k in (1, 2)
        for s in sizes
    ]
    samplers += [] if method == "corn" else [lambda past: range(len(past))]
    weights = ku.replay(problem, relatives).decisions[["x0", "x1", "x2"]]
    np.testing.assert_allclose(weights[:-1], naive.wealth_mix(relatives, samplers), atol=1e-3)


@pytest.mark.parametrize("matcher", ["histogram", "kernel", "neighbours", "correlation"])
def test_any_matcher_finds_a_pattern_for_a_formula(matcher):
    xs = np.tile([0.0, 0.5, 1.0], 400)
    problem = ku.Formula(decision={"y": (0, 1)}, minimize="(y - x)**2", matcher=matcher)
    assert ku.replay(problem, {"x": xs}).records[0].mean_loss < 0.2 * xs.var()
