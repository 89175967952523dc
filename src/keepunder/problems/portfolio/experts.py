"""Each expert's best portfolio on its sample, given what it holds already."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Rows
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, fill, kernel
from keepunder.problems.portfolio import PRESETS, Portfolio
from keepunder.problems.portfolio.book import Book
from keepunder.problems.portfolio.columns import Columns, new_columns
from keepunder.problems.portfolio.losses import PortfolioLosses, Risk, Scratch, new_scratch
from keepunder.problems.portfolio.mandate import THRESHOLD, Mandate, new_mandate
from keepunder.solver.continuation import minimise
from keepunder.solver.lagrangian import Lagrangian
from keepunder.solver.newton import Workspace, new_workspace

TURNOVER = -2  # a proposal is the weights, then the expert's own turnover, then its CVaR threshold
TOLERANCE = 2e-5  # of a typical move: a few thousandths of a basis point a day
HORIZONS = (1.0, 8.0, 2.0, 16.0, 4.0)  # dealt out to the experts when there is a fee
CORNER = (0.5, 0.9)  # the default method rounds off CVaR's corner between these shares of the limit


@compiled
class Experts(NamedTuple):
    book: Book
    mandate: Mandate
    risk: Risk
    saddle: bool  # whether each sets its own multipliers and threshold
    heeds_fees: bool
    starts_invested: bool  # with no sample, in equal weights and not in cash
    calibrated: bool  # whether they take their expected returns from the outlook
    horizons: Floats  # for each, the rounds over which a trade may pay for its fee
    last: Floats  # expert x variable: the proposals of the round before
    held: Floats  # scratch: weights,
    y: Floats  # and the solver's variables
    shifts: Floats  # for each leg
    columns: Columns
    scratch: Scratch
    workspace: Workspace

    def with_room(self, rows: int) -> "Experts":
        assets, legs = self.mandate.assets, len(self.mandate.factors)
        return self._replace(columns=new_columns(assets, rows), scratch=new_scratch(legs, rows))


@kernel
def consult(
    experts: Experts,
    now: Round,
    history: History,
    samples: Samples,
    quote: Quote,
    proposals: Floats,
    multipliers: Floats,
) -> int:
    """Write the proposals of the experts that have samples."""
    for expert in range(len(samples.starts)):
        if expert < samples.answers.shape[1]:
            copy(samples.answers[now.t - samples.first, expert], proposals[expert])
            continue
        rows, shared = samples.of(now.t, expert)
        _guess(experts, expert, now, history, shared > 0)
        if len(rows) == 0:
            fill(multipliers[expert], 0.0)
            _starting_point(experts)
        elif len(rows) == shared and not (experts.calibrated or experts.heeds_fees):  # the last answer stands
            copy(multipliers[expert - 1], multipliers[expert])
        else:
            experts.columns.extend(samples.table, rows, shared)
            if experts.calibrated:
                _calibrate(experts, now.context, experts.horizons[expert], len(rows))
            if not _solve(experts, samples.table, rows, quote, multipliers[expert]):
                return UNSOLVED
        _propose(experts, proposals[expert])
    return ADVISED


@kernel
def _guess(experts: Experts, expert: int, now: Round, history: History, nested: bool) -> None:
    """Start from the holdings if moving costs, or from the last expert's answer if its problem was alike."""
    mandate = experts.mandate
    if experts.heeds_fees:
        experts.book.holdings(experts.last[expert], now, history, experts.held)
        mandate.to_legs(experts.held, mandate.region.kinks)
        copy(mandate.region.kinks[:THRESHOLD], experts.y)
    elif expert == 0 or not (nested or experts.calibrated):
        mandate.to_legs(experts.last[expert], experts.y)


@kernel
def _solve(experts: Experts, table: Floats, rows: Rows, quote: Quote, multipliers: Floats) -> bool:
    mandate, work = experts.mandate, experts.workspace
    losses = PortfolioLosses(
        table=table,
        rows=rows,
        factors=mandate.factors,
        shifts=experts.shifts,
        held=mandate.region.kinks,
        columns=experts.columns,
        scratch=experts.scratch,
        risk=experts.risk,
        rate=experts.book.rate,
        saddle=experts.saddle,
        kinked=experts.saddle and experts.risk.cvar_at >= 0,
        tolerance=TOLERANCE,
    )
    mandate.repair(experts.y)
    problem = Lagrangian(losses, mandate.region, quote, len(rows), multipliers, work.readings)
    return minimise(problem, experts.y, work)


@kernel
def _propose(experts: Experts, proposal: Floats) -> None:
    experts.mandate.to_weights(experts.y, proposal)
    proposal[TURNOVER] = experts.book.turnover(proposal, experts.held) if experts.heeds_fees else 0.0
    proposal[THRESHOLD] = experts.y[THRESHOLD]


@kernel
def _calibrate(experts: Experts, context: Floats, horizon: float, rows: int) -> None:
    """Move the sample's mean returns to the outlook's, so that it speaks only for the risks.

    Over a horizon of several rounds, a fee and a passing signal count once, and the premium each time.
    """
    mandate, columns = experts.mandate, experts.columns
    signals, premium = context[mandate.assets :], context[-1]
    for leg, factor in enumerate(mandate.factors):
        asset = leg % mandate.assets
        expected = premium + signals[asset] / horizon
        experts.shifts[leg] = factor * (expected - columns.totals[0, asset] / rows)
        mandate.region.fees[leg] = experts.book.fee / horizon


@kernel
def _starting_point(experts: Experts) -> None:
    fill(experts.y[:THRESHOLD], 0.0)
    experts.y[THRESHOLD] = experts.mandate.region.centre[THRESHOLD]
    if experts.starts_invested:
        experts.mandate.equal_weights(experts.y, 1.0)


def new_experts(problem: Portfolio, assets: int, sampled: int) -> Experts:
    cvar, saddle, calibrated = problem.cvar or 0.0, problem.method == "mha", problem.method == "auto"
    mandate = new_mandate(problem, assets, (-5 * cvar, 5 * cvar) if saddle else (CORNER[0] * cvar,) * 2)
    risk = Risk(
        cvar_at=0 if cvar else -1,
        cvar=cvar,
        tail=problem.tail,
        rounding=0.0 if saddle else (CORNER[1] - CORNER[0]) * cvar,
        volatility_at=len(problem.limits) - 1 if problem.volatility else -1,
        volatility=problem.volatility or 0.0,
    )
    return Experts(
        book=Book(assets, problem.fee, problem.rate),
        mandate=mandate,
        risk=risk,
        saddle=saddle,
        heeds_fees=problem.heeds_fees,
        starts_invested=problem.method in PRESETS or not problem.cash,
        calibrated=calibrated,
        horizons=np.resize(HORIZONS if problem.fee else 1.0, sampled),
        last=np.zeros((sampled + len(problem.plain_experts), assets + 2)),
        held=np.zeros(assets),
        y=mandate.region.centre.copy(),
        shifts=np.zeros(len(mandate.factors)),
        columns=new_columns(assets, 0),
        scratch=new_scratch(len(mandate.factors), 0),
        workspace=new_workspace(len(mandate.region.lower), len(problem.limits)),
    )
