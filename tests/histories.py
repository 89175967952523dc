"""Fills one series' history by hand, for tests of learners and matchers."""

import numpy as np

from keepunder.engine import cells


def deliver(history, values):
    """Every row's values, each as soon as its round has been decided."""
    rows, order = np.arange(len(values)), cells.cells_with_room(cells.no_cells(), len(history.times), 1)
    cells.deliver(history, order, rows, values, rows + 1)
    cells.open_cells(history, order, min(len(values) + 1, len(history.times) - 1))
