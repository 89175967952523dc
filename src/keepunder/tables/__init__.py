"""Users' tables, in and out.

    text or a workbook -> delimited | workbook -> header -> outline -> Table
    parquet, or data in memory -> frames -> Table
    dates across the header -> across -> a long Table
    Table -> Column -> numerals | dates
    a log of sales -> periods -> a Table with a row for each period

A reader only finds the cells. What a column's cells mean is worked out when somebody asks for it.
"""

from keepunder.tables.reading import as_table, read_table
from keepunder.tables.table import Table
from keepunder.tables.writing import check_output, write_table

__all__ = ["Table", "as_table", "check_output", "read_table", "write_table"]
