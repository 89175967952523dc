"""Each expert's best decision on its sample, for losses compiled from formulas."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Rows
from keepunder.engine.parts import ADVISED, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.formulas import Kernels, Program
from keepunder.jit import add_scaled, compiled, copy, fill, kernel
from keepunder.solver.continuation import minimise
from keepunder.solver.ellipsoid import enclose
from keepunder.solver.lagrangian import TOLERANCE, Lagrangian
from keepunder.solver.newton import Workspace, new_workspace
from keepunder.solver.region import Region


@compiled
class Experts(NamedTuple):
    kernels: Kernels
    kinked: bool
    pools: bool  # whether a sample's mean row can stand for it
    bounds: Floats  # of the limits
    region: Region
    start: Floats  # the proposal of an expert with no sample
    last: Floats  # expert x variable, slacks included
    columns: Floats  # scratch: the sample, term x row,
    counts: Floats  # its rows' weights,
    sums: Floats  # and the sum of its rows
    gradients: Floats
    hessians: Floats
    workspace: Workspace

    def with_room(self, rows: int) -> "Experts":
        rows = 1 if self.pools else rows
        return self._replace(columns=np.zeros((len(self.sums), rows)), counts=np.ones(rows))


def new_experts(program: Program, region: Region, bounds: Floats, start: Floats, count: int) -> Experts:
    losses, variables = 1 + len(bounds), len(start)
    return Experts(
        kernels=program.kernels,
        kinked=program.kinked,
        pools=program.pools,
        bounds=bounds,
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

    own: Experts
    given: Floats
    size: int
    kinked: bool
    tolerance: float

    def measure(self, y: Floats, blur: float, means: Floats) -> None:
        own = self.own
        own.kernels.means(
            y, self.given, own.columns, own.counts, self.size, blur, means, own.gradients, own.hessians
        )
        add_scaled(-1.0, own.bounds, means[1:])

    def add_gradient(self, y: Floats, multipliers: Floats, gradient: Floats) -> None:
        add_scaled(1.0, self.own.gradients[0], gradient)
        for limit, multiplier in enumerate(multipliers):
            if multiplier:
                add_scaled(multiplier, self.own.gradients[1 + limit], gradient)

    def add_hessian(self, working: Ints, multipliers: Floats, hessian: Floats) -> None:
        for loss in range(1 + len(multipliers)):
            if weight := multipliers[loss - 1] if loss else 1.0:
                for a, i in enumerate(working):
                    for b in range(a + 1):
                        hessian[a, b] += weight * self.own.hessians[loss, i, working[b]]

    def excess_gradient(self, limit: int, working: Ints, gradient: Floats) -> None:
        for a, i in enumerate(working):
            gradient[a] = self.own.gradients[1 + limit, i]


@kernel
def consult(
    experts: Experts,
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
        losses = FormulaLosses(
            experts, given, gather(experts, samples.table, rows, shared), experts.kinked, TOLERANCE
        )
        if not solve(losses, quote, size, multipliers[expert], experts.last[expert]):
            return UNSOLVED
        copy(experts.last[expert, : len(experts.start)], proposals[expert])
    return ADVISED


@kernel
def solve(losses: FormulaLosses, quote: Quote, rows: int, multipliers: Floats, y: Floats) -> bool:
    """Move `y` to the best decision on a sample of so many rounds, and tell whether that was proved."""
    work = losses.own.workspace
    problem = Lagrangian(losses, losses.own.region, quote, rows, multipliers, work.readings)
    return minimise(problem, y, work) or enclose(problem, y, work)


@kernel
def gather(experts: Experts, table: Floats, rows: Rows, done: int) -> int:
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
