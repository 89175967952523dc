"""What the guard needs of a portfolio: the way back to a safe one, and the worst that a round can cost."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.jit import compiled, copy, fill
from keepunder.problems.portfolio.book import Book, Holdings
from keepunder.problems.portfolio.covariance import Covariance
from keepunder.problems.portfolio.mandate import Allowed
from keepunder.problems.portfolio.risk import Risk
from keepunder.problems.portfolio.settings import Settings

LEAST_RISK, HOLDINGS, REPLICA = range(3)
KINDS = {"least risk": LEAST_RISK, "holdings": HOLDINGS, "replica": REPLICA}
# With no stated worst case, in forecast volatilities. Markets make the first move about once a year, and a
# long run can make up for it. A period or a drawdown cannot, so those allow for a move of once a decade.
PRESUMED_MOVE, PRESUMED_IN_A_PERIOD = 4.5, 7.0


@compiled
class Retreat(NamedTuple):
    """Both ends of the way are allowed, so every portfolio on it is."""

    book: Book
    risk: Risk
    kind: int  # which portfolio is the safe one
    worst_move: float  # NaN if the user has stated none
    presumed_move: float
    dearest: float  # of the fees
    free_exit: float  # the largest fee for selling up that may fall to another account, which reserved none
    unchanged: Floats  # the holdings, made allowed
    safe: Floats
    solved: Flags  # one: whether `safe` meets the groups' bounds yet
    first_open: Ints  # one number: no earlier round is open

    def prepare(self, held: Floats, replica: Floats, allowed: Allowed, covariance: Covariance) -> None:
        if self.risk.turnover.is_set():
            must_buy = (
                self.kind == HOLDINGS and self.risk.tracking_error.is_set() and not self.book.exposure(held)
            )
            copy(replica if must_buy else held, self.unchanged)
            allowed.admit(self.unchanged, covariance)
        copy(self.unchanged if self.kind == HOLDINGS else replica, self.safe)
        self.solved[0] = self.kind == HOLDINGS
        if self.kind == LEAST_RISK:
            fill(self.safe, 0.0)
        if self.risk.turnover.is_set():
            self.solve(allowed, covariance)

    def solve(self, allowed: Allowed, covariance: Covariance) -> None:
        """Few rounds retreat, so the safe portfolio is found only when it is needed."""
        if not self.solved[0]:
            allowed.admit(self.safe, covariance)
            self.solved[0] = True

    def retreat(
        self, wanted: Floats, share: float, allowed: Allowed, covariance: Covariance, decision: Floats
    ) -> None:
        """Under a limit on turnover the way leads through the holdings, since selling is trading too."""
        if share == 1:
            return
        self.solve(allowed, covariance)
        for asset, safe in enumerate(self.safe):
            near, far, along = safe, wanted[asset], share
            if self.risk.turnover.is_set():
                unchanged = self.unchanged[asset]
                near, far, along = (
                    (unchanged, far, 2 * share - 1) if share >= 0.5 else (near, unchanged, 2 * share)
                )
            decision[asset] = near + along * (far - near)

    def presumed(self, volatility: float) -> float:
        return self.presumed_move * volatility

    def kept(self, now: Round, history: History, holdings: Holdings, covariance: Covariance) -> float:
        """The share of its peak that wealth has now, at worst. Presumed losses add up as independent ones."""
        book, seen, rate = self.book, now.t, self.book.interest.fixed
        while seen and history.seen_at[seen - 1] > now.t:
            seen -= 1
        holdings.reach(seen, now.played, history)
        while self.first_open[0] < seen and history.seen_at[self.first_open[0]] <= now.t:
            self.first_open[0] += 1
        dearest, summed, squares = self.dearest, 0.0, 0.0
        for row in range(self.first_open[0], now.t):
            weights = now.played[row]
            if history.seen_at[row] > now.t and not np.isnan(weights[0]):
                exposure, before = book.exposure(weights), book.exposure(now.played[max(row - 1, 0)])
                before = before * self.most_drift(before, rate) if row and before > 0 else 0.0
                summed += exposure * (self.worst_move + rate) + dearest * (1 + rate) * (exposure + before)
                squares += self.presumed(covariance.volatility(weights)) ** 2
        return holdings.peaks.kept(history, now.t) * max(
            1 - (summed if self.worst_move > 0 else np.sqrt(squares)), 0.0
        )

    def worst(
        self,
        decision: Floats,
        held: Floats,
        covariance: Covariance,
        rate: float,
        unseen: bool,
        amounts: Floats,
    ) -> None:
        """The largest move of wealth either way, with the fee for this trade and for selling up after it.

        If the last round's outcome is `unseen`, so is the drift of the holdings.
        """
        book, move, sale, unseen_fee = self.book, self.presumed(covariance.volatility(decision)), 0.0, 0.0
        for asset, fee in enumerate(book.fees):
            sale += fee * abs(decision[asset])
            unseen_fee += fee * abs(held[asset])
        drift, unseen_drift = move, 0.0
        if not np.isnan(self.worst_move):
            exposure = book.exposure(decision)
            growth, unseen_drift = (
                self.most_drift(exposure, rate),
                unseen * (self.most_drift(book.exposure(held), rate) - 1),
            )
            drift, sale = exposure * (growth - 1), sale * growth
            move = np.inf if sale > self.free_exit else exposure * (self.worst_move + rate)
        fees = book.fee(decision, held) + unseen_drift * unseen_fee + sale
        fill(amounts, move + rate + fees * (1 + rate))
        if self.risk.turnover.is_set():
            self.risk.turnover.put(self.worst_turnover(decision, held, drift * (1 + unseen), unseen), amounts)

    def worst_turnover(self, decision: Floats, held: Floats, drift: float, unseen: bool) -> float:
        """This trade, and a reserve for going to safety after it. A step on that way is paid for already."""
        book = self.book
        traded = book.turnover(decision, held)
        left = book.turnover(decision, self.safe) if self.kind == LEAST_RISK else 0.0
        direct = book.turnover(self.unchanged, held) + book.turnover(self.unchanged, self.safe)
        paid_for = traded + left <= direct + 1e-12 and not (unseen and self.worst_move > 0)
        return 0.0 if paid_for else traded + left + drift

    def most_drift(self, exposure: float, rate: float) -> float:
        """The largest factor by which a weight can drift in one round, up or down."""
        move = self.worst_move + rate
        return (1 + move) / max(1 - exposure * move, 1e-9)


def new_retreat(problem: Settings, book: Book, risk: Risk) -> Retreat:
    free_exit = min(risk.cvar.value * risk.tail, risk.volatility.value / 2, risk.drawdown.value)
    return Retreat(
        book=book,
        risk=risk,
        kind=KINDS[problem.safe_portfolio],
        worst_move=problem.worst_case or np.nan,
        presumed_move=PRESUMED_IN_A_PERIOD if problem.every or problem.drawdown else PRESUMED_MOVE,
        dearest=float(book.fees.max()),
        free_exit=free_exit / (1 + book.interest.fixed) if problem.per or problem.every else np.inf,
        unchanged=np.zeros(book.assets),
        safe=np.zeros(book.assets),
        solved=np.zeros(1, bool),
        first_open=ints(1),
    )
