"""The normal equations of an online ridge regression, with the adaptive penalty of Grandvalet (1998).

A learner keeps the weighted Gram matrix G of its regressors and its target, and solves

    (G + diag(penalty / (1 + penalty x weight^2 / noise))) weights = the target's row of G

afresh every so often, with each weight as it was last found. So a strong effect is hardly shrunk, and a
doubtful one is shrunk hard. Unlike recursive least squares, this cannot wind up on a constant regressor.

A Gram matrix is a lower triangle with the target last. Its rows are padded to whole vectors, and what lies
above the diagonal means nothing.
"""

from keepunder.arrays import Floats
from keepunder.jit import kernel
from keepunder.jit.vectors import DOUBLES, aligned_zeros, load, padded, store

LARGEST_EFFECT = 2.0  # a larger weight sheds no more of its penalty, or a chance fit could free itself
JITTER = 1e-10  # of a regressor's own square: it keeps twins apart once both have shed their penalties
LEAST_PIVOT = 1e-30  # for a regressor that has always been zero


@kernel
def add_outer(weight: float, row: Floats, count: int, gram: Floats) -> None:
    """Add the weighted outer product of the row's first `count` entries. It is padded like the matrix's."""
    for start in range(0, count, DOUBLES):
        part = load(row, start) * weight
        for i in range(start, count):
            store(gram[i], start, load(gram[i], start) + part * row[i])


@kernel
def fade(gram: Floats, kept: float) -> None:
    for start in range(0, len(gram), DOUBLES):
        for i in range(start, len(gram)):
            store(gram[i], start, load(gram[i], start) * kept)


@kernel
def refit(gram: Floats, penalties: Floats, noise: float, weights: Floats, factor: Floats) -> None:
    """Solve for the weights by Gaussian elimination, from the last to the first. `factor` is scratch."""
    count = len(weights)
    for start in range(0, count, DOUBLES):
        for i in range(start, count):
            store(factor[i], start, load(gram[i], start))
    for i in range(count):
        effect = penalties[i] * min(weights[i] ** 2, LARGEST_EFFECT**2)
        factor[i, i] += penalties[i] * noise / (noise + effect + 1e-300) + JITTER * gram[i, i]
        weights[i] = gram[count, i]
    for k in range(count - 1, -1, -1):
        row = factor[k]
        inverse = 1 / (max(row[k], JITTER * gram[k, k]) + LEAST_PIVOT)
        add_outer(-inverse, row, k, factor)
        row[k], share = inverse, weights[k] * inverse
        for i in range(k):
            weights[i] -= share * row[i]
    for k in range(count):
        weight = weights[k] = weights[k] * factor[k, k]
        for i in range(k + 1, count):
            weights[i] -= weight * factor[i, k]


def new_gram(regressors: int, *bank: int) -> Floats:
    """One matrix, or a bank of them."""
    return aligned_zeros((*bank, regressors + 1, padded(regressors + 1, DOUBLES)))
