"""Each expert's log-optimal portfolio on its sample, at the limits' prices and net of fees."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Rows
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, OBJECTIVE, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, fill, kernel
from keepunder.problems.portfolio.book import Book
from keepunder.problems.portfolio.columns import Columns, new_columns
from keepunder.problems.portfolio.context import Context, new_context
from keepunder.problems.portfolio.decisions import COST, EXTRAS, THRESHOLD
from keepunder.problems.portfolio.listings import ABSENT
from keepunder.problems.portfolio.losses import PortfolioLosses, Scratch, new_scratch
from keepunder.problems.portfolio.mandate import Allowed, new_allowed
from keepunder.problems.portfolio.risk import CORNER_START, Risk, new_risk
from keepunder.problems.portfolio.settings import Settings
from keepunder.problems.portfolio.terms import Terms
from keepunder.solver.continuation import minimise
from keepunder.solver.lagrangian import Lagrangian
from keepunder.solver.newton import Workspace, new_workspace

TOLERANCE = 2e-5  # of a typical move: a few thousandths of a basis point a day
# The rounds over which a trade must repay its fee. They are dealt out so that like experts get unlike ones.
HORIZONS = (1.0, 8.0, 2.0, 16.0, 4.0)
THRESHOLD_RANGE = 5.0  # under mha, in CVaR limits either way: a value at risk within the limit is well inside
PRIOR_ROWS = 10.0  # the weight of the default method's ridge: it rules a sample of a few rows, and no other


@compiled
class PortfolioExperts(NamedTuple):
    """They treat a frozen stake as if it could be traded at its last price. The rules know better."""

    book: Book
    allowed: Allowed
    risk: Risk
    today: Context
    rate: Floats  # one number: the latest interest rate
    saddle: bool  # whether each sets its own multipliers and threshold
    heeds_fees: bool
    starts_invested: bool  # with no sample, in equal weights and not in cash
    calibrated: bool  # whether they take their expected returns from the scout
    horizons: Floats  # for each, the rounds over which a trade may pay for its fee
    last: Floats  # expert x variable: the proposals of the round before
    held: Floats  # expert x asset: what those have become
    y: Floats  # scratch: the solver's variables
    factors: Floats  # for each leg: its sign times its asset's scale,
    shifts: Floats  # and what is added to its returns
    columns: Columns
    scratch: Scratch
    workspace: Workspace

    def begin(self, now: Round, history: History) -> None:
        allowed, today = self.allowed, self.today
        today.read(now.context)
        allowed.open(today.statuses, allowed.nothing, False)
        for leg in range(allowed.legs):
            asset = allowed.asset(leg)
            self.factors[leg] = allowed.sign(leg) * today.scales[asset] * (today.statuses[asset] != ABSENT)
        for expert in range(len(self.held)):
            self.book.drifted(self.last[expert], now, history, self.held[expert])

    def shrink(self, now: Round, quote: Quote) -> Quote:
        """Shrink each sample's covariance toward its diagonal, by a ridge worth PRIOR_ROWS rows.

        Without it, a small sample always holds some portfolio that looks free of risk.
        """
        risk = self.risk
        aversion = 0.5 + risk.square_price(now.prices) + risk.tail_price(now.prices) / (2 * risk.cvar.value)
        for leg, factor in enumerate(self.factors):
            self.allowed.region.penalties[leg] = aversion * factor**2 / quote.scales[OBJECTIVE]
        return Quote(quote.lowest, quote.highest, quote.scales, PRIOR_ROWS)

    def hold(self, proposals: Floats) -> None:
        """Propose no trade."""
        for expert in range(len(proposals)):
            copy(self.last[expert], proposals[expert])
            if len(self.held):
                copy(self.held[expert], proposals[expert])
            proposals[expert, COST] = 0.0

    def with_room(self, rows: int) -> "PortfolioExperts":
        assets, legs = self.allowed.assets, self.allowed.legs
        return self._replace(columns=new_columns(assets, rows), scratch=new_scratch(legs, rows))


@kernel
def consult(
    experts: PortfolioExperts,
    now: Round,
    samples: Samples,
    quote: Quote,
    spacing: int,
    proposals: Floats,
    multipliers: Floats,
) -> int:
    """Write the experts' proposals, for a trade that will stand for `spacing` rounds."""
    turnover_price = experts.risk.turnover.of(now.prices)
    for expert in range(len(samples.starts)):
        if expert < samples.answers.shape[1]:
            copy(samples.answers[now.t - samples.first, expert], proposals[expert])
            continue
        rows, shared = samples.of(now.t, expert)
        _guess(experts, expert, shared > 0)
        if len(rows) == 0:
            fill(multipliers[expert], 0.0)
            _starting_point(experts)
        elif len(rows) == shared and not (experts.calibrated or experts.heeds_fees):  # the last answer stands
            copy(multipliers[expert - 1], multipliers[expert])
        else:
            experts.columns.extend(samples.table, rows, shared)
            if experts.calibrated:
                _calibrate(experts, max(experts.horizons[expert], spacing), turnover_price, len(rows))
            if not _solve(experts, samples.table, rows, quote, multipliers[expert]):
                return UNSOLVED
        _propose(experts, expert, turnover_price, proposals[expert])
    return ADVISED


@kernel
def _guess(experts: PortfolioExperts, expert: int, nested: bool) -> None:
    """Start from the holdings if moving costs, or from the last expert's answer if its problem was alike."""
    allowed = experts.allowed
    if experts.heeds_fees:
        allowed.to_legs(experts.held[expert], allowed.region.kinks)
        copy(allowed.region.kinks[: allowed.legs], experts.y)
    elif expert == 0 or not (nested or experts.calibrated):
        allowed.to_legs(experts.last[expert], experts.y)
    if experts.saddle and not nested:
        experts.y[allowed.threshold] = experts.last[expert, THRESHOLD]


@kernel
def _solve(experts: PortfolioExperts, table: Floats, rows: Rows, quote: Quote, multipliers: Floats) -> bool:
    allowed, work = experts.allowed, experts.workspace
    losses = PortfolioLosses(
        table=table,
        rows=rows,
        factors=experts.factors,
        shifts=experts.shifts,
        held=allowed.region.kinks,
        unused=allowed.unused,
        threshold=allowed.threshold,
        columns=experts.columns,
        scratch=experts.scratch,
        risk=experts.risk,
        rate=experts.rate[0],
        saddle=experts.saddle,
        kinked=experts.saddle and experts.risk.cvar.is_set(),
        tolerance=TOLERANCE,
    )
    allowed.repair(experts.y, 0.0)
    problem = Lagrangian(losses, allowed.region, quote, len(rows), multipliers, work.readings)
    return minimise(problem, experts.y, work)


@kernel
def _propose(experts: PortfolioExperts, expert: int, turnover_price: float, proposal: Floats) -> None:
    experts.allowed.to_weights(experts.y, proposal)
    proposal[COST], proposal[THRESHOLD] = 0.0, experts.y[experts.allowed.threshold]
    if experts.heeds_fees:
        book, held = experts.book, experts.held[expert]
        proposal[COST] = book.fee(proposal, held) + turnover_price * book.turnover(proposal, held)


@kernel
def _calibrate(experts: PortfolioExperts, horizon: float, turnover_price: float, rows: int) -> None:
    """Move the sample's mean returns to the expected ones, so that it speaks only for the risks.

    Over a horizon of several rounds, a fee and a passing return count once, and a lasting one each time.
    """
    allowed, today = experts.allowed, experts.today
    for leg, factor in enumerate(experts.factors):
        asset = allowed.asset(leg)
        expected = today.lasting[asset] + today.passing[asset] / horizon
        experts.shifts[leg] = factor * (expected - experts.columns.sums[asset] / rows)
        allowed.region.fees[leg] = (experts.book.fees[asset] + turnover_price) / horizon


@kernel
def _starting_point(experts: PortfolioExperts) -> None:
    """Cash, or equal weights."""
    allowed, y, eligible = experts.allowed, experts.y, 0
    for asset in range(allowed.assets):
        eligible += allowed.region.upper[asset] > 0
    fill(y[: allowed.legs], 0.0)
    fill(y[: allowed.assets], experts.starts_invested / max(eligible, 1))
    y[allowed.threshold] = allowed.region.centre[allowed.threshold]
    allowed.repair(y, 0.0)


def new_experts(problem: Settings, terms: Terms, count: int) -> PortfolioExperts:
    cvar, saddle, calibrated = problem.cvar or 0.0, problem.approach.saddles, problem.approach.steers
    thresholds = (-THRESHOLD_RANGE * cvar, THRESHOLD_RANGE * cvar) if saddle else (CORNER_START * cvar,) * 2
    allowed, assets = new_allowed(terms, thresholds), len(terms.fees)
    # The classic strategies pay fees too, but were published blind to them.
    heeds_fees = bool(terms.fees.any() or problem.turnover) and problem.approach.prices
    allowed.region.fees[: allowed.legs] = heeds_fees * np.resize(terms.fees, allowed.legs)
    return PortfolioExperts(
        book=terms.book(),
        allowed=allowed,
        risk=new_risk(problem, terms.benchmark),
        today=new_context(assets),
        rate=np.array([terms.interest.fixed]),
        saddle=saddle,
        heeds_fees=heeds_fees,
        starts_invested=not problem.approach.prices or not problem.cash,
        calibrated=calibrated,
        horizons=np.resize(HORIZONS if heeds_fees else 1.0, count),
        last=np.zeros((count, assets + EXTRAS)),
        held=np.zeros((count if heeds_fees or (calibrated and problem.rebalance != 1) else 0, assets)),
        y=allowed.region.centre.copy(),
        factors=np.zeros(allowed.legs),
        shifts=np.zeros(allowed.legs),
        columns=new_columns(assets, 0),
        scratch=new_scratch(allowed.legs, 0),
        workspace=new_workspace(len(allowed.region.lower), len(problem.limits)),
    )
