"""The portfolio problem, as the loop sees it."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import TOO_EARLY, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, fill
from keepunder.problems.portfolio import Portfolio
from keepunder.problems.portfolio.experts import TURNOVER, Experts, consult, new_experts
from keepunder.problems.portfolio.losses import FLOOR, hinge
from keepunder.problems.portfolio.mandate import THRESHOLD

EQUAL_WEIGHTS, HOLDING_STILL, CASH = range(3)  # the plain experts, after those with samples
CVAR_IN_DEVIATIONS = 2.4  # for returns with moderately heavy tails
IMAGINED_ROWS = 10.0
MARKET_FADE = 0.98  # in each round, of the market's volatility as the equal-weights expert remembers it
PRESUMED_MOVE = 5.0  # with no stated worst case: every position goes wrong by this many volatilities
RISK_AGAINST_GROWTH = 20.0  # a period's risk is about this many times its growth, which starts the prices


@compiled
class PortfolioRules(NamedTuple):
    experts: Experts
    worst_move: float  # NaN if the user has stated none
    free_exit: float  # the largest fee for selling up that may fall to another group, which reserved none
    plain_volatility: float  # the equal-weights expert holds enough cash to stay near this
    market_moves: Floats  # fading sums: of the market's squared return, and of 1

    def advise(
        self,
        now: Round,
        history: History,
        samples: Samples,
        quote: Quote,
        proposals: Floats,
        multipliers: Floats,
    ) -> int:
        if now.t < history.lead:
            return TOO_EARLY
        experts = self.experts
        experts.mandate.open(now.context)
        if experts.calibrated:
            self.shrink(now, quote)
            quote = Quote(quote.lowest, quote.highest, quote.scales, IMAGINED_ROWS)
        status = consult(experts, now, history, samples, quote, proposals, multipliers)
        for expert in range(len(proposals)):
            if expert >= len(samples.starts):
                kind = expert - len(samples.starts)
                self.advise_plainly(now, history, kind, experts.last[expert], proposals[expert])
            copy(proposals[expert], experts.last[expert])
        return status

    def shrink(self, now: Round, quote: Quote) -> None:
        """Shape the ridge as imagined rows in which each asset moves on its own.

        Without them, a small sample always holds some portfolio that looks free of risk.
        """
        mandate, risk = self.experts.mandate, self.experts.risk
        aversion = 0.5 + (now.prices[risk.volatility_at] if risk.volatility_at >= 0 else 0.0)
        if risk.cvar_at >= 0:
            aversion += now.prices[risk.cvar_at] / (2 * risk.tail * risk.cvar)
        for leg, factor in enumerate(mandate.factors):
            mandate.region.firmness[leg] = aversion * factor**2 / quote.scales[0]

    def advise_plainly(self, now: Round, history: History, kind: int, last: Floats, proposal: Floats) -> None:
        book, mandate, held, y = self.experts.book, self.experts.mandate, self.experts.held, self.experts.y
        book.holdings(now.previous if kind == HOLDING_STILL else last, now, history, held)
        fill(y[:THRESHOLD], 0.0)
        if kind == EQUAL_WEIGHTS:
            volatility = np.sqrt(self.market_moves[0] / self.market_moves[1])
            invested = self.plain_volatility / volatility if volatility > self.plain_volatility else 1.0
            mandate.equal_weights(y, invested)
        elif kind == HOLDING_STILL:
            mandate.to_legs(held, y)
            mandate.repair(y)
        mandate.to_weights(y, proposal)
        proposal[TURNOVER] = book.turnover(proposal, held)
        proposal[THRESHOLD] = mandate.region.centre[THRESHOLD]

    def finish(self, now: Round, decision: Floats) -> None:
        pass

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        book, risk = self.experts.book, self.experts.risk
        gross = book.gross(proposal, history.outcomes[now.t])
        losses[0] = book.fee * proposal[TURNOVER] - np.log(max(gross, FLOOR))
        if risk.cvar_at >= 0:
            beyond = hinge(1 - gross - proposal[THRESHOLD], max(risk.rounding, 1e-100))
            losses[1 + risk.cvar_at] = proposal[THRESHOLD] + beyond / risk.tail - risk.cvar
        if risk.volatility_at >= 0:
            losses[1 + risk.volatility_at] = (gross - 1) ** 2 - risk.volatility**2

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        risk, total, squares, count = self.experts.risk, 0.0, 0.0, 0
        for value in history.outcomes[now.t]:
            if not np.isnan(value):
                total, squares, count = total + value, squares + value * value, count + 1
        self.market_moves[0] = MARKET_FADE * self.market_moves[0] + (total / count) ** 2
        self.market_moves[1] = MARKET_FADE * self.market_moves[1] + 1
        spans[0] = np.sqrt(squares / count)
        if risk.cvar_at >= 0:
            spans[1 + risk.cvar_at] = RISK_AGAINST_GROWTH * spans[0]
        if risk.volatility_at >= 0:
            spans[1 + risk.volatility_at] = RISK_AGAINST_GROWTH * spans[0] * risk.volatility

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        book, held = self.experts.book, self.experts.held
        book.last_traded(now, history, held)
        gross = book.gross(decision, history.outcomes[now.t]) + book.reopenings(decision, now, history)
        wealth = gross * (1 - book.fee * book.turnover(decision, held))
        fill(amounts, 1 - wealth)
        fill(bases, 1.0)
        return -np.log(max(wealth, 0.0))

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        """The largest move of wealth either way, with the fee for this trade and for selling up after it."""
        book, held = self.experts.book, self.experts.held
        book.holdings(now.previous, now, history, held)
        exposure, traded = book.exposure(decision), book.turnover(decision, held)
        if np.isnan(self.worst_move):
            move = 0.0
            for asset in range(book.assets):
                move += PRESUMED_MOVE * abs(decision[asset]) * now.context[asset]
        else:
            move = exposure * (self.worst_move + book.rate)
            exposure *= self.swelling(exposure)
            if book.fee * exposure > self.free_exit:
                move = np.inf
            if history.scored_at[now.t - 1] > now.t:  # the holdings have drifted unseen
                traded += book.exposure(held) * (self.swelling(book.exposure(held)) - 1)
        fill(amounts, move + book.rate + book.fee * (1 + book.rate) * (traded + exposure))
        fill(bases, 1.0)

    def swelling(self, exposure: float) -> float:
        """The largest factor by which a weight can drift in one round, up or down."""
        move = self.worst_move + self.experts.book.rate
        return (1 + move) / max(1 - exposure * move, 1e-9)

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        for i in range(len(decision)):
            decision[i] = share * wanted[i]

    def with_room(self, rows: int) -> "PortfolioRules":
        return self._replace(experts=self.experts.with_room(rows))


def portfolio_rules(problem: Portfolio, assets: int, sampled: int) -> PortfolioRules:
    cvar, volatility = problem.cvar or np.inf, problem.volatility or np.inf
    free_exit = min(cvar * problem.tail, volatility / 2) / (1 + problem.rate)
    plain_volatility = min(cvar / CVAR_IN_DEVIATIONS, volatility)
    return PortfolioRules(
        new_experts(problem, assets, sampled),
        problem.worst_case or np.nan,
        free_exit if problem.per else np.inf,
        plain_volatility,
        np.zeros(2),
    )
