"""Pick the few inputs that matter out of many, by forward selection (orthogonal matching pursuit)."""

import numpy as np

from keepunder.arrays import Floats


def relevant(candidates: Floats, given: Floats, target: Floats, most: int) -> list[int]:
    """The candidates that tell of the target beyond what the given columns do, the strongest first.

    A candidate may tell of the target's mean by its value or by its size, or of the errors' size. It must
    do so far more clearly than the luckiest of as many useless ones would.
    """
    rounds, count = candidates.shape
    basis = np.linalg.qr(np.column_stack([np.ones(rounds), given]))[0]
    shapes = np.column_stack([candidates, np.abs(candidates), target])
    shapes -= basis @ (basis.T @ shapes)
    centred = candidates - candidates.mean(axis=0)
    chosen: list[int] = []
    threshold, freedom = 2 * np.log(3 * count + 1) + 8, rounds - basis.shape[1]
    while len(chosen) < min(most, freedom):
        errors = shapes[:, -1]
        sizes = np.abs(errors) - np.abs(errors).mean()
        evidence = np.r_[_evidence(shapes[:, :-1], errors), _evidence(centred, sizes)].reshape(3, count)
        evidence[:, chosen] = 0
        if not evidence.max(initial=0) > threshold:
            break
        chosen.append(int(evidence.max(axis=0).argmax()))
        for place in (chosen[-1], count + chosen[-1]):
            direction = shapes[:, place] / (np.linalg.norm(shapes[:, place]) + 1e-6)
            shapes -= np.outer(direction, direction @ shapes)
    return chosen


def _evidence(columns: Floats, errors: Floats) -> Floats:
    """Each column's squared t statistic."""
    return (errors @ columns) ** 2 / (
        (np.einsum("ij,ij->j", columns, columns) + 1e-6) * (errors.var() + 1e-12)
    )
