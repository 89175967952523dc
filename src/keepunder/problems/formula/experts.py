"""Each expert's best decision on its sample, for losses compiled from formulas."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Rows
from keepunder.engine.parts import ADVISED, FIRST_LIMIT, OBJECTIVE, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.formulas import Kernels, Program
from keepunder.jit import add_scaled, compiled, copy, fill, kernel
from keepunder.solver.continuation import SMOOTHING, minimise_from
from keepunder.solver.ellipsoid import enclose
from keepunder.solver.lagrangian import TOLERANCE, Lagrangian
from keepunder.solver.newton import Workspace, new_workspace
from keepunder.solver.region import Region

# The best decision on n rows is itself about noise / n from the true best, so solving more exactly gains
# nothing (Bottou and Bousquet, 2008). The default method leaves kinks smoothed as far as that allows, which
# is several times faster, and steadier, as in smoothed quantile regression.
SAMPLING_ERROR = 0.5  # over n: the gap that is allowed, as a share of the noise
LOOSEST = 0.01  # a sample of a few rows is cheap to solve, and may be all that there is to know
BANDWIDTH = 0.1  # over the root of n: the first smoothing. What it hides goes with its square.


@compiled
class FormulaExperts(NamedTuple):
    kernels: Kernels
    kinked: bool
    pools: bool  # whether a sample's mean row can stand for it
    bounds: Floats  # of the limits
    noise: Floats  # for each loss: its mean change from one outcome to the next, at the same decision
    snug: Flags  # one: whether the box, by which kinks are smoothed, is about the size of the decisions
    region: Region
    start: Floats  # the proposal of an expert with no sample
    last: Floats  # expert x variable, slacks included
    columns: Floats  # scratch: the sample, term x row,
    counts: Floats  # its rows' weights,
    sums: Floats  # and the sum of its rows
    gradients: Floats
    hessians: Floats
    workspace: Workspace

    def accuracy(self, rounds: int, quote: Quote) -> tuple[float, float]:
        """The first smoothing and the tolerance, for a sample of that many rounds.

        They are the exact ones until the rules, which measure the noise, say that the box is snug.
        """
        if not self.snug[0]:
            return SMOOTHING, TOLERANCE
        noise, span = 0.0, 0.0  # of the priced loss. Outliers inflate the one, and a roomy box the other.
        for loss, scale in enumerate(quote.scales):
            price = 1.0 if loss == OBJECTIVE else quote.highest[loss - FIRST_LIMIT]
            noise, span = noise + price * min(self.noise[loss], scale), span + price * scale
        tolerance = min(SAMPLING_ERROR / rounds, LOOSEST) * noise / span
        return BANDWIDTH / np.sqrt(rounds), max(tolerance, TOLERANCE)

    def with_room(self, rows: int) -> "FormulaExperts":
        rows = 1 if self.pools else rows
        return self._replace(columns=np.zeros((len(self.sums), rows)), counts=np.ones(rows))


def new_experts(
    program: Program, region: Region, bounds: Floats, start: Floats, count: int
) -> FormulaExperts:
    losses, variables = 1 + len(bounds), len(start)
    return FormulaExperts(
        kernels=program.kernels,
        kinked=program.kinked,
        pools=program.pools,
        bounds=bounds,
        noise=np.zeros(losses),
        snug=np.zeros(1, bool),
        region=region,
        start=start,
        last=np.tile((region.lower + region.upper) / 2, (count, 1)),
        columns=np.zeros((program.width, 1)),
        counts=np.ones(1),
        sums=np.zeros(program.width),
        gradients=np.zeros((losses, variables)),
        hessians=np.zeros((losses, variables, variables)),
        workspace=new_workspace(len(region.lower), len(bounds)),
    )


@compiled
class FormulaLosses(NamedTuple):
    """The losses on the sample that is laid out in the experts' scratch."""

    own: FormulaExperts
    given: Floats
    size: int
    kinked: bool
    tolerance: float

    def measure(self, y: Floats, smoothing: float, means: Floats) -> None:
        own = self.own
        own.kernels.means(
            y, self.given, own.columns, own.counts, self.size, smoothing, means, own.gradients, own.hessians
        )
        add_scaled(-1.0, own.bounds, means[FIRST_LIMIT:])

    def add_gradient(self, y: Floats, multipliers: Floats, gradient: Floats) -> None:
        add_scaled(1.0, self.own.gradients[OBJECTIVE], gradient)
        for limit, multiplier in enumerate(multipliers):
            if multiplier:
                add_scaled(multiplier, self.own.gradients[FIRST_LIMIT + limit], gradient)

    def add_hessian(self, working: Ints, multipliers: Floats, hessian: Floats) -> None:
        for loss in range(1 + len(multipliers)):
            if weight := multipliers[loss - 1] if loss else 1.0:
                for a, i in enumerate(working):
                    for b in range(a + 1):
                        hessian[a, b] += weight * self.own.hessians[loss, i, working[b]]

    def excess_gradient(self, limit: int, working: Ints, gradient: Floats) -> None:
        for a, i in enumerate(working):
            gradient[a] = self.own.gradients[FIRST_LIMIT + limit, i]


@kernel
def consult(
    experts: FormulaExperts,
    given: Floats,
    samples: Samples,
    t: int,
    quote: Quote,
    proposals: Floats,
    multipliers: Floats,
) -> int:
    """Write each expert's decision into the head of its proposal."""
    for expert, size in enumerate(samples.sizes[t - samples.first]):
        if size == 0:
            copy(experts.start, proposals[expert])
            fill(multipliers[expert], 0.0)
            continue
        rows, shared = samples.of(t, expert)
        smoothing, tolerance = experts.accuracy(size, quote)
        losses = FormulaLosses(
            experts, given, gather(experts, samples.table, rows, shared), experts.kinked, tolerance
        )
        if not solve(smoothing, losses, quote, size, multipliers[expert], experts.last[expert]):
            return UNSOLVED
        copy(experts.last[expert, : len(experts.start)], proposals[expert])
    return ADVISED


@kernel
def solve(
    smoothing: float, losses: FormulaLosses, quote: Quote, rows: int, multipliers: Floats, y: Floats
) -> bool:
    """Move `y` to the best decision on a sample of so many rounds, and tell whether that was proved."""
    work = losses.own.workspace
    problem = Lagrangian(losses, losses.own.region, quote, rows, multipliers, work.readings)
    return minimise_from(smoothing, problem, y, work) or enclose(problem, y, work)


@kernel
def gather(experts: FormulaExperts, table: Floats, rows: Rows, done: int) -> int:
    """Lay out a sample whose first `done` rows are the last one, and return the number of its columns."""
    new = rows[done:]
    for term in range(table.shape[1]):
        source = table[:, term]
        if experts.pools:
            total = experts.sums[term] if done else 0.0
            for row in new:
                total += source[np.uint32(row)]
            experts.sums[term], experts.columns[term, 0] = total, total / len(rows)
        else:
            target = experts.columns[term, done:]
            for i in range(len(new)):
                target[i] = source[np.uint32(new[i])]
    size = 1 if experts.pools else len(rows)
    fill(experts.counts[:size], 1 / size)
    return size
