"""Each expert's best portfolio on its sample, given what it holds already."""

from typing import NamedTuple

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, fill, kernel
from keepunder.problems.portfolio.book import Book
from keepunder.problems.portfolio.losses import Columns, PortfolioLosses, Risk, extend
from keepunder.problems.portfolio.mandate import Mandate
from keepunder.solver.lagrangian import Lagrangian
from keepunder.solver.newton import Workspace, minimise

TURNOVER, THRESHOLD = -2, -1  # a proposal is the weights, then the expert's own turnover and CVaR threshold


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
    columns: Columns
    workspace: Workspace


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
        rows = samples.rows[b, start : start + samples.sizes[b, expert]]
        if expert == 0 or start != samples.starts[expert - 1]:
            done = 0
        if heeds_fees:
            book.holdings(experts.last[expert], now, history, experts.held)
            mandate.to_legs(experts.held, region.kinks)
            copy(region.kinks[:-1], y)
        elif done == 0:  # else the sample holds the last one, whose answer is the better guess
            mandate.to_legs(experts.last[expert], y)
        if len(rows) == 0:
            fill(multipliers[expert], 0.0)
            _starting_point(experts)
        elif len(rows) > done or experts.calibrated or heeds_fees:
            mandate.repair(y)
            extend(experts.columns, samples.table, rows, done)
            if experts.calibrated:
                _calibrate(experts, now.context, experts.horizons[expert], len(rows))
            kinked = experts.saddle and experts.risk.cvar_at >= 0
            losses = PortfolioLosses(
                samples.table,
                rows,
                mandate.factors,
                region.kinks,
                experts.columns,
                experts.risk,
                book.rate,
                experts.saddle,
                kinked,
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
        columns.shifts[leg] = factor * (expected - columns.totals[0, asset] / rows)
        mandate.region.fees[leg] = experts.book.fee / horizon


@kernel
def _starting_point(experts: Experts) -> None:
    fill(experts.y[:-1], 0.0)
    experts.y[-1] = experts.mandate.region.centre[-1]
    if experts.starts_invested:
        experts.mandate.equal_weights(experts.y, 1.0)
