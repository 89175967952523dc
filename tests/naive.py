"""Slow, obvious twins of the compiled code."""

import numpy as np
from scipy import optimize


def cvar(losses, tail=0.05):
    """Rockafellar and Uryasev's minimum, which is always reached at one of the losses."""
    losses = np.asarray(losses)
    return (losses + np.maximum(losses - losses[:, None], 0).mean(axis=1) / tail).min()


def net_returns(weights, returns, fee=0.0, rate=0.0):
    held, result = np.zeros(weights.shape[1]), []
    for row, moves in zip(weights, np.nan_to_num(returns), strict=True):
        gross = row @ (1 + moves) + (1 - row.sum()) * (1 + rate)
        result.append(gross * (1 - fee * np.abs(row - held).sum()) - 1)
        held = row * (1 + moves) / gross
    return np.array(result)


def covering_range(values):
    """The doubling trick."""
    low, width = values[0], 0.0
    for value in values:
        while not low <= value <= low + width:
            step = width or abs(value - low)
            low, width = low - step * (value < low), width + step
    return low, width


def histogram_sample(past, window, resolution):
    """The rounds that followed the same cells as the last `window` rows of the past."""
    cells = np.zeros(past.shape, int)
    for column, values in enumerate(past.T if len(past) else []):
        low, width = covering_range(values)
        if width:
            cells[:, column] = np.minimum((values - low) / width * 2**resolution, 2**resolution - 1)
    now = len(past)
    return [t for t in range(window, now) if np.array_equal(cells[t - window : t], cells[now - window :])]


def mha(xs, objective, limits, windows, resolutions, lambda_max, prior):
    """Algorithm 1 of Uziel and El-Yaniv, for y in [0, 1]. Each limit is a function giving c - gamma."""
    grid = [(0, 0)] + [(k, h) for k in range(1, windows + 1) for h in range(1, resolutions + 1)]
    constant = np.vstack([lambda_max * np.eye(len(limits)), np.zeros(len(limits))])
    dual_prior = np.r_[prior, np.full(len(constant), np.mean(prior))]
    primal_losses, dual_losses = np.zeros(len(grid)), np.zeros(len(dual_prior))
    played = []

    def lagrangian(y, multipliers, x):
        return objective(y, x) + sum(m * limit(y, x) for m, limit in zip(multipliers, limits, strict=True))

    def saddle_point(sample, past):
        if len(sample) == 0:
            return 0.5, np.zeros(len(limits))
        probes = np.array([[0.01], [0.5], [0.99]])
        spans = [np.ptp(loss(probes, past), axis=0).mean() or 1.0 for loss in (objective, *limits)]
        rho_y, rho_lambda = spans[0] / len(sample), np.square(spans[1:]) / spans[0] / len(sample)

        def best_multipliers(y):
            excesses = np.array([np.mean(limit(y, sample)) for limit in limits])
            return np.clip(excesses / (2 * rho_lambda), 0, lambda_max)

        def value(y):
            multipliers = best_multipliers(y)
            return np.mean(lagrangian(y, multipliers, sample)) + rho_y * y**2 - rho_lambda @ multipliers**2

        y = optimize.minimize_scalar(value, bounds=(0, 1), method="bounded", options={"xatol": 1e-10}).x
        return y, best_multipliers(y)

    for n, x in enumerate(xs):
        past = xs[:n]
        points = [saddle_point(past[histogram_sample(past[:, None], k, h)], past) for k, h in grid]
        ys, lambdas = np.array([y for y, _ in points]), np.vstack([*(m for _, m in points), constant])
        primal = prior * np.exp(-primal_losses / np.sqrt(max(n, 1)))
        dual = dual_prior * np.exp(dual_losses / np.sqrt(max(n, 1)))
        y, multipliers = primal @ ys / primal.sum(), dual @ lambdas / dual.sum()
        played.append((y, *multipliers))
        primal_losses += [lagrangian(each, multipliers, x) for each in ys]
        dual_losses += [lagrangian(y, each, x) for each in lambdas]
    return np.array(played)


def log_optimal(relatives):
    assets = relatives.shape[1]
    if len(relatives) == 0:
        return np.full(assets, 1 / assets)
    return optimize.minimize(
        lambda weights: -1e4 * np.log(relatives @ weights).mean(),
        np.full(assets, 1 / assets),
        jac=lambda weights: -1e4 * (relatives / (relatives @ weights)[:, None]).mean(axis=0),
        method="SLSQP",
        bounds=[(0, 1)] * assets,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"ftol": 1e-10},
    ).x


def window_distances(past, window):
    """From the last window to the one before each earlier round."""
    now = len(past)
    return {t: ((past[t - window : t] - past[now - window :]) ** 2).sum() for t in range(window, now)}


def nearest_sample(past, window, share):
    distances = window_distances(past, window)
    return sorted(distances, key=distances.get)[: int(share * len(past))]


def kernel_sample(past, window, radius):
    return [t for t, distance in window_distances(past, window).items() if distance <= radius**2]


def correlation_sample(past, window, least):
    latest = past[len(past) - window :].ravel()
    return [
        t
        for t in range(window, len(past))
        if np.corrcoef(past[t - window : t].ravel(), latest)[0, 1] >= least
    ]


def wealth_mix(relatives, samplers):
    """The weights of log-optimal experts, each of which runs its own share of the money."""
    wealth, played = np.ones(len(samplers)), []
    for t, row in enumerate(relatives):
        proposals = np.array([log_optimal(relatives[list(sampler(relatives[:t]))]) for sampler in samplers])
        played.append(wealth @ proposals / wealth.sum())
        wealth *= proposals @ row
    return np.array(played)
