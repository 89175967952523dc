"""The user's real holdings as weights, and the trades that lead from them to the next decision."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keepunder.arrays import Floats
from keepunder.errors import DataError
from keepunder.text import folded, listed

SMALLEST = 1e-9  # of the wealth: a smaller trade is rounding


def holdings_of(holdings: Mapping[str, float], assets: Sequence[str]) -> tuple[Floats, float]:
    """The value held in each asset, and the whole wealth, cash included."""
    places = {folded(name): place for place, name in enumerate(assets)}
    places |= {name: place for place, name in enumerate(assets)}
    values = np.zeros(len(assets))
    for name, value in holdings.items():
        if (place := places.get(name, places.get(folded(name)))) is not None:
            values[place] += value
        elif folded(name) != "cash":
            raise DataError(
                f"--holdings has {name!r}, which is neither cash nor one of the assets: {listed(assets)}"
            )
    return values, sum(holdings.values())


def trades(
    holdings: Mapping[str, float], assets: Sequence[str], weights: Floats, fees: Floats
) -> list[dict[str, Any]]:
    """Sales first, since they pay for the purchases. The fees come out of the wealth first."""
    values, wealth = holdings_of(holdings, assets)
    moved, left = np.abs(weights - values / wealth) > SMALLEST, wealth
    for _ in range(20):  # each pass divides the error by about one over the fee
        # What is not traded keeps its value, so the traded assets and the cash bear the fees.
        changes = np.where(moved, weights * left - values, 0.0)
        untouched = float(weights[~moved].sum())
        left = wealth - float(fees @ np.abs(changes)) / (1 - untouched if untouched < 1 else 1.0)
    return [
        {
            "asset": assets[i],
            "held": float(values[i]),
            "trade": float(changes[i]),
            "target": float(values[i] + changes[i]),
            "fee": float(fees[i] * abs(changes[i])),
        }
        for i in np.argsort(changes, kind="stable")
        if moved[i]
    ]


def trade_lines(listing: Sequence[Mapping[str, Any]]) -> list[str]:
    if not listing:
        return ["No trade is needed."]
    width = max(len(trade["asset"]) for trade in listing)
    return ["Trades from the stated holdings:"] + [
        f"  {'buy ' if trade['trade'] > 0 else 'sell'} {trade['asset']:{width}} {abs(trade['trade']):14,.2f}"
        f"   to hold {trade['target']:,.2f}"
        for trade in listing
    ]
