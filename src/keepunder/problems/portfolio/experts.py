"""Each expert's best portfolio on its sample, given what it holds already."""

from typing import NamedTuple

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import clip, compiled, copy, fill, kernel, total
from keepunder.problems.portfolio.book import Book
from keepunder.problems.portfolio.losses import Columns, PortfolioLosses, Risk, extend
from keepunder.solver.lagrangian import Lagrangian
from keepunder.solver.newton import Workspace, minimise
from keepunder.solver.region import Region

TURNOVER, THRESHOLD = -2, -1  # a proposal is the weights, then the expert's own turnover and CVaR threshold


@compiled
class Mandate(NamedTuple):
    """Which portfolios are allowed. It moves between weights and the solver's legs."""

    region: Region  # over the legs, the unused budget and the threshold
    factors: Floats  # for each leg: its sign times its asset's scale
    assets: int
    leverage: float
    max_weight: float
    has_cash: bool

    def open(self, scales: Floats) -> None:
        """Start a round in which the assets of scale zero cannot be traded."""
        upper = self.region.upper
        for leg in range(len(self.factors)):
            self.factors[leg] = scales[leg] if leg < self.assets else -scales[leg - self.assets]
            upper[leg] = self.max_weight if self.factors[leg] else 0.0
        upper[-2] = 2 * self.leverage if self.has_cash else max(self.leverage - total(upper[:-2]), 0.0)

    def to_legs(self, weights: Floats, y: Floats) -> None:
        for leg in range(len(self.factors)):
            y[leg] = max(weights[leg] if leg < self.assets else -weights[leg - self.assets], 0.0)

    def to_weights(self, y: Floats, weights: Floats) -> None:
        for asset in range(self.assets):
            weights[asset] = y[asset] - (y[self.assets + asset] if len(self.factors) > self.assets else 0.0)

    def repair(self, y: Floats) -> None:
        """Bring the legs into the region, changing little."""
        upper, legs = self.region.upper, y[:-2]
        for leg in range(len(legs)):
            legs[leg] = min(legs[leg], upper[leg])
        unused = self.leverage - total(legs)
        y[-2] = clip(unused, 0.0, upper[-2]) if unused > 1e-12 else 0.0
        if unused < -1e-14:
            for leg in range(len(legs)):
                legs[leg] *= self.leverage / (self.leverage - unused)
        elif unused - y[-2] > 1e-12:  # no cash is allowed, so the rest goes where there is room
            filled = (unused - y[-2]) / (total(upper[:-2]) - total(legs))
            for leg in range(len(legs)):
                legs[leg] += filled * (upper[leg] - legs[leg])

    def equal_weights(self, y: Floats) -> None:
        tradable = 0
        for asset in range(self.assets):
            tradable += self.factors[asset] != 0
        fill(y[:-2], 0.0)
        fill(y[: self.assets], min(self.leverage, 1.0) / max(tradable, 1))
        self.repair(y)


@compiled
class Experts(NamedTuple):
    book: Book
    mandate: Mandate
    risk: Risk
    saddle: bool  # whether each sets its own multipliers and threshold
    starts_invested: bool  # with no sample, in equal weights and not in cash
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
    b, done, pays_fees = now.t - samples.first, 0, region.fees[0] > 0
    for expert, start in enumerate(samples.starts):
        rows = samples.rows[b, start : start + samples.sizes[b, expert]]
        if expert == 0 or start != samples.starts[expert - 1]:
            done = 0
        if pays_fees:
            book.holdings(experts.last[expert], now, history, experts.held)
            mandate.to_legs(experts.held, region.kinks)
            copy(region.kinks[:-1], y)
        elif done == 0:  # else the sample holds the last one, whose answer is the better guess
            mandate.to_legs(experts.last[expert], y)
        if len(rows) == 0:
            fill(multipliers[expert], 0.0)
            _starting_point(experts)
        elif len(rows) > done or pays_fees:
            mandate.repair(y)
            extend(experts.columns, samples.table, rows, done)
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
        proposals[expert, TURNOVER] = book.turnover(proposals[expert], experts.held) if pays_fees else 0.0
        proposals[expert, THRESHOLD] = y[-1]
    return ADVISED


@kernel
def _starting_point(experts: Experts) -> None:
    fill(experts.y[:-1], 0.0)
    experts.y[-1] = experts.mandate.region.centre[-1]
    if experts.starts_invested:
        experts.mandate.equal_weights(experts.y)
