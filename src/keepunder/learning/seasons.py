"""Find the periods at which a series repeats, from its values alone."""

import numpy as np

from keepunder.arrays import Flags, Floats, Ints

LONGEST = 2048  # rounds
ECHOES = 6  # a true period shows at its multiples too, which tells 50 from 49
EVIDENCE = 5.0  # standard errors, which noise hardly ever reaches
NEGLIGIBLE = 0.025  # added to the standard error, so that a long series does not make every ripple a season


def find_periods(series: Floats, given: list[int], count: int, favoured: list[int]) -> list[int]:
    """Up to `count` periods that the `given` ones do not explain. The `favoured` stay till outdone."""
    found: list[int] = []
    rest = _whitened(series)
    for period in given:
        rest = _without(rest, period)
    while len(found) < count:
        evidence = _evidence(rest)
        evidence[[period for period in given + found if period < len(evidence)]] = 0
        evidence[[period for period in favoured if period < len(evidence)]] *= 1.5
        if len(given) > 1:  # beside a day and a week, about three days is an echo and not a season
            evidence[_is_near_multiple(np.arange(len(evidence)), min(given))] = 0
        best = int(evidence.argmax())
        if evidence[best] < EVIDENCE:
            break
        found.append(
            next(d for d in range(2, best + 1) if best % d == 0 and evidence[d] > 0.7 * evidence[best])
        )
        rest = _without(rest, found[-1])
    return [*found, *(period for period in favoured if period not in (0, *given, *found))][:count]


def _is_near_multiple(periods: Ints, of: int) -> Flags:
    return (periods > of / 2) & (np.abs((periods + of // 2) % of - of // 2) <= of // 16)


def _whitened(series: Floats) -> Floats:
    """What the last two values do not foretell, so that trends and slow drifts do not pass for seasons."""
    present = series[~np.isnan(series)]
    if len(present) < 12 or np.ptp(present) == 0:
        return np.zeros(0)
    centred = np.nan_to_num((series - present.mean()) / np.ptp(present))
    lagged = np.column_stack([centred[1:-1], centred[:-2]])
    surprise = centred[2:] - lagged @ np.linalg.lstsq(lagged, centred[2:])[0]
    return surprise.clip(*np.quantile(surprise, [0.005, 0.995]))


def _without(series: Floats, period: int) -> Floats:
    """The series less its mean at each phase of the period, once every phase has been seen thrice."""
    if len(series) < 3 * period:
        return series
    phase = np.arange(len(series)) % period
    return series - (np.bincount(phase, series) / np.bincount(phase))[phase]


def _evidence(series: Floats) -> Floats:
    """For each period, by how many standard errors the autocorrelation at its multiples stands out."""
    length = len(series)
    evidence = np.zeros(max(min(length // 3, LONGEST) + 1, 2))
    if length < 12 or series.std() < 1e-9:
        return evidence
    power = np.abs(np.fft.rfft(series - series.mean(), 2 << length.bit_length())) ** 2
    covariance = np.fft.irfft(power)[:length]
    correlation = np.r_[0, covariance[1:] / covariance[0], np.zeros(ECHOES * len(evidence))]
    lags = np.arange(2, len(evidence))[:, None] * np.arange(1, ECHOES + 1)
    background = np.cumsum(correlation)[lags] / lags
    echoes = correlation[lags] - background
    strength = np.minimum(echoes, echoes[:, :1]).mean(axis=1)  # else 56 would borrow its third echo from 168
    evidence[2:] = strength / np.hypot((length * ECHOES) ** -0.5, NEGLIGIBLE)
    return evidence
