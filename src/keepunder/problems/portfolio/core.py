"""The core portfolio: the blend of styles, volatility-targeted to the limits and traded slowly."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.journal import Round
from keepunder.engine.parts import FIRST_LIMIT, OBJECTIVE, Quote
from keepunder.jit import add_scaled, compiled, copy, fill
from keepunder.problems.portfolio.book import Book
from keepunder.problems.portfolio.covariance import Covariance
from keepunder.problems.portfolio.mandate import Allowed
from keepunder.problems.portfolio.risk import Risk, RiskLimit
from keepunder.problems.portfolio.styles import MONTH, USUAL_TREND, YEAR, Styles, new_styles

# The yearly Sharpe ratio of a spread of risky assets, at best. Growth is fastest at a volatility that equals
# it (Kelly, 1956) or, under a limit on drawdown, that times the cushion (Grossman and Zhou, 1993).
SHARPE = 0.7
# The risk taken goes with a limit's price to the power of minus this. The growth-optimal power is 1, but
# swings of exposure that no forecast calls for only add variance and fees, so it steers gently.
ELASTICITY = 0.15
MOST_RISK = 1.2  # times that at the starting price: budget that was saved is not spent in a rush
BAND = 0.05  # the forecast volatility may stray this share from its aim before that alone causes a trade
WIDEST_BAND = 0.5  # however dear trading is, the risk stays within half of its aim
# Once the guard has cut it back, it asks for only this share of its risk more in each round. Prices answer
# to what is asked for, and would else rise for risks that were never run.
RETURN = 0.1
USUAL_COST = 0.001  # dearer trading is slower by the square root, and its band wider by the cube root


@compiled
class Core(NamedTuple):
    book: Book
    risk: Risk
    styles: Styles
    weeks: Floats  # these three are one number each: the weeks that have passed,
    unreviewed: Floats  # those since the styles were reviewed,
    asked: Floats  # and the exposure of the last wanted decision
    eligible: Floats  # 1 for each asset that could be bought at that review
    replica: Floats  # the allowed portfolio that tracks the benchmark best
    target: Floats
    scratch: Floats  # weights

    def learn(self, covariance: Covariance, weeks_a_round: float) -> None:
        """Take the returns that the covariance has just taken."""
        self.weeks[0] += weeks_a_round
        self.styles.learn(covariance.recent[covariance.latest()], self.weeks[0] + 1e-9)

    def propose(
        self,
        now: Round,
        quote: Quote,
        covariance: Covariance,
        allowed: Allowed,
        weeks_a_round: float,
        rounds: int,
        cushion: float,
        held: Floats,
        weights: Floats,
    ) -> None:
        """Trade from the holdings toward the target, that many rounds after the last chance to trade.

        Each week it goes part of the way (Gârleanu and Pedersen, 2013), and at any time far enough to bring
        its volatility into a band around the target's.
        """
        self.unreviewed[0] += rounds * weeks_a_round
        idle = self.unreviewed[0] if self.unreviewed[0] > 1 - 1e-9 else 0.0
        if allowed.list_eligible(self.eligible) or idle:
            self.styles.review(covariance, self.eligible, YEAR / weeks_a_round)
            self.unreviewed[0] = 0.0
        self.aim(now, quote, covariance, allowed, SHARPE * cushion * np.sqrt(weeks_a_round / YEAR))

        gap, turnover = self.book.turnover(self.target, held), self.risk.turnover
        fee = self.book.fee(self.target, held) / gap if gap else 0.0
        dearness = max((fee + turnover.of(now.prices)) / USUAL_COST, 1.0)
        step = 1 - np.exp(-idle / (MONTH * np.sqrt(dearness)))
        wanted, present = covariance.volatility(self.target), covariance.volatility(held)
        slack = min(BAND * np.cbrt(dearness), WIDEST_BAND) * wanted
        if abs(present - wanted) > slack:
            step = max(step, 1 - slack / abs(present - wanted))
        if present < wanted and gap:  # adding risk can wait
            step = min(step, max(rounds, idle / weeks_a_round) * turnover.value / (2 * gap))
            if self.book.exposure(now.previous) < self.asked[0] - 1e-9:
                step = min(step, RETURN * wanted / (wanted - present))
        if self.risk.tracking_error.is_set() and not self.book.exposure(held):  # cash tracks nothing
            step = 1.0
        for asset, target in enumerate(self.target):
            weights[asset] = held[asset] + min(step, 1.0) * (target - held[asset])
        allowed.admit(weights, covariance)

    def steered(self, limit: RiskLimit, now: Round, quote: Quote) -> float:
        """The factor on a limit's risk that its price calls for: 1 at the starting price."""
        if not limit.is_set():
            return 1.0
        relative_price = limit.of(now.prices) * limit.of(quote.scales[FIRST_LIMIT:]) / quote.scales[OBJECTIVE]
        return min(relative_price**-ELASTICITY, MOST_RISK)

    def aim(self, now: Round, quote: Quote, covariance: Covariance, allowed: Allowed, optimal: float) -> None:
        """Set the target: the blend at the optimal volatility or that of the limits, cut by the trends."""
        risk, styles, target = self.risk, self.styles, self.target
        most = min(
            risk.volatility.value * self.steered(risk.volatility, now, quote),
            risk.deviation_of_cvar() * self.steered(risk.cvar, now, quote),
            optimal,
        )
        styles.write_blend(most / allowed.leverage, target)
        size = most / (USUAL_TREND * max(covariance.volatility(target), 1e-12))
        for asset, trend in enumerate(styles.trends):
            target[asset] *= size * trend
        allowed.approach(target, covariance)
        if risk.tracking_error.is_set():
            self.track(
                risk.tracking_error.value * self.steered(risk.tracking_error, now, quote), covariance, allowed
            )
            volatility = covariance.volatility(target)
            if volatility > most / USUAL_TREND:  # the limits conflict
                for asset in range(len(target)):
                    target[asset] *= most / (USUAL_TREND * volatility)
                allowed.approach(target, covariance)

    def track(self, most: float, covariance: Covariance, allowed: Allowed) -> None:
        """Draw the target toward the replica, until its forecast tracking error is at most that."""
        replica, away = self.replica, self.scratch
        fill(away, 0.0)
        away[self.risk.benchmark] = 1.0
        allowed.nearest(away, covariance, replica)
        room = max(most**2 - self.tracking_error(replica, covariance) ** 2, 0.0)
        for asset, weight in enumerate(self.target):
            away[asset] = weight - replica[asset]
        share = min(np.sqrt(room) / max(covariance.volatility(away), 1e-12), 1.0)
        copy(replica, self.target)
        add_scaled(share, away, self.target)

    def tracking_error(self, weights: Floats, covariance: Covariance) -> float:
        copy(weights[: self.book.assets], self.scratch)
        self.scratch[self.risk.benchmark] -= 1.0
        return covariance.volatility(self.scratch)


def new_core(book: Book, risk: Risk, assets: int) -> Core:
    return Core(
        book,
        risk,
        new_styles(assets),
        *(np.zeros(1) for _ in range(3)),
        *(np.zeros(assets) for _ in range(4)),
    )
