"""The global model's parts against NumPy and against known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import keepunder as ku
from keepunder.engine.history import empty_history
from keepunder.engine.timeline import Announcement, Timeline
from keepunder.jit import kernel
from keepunder.learning.pooling import fan
from keepunder.learning.pooling.network import BATCH, multiply, new_network

INTERVAL = ku.Interval(by="item", target="x", coverage=0.8, overall=True)


@pytest.mark.parametrize(("order", "adds"), [("C", True), ("F", False)])
def test_the_product_is_numpys(order, adds):
    rng = np.random.default_rng(0)
    left, right, out = (rng.normal(size=shape).astype(np.float32) for shape in ((16, 5), (5, 48), (16, 48)))
    expected = adds * out + left @ right
    multiply(left.copy(order), right, out, adds)
    np.testing.assert_allclose(out, expected, atol=1e-5)


@kernel
def _forward(network):
    network.forward()


@kernel
def _learn(network):
    network.learn()


def test_the_networks_gradient_is_that_of_its_outputs():
    rng, network = np.random.default_rng(0), new_network(16, 16)
    layers = network[:4]
    for layer in layers:
        layer.weights[:] = rng.normal(0, 0.2, layer.weights.shape)
    network.inputs[:] = rng.normal(size=(BATCH, 16))
    slopes, weights = rng.normal(size=(BATCH, 16)), [layer.weights.astype(float) for layer in layers]

    def outputs(first, second, last, skip):
        units = network.inputs
        for matrix in (first, second):
            units = np.column_stack([np.ones(BATCH), (units @ matrix).clip(min=0)[:, 1:]])
        return units @ last + network.inputs @ skip

    _forward(network)
    np.testing.assert_allclose(network.outputs, outputs(*weights), atol=1e-4)
    network.outputs[:] = slopes
    _learn(network)
    for i, layer in enumerate(layers):
        direction = rng.normal(size=layer.weights.shape)
        direction[:, 0] *= i > 1  # the first unit of a hidden layer is held at 1
        moved = [
            [w + sign * 1e-7 * direction if j == i else w for j, w in enumerate(weights)] for sign in (1, -1)
        ]
        slope = (slopes * (outputs(*moved[0]) - outputs(*moved[1]))).sum() / 2e-7
        assert 10 * (layer.momentum * direction).sum() == pytest.approx(slope, rel=1e-3)  # a tenth at first


def test_empirical_quantiles_are_order_statistics():
    values, out = np.random.default_rng(0).poisson(3, 50).astype(float), np.zeros(fan.KNOTS)
    fan.empirical(values, np.zeros(50), out)
    np.testing.assert_array_equal(out, np.sort(values)[(fan.LEVELS * 50).astype(int)])


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.t(4), stats.laplace(), stats.gumbel_r()], ids=lambda law: law.dist.name
)
def test_any_quantile_is_read_closely_off_a_fan(law):
    knots = law.ppf(fan.LEVELS)
    for tail in (0.4, 0.2, 0.05, 0.01, 0.001):
        assert law.sf(fan.quantile(knots, fan.logit(1 - tail))) == pytest.approx(
            tail, rel=0.4 if tail < 0.003 else 0.15
        )
        assert law.cdf(fan.quantile(knots, fan.logit(tail))) == pytest.approx(
            tail, rel=0.7 if tail < 0.003 else 0.2
        )


@pytest.mark.parametrize(("span", "delay"), [(1, 0), (1, 2), (3, 1)])
def test_an_outcome_is_released_once_a_round_s_origin_has_reached_it(span, delay):
    is_present = np.random.default_rng(span + delay).random((40, 5)) < 0.6
    rounds, series = np.nonzero(is_present)
    cells, begins = np.arange(len(series)), np.diff(rounds, prepend=-1) > 0
    timeline = Timeline(empty_history(0, 1, 0, span, delay))
    timeline.announce(0, Announcement(np.zeros((len(cells), 0)), 1.0 * rounds, 0 * cells, series, begins))
    timeline.deliver(cells, 1.0 * cells[:, None], cells + 1)
    history, expected = timeline.history, {}
    origins = np.array([max(rounds[:cell][series[:cell] == series[cell]], default=np.inf) for cell in cells])
    for cell in cells:
        own = cells[(series == series[cell]) & (cells >= cell)]
        due = rounds[own[span + delay - 1]] if len(own) >= span + delay else np.inf
        if (later := rounds[(rounds > due) & (origins >= due)]).size:
            expected[cell] = np.searchsorted(rounds, later[0])
            assert history.outcomes[cell, 0] == own[:span].sum()
    count = history.settled_count[0]
    assert dict(zip(history.settled[:count], history.settled_at[:count], strict=True)) == expected


def made(count, rows, rng, period=7):
    """Series whose true mean and spread are known, and the Winkler score of an oracle's 80% interval."""
    sizes, shapes = 10 ** rng.uniform(0, 6, (count, 1)), rng.normal(0, 3, (count, period))
    means = sizes * (50 + shapes[:, np.arange(rows) % period])
    item, row = np.indices(means.shape).reshape(2, -1)
    columns = {"item": item, "row_": row, "mean": means.ravel(), "sd": sizes[item, 0]}
    data = pd.DataFrame(columns).assign(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(row, unit="D"))
    return data.assign(x=rng.normal(data["mean"], data.sd))


def over_the_oracle(run, data, since):
    data = data.assign(series=data.item.astype(str), row=data.groupby("item").cumcount())
    rows = run.decisions.merge(data, on=["series", "row"]).query("row_ >= @since")

    def winkler(lower, upper):
        return ((upper - lower + 10 * ((lower - rows.x).clip(0) + (rows.x - upper).clip(0))) / rows.sd).mean()

    return winkler(rows.lower, rows.upper) / winkler(
        rows["mean"] - 1.2816 * rows.sd, rows["mean"] + 1.2816 * rows.sd
    )


@pytest.mark.parametrize("mess", ["none", "gaps", "no times", "weekdays", "spike"])
def test_short_seasonal_series_come_close_to_the_truth(mess):
    rng = np.random.default_rng(1)
    data = made(40, 90, rng)
    given = {
        "gaps": data[rng.random(len(data)) > 0.08],
        "no times": data.drop(columns="date"),
        "weekdays": data[data.date.dt.dayofweek < 5],
        "spike": data.assign(x=data.x.mask(data.row_ == 30, 1000 * data.x)),
    }.get(mess, data)
    horizon = 1 if mess == "gaps" else 3  # nothing tells of a gap that is still to come
    ratio = over_the_oracle(ku.replay(INTERVAL, given, horizon=horizon), given, since=60)
    assert ratio < 1.25


@pytest.mark.parametrize(
    ("columns", "most"), [("low,mean,high", 1.02), ("mean", 1.06), ("elsewhere", 1.02 * 1.25)]
)
def test_a_users_forecast_is_trusted_from_the_start_if_it_is_good(columns, most):
    rng = np.random.default_rng(2)
    data = made(40, 60, rng, period=60 if columns != "elsewhere" else 7)  # no season can be learnt in time
    reach = 1.2816 * data.sd
    data = data.assign(
        low=data["mean"] - reach, high=data["mean"] + reach, elsewhere=1e9 * rng.random(len(data))
    )
    since = 40 if columns == "elsewhere" else 15
    assert over_the_oracle(ku.replay(INTERVAL, data, forecast=columns), data, since) < most
