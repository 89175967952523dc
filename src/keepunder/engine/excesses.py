"""The excesses of the wanted decisions, round by round, and the standard error of their sum.

A round counts as one observation, however many cells it has: they were all decided at one price, and their
outcomes may all be moved by one cause.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, each_grown, ints
from keepunder.engine.ledger import RATIO, Ledger, empty_ledger, ledger_with_room
from keepunder.jit import clip, compiled
from keepunder.limits import Limit

# The least correlation between the cells of a round: their common cause drifts slowly, so a few dozen rounds
# understate it. And that between open rounds, whose forecasts overlap.
LEAST_CORRELATION, PERSISTENCE = 0.2, 0.1
TRAIL = 0.9  # the weight of an autocovariance falls by this with each lag: runs last about ten rounds
MOST_BURSTINESS = 2.0  # times the standard error. Beyond it, a run is no luck but a wrong price.


@compiled
class Excesses(NamedTuple):
    ledger: Ledger  # of the wanted decisions: were it the guarded ones, the guard would do the prices' work
    spreads: Floats  # for each limit
    rounds: Ints  # for each account: how many have been counted,
    gathering: Ints  # the one whose cells are being heard,
    gathered: Ints  # and how many have been
    latest: Floats  # by account and limit: that round's summed excess,
    squares: Floats  # the sum of the rounds' squared excesses, weighted by their numbers over the mean one,
    trails: Floats  # the fading sum of the last few excesses,
    products: Floats  # the excesses' products with it, weighted like the squares,
    spells: Floats  # and the largest summed excess of any stretch that ends now (Page's CUSUM)

    def gather(self, account: int, number: int, amounts: Floats, bases: Floats) -> None:
        """Take in a cell of the round with that number. Any other round must have been counted."""
        self.gathering[account] = number
        self.gathered[account] += 1
        ledger = self.ledger
        ledger.record(account, amounts, bases)
        for limit, amount in enumerate(amounts):
            excess = ledger.excess(limit, amount, bases[limit], ledger.anchor(account, limit))
            self.latest[account, limit] += excess

    def close(self, account: int, limit: int, excess: float) -> None:
        """Count the gathered round with that excess. Early rounds weigh least: their prices were guesses."""
        rounds, self.latest[account, limit] = self.rounds[account], 0.0
        squares = self.squares[account, limit] + 2 * excess * excess
        products = self.products[account, limit] + 2 * excess * self.trails[account, limit]
        self.squares[account, limit] = squares * rounds / (rounds + 1)
        self.products[account, limit] = products * rounds / (rounds + 1)
        self.trails[account, limit] = TRAIL * (self.trails[account, limit] + excess)
        self.spells[account, limit] = max(0.0, self.spells[account, limit] + excess)

    def is_ratio(self, limit: int) -> bool:
        return self.ledger.measures[limit] == RATIO

    def is_rare(self, limit: int) -> bool:
        """Whether it limits an event that costs more, when it comes, than a round may spend."""
        return self.is_ratio(limit) and self.spreads[limit] > abs(self.ledger.bounds[limit])

    def width(self, account: int) -> float:
        """The cells of a round, on average."""
        return max(self.ledger.rounds[account] / max(self.rounds[account], 1), 1.0)

    def lag(self, account: int, backlog: float) -> float:
        """By how many rounds outcomes are late."""
        return max(backlog / self.width(account) - 1, 0.0)

    def allowance(self, account: int, limit: int) -> float:
        """What a cell may spend, on average."""
        ledger = self.ledger
        base = ledger.bases[account, limit] / ledger.rounds[account]
        return -ledger.excess(limit, 0.0, base, ledger.anchor(account, limit))

    def error(self, account: int, limit: int) -> float:
        """The standard error of the summed excess. Its floor has Kish's design effect for clustered cells."""
        design_effect = 1 + LEAST_CORRELATION * (self.width(account) - 1)
        least = self.spreads[limit] ** 2 * self.ledger.rounds[account] * design_effect
        return np.sqrt(max(self.squares[account, limit], least))

    def long_run_error(self, account: int, limit: int) -> float:
        """The same, allowing for autocorrelation (Newey and West, 1987)."""
        error = self.error(account, limit)
        if not self.is_ratio(limit):  # a risk limit's spread allows for that already
            return error
        variance = self.squares[account, limit] + 2 * self.products[account, limit]
        return clip(np.sqrt(max(variance, 0.0)), error, MOST_BURSTINESS * error)

    def open_error(self, account: int, limit: int, backlog: float) -> float:
        """The standard error of the open cells' summed excess. Their common cause lasts for rounds."""
        share = max(backlog - 1, 0.0) / max(self.ledger.rounds[account], 1)
        lasting = 1 + PERSISTENCE * self.lag(account, backlog) * (1 - 1 / self.width(account))
        return self.error(account, limit) * np.sqrt(share * lasting)


_BY_ACCOUNT = ("rounds", "gathering", "gathered")
_BY_LIMIT = ("latest", "squares", "trails", "products", "spells")


def new_excesses(limits: Sequence[Limit]) -> Excesses:
    return Excesses(
        ledger=empty_ledger(limits),
        spreads=np.array([limit.spread for limit in limits], float),
        rounds=ints(0),
        gathering=ints(0),
        gathered=ints(0),
        **{name: np.zeros((0, len(limits))) for name in _BY_LIMIT},
    )


def excesses_with_room(excesses: Excesses, cells: int, accounts: int) -> Excesses:
    arrays = each_grown(excesses, (*_BY_ACCOUNT, *_BY_LIMIT), accounts)
    return excesses._replace(ledger=ledger_with_room(excesses.ledger, cells, accounts), **arrays)
