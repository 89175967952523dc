"""The forecaster's parts, each against a plain calculation or a known truth."""

import numpy as np
import pandas as pd
import pytest
from histories import deliver
from scipy import stats

from keepunder.engine.history import empty_history, with_room
from keepunder.engine.layout import Layout
from keepunder.learning.calendar import blank_calendar, learn_calendar, weekday
from keepunder.learning.columns import centre_and_spread
from keepunder.learning.features import Features, describe_rounds
from keepunder.learning.forecasting import network
from keepunder.learning.forecasting.autoregression import ShiftedLog
from keepunder.learning.forecasting.averaging import new_average
from keepunder.learning.forecasting.external import new_externals
from keepunder.learning.forecasting.forecaster import Forecaster
from keepunder.learning.forecasting.relevance import relevant
from keepunder.learning.forecasting.ridge import CAUTION, new_ridge
from keepunder.learning.forecasting.rivals import NOISE_ODDS, ODDS, SHIFTED, new_rivals
from keepunder.learning.forecasting.smoothing import new_smoothers
from keepunder.learning.seasons import find_periods
from keepunder.matchers.analogues import WHOLE_WINDOW, Likeness, new_analogues


def seconds(times):
    return np.asarray(times, "datetime64[s]").astype(float)


def history_of(values, known=None, times=None, delay=0):
    values = np.array(values, float).reshape(len(values), -1)
    known = np.zeros((len(values), 0)) if known is None else known
    history = with_room(empty_history(known.shape[1], 1, values.shape[1] - 1, delay=delay), len(values))
    history.known[: len(values)] = known
    history.times[: len(values)] = np.nan if times is None else seconds(times)
    deliver(history, values)
    return history


@pytest.mark.parametrize("period", [5, 24, 37, 168])
def test_a_period_is_found_under_noise_and_a_trend(period):
    rng, t = np.random.default_rng(period), np.arange(3000)
    series = rng.normal(size=period)[t % period] + 0.01 * t + rng.normal(size=len(t))
    assert find_periods(series, [], 2, []) == [period]


@pytest.mark.parametrize("seed", range(5))
def test_noise_and_random_walks_have_no_period(seed):
    noise = np.random.default_rng(seed).standard_t(3, 3000)
    assert find_periods(noise, [], 2, []) == find_periods(noise.cumsum(), [], 2, []) == []


@pytest.mark.parametrize(
    ("frequency", "periods"),
    [("30min", [48, 336]), ("h", [24, 168]), ("D", [7]), ("B", [7]), ("W", [52]), ("MS", [12]), ("QS", [4])],
)
def test_the_clock_gives_the_seasons(frequency, periods):
    times = seconds(pd.date_range("2001-01-01", periods=60, freq=frequency))
    calendar = learn_calendar(times, np.zeros(60), (), blank_calendar())
    assert calendar.periods[: len(periods)].tolist() == periods


def test_months_keep_their_phase_for_centuries():
    times = pd.date_range("1800-01-01", periods=4000, freq="MS")
    history = history_of(np.zeros(len(times)), times=times)
    calendar = learn_calendar(history.times[:40], np.zeros(40), (), blank_calendar())
    assert [calendar.phase(history, row, 0) for row in range(len(times))] == (times.month - 1).tolist()


def test_a_day_ago_follows_the_clock_through_gaps_and_daylight_saving():
    hours = pd.date_range("2021-03-20", "2021-11-05", freq="h", tz="Europe/Berlin").tz_localize(None)
    times = hours[np.random.default_rng(0).random(len(hours)) > 0.1]
    history = history_of(np.zeros(len(times)), times=times)
    calendar = learn_calendar(history.times[:100], np.zeros(100), (), blank_calendar())
    for row in [*range(300), *range(len(times) - 300, len(times))]:
        found, wanted = calendar.earlier(history, row, 0, 1), times[row] - pd.Timedelta(days=1)
        assert times[found] == wanted if found >= 0 else wanted not in times
        assert calendar.phase(history, row, 0) == times[row].hour
        assert weekday(history.times[row]) == times[row].dayofweek


def test_outliers_hardly_move_a_scale_but_rare_flags_keep_theirs():
    values = np.random.default_rng(0).normal(10, 2, 2000)
    values[:2], values[2:100] = 1e12, np.nan
    assert centre_and_spread(values) == pytest.approx((10, 2), rel=0.05)
    flags = 1.0 * (np.arange(2000) < 10)
    assert centre_and_spread(flags) == pytest.approx((flags.mean(), flags.std()))


def messy(seed, rounds=700):
    rng = np.random.default_rng(seed)
    known = np.column_stack([rng.normal(size=rounds), rng.integers(0, 12, rounds)])
    values = rng.gamma(2, size=(rounds, 2)) + 3 * (np.arange(rounds)[:, None] % 5 == 0)
    values[95:, 0] += 200  # a step, placeholders, zeros and a change of unit
    values[300:330, 0], values[500::7, 0], values[590:, 0] = -1.0, 0.0, 50 * values[590:, 0]
    known[rng.random(known.shape) < 0.1] = values[rng.random(values.shape) < 0.1] = np.nan
    return values, known


MESSY = Layout(("y",), ("seen",), ("number", "kind"), categories=("kind",))


def features_of(history, cuts):
    features = Features(MESSY)
    out = np.empty((cuts[-1], features.width))
    for start, stop in zip([0, *cuts], cuts, strict=False):
        while start < stop:
            end = features.stretch(history, start, stop)
            describe_rounds(features.encoder, history, start, out[start:end])
            start = end
    return out


def forecasts_of(history, cuts):
    forecaster = Forecaster(MESSY)
    blocks = zip([0, *cuts], cuts, strict=False)
    return np.vstack([forecaster.forecast(history, start, stop) for start, stop in blocks])


@pytest.mark.parametrize("compute", [features_of, forecasts_of])
@pytest.mark.parametrize("delay", [0, 9])
def test_neither_the_future_nor_the_blocks_matter(compute, delay):
    (values, known), (other_values, other_known) = messy(0), messy(1)
    whole = compute(history_of(values, known, delay=delay), [700])
    assert np.isfinite(whole[30:]).all()
    np.testing.assert_array_equal(compute(history_of(values, known, delay=delay), range(1, 701)), whole)
    for now in (20, 111, 600):
        other_values[: now - delay], other_known[: now + 1] = values[: now - delay], known[: now + 1]
        other = compute(history_of(other_values, other_known, delay=delay), [700])
        np.testing.assert_array_equal(other[: now + 1], whole[: now + 1])
        assert (other[now + 1] != whole[now + 1]).any()


def test_a_steady_lateness_is_learnt_and_dropped_soon_after_it_ends():
    history = history_of(np.random.default_rng(0).normal(size=4000).cumsum())
    rows, forecaster = np.arange(3100), Forecaster(Layout(("y",)))
    for moments in (history.seen_at, history.scored_at, history.settled_at):
        moments[rows] = np.minimum(rows + 10, 3100)
    forecaster.forecast(history, 0, 3100)
    assert forecaster.delay == 9
    centres = forecaster.forecast(history, 3100, 4000)[-600:, 0]
    assert np.abs(centres - history.values[3400:4000, 0]).mean() < 1  # of one step; ten would give 2.5


def test_any_column_can_be_forecast():
    rng, t = np.random.default_rng(0), np.arange(1000)
    truth = 50 + 10 * np.sin(t * 2 * np.pi / 20)
    history = history_of(np.column_stack([rng.normal(size=1000), truth + rng.normal(size=1000)]))
    history = history._replace(outcomes=history.values)
    centres, scales = Forecaster(Layout(("a", "b")), column=1).forecast(history, 0, 1000)[500:, :2].T
    assert np.abs(centres - truth[500:]).mean() < 0.4
    assert scales.mean() == pytest.approx(np.sqrt(2 / np.pi), rel=0.15)


def test_the_ridge_solves_its_normal_equations():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(200, 6)) * [1, 10, 0.1, 1, 1, 0], rng.uniform(0.5, 2, 200)
    y = x @ [1, 0.1, 2, 0, 0, 0] + rng.normal(size=200)
    ridge = new_ridge(range(6), ring=4, memory=1e18, shrinkage=20, robust=False)
    for t in range(200):
        ridge.predict(t, 0, x[t])
        ridge.learn(t, y[t], weights[t])
    gram, noise, before = (x.T * weights) @ x, CAUTION * ridge.error[0] ** 2, ridge.weights[0].copy()
    prior_variances = noise / (20 * gram.diagonal() / 200 + 4 * noise) + before**2
    ridge.solve(0)
    expected = np.linalg.solve(gram + np.diag(noise / prior_variances), (x.T * weights) @ y)
    np.testing.assert_allclose(ridge.weights[0], expected, atol=1e-8)


def test_the_ridge_forgets_and_shrugs_off_outliers():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 2))
    y = np.where(np.arange(1200) < 600, 1, -1) * x[:, 0] + 0.2 * rng.normal(size=1200)
    y[::50] = 10
    ridge = new_ridge(range(2), ring=4, memory=100, shrinkage=20)
    for t in range(1200):
        ridge.predict(t, 0, x[t])
        ridge.learn(t, y[t], 1.0)
    np.testing.assert_allclose(ridge.weights[0], [-1, 0], atol=0.08)


def test_the_networks_gradient_is_that_of_its_loss():
    rng, model = np.random.default_rng(0), network.new_network(range(32), wait=0)
    weights, gradient = model.perceptron.weights, model.perceptron.gradient
    weights[:], inputs = rng.normal(0, 0.1, weights.shape), rng.normal(size=32).astype(np.float32)

    def loss(weights):
        shift, log_size = weights[-2:] @ np.maximum(weights[:-2] @ inputs, 0)
        return log_size + np.hypot(1, 1.5 * (0.7 - shift) / np.exp(log_size))

    model.add_gradient(inputs, 0.7)
    steps = 1e-6 * np.eye(weights.size).reshape(-1, *weights.shape)
    expected = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-4)


def test_the_shifted_logarithm_can_be_undone():
    transform = ShiftedLog(zero=-2.0, pole=-3.0)
    assert transform.apply(4.0) == pytest.approx(3 * np.log(7 / 3))
    for value in (-9.0, -2.0, -1.0, 0.0, 50.0):
        assert transform.undo(transform.apply(value)) == pytest.approx(value)
        assert transform.slope(value) == pytest.approx(
            (transform.apply(value + 1e-7) - transform.apply(value)) / 1e-7, 1e-4
        )


def test_the_few_inputs_that_matter_are_picked():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 200))
    y = x[:, 0] + x[:, 17] + np.abs(x[:, 60]) + np.exp(0.4 * x[:, 150]) * rng.normal(size=2000)
    assert sorted(relevant(x[:, 1:], x[:, :1], y, 20)) == [16, 59, 149]


def test_analogues_are_the_nearest_in_the_window_in_order_of_error():
    rng, window, rounds = np.random.default_rng(0), 1500, 4000
    traits = np.column_stack([np.arange(rounds + 1), rng.normal(size=(rounds + 1, 2))]).astype(np.float32)
    table = rng.normal(size=(rounds, 1)).round(1)  # with many ties
    experts = [
        Likeness({}, least=WHOLE_WINDOW, most=WHOLE_WINDOW),
        Likeness({"a": 1, "b": 3}, age=0.1, most=250),
    ]
    analogues = new_analogues(experts, ["round", "a", "b"], window)
    for t in range(rounds):
        analogues.admit(t, traits[t], table)
    rows, sizes = np.zeros(window + 250, np.int32), np.zeros(2, np.int64)
    analogues.match(traits[rounds], rows, np.array([0, window]), sizes)

    everything, nearest, recent = rows[: sizes[0]], rows[window:][: sizes[1]], np.arange(rounds)[-window:]
    distances = (traits[recent] - traits[rounds]) ** 2 @ [0.1 / window**2, 1, 3]
    assert sorted(everything) == recent.tolist()
    assert 225 <= len(nearest) <= 250
    assert set(nearest) == set(recent[distances.argsort()[: len(nearest)]])
    assert (np.diff(table[everything, 0]) >= 0).all() and (np.diff(table[nearest, 0]) >= 0).all()


def test_weights_are_those_of_the_likeliest_laplace_errors():
    rng, priors = np.random.default_rng(0), np.array([1.0, 5.0, 1.0])
    average, errors = new_average(priors, memory=100), rng.normal(size=(30, 3)) * [1, 1.2, 1.4]
    for row in errors:
        average.learn(row, 0.0, 1.0, np.inf)
    likelihoods = stats.laplace.pdf(errors, scale=np.abs(errors).mean(axis=0)).prod(axis=0)
    np.testing.assert_allclose(average.weights, priors * likelihoods / (priors @ likelihoods), rtol=1e-6)
    assert average.of(np.array([2.0, np.nan, 2.0])) == pytest.approx(2)


@pytest.mark.parametrize(("delay", "span"), [(0, 1), (2, 3)])
def test_each_smoother_follows_the_error_correction_form(delay, span):
    y, smoothers = np.random.default_rng(0).normal(1, 1, 60).cumsum(), new_smoothers(0, delay, span)
    for before, value in zip([0.0, *y], y, strict=False):
        smoothers.note(1e3, before, 0)  # a guess, which must leave no trace
        smoothers.rewind()
        smoothers.note(value, before, 0)
        smoothers.absorb(value, before, 0, True)
    smoothers.predict(y[-1], 0, delay, span)
    for i, (alpha, damping, beta) in enumerate(zip(*smoothers[:3], strict=True)):
        level, trend = y[0], 0.0
        for count, value in enumerate(y[1:], start=2):
            start = (4 * count - 2) / (count**2 + count) if damping == 1 else 1 / count
            correction = max(alpha, start) * (value - level - damping * trend)
            level += damping * trend + correction
            trend = damping * trend + max(beta, 3 / (2 * count - 1)) * correction
        path = level + trend * np.cumsum(damping ** np.arange(1, delay + span + 1))
        assert smoothers.forecasts[i] == pytest.approx(path[delay:].mean())


def test_the_steadiest_smoother_starts_as_a_least_squares_line():
    y, smoothers = np.random.default_rng(0).normal(np.arange(30.0)), new_smoothers(0, 0, 1)
    for value in y:
        smoothers.note(value, 0.0, 0)
        smoothers.absorb(value, 0.0, 0, True)
    smoothers.predict(y[-1], 0, 0, 1)
    line = np.polyval(np.polyfit(range(30), y, 1), 30)
    assert smoothers.forecasts[np.argmax(smoothers.dampings == 1)] == pytest.approx(line)


def test_a_season_on_a_trend_is_soon_forecast_exactly():
    t = np.arange(203)
    y, smoothers = 0.5 * t + np.array([3, -1, 4, -6])[t % 4], new_smoothers(4, 0, 3)
    for row in range(200):
        smoothers.note(y[row], y[row - 1], row % 4)
        smoothers.absorb(y[row], y[row - 1], row % 4, True)
    assert smoothers.predict(y[199], 0, 0, 3) == pytest.approx(y[200:].mean(), abs=0.05)


def test_a_users_forecast_is_corrected_by_least_squares_and_a_new_bias_at_once():
    rng, corrections = np.random.default_rng(0), new_externals([0], ring=4).corrections
    forecasts = rng.normal(size=100)
    outcomes = 3 + 2 * forecasts + rng.uniform(-1, 1, 100)
    for forecast, outcome in zip(forecasts, outcomes, strict=True):
        corrections.learn(0, forecast, outcome)
    line = np.poly1d(np.polyfit(forecasts, outcomes, 1))
    assert corrections.apply(0, 1.5) == pytest.approx(line(1.5))
    for forecast in (0.0, 1.0):
        corrections.learn(0, forecast, line(forecast) + 500)
    assert corrections.apply(0, 1.5) == pytest.approx(line(1.5) + 500)


def test_a_rivals_evidence_is_the_likelier_of_two_densities():
    for errors in (np.random.default_rng(0).laplace(size=12) * scale for scale in (2.0, 40.0)):
        rivals = new_rivals()
        rivals.begin(SHIFTED, 0, 0.0, 1.0, 0.0)
        for error in errors:
            rivals.score(SHIFTED, error, 2.0)
        steady = stats.t.logpdf(errors, 3, scale=2.0 / stats.t(3).expect(abs)).sum()
        noisy = stats.laplace.logpdf(errors, scale=np.abs(errors).mean()).sum() - NOISE_ODDS[SHIFTED]
        expected = max(steady, noisy) + len(errors) * np.log(2) - ODDS[SHIFTED]
        assert rivals.evidence(SHIFTED) == pytest.approx(expected, abs=0.05)
