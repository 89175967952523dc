"""The largest inputs that keepunder takes. Each is well above real use, and is checked before the work."""

from keepunder.errors import DataError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_FILE_BYTES = 4 * 2**30  # for a workbook, after unpacking
MAX_INPUTS = 1_000  # known, past and forecast columns of one series
MAX_ASSETS = 2_000  # or other targets that are decided together
MAX_GROUPS = 1_000
LARGEST = 1e150  # in size, of any number: its square must be a number too


def check_shape(rows: int, columns: int, origin: str) -> None:
    for count, most, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > most:
            raise DataError(f"{origin} has {count:,} {unit}, and the limit is {most:,}. Split it into parts.")


def check_bytes(count: int, origin: str) -> None:
    if count > MAX_FILE_BYTES:
        raise DataError(
            f"{origin} is larger than the limit of {MAX_FILE_BYTES:,} bytes. Split it into parts."
        )


def check_inputs(inputs: int, targets: int) -> None:
    for count, most, what in (
        (inputs, MAX_INPUTS, "known and past columns"),
        (targets, MAX_ASSETS, "targets"),
    ):
        if count > most:
            raise DataError(f"One series has {count:,} {what}, and the limit is {most:,}.")
