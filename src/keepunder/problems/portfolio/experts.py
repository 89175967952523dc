"""Each expert's best portfolio on its sample, given what it holds already."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, fill, kernel
from keepunder.problems.portfolio import PRESETS, Portfolio
from keepunder.problems.portfolio.book import Book
from keepunder.problems.portfolio.columns import Columns, new_columns
from keepunder.problems.portfolio.losses import PortfolioLosses, Risk, Scratch, new_scratch
from keepunder.problems.portfolio.mandate import Mandate, new_mandate
from keepunder.solver.lagrangian import Lagrangian
from keepunder.solver.newton import Workspace, minimise, new_workspace

TURNOVER, THRESHOLD = -2, -1  # a proposal is the weights, then the expert's own turnover and CVaR threshold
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
    book, mandate, y, region = experts.book, experts.mandate, experts.y, experts.mandate.region
    b, done, heeds_fees = now.t - samples.first, 0, experts.heeds_fees
    for expert, start in enumerate(samples.starts):
        if expert < samples.answers.shape[1]:
            copy(samples.answers[b, expert], proposals[expert])
            continue
        rows = samples.rows[b, start : start + samples.sizes[b, expert]]
        if expert == 0 or start != samples.starts[expert - 1]:
            done = 0
        if heeds_fees:
            book.holdings(experts.last[expert], now, history, experts.held)
            mandate.to_legs(experts.held, region.kinks)
            copy(region.kinks[:-1], y)
        elif done == 0 and (
            expert == 0 or not experts.calibrated
        ):  # else the last answer is the better guess
            mandate.to_legs(experts.last[expert], y)
        if len(rows) == 0:
            fill(multipliers[expert], 0.0)
            _starting_point(experts)
        elif len(rows) > done or experts.calibrated or heeds_fees:
            mandate.repair(y)
            experts.columns.extend(samples.table, rows, done)
            if experts.calibrated:
                _calibrate(experts, now.context, experts.horizons[expert], len(rows))
            kinked = experts.saddle and experts.risk.cvar_at >= 0
            losses = PortfolioLosses(
                samples.table,
                rows,
                mandate.factors,
                experts.shifts,
                region.kinks,
                experts.columns,
                experts.scratch,
                experts.risk,
                book.rate,
                experts.saddle,
                kinked,
                TOLERANCE,
            )
            work = experts.workspace
            problem = Lagrangian(
                losses,
                region,
                quote,
                len(rows),
                multipliers[expert],
                work.means,
                work.exact_means,
                work.normal,
            )
            if not minimise(problem, y, work):
                return UNSOLVED
        else:
            copy(multipliers[expert - 1], multipliers[expert])
        done = len(rows)
        mandate.to_weights(y, proposals[expert])
        proposals[expert, TURNOVER] = book.turnover(proposals[expert], experts.held) if heeds_fees else 0.0
        proposals[expert, THRESHOLD] = y[-1]
    return ADVISED


@kernel
def _calibrate(experts: Experts, context: Floats, horizon: float, rows: int) -> None:
    """Move the sample's mean returns to the outlook's, so that it speaks only for the risks.

    Over a horizon of several rounds, a fee and a passing signal count once, and the premium each time.
    """
    mandate, columns = experts.mandate, experts.columns
    for leg, factor in enumerate(mandate.factors):
        asset = leg % mandate.assets
        expected = context[-1] + context[mandate.assets + asset] / horizon
        experts.shifts[leg] = factor * (expected - columns.totals[0, asset] / rows)
        mandate.region.fees[leg] = experts.book.fee / horizon


@kernel
def _starting_point(experts: Experts) -> None:
    fill(experts.y[:-1], 0.0)
    experts.y[-1] = experts.mandate.region.centre[-1]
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
