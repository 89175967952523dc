"""The portfolio problem, as the loop sees it.

The loop mixes the experts, who trade on patterns. The default method then plays the core portfolio, and
gives that mix only the share that it has earned.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, FIRST_LIMIT, OBJECTIVE, TOO_EARLY, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, fill
from keepunder.problems.portfolio.book import Holdings, new_holdings, take_stated
from keepunder.problems.portfolio.context import Context, new_context
from keepunder.problems.portfolio.core import USUAL_COST, Core, new_core
from keepunder.problems.portfolio.covariance import Covariance, new_covariance
from keepunder.problems.portfolio.decisions import COST, OUTSIDE, PATTERNS, THRESHOLD
from keepunder.problems.portfolio.evidence import Evidence, new_evidence
from keepunder.problems.portfolio.experts import PortfolioExperts, consult, new_experts
from keepunder.problems.portfolio.losses import FLOOR
from keepunder.problems.portfolio.mandate import Allowed, new_allowed
from keepunder.problems.portfolio.market import winsorised
from keepunder.problems.portfolio.retreat import LEAST_RISK, REPLICA, Retreat, new_retreat
from keepunder.problems.portfolio.risk import hinge
from keepunder.problems.portfolio.schedule import Schedule, new_schedule
from keepunder.problems.portfolio.settings import Settings
from keepunder.problems.portfolio.terms import Terms

FASTEST = 1.5  # times the limit on turnover: asking for far more than the guard allows winds up its price
RISK_AGAINST_GROWTH = 20.0  # a period's risk is about this many times its growth, which starts the prices


@compiled
class PortfolioRules(NamedTuple):
    experts: PortfolioExperts
    holdings: Holdings  # of the decisions that were played
    allowed: Allowed  # with the frozen stakes held fast
    schedule: Schedule
    covariance: Covariance
    core: Core
    evidence: Evidence
    retreats: Retreat
    held: Floats  # the weights before this round's trade, as far as they are known
    core_weights: Floats  # the core's proposal
    kept: Floats  # one number: the share of its peak that wealth has, if each open round does its worst
    mandated: bool
    then: Context  # scratch: those of a round that is being scored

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
        experts, trades, status = self.experts, self.schedule.begin(now.t, history), ADVISED
        self.begin(now, history)
        spacing = self.schedule.rounds_between_trades()
        if not experts.calibrated:
            status = consult(experts, now, samples, quote, spacing, proposals, multipliers)
        elif trades:
            self.consult_core(now, quote, spacing)
            status = consult(
                experts, now, samples, experts.shrink(now, quote), spacing, proposals, multipliers
            )
        else:
            experts.hold(proposals)
            copy(self.evidence.core.held, self.core_weights)
        for expert in range(len(proposals)):
            copy(proposals[expert], experts.last[expert])
        return status

    def begin(self, now: Round, history: History) -> None:
        """Find what is held, by the portfolio and on paper, and what is allowed."""
        experts, evidence, risk = self.experts, self.evidence, self.experts.risk
        experts.begin(now, history)
        if experts.calibrated:
            evidence.patterns.drift(experts.book, now, history)
            evidence.core.drift(experts.book, now, history)
            if risk.drawdown.is_set():
                self.kept[0] = self.retreats.kept(now, history, self.holdings, self.covariance)
                risk.drawdown.put((1 / risk.cushion(self.kept[0]) - 1) / 2, now.prices)  # as in `core.SHARPE`
        if take_stated(history, now.t, self.held):
            evidence.replace_holdings(self.held)
            for expert in range(len(experts.held)):
                copy(self.held, experts.held[expert])
        elif now.t and history.seen_at[now.t - 1] <= now.t:
            self.holdings.reach(now.t, now.played, history)
            copy(self.holdings.held, self.held)
        else:
            experts.book.drifted(now.previous, now, history, self.held)
        self.allowed.open(experts.today.statuses, self.held, True)

    def consult_core(self, now: Round, quote: Quote, spacing: int) -> None:
        """While the core is the whole portfolio it trades from the real holdings, and else from its own."""
        held = self.evidence.core.held if self.evidence.share(self.experts.today) else self.held
        weeks, cushion = self.schedule.weeks_a_round[0], self.experts.risk.cushion(self.kept[0])
        self.core.propose(
            now, quote, self.covariance, self.allowed, weeks, spacing, cushion, held, self.core_weights
        )

    def finish(self, now: Round, decision: Floats) -> None:
        experts, evidence, weights = self.experts, self.evidence, decision[: len(self.held)]
        if experts.calibrated:
            share = evidence.share(self.experts.today)
            evidence.patterns.trade(experts.book, now.t, weights, experts.today.statuses)
            evidence.core.trade(experts.book, now.t, self.core_weights, experts.today.statuses)
            evidence.patterns.charge(experts.book, now, experts.risk.turnover)
            evidence.rounds[now.t % len(evidence.rounds)], decision[PATTERNS] = now.t, share
            for asset, core in enumerate(self.core_weights):
                weights[asset] = core + share * (weights[asset] - core)
            self.pace(weights)
        if not self.schedule.trades(now.t):
            copy(self.held, weights)
        self.allowed.admit(weights, self.covariance)
        decision[OUTSIDE] = self.mandated and self.allowed.is_outside(weights)
        if experts.calibrated:
            self.core.asked[0] = experts.book.exposure(weights)
            self.retreats.prepare(self.held, self.core.replica, self.allowed, self.covariance)

    def pace(self, weights: Floats) -> None:
        """Spread a large trade on patterns over several rounds. The core's own trades are never slowed."""
        book, limit = self.experts.book, self.experts.risk.turnover
        if limit.is_set() and self.evidence.share(self.experts.today):
            allowance = FASTEST * limit.value * self.schedule.rounds_between_trades()
            allowance = max(allowance, book.turnover(self.core_weights, self.evidence.core.held))
            step = min(allowance / max(book.turnover(weights, self.held), 1e-12), 1.0)
            for asset, held in enumerate(self.held):
                weights[asset] = held + step * (weights[asset] - held)

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        risk, excesses = self.experts.risk, losses[FIRST_LIMIT:]
        gain = self.experts.book.gross(proposal, history, now.t) - 1
        losses[OBJECTIVE] = proposal[COST] - np.log(max(1 + gain, FLOOR))
        beyond = hinge(-gain - proposal[THRESHOLD], max(risk.rounding, 1e-100))
        risk.cvar.put(proposal[THRESHOLD] + beyond / risk.tail - risk.cvar.value, excesses)
        risk.volatility.put(gain**2 - risk.volatility.value**2, excesses)
        risk.drawdown.put(gain**2, excesses)
        risk.turnover.put(0.0, excesses)
        departure = gain - self.benchmark_return(now, history)
        risk.tracking_error.put(departure**2 - risk.tracking_error.value**2, excesses)

    def benchmark_return(self, now: Round, history: History) -> float:
        benchmark = self.experts.risk.benchmark
        return (
            0.0
            if benchmark < 0 or np.isnan(history.outcomes[now.t, benchmark])
            else history.outcomes[now.t, benchmark]
        )

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        experts, risk, returns = self.experts, self.experts.risk, history.outcomes[now.t]
        self.then.read(now.context)
        experts.rate[0] = experts.book.interest.of(history, now.t)
        if len(self.covariance.products):
            self.covariance.learn(returns, self.then)
        if experts.calibrated:
            self.core.learn(self.covariance, self.schedule.weeks_a_round[0])
            self.evidence.learn(
                experts.book, now.t, history, self.then, self.covariance.recent[self.covariance.latest()]
            )
        squares, count, limits = 0.0, 0, spans[FIRST_LIMIT:]
        for asset, value in enumerate(returns):
            if not np.isnan(value):
                squares, count = squares + winsorised(value, self.then.scales[asset]) ** 2, count + 1
        move = spans[OBJECTIVE] = np.sqrt(squares / count)
        risk.cvar.put(RISK_AGAINST_GROWTH * move, limits)
        risk.volatility.put(RISK_AGAINST_GROWTH * move * risk.volatility.value, limits)
        risk.drawdown.put(move**2, limits)
        risk.turnover.put(move / USUAL_COST, limits)
        risk.tracking_error.put(RISK_AGAINST_GROWTH * move * risk.tracking_error.value, limits)

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        holdings, book, risk = self.holdings, self.experts.book, self.experts.risk
        holdings.reach(now.t, now.played, history)
        wealth = holdings.settle(decision, history)
        wealth *= 1 - book.fee(holdings.placed, holdings.held)
        fill(amounts, 1 - wealth)
        if risk.drawdown.is_set():
            risk.drawdown.put(max(1 - holdings.peaks.kept(history, now.t) * wealth, 0.0), amounts)
        risk.turnover.put(book.turnover(holdings.placed, holdings.held), amounts)
        risk.tracking_error.put(1 - wealth + self.benchmark_return(now, history), amounts)
        fill(bases, 1.0)
        return -np.log(max(wealth, 0.0))

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        experts, risk, unseen = self.experts, self.experts.risk, history.scored_at[now.t - 1] > now.t
        self.retreats.worst(decision, self.held, self.covariance, abs(experts.rate[0]), unseen, amounts)
        risk.drawdown.put(1 - self.kept[0] * (1 - risk.drawdown.of(amounts)), amounts)
        risk.tracking_error.put(0.0, amounts)
        # The guard has no say in a limit that its retreat would not mend.
        if self.retreats.kind != LEAST_RISK:
            for limit in (risk.cvar, risk.volatility, risk.drawdown):
                limit.put(0.0, amounts)
        if self.retreats.kind == REPLICA:
            forecast, fee = (
                self.core.tracking_error(decision, self.covariance),
                experts.book.fee(decision, self.held),
            )
            risk.tracking_error.put(self.retreats.presumed(forecast) + fee, amounts)
        fill(bases, 1.0)

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        copy(wanted, decision)
        self.retreats.retreat(wanted, share, self.allowed, self.covariance, decision)
        if share < 1:
            decision[OUTSIDE] = self.mandated and self.allowed.is_outside(decision)

    def with_room(self, rows: int) -> "PortfolioRules":
        return self._replace(experts=self.experts.with_room(rows))


def portfolio_rules(problem: Settings, terms: Terms, count: int) -> PortfolioRules:
    experts, assets = new_experts(problem, terms, count), len(terms.fees)
    book, risk, auto = experts.book, experts.risk, problem.approach.steers
    allowed = new_allowed(
        terms,
        projects=auto and bool(problem.tracking_error or (problem.risk_is_limited and not problem.cash)),
    )
    return PortfolioRules(
        experts=experts,
        holdings=new_holdings(book, True, problem.every if problem.drawdown else None),
        allowed=allowed,
        schedule=new_schedule(problem.rebalance),
        covariance=new_covariance(assets if auto or len(terms.members) else 0),
        core=new_core(book, risk, assets if auto else 0),
        evidence=new_evidence(assets, problem.delay, min(risk.deviation_of_cvar(), risk.volatility.value)),
        retreats=new_retreat(problem, book, risk),
        held=np.zeros(assets),
        core_weights=np.zeros(assets),
        kept=np.ones(1),
        mandated=bool(problem.mandate),
        then=new_context(assets),
    )
