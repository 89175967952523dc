"""Turns prices or relatives into returns, and catches one kind of number passed as another."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from keepunder.arrays import Floats
from keepunder.errors import DataError
from keepunder.jit import kernel
from keepunder.tables import Table

EVIDENCE = 20  # rows needed to tell the kinds apart: as many returns are all of one sign once in 500,000
MISSING_PERCENTAGES = (-99.99, -999.0)  # as Kenneth French's library writes them
PERCENT_SPREAD = 0.6  # the middle 60% of returns never span this much, unless they are in percent
PRICE_ROUNDING = 2e-5  # of a return between prices of six digits
JUMP = 8.0  # takeovers and failed trials move a price up to about fivefold; a slipped decimal point, tenfold
# A smaller jump is a split if it is this near a whole ratio, in logs, while the other assets moved less,
SPLIT_SLACK = 0.04
SPLIT_SIZE = 30.0  # and if it is this many times the asset's median move, over the rows before it
SPLIT_ROWS = 100  # which tell that median to about a tenth
LEAST_JUMP = 0.45  # a return short of this is no split: the smallest, two for one, gives -50%
# A volume is in the thousands and changes by a fifth on a usual day, which no price does.
LEAST_VOLUME, VOLUME_MOVE = 1_000, 0.2
# A random walk moves 0.32 times as far in one step as in ten, and independent draws move equally far.
WANDERING = 0.6
LOW_RELATIVE, HIGH_RELATIVE = 0.8, 1.25  # the middle 60% of even quarterly relatives lie within these
PLAIN_PRICE = 2.0  # no asset doubles in most periods, so a median above this is a price
PRICE_SPREAD = 0.2  # and so are wandering, positive values whose middle 60% span more than this


def find_assets(table: Table, taken: Collection[str]) -> list[str]:
    columns = [name for name in table.names if name not in taken]
    assets = [name for name in columns if table.is_numeric(name)]
    if not assets:
        raise DataError(f"no column holds prices; there are {', '.join(table.names)}")
    for name in columns:  # remarks are ignored, but not the tickers of a long table, nor misspelt prices
        if name not in assets and (len(assets) == 1 or _is_mostly_digits(table.texts(name))):
            raise DataError(
                f"column {name!r} is not prices: name the assets with --target, or the tickers with --by"
            )
    for name in assets:
        if likeness := _likeness(name, table.numbers(name)):
            raise DataError(
                f"column {name!r} looks like {likeness}, not an asset: name the assets with --target"
            )
    return assets


def _is_mostly_digits(cells: Iterable[str | None]) -> bool:
    text = "".join(filter(None, cells))
    return 2 * sum(map(str.isdigit, text)) > len(text)


def _likeness(name: str, values: Floats) -> str | None:
    if name.casefold().replace("_", " ") in ("open", "high", "low", "volume", "adj close"):
        return "part of one asset's daily quotes"
    if len(values) >= EVIDENCE and (np.diff(values) == 1).all():
        return "a count of the rows"
    moves = np.abs(np.diff(np.log(values[values > 0])))
    if len(moves) >= EVIDENCE and np.nanmedian(values) > LEAST_VOLUME and np.median(moves) > VOLUME_MOVE:
        return "a traded volume"
    return None


def as_returns(
    values: Floats,
    kind: str,
    assets: Sequence[str],
    last: Floats,
    accept_jumps: bool,
    where: Callable[[int], str],
) -> Floats:
    """Each asset's return, NaN where it did not trade. `last` carries each one's latest price.

    A first price has a return of zero, and one after a pause has the whole move since the last.
    """
    if kind == "percent":
        values = np.where(np.isin(values, MISSING_PERCENTAGES), np.nan, values)
    _check_kind(values, kind)
    returns, latest = np.array(values / 100 if kind == "percent" else values, float, order="C"), last.copy()
    cell, largest = _convert(returns, kind == "prices", kind in ("returns", "percent"), latest)
    if cell >= 0:
        row, column = divmod(cell, len(assets))
        rule = "returns must be above -100%" if kind in ("returns", "percent") else f"{kind} must be positive"
        raise DataError(
            f"{where(row)}: {assets[column]} is {values[row, column]:g}, but {rule}. "
            "Leave the cell empty if the asset did not trade."
        )
    if largest > LEAST_JUMP and not accept_jumps and (cell := _first_jump(returns, kind == "prices")) >= 0:
        row, column = divmod(cell, len(assets))
        raise DataError(
            f"{where(row)}: {assets[column]} is {values[row, column]:g}, which multiplies its price by "
            f"{1 + returns[row, column]:.3g}. That is likelier a slip, a split or a change of unit than a "
            "real move. Correct the prices, or pass --accept-jumps if they are right."
        )
    last[:] = latest
    return returns


def _first_jump(returns: Floats, of_prices: bool) -> int:
    """The flat index of the first move that is far likelier to be an error, or -1.

    Returns have no unit to change, so there only a gain can be one.
    """
    logs = np.log1p(returns)
    jumps = (np.abs(logs) if of_prices else logs) >= np.log(JUMP)
    for row, asset in np.argwhere(np.abs(logs) > np.log(2) - SPLIT_SLACK) if of_prices else ():
        size, earlier = abs(logs[row, asset]), np.abs(logs[max(row - SPLIT_ROWS, 0) : row, asset])
        others = np.abs(np.delete(logs[row], asset))
        if np.count_nonzero(earlier > 0) >= EVIDENCE and not np.isnan(earlier[-1]):
            is_whole = abs(size - np.log(np.exp(size).round())) < SPLIT_SLACK
            is_alone = (others < SPLIT_SLACK).sum() > (others >= SPLIT_SLACK).sum()
            jumps[row, asset] |= is_whole and is_alone and size > SPLIT_SIZE * np.median(earlier[earlier > 0])
    return int(jumps.argmax()) if jumps.any() else -1


@kernel
def _convert(values: Floats, are_prices: bool, are_returns: bool, last: Floats) -> tuple[int, float]:
    """Convert in place. Return the flat index of an impossible cell or else -1, and the largest move."""
    for cell, value in enumerate(values.flat):
        if value <= (-1 if are_returns else 0):
            return cell, 0.0
    largest = 0.0
    for row in range(len(values)):
        for asset, value in enumerate(values[row]):
            if are_prices and not np.isnan(value):
                values[row, asset] = 0.0 if np.isnan(last[asset]) else value / last[asset] - 1
                last[asset] = value
            elif not are_returns:
                values[row, asset] = value - 1
            largest = np.fmax(largest, abs(values[row, asset]))
    return -1, largest


def _check_kind(values: Floats, kind: str) -> None:
    if len(values) < EVIDENCE or (seen := values[~np.isnan(values)]).size < EVIDENCE:
        return
    low, middle, high = np.quantile(seen, [0.2, 0.5, 0.8])
    # Prices wander, so they move far less in a step than over many. Relatives do not.
    steps, strides = (np.abs(values[lag:] - values[:-lag]) for lag in (1, EVIDENCE // 2))
    wanders = np.nansum(steps) / len(steps) <= WANDERING * np.nansum(strides) / len(strides)
    crosses_one = np.diff(values > 1, axis=0).sum() > seen.size / 4  # relatives do in every other step
    if low < 0 < high:
        looks_like = "returns"
    elif LOW_RELATIVE < low < 1 < high < HIGH_RELATIVE and not wanders and crosses_one:
        looks_like = "relatives"
    elif middle > PLAIN_PRICE or (low > 0 and high - low > PRICE_SPREAD and wanders):
        looks_like = "prices"
    else:
        return
    if kind == "percent" and looks_like == "returns":
        if high - low < 0.1 * PERCENT_SPREAD:
            raise DataError("these returns look like fractions, not percentages: pass --input returns")
        return
    if looks_like != kind:
        other = ". If they are pegged prices, multiply them by 100" * (
            looks_like == "relatives" and kind == "prices"
        )
        raise DataError(f"these numbers look like {looks_like}, not {kind}: pass --input {looks_like}{other}")
    if kind == "returns" and high - low > PERCENT_SPREAD:
        raise DataError("these returns look like percentages: pass --input percent, or write 1.5% or 0.015")


def slack_of_returns(prices: Floats, last_saved: Floats) -> Floats:
    """How far each return may move when prices are restated and rounded again. A first price has none."""
    filled = pd.DataFrame(prices).ffill()
    before, latest = filled.shift().to_numpy(), filled.to_numpy()[-1]
    tick = np.zeros(prices.shape[1])
    for decimals in range(8, 1, -1):
        tick[~(np.abs(prices.round(decimals) - prices) > 1e-12 * prices).any(axis=0)] = 10.0**-decimals
    tick *= np.fmax(latest / last_saved, 1.0)  # before a reverse split, a tick was a larger share of a price
    slack = prices / before * (PRICE_ROUNDING + tick / prices + tick / before)
    return np.where(np.isnan(before), np.inf, slack)
