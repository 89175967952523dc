"""Small dense linear algebra for kernels. At these sizes plain loops match BLAS, and start no threads."""

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import add_scaled, dot, kernel


@kernel
def solve_in_place(matrix: Floats, vector: Floats) -> None:
    """Solve a positive definite system by Cholesky's method, overwriting its lower triangle."""
    for i in range(len(vector)):
        row = matrix[i]
        for j in range(i):
            row[j] = (row[j] - dot(row[:j], matrix[j])) * matrix[j, j]
        pivot = max(row[i] - dot(row[:i], row), 1e-14 * row[i])  # rounding can leave it at zero
        row[i] = 1 / np.sqrt(pivot)
        vector[i] = (vector[i] - dot(row[:i], vector)) * row[i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] *= matrix[i, i]
        add_scaled(-vector[i], matrix[i, :i], vector)
