"""The arithmetic of holding a portfolio: its return, its drift, its fees, and the stakes that are frozen."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import NEVER, History
from keepunder.engine.journal import Round
from keepunder.engine.periods import period_of
from keepunder.jit import compiled, copy, fill, kernel
from keepunder.problems.portfolio.drawdown import Peaks, new_peaks
from keepunder.problems.portfolio.listings import ABSENT, FROZEN, TRADING, Listings, has_prices, new_listings


@compiled
class Interest(NamedTuple):
    """What cash earns in a round."""

    fixed: float
    column: int  # of the history's values, or -1 if the rate is fixed

    def of(self, history: History, row: int) -> float:
        """A round that states no rate has the last one that was known by then."""
        if self.column >= 0:
            for earlier in range(row, -1, -1):
                rate = history.values[earlier, self.column]
                if history.seen_at[earlier] <= history.seen_at[row] and not np.isnan(rate):
                    return rate
        return self.fixed


@compiled
class Book(NamedTuple):
    """An asset with an empty cell returns nothing. When it trades again, its return is the whole move."""

    assets: int
    fees: Floats  # for each asset
    leverage: float
    interest: Interest

    def gross(self, weights: Floats, history: History, row: int) -> float:
        """Wealth after the round and before fees, from a wealth of 1."""
        rate, returns = self.interest.of(history, row), history.outcomes[row]
        wealth = 1 + rate
        for asset in range(self.assets):
            wealth += weights[asset] * ((0.0 if np.isnan(returns[asset]) else returns[asset]) - rate)
        return wealth

    def drift(self, weights: Floats, history: History, row: int, wealth: float, held: Floats) -> None:
        """What the weights had become by the end of a round that ended with that wealth."""
        returns = history.outcomes[row]
        for asset in range(self.assets):
            growth = 1.0 if np.isnan(returns[asset]) else 1 + returns[asset]
            held[asset] = weights[asset] * growth / wealth if wealth > 0 else 0.0

    def drifted(self, weights: Floats, now: Round, history: History, held: Floats) -> None:
        """The last round's weights, drifted as far as that can be known when this one is decided."""
        if np.isnan(weights[0]):
            fill(held, 0.0)
        elif history.scored_at[now.t - 1] <= now.t:
            self.drift(weights, history, now.t - 1, self.gross(weights, history, now.t - 1), held)
        else:
            copy(weights[: self.assets], held)

    def place(self, order: Floats, held: Floats, statuses: Floats, placed: Floats) -> None:
        """Carry out as much of an order as can be. Frozen stakes stay, and count toward the leverage."""
        frozen, traded = 0.0, 0.0
        for asset, status in enumerate(statuses):
            frozen += abs(held[asset]) if status == FROZEN else 0.0
            traded += abs(order[asset]) if status == TRADING else 0.0
        room = max(self.leverage - frozen, 0.0)
        share = room / traded if frozen and traded > room else 1.0
        for asset, status in enumerate(statuses):
            placed[asset] = held[asset] if status == FROZEN else (status == TRADING) * share * order[asset]

    def turnover(self, weights: Floats, held: Floats) -> float:
        traded = 0.0
        for asset in range(self.assets):
            traded += abs(weights[asset] - held[asset])
        return traded

    def fee(self, weights: Floats, held: Floats) -> float:
        """As a share of the wealth."""
        fee = 0.0
        for asset in range(self.assets):
            fee += self.fees[asset] * abs(weights[asset] - held[asset])
        return fee

    def exposure(self, weights: Floats) -> float:
        exposure = 0.0
        for asset in range(self.assets):
            exposure += abs(weights[asset])
        return exposure


@kernel
def take_stated(history: History, t: int, held: Floats) -> bool:
    """Write the weights that the user held before round `t`, and tell whether there is such a statement."""
    stated = history.known[t]  # a portfolio has no other known cells
    if not len(stated) or np.isnan(stated[0]):
        return False
    for asset, weight in enumerate(stated):
        held[asset] = 0.0 if np.isnan(weight) else weight  # the asset joined later
    return True


@compiled
class Holdings(NamedTuple):
    """What a run of orders really held, from row to row. A row with no prices at all saw no trade.

    An order that was given under a delay may ask for a trade in an asset that turns out to be frozen.
    """

    book: Book
    are_real: bool  # whether the user's statements of what is held replace them
    listings: Listings
    peaks: Peaks
    row: Ints  # one number: the round at whose start they stand
    held: Floats
    written_out: Floats  # stakes that were taken for delisted and paid out at their last price
    placed: Floats  # the weights of the order last settled

    def reach(self, t: int, orders: Floats, history: History) -> None:
        """Stand at the start of round `t`, after the orders of the rounds before it."""
        if t < self.row[0]:
            self.row[0], self.peaks.latest[0] = 0, -1
            self.listings.restart()
            fill(self.held, 0.0)
            fill(self.written_out, 0.0)
        for row in range(self.row[0], t):
            self.close(row, orders[row], history)
            if self.are_real:
                take_stated(history, row + 1, self.held)
        self.row[0] = t

    def settle(self, order: Floats, history: History) -> float:
        """Place an order for the round at hand, and return the gross wealth after it.

        A written-out stake whose asset trades again bears its loss after all, but is not paid a gain.
        """
        row = self.row[0]
        self.book.place(order, self.held, self.listings.statuses, self.placed)
        wealth = self.book.gross(self.placed, history, row)
        for asset, stake in enumerate(self.written_out):
            if stake and not np.isnan(history.outcomes[row, asset]):
                wealth += min(stake * history.outcomes[row, asset], 0.0)
        return wealth

    def close(self, row: int, order: Floats, history: History) -> None:
        self.row[0], played, statuses = row, not np.isnan(order[0]), self.listings.statuses
        if played and history.seen_at[row] == NEVER:  # a later round was observed first
            self.book.place(order, self.held, statuses, self.held)
        elif played and history.has_outcome(row):
            wealth = self.settle(order, history)
            self.peaks.record(history, row, max(wealth * (1 - self.book.fee(self.placed, self.held)), 0.0))
            for asset, status in enumerate(statuses):
                delisted = status == ABSENT and self.listings.priced_at[asset] >= 0
                stake = self.written_out[asset] + delisted * self.held[asset]
                still_gone = np.isnan(history.outcomes[row, asset]) and wealth > 0
                self.written_out[asset] = stake / wealth if still_gone else 0.0
            self.book.drift(self.placed, history, row, wealth, self.held)
        if has_prices(history.values[row, : self.book.assets]):
            self.listings.hear(history, row)


def new_holdings(book: Book, are_real: bool, every: str | int | None = None) -> Holdings:
    """Its drawdowns are those within the periods of `--every`."""
    return Holdings(
        book,
        are_real,
        new_listings(book.assets),
        new_peaks(period_of(every)),
        ints(1),
        *(np.zeros(book.assets) for _ in range(3)),
    )


class Path(NamedTuple):
    """A strategy's scored rounds."""

    gross: Floats  # what a wealth of 1 became before fees
    turnover: Floats
    fees: Floats  # as a share of the wealth
    rates: Floats  # what cash earned

    def net(self) -> Floats:
        return np.maximum(self.gross * (1 - self.fees), 0.0)

    def log_wealth(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.net()).cumsum()


@kernel
def follow(holdings: Holdings, orders: Floats, history: History, rounds: Ints, path: Path) -> None:
    """Write what the orders came to in those rounds."""
    book = holdings.book
    for i, t in enumerate(rounds):
        holdings.reach(t, orders, history)
        path.gross[i], path.rates[i] = holdings.settle(orders[t], history), book.interest.of(history, t)
        path.turnover[i] = book.turnover(holdings.placed, holdings.held)
        path.fees[i] = book.fee(holdings.placed, holdings.held)
