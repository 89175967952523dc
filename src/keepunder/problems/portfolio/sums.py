"""Each asset's sum and sum of squares over nested samples, at the cost of the largest alone."""

from keepunder.arrays import Floats, Rows
from keepunder.jit import fill, kernel


@kernel
def add_rows(table: Floats, rows: Rows, done: int, sums: Floats, squares: Floats) -> None:
    """Bring both up to date for a sample whose first `done` rows they already hold."""
    last = len(rows) - 1
    if done == 0:
        fill(sums, 0.0)
        fill(squares, 0.0)
    for i in range(done, len(rows), 4):  # four rows at a time, to spare loads and stores
        a, b = table[rows[i]], table[rows[min(i + 1, last)]]
        c, d = table[rows[min(i + 2, last)]], table[rows[min(i + 3, last)]]
        has_b, has_c, has_d = 1.0 * (i + 1 <= last), 1.0 * (i + 2 <= last), 1.0 * (i + 3 <= last)
        for asset in range(len(sums)):
            w, x, y, z = a[asset], has_b * b[asset], has_c * c[asset], has_d * d[asset]
            sums[asset] += w + x + y + z
            squares[asset] += w * w + x * x + y * y + z * z
