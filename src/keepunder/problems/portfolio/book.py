"""The arithmetic of holding a portfolio: its return, its drift, and the fee for changing it."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import NEVER, History
from keepunder.engine.journal import Round
from keepunder.jit import compiled, fill, kernel


@compiled
class Book(NamedTuple):
    """An asset that did not trade returns nothing. What was caught in it bears its move when it reopens."""

    assets: int
    fee: float
    rate: float

    def gross(self, weights: Floats, returns: Floats) -> float:
        """Wealth after the round and before fees, from a wealth of 1."""
        wealth = 1 + self.rate
        for asset in range(self.assets):
            wealth += weights[asset] * ((0.0 if np.isnan(returns[asset]) else returns[asset]) - self.rate)
        return wealth

    def reopenings(self, weights: Floats, now: Round, history: History) -> float:
        """What `gross` misses: the moves that end a pause, on the weights held when it began."""
        gain, returns = 0.0, history.outcomes[now.t]
        for asset in range(self.assets):
            began = now.t
            while not np.isnan(returns[asset]) and began and _paused(history, began - 1, asset):
                began -= 1
            if 0 < began < now.t and not np.isnan(now.played[began, asset]):
                gain += (now.played[began, asset] - weights[asset]) * returns[asset]
        return gain

    def last_traded(self, now: Round, history: History, held: Floats) -> None:
        """The drifted weights in hindsight. A row with no prices at all saw no trade."""
        t = now.t
        while t and history.seen_at[t - 1] != NEVER and not history.has_outcome(t - 1):
            t -= 1
        if t:
            self.drift(now.played[t - 1], history, t, history.has_outcome(t - 1), held)
        else:
            fill(held, 0.0)

    def drift(self, weights: Floats, history: History, t: int, moved: bool, held: Floats) -> None:
        """What the weights of round `t - 1` had become by round `t`, if their move is known."""
        if np.isnan(weights[0]):
            fill(held, 0.0)
            return
        returns = history.outcomes[t - 1]
        wealth = self.gross(weights, returns) if moved else 1.0
        for asset in range(self.assets):
            growth = 1 + returns[asset] if moved and not np.isnan(returns[asset]) else 1.0
            held[asset] = weights[asset] * growth / wealth if wealth > 0 else 0.0

    def holdings(self, weights: Floats, now: Round, history: History, held: Floats) -> None:
        """The drifted weights, as far as they can be known when the round is decided."""
        self.drift(weights, history, now.t, history.scored_at[now.t - 1] <= now.t, held)

    def turnover(self, weights: Floats, held: Floats) -> float:
        traded = 0.0
        for asset in range(self.assets):
            traded += abs(weights[asset] - held[asset])
        return traded

    def exposure(self, weights: Floats) -> float:
        exposure = 0.0
        for asset in range(self.assets):
            exposure += abs(weights[asset])
        return exposure


@kernel
def _paused(history: History, row: int, asset: int) -> bool:
    return history.seen_at[row] != NEVER and np.isnan(history.values[row, asset])
