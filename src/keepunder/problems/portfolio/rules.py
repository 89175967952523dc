"""The portfolio problem, as the loop sees it."""

import os
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import TOO_EARLY, Quote
from keepunder.engine.samples import Samples
from keepunder.errors import SettingError
from keepunder.jit import compiled, copy, fill
from keepunder.problems.portfolio import PRESETS, Portfolio
from keepunder.problems.portfolio.book import Book
from keepunder.problems.portfolio.experts import THRESHOLD, TURNOVER, Experts, Mandate, consult
from keepunder.problems.portfolio.losses import FLOOR, Risk, hinge, new_columns
from keepunder.solver.newton import new_workspace
from keepunder.solver.region import Region

X = lambda k, d: type(d)(os.environ.get(k, d))


@compiled
class PortfolioRules(NamedTuple):
    experts: Experts
    worst_move: float  # NaN if the user has stated none
    recent: Floats
    knobs: Floats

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
        quote = Quote(quote.lowest, quote.highest, quote.scales, max(quote.ridge, self.knobs[0]))
        status = consult(experts, now, history, samples, quote, proposals, multipliers)
        for plain in range(len(proposals) - len(samples.starts)):
            self.advise_plainly(now, history, plain, len(samples.starts) + plain, proposals)
        for expert in range(len(proposals)):
            copy(proposals[expert], experts.last[expert])
        return status

    def advise_plainly(
        self, now: Round, history: History, plain: int, expert: int, proposals: Floats
    ) -> None:
        """Equal weights, holding still, or cash."""
        book, mandate, held, y = self.experts.book, self.experts.mandate, self.experts.held, self.experts.y
        book.holdings(now.previous if plain == 1 else self.experts.last[expert], now, history, held)
        if plain == 0:
            mandate.equal_weights(y)
        elif plain == 1:
            mandate.to_legs(held, y)
            mandate.repair(y)
        else:
            fill(y[:-1], 0.0)
        mandate.to_weights(y, proposals[expert])
        proposals[expert, TURNOVER] = book.turnover(proposals[expert], held)
        proposals[expert, THRESHOLD] = mandate.region.centre[-1]

    def finish(self, now: Round, decision: Floats) -> None:
        pass

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        book, risk = self.experts.book, self.experts.risk
        gross = book.gross(proposal, history.outcomes[now.t])
        losses[0] = -np.log(max(gross, FLOOR)) + self.experts.mandate.region.fees[0] * proposal[TURNOVER]
        if risk.cvar_at >= 0:
            beyond = hinge(1 - gross - proposal[THRESHOLD], max(risk.rounding, 1e-100))
            losses[1 + risk.cvar_at] = proposal[THRESHOLD] + beyond / risk.tail - risk.cvar
        if risk.volatility_at >= 0:
            losses[1 + risk.volatility_at] = (gross - 1) ** 2 - risk.volatility**2

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        risk, squares, count = self.experts.risk, 0.0, 0
        for value in history.outcomes[now.t]:
            if not np.isnan(value):
                squares, count = squares + value * value, count + 1
        move = np.sqrt(squares / count)
        self.recent[0] = 0.97 * self.recent[0] + move * move
        self.recent[1] = 0.97 * self.recent[1] + 1
        spans[0] = move
        if risk.cvar_at >= 0:
            spans[1 + risk.cvar_at] = move * self.knobs[1]
        if risk.volatility_at >= 0:
            spans[1 + risk.volatility_at] = move * risk.volatility * self.knobs[1]

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        book, held = self.experts.book, self.experts.held
        book.drift(now.previous, history, now.t, True, held)
        wealth = book.net(decision, history.outcomes[now.t], book.turnover(decision, held))
        fill(amounts, 1 - wealth)
        fill(bases, 1.0)
        return -np.log(max(wealth, 0.0))

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        book, held = self.experts.book, self.experts.held
        move = self.worst_move
        if np.isnan(move):
            move = self.knobs[2] * np.sqrt(self.recent[0] / self.recent[1]) if self.recent[1] else 0.1
        book.holdings(now.previous, now, history, held)
        exposure = book.exposure(decision)
        fill(
            amounts,
            exposure * (move + book.rate) + book.rate + book.fee * (book.turnover(decision, held) + exposure),
        )
        fill(bases, 1.0)

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        for i in range(len(decision)):
            decision[i] = share * wanted[i]

    def with_room(self, rows: int) -> "PortfolioRules":
        mandate = self.experts.mandate
        columns = new_columns(mandate.assets, len(mandate.factors), rows)
        return self._replace(experts=self.experts._replace(columns=columns))


def portfolio_rules(problem: Portfolio, assets: int, sampled: int) -> PortfolioRules:
    mandate, saddle = _mandate(problem, assets), problem.method == "mha"
    variables = len(mandate.region.lower)
    risk = Risk(
        cvar_at=0 if problem.cvar else -1,
        cvar=problem.cvar or 0.0,
        tail=round(1 - problem.cvar_level, 15),
        rounding=0.0 if saddle else (problem.cvar or 0.0) * X("WID", 1.4),
        volatility_at=len(problem.limits) - 1 if problem.volatility else -1,
        volatility=problem.volatility or 0.0,
    )
    experts = Experts(
        book=Book(assets, problem.fee, problem.rate),
        mandate=mandate,
        risk=risk,
        saddle=saddle,
        starts_invested=problem.method in PRESETS or not problem.cash,
        last=np.zeros((sampled + len(problem.plain_experts), assets + 2)),
        held=np.zeros(assets),
        y=mandate.region.centre.copy(),
        columns=new_columns(assets, len(mandate.factors), 0),
        workspace=new_workspace(variables, len(problem.limits)),
    )
    return PortfolioRules(
        experts,
        problem.worst_case or np.nan,
        np.zeros(2),
        np.array([X("RIDGE", 0.1) * (problem.method == "auto"), X("P0", 20.0), X("SIG", 4.0)]),
    )


def _mandate(problem: Portfolio, assets: int) -> Mandate:
    leverage = problem.leverage
    if problem.worst_case and (problem.short or leverage > 1):  # no ruin: the worst round leaves a tenth
        leverage = min(leverage, 0.9 / (problem.worst_case + problem.rate + 2 * problem.fee))
    max_weight = min(problem.max_weight or np.inf, 2 * leverage)  # a bound that the budget never meets
    if not problem.cash and max_weight * assets < 1 - 1e-12:
        raise SettingError(
            f"--max-weight {max_weight:g} cannot fill a portfolio of {assets} assets without cash"
        )
    legs = assets * (1 + problem.short)
    lower, upper, kinks, fees, centre, firmness = np.zeros((6, legs + 2))
    fees[:legs] = 0.0 if problem.method in PRESETS else problem.fee  # they were published blind to fees
    firmness[:legs] = 1.0
    if problem.cvar and problem.method == "mha":
        lower[-1], upper[-1], firmness[-1] = -5 * problem.cvar, 5 * problem.cvar, (10 * problem.cvar) ** -2
    elif problem.cvar:
        lower[-1] = upper[-1] = centre[-1] = problem.cvar * X("THR", 0.0)
    region = Region(lower, upper, legs + 1, kinks, fees, centre, firmness)
    return Mandate(region, np.zeros(legs), assets, leverage, max_weight, problem.cash)
