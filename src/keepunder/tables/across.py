"""Tables with a row for each series and the dates across the header, as planners keep them."""

import numpy as np

from keepunder.tables import sizes
from keepunder.tables.column import TOTAL, Column, Spelling
from keepunder.tables.header import FEWEST_ACROSS, is_date
from keepunder.tables.table import Table, distinct_names
from keepunder.text import listed


def unpivoted(table: Table) -> Table:
    """The long table, with a `date` and a `value` for each filled cell. Any other table is left as it is."""
    across = [name for name in table.names if is_date(name)]
    if len(across) < FEWEST_ACROSS:
        across = _numbered_periods(table)
    if not across:
        return table
    sizes.check_shape(len(table) * len(across), 1, table.origin or "The table")
    dated = set(across)
    others = [name for name in table.names if name not in dated]
    totals = [name for name in others if TOTAL.fullmatch(name)]
    keys = [name for name in others if name not in totals]
    columns = [table.column(name) for name in across]
    spelling = columns[0].spelling
    # A pivot table leaves a cell empty where its log had no row, so that is what the cell becomes.
    rows, places = np.nonzero(~np.column_stack([column.empty for column in columns]))
    if not len(rows):
        return table
    values = np.column_stack([column.cells for column in columns])[rows, places]
    times = Column(np.array(across, object), spelling)
    if not times.looks_like_dates:
        times = Column(times.times(), spelling)
    long = table.only(keys).take(rows)
    made = [*map(long.column, keys), times.take(places), Column(values, spelling)]
    names = distinct_names([*keys, "date", "value"])
    notes = [
        f"read the {len(across):,} dates across the header as {names[-2]!r}, and their cells as {names[-1]!r}"
    ]
    notes += [f"skipped the totals in {listed(totals)}"] if totals else []
    named = dict(zip(names, made, strict=True))
    return long.with_columns({names[-2]: made[-2]} | named, *notes)  # first among any other dates


def _numbered_periods(table: Table) -> list[str]:
    """Names such as 2024, 202401 or a spreadsheet's 45292.

    Products have such numbers too, but in a table with a time column.
    """
    numbered = [name for name in table.names if name.isascii() and name.isdigit()]
    if len(numbered) < FEWEST_ACROSS or table.names[0] in numbered:
        return []
    times = Column(np.array(numbered, object), Spelling()).readings(serials=numbered[0][0] == "4")[0]
    gaps = np.diff(times)
    # Months differ in length, and working days are up to a long weekend apart.
    is_even = not np.isnat(times).any() and gaps.max() < 5 * gaps.min()
    return numbered if is_even and table.column(table.names[0]).is_text and not table.time_column() else []
