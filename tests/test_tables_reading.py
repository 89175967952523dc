"""Files and frames as users have them. Expected values are literals, or come from pandas and Python."""

import io
import pickle
import sys
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from numpy import nan
from numpy.testing import assert_array_equal

from keepunder.errors import DataError, SettingError
from keepunder.tables import as_table, read_table, sizes

EXAMPLES = Path(__file__).parents[1] / "examples"
DAYS = np.array(["2024-01-30", "2024-01-31", "2024-02-01"], "datetime64[us]")
SALES = [1234.5, -0.25, 7.0]
PLAIN = "date,sales\n2024-01-30,1234.5\n2024-01-31,-0.25\n2024-02-01,7\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "sales.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for at, row in enumerate(rows):
                    sheet.write_row(at, 0, row)
                    if "#DIV/0!" in row:
                        sheet.write_formula(at, row.index("#DIV/0!"), "=1/0", None, "#DIV/0!")
        return path

    return workbook


def column(*cells, name="x"):
    return f"id;{name}\n" + "".join(f"r{at};{cell}\n" for at, cell in enumerate(cells))


def assert_is_the_sales_table(table):
    table = table.in_time_order(table.time_column())
    assert len(table.names) == 2
    assert_array_equal(table.times(table.time_column()), DAYS)
    assert table.numbers("sales").tolist() == SALES


LAYOUTS = {
    "plain": PLAIN,
    "no final newline": PLAIN.strip(),
    "windows": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": PLAIN.replace("\n", "\r"),
    "utf-16 tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "cp1252": ("Umsätze für März\n" + PLAIN).encode("cp1252"),
    "typographic minus": PLAIN.replace(",-", ",\u2212"),
    "pipes": PLAIN.replace(",", " | "),
    "german": "sep=;\nDatum;SALES \n30.01.2024;1.234,5\n31.01.2024;-0,25\n01.02.2024;7\n",
    "quoted commas": 'date,sales\n30/1/24,"1234,5"\n31/1/24,"-0,25"\n1/2/24,7\n',
    "accounts": 'date,sales\n"Jan 30, 2024","$1,234.50"\n"Jan 31, 2024",($0.25)\n"Feb 1, 2024",$7.00\n',
    "titles": "Sales report, north\nExported,2024-03-01\n\n" + PLAIN,
    "padded title": "Sales,\n,\n" + PLAIN + ",\n,\n",
    "comments": "# made by a script\n" + PLAIN.replace("2024-02", "# next month\n2024-02"),
    "notes": PLAIN + "\nSource: tills, web shop, and so on\nRows:,3\n",
    "units": PLAIN.replace("sales\n", "sales\n,(EUR)\n"),
    "dashes for units": PLAIN.replace("sales\n", "sales\n,-\n"),
    "empty rows": PLAIN.replace("\n", "\n\n"),
    "empty columns": "".join(f",{line.replace(',', ',,')},\n" for line in PLAIN.split()),
    "trailing separator": "date,sales\n" + "".join(line + ",\n" for line in PLAIN.split()[1:]),
    "joined exports": PLAIN.replace("2024-02", "date,sales\n2024-02"),
    "row index": pd.read_csv(io.StringIO(PLAIN)).to_csv(),
    "unnamed dates": PLAIN.replace("date", ""),
    "newest first": "date,sales\n" + "\n".join(PLAIN.split()[:0:-1]),
    "shuffled": "date,sales\n2024-01-31,-0.25\n2024-02-01,7\n2024-01-30,1234.5\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(read, layout):
    assert_is_the_sales_table(read(LAYOUTS[layout]))


@pytest.mark.parametrize("name", ["prices.csv", "demand.csv", "weather.csv"])
def test_examples_read_as_pandas_reads_them(name):
    table = read_table(EXAMPLES / name)
    frame = pd.read_csv(EXAMPLES / name, parse_dates=["date"], float_precision="round_trip")
    assert table.names == list(frame)
    assert_array_equal(table.times(table.time_column()), frame.pop("date"))
    assert_array_equal(np.column_stack([table.numbers(name) for name in frame]), frame)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
    table = read_table("-")
    assert_is_the_sales_table(table)
    assert table.where(0) == "line 2 of standard input"


@pytest.mark.parametrize("spell", [repr, lambda x: repr(x).replace(".", ","), lambda x: f"€{x!r}"])
def test_floats_are_read_exactly(read, spell):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000)).tolist()
    assert read(column(*map(spell, values))).numbers("x").tolist() == values


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(("digits", "exponent"), [(4, ""), (15, ""), (16, ""), (17, ""), (4, "E-40")])
def test_floats_on_either_side_of_the_quick_parsers_reach_are_read_exactly(read, digits, exponent, mark):
    rng = np.random.default_rng(0)
    wholes = map(str, rng.integers(10 ** (digits - 1), 10**digits, 2000))
    words = [f"{whole[: 1 + i % 3]}.{whole[1 + i % 3 :]}{exponent}" for i, whole in enumerate(wholes)]
    table = read(column(*words).replace(".", mark), decimal=mark)
    assert table.numbers("x").tolist() == list(map(float, words))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12%", "0.7 %", "-1.1%"], [0.12, 0.007, -0.011]),
        (["1\u00a0234,5 €", "3,25 €"], [1234.5, 3.25]),
        (["1'234.5", "12,34,567", "5-"], [1234.5, 1234567, -5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1.234"] * 200 + ["2,5"], [1234] * 200 + [2.5]),
        (["1", "", "NA", "n/a", "#N/A", "null", "-", "NaN"], [1] + [nan] * 7),
        (["TRUE", "false", ""], [1, 0, nan]),
        (["yes", "No"], [1, 0]),
    ],
)
def test_numbers(read, cells, expected):
    table = read(column(*cells))
    assert table.is_numeric("x")
    assert_array_equal(table.numbers("x"), expected)


@pytest.mark.parametrize("cell", ["inf", "1e999", "12O", "1..2", "#DIV/0!", "1,5", "1-2", "about 3", "n"])
@pytest.mark.parametrize("row", [0, 2, 4])
def test_a_bad_cell_is_named_and_never_makes_a_category(read, cell, row):
    cells = ["1.5"] * 5
    cells[row] = cell
    table = read(column(*cells))
    assert table.is_numeric("x")
    with pytest.raises(DataError, match=f"line {row + 2} of sales.csv, column 'x'"):
        table.numbers("x")


def test_a_bad_cell_deep_in_a_large_file(read):
    table = read("id,x\n" + "7,0.5\n" * 300_000 + "007,oops\n")
    assert table.texts("id")[[0, -1]].tolist() == ["7", "007"]
    with pytest.raises(DataError, match=r"line 300002 .*'oops'"):
        table.numbers("x")


def test_nan_text_can_be_refused(read):
    with pytest.raises(DataError, match=r"line 3 .*leave the cell empty"):
        read(column(1.5, "nan", 2)).numbers("x", refuse_nan_text=True)
    assert_array_equal(as_table([1.5, nan]).numbers("x", refuse_nan_text=True), [1.5, nan])


def test_an_ambiguous_mark_needs_the_option(read):
    text = column("1.234", "987")
    with pytest.raises(DataError, match=r"line 2 .*'1\.234'.*--decimal"):
        read(text).numbers("x")
    assert read(text, decimal=",").numbers("x").tolist() == [1234, 987]
    assert read(text, decimal=".").numbers("x").tolist() == [1.234, 987]
    assert read("x;y\n1.234;0,5\n").numbers("x").tolist() == [1234]


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%y %H:%M"],
        *["%y-%m-%d %H:%M", "%d-%b-%Y %H:%M:%S.%f", "%A, %B %d, %Y %H:%M", "%Y%m%d%H%M", "%Y%m%dT%H%M%S"],
        *["%Y-%m-%d %H:%M:%S+05:30", "%Y-%m-%d %H:%M CET"],
    ],
)
def test_time_spellings(read, spelling):
    times = pd.date_range("2023-12-20", periods=300, freq="450min")
    table = read(column(*times.strftime(spelling), name="time"))
    assert_array_equal(table.times(table.time_column()), times)


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("x", "1749-01", "1749-01-01"),
        ("x", "Mar-24", "2024-03-01"),
        ("x", "3. März 2024", "2024-03-03"),
        ("x", "2024Q3", "2024-07-01"),
        ("x", "2021-W01", date.fromisocalendar(2021, 1, 1)),
        ("x", "2025-W02", date.fromisocalendar(2025, 2, 1)),
        ("OrderDate", "20240131", "2024-01-31"),
        ("month", "202402", "2024-02-01"),
        ("year", "1987", "1987-01-01"),
        ("date", "45322.75", "2024-01-31T18:00"),
        ("timestamp", "1706659200", "2024-01-31"),
        ("timestamp", "1706659200500", "2024-01-31T00:00:00.5"),
    ],
)
def test_other_dates(read, name, cell, expected):
    table = read(column(cell, name=name))
    assert table.times(table.time_column())[0] == np.datetime64(expected)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", [20240131, 20240201]),
        ("day", [1, 2]),
        ("year", [2020, 2020]),
        ("sales_per_day", [45000, 45100]),
        ("time", list(range(0, 4000, 10))),
        ("day", list(range(30_000))),
    ],
)
def test_quantities_are_not_taken_for_times(read, name, cells):
    assert read(column(*cells, name=name)).time_column() is None


def test_an_ambiguous_date_needs_the_option(read):
    text = column("01/02/2024", "01/03/2024")
    with pytest.raises(DataError, match=r"line 2 .*2024-02-01 or 2024-01-02.*--dates"):
        read(text).times("x")
    assert read(text, dates="dmy").times("x")[1] == np.datetime64("2024-03-01")
    assert read(text, dates="mdy").times("x")[1] == np.datetime64("2024-01-03")


@pytest.mark.parametrize("cell", ["2023-02-29", "2024-13-01", "2024-01-31 25:00", "soon", ""])
def test_a_bad_date_is_named(read, cell):
    table = read(column("2024-01-01", cell, "2024-01-03"))
    with pytest.raises(DataError, match=r"line 3 .*not a date"):
        table.times(table.time_column())


def test_date_and_time_in_two_columns(read):
    table = read("Date,Time,x\n2024-01-31,23:30,1\n2024-02-01,0:00,2\n")
    assert table.times(table.time_column()).tolist() == [datetime(2024, 1, 31, 23, 30), datetime(2024, 2, 1)]


@pytest.mark.parametrize("step", ["h", "30min", "5min"])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_end_of_summer_time_keeps_its_order(read, step, direction):
    times = pd.date_range("2023-10-28", "2023-10-30", freq=step, tz="Europe/Berlin")
    table = read(pd.DataFrame({"at": times, "x": range(len(times))})[::direction].to_csv(index=False))
    table = table.in_time_order("at")
    assert table.numbers("x").tolist() == list(range(len(times)))
    assert_array_equal(table.times("at"), times.tz_localize(None))


def test_a_long_table(read):
    text = (
        "shop,day,x\n007,13/01/2024,1\n007,02/01/2024,2\nNA,03/01/2024,x\nNA,02/01/2024,4\n7,02/01/2024,5\n"
    )
    with pytest.raises(DataError, match="--by"):
        read(text).in_time_order("day")
    series = pickle.loads(pickle.dumps(read(text).split("SHOP")))
    assert list(series) == ["007", "NA", "7"]
    assert series["007"].in_time_order("day").numbers("x").tolist() == [2, 1]
    assert series["7"].times("day")[0] == np.datetime64("2024-01-02")  # another series settled the order
    with pytest.raises(DataError, match="line 4 "):
        series["NA"].numbers("x")


def test_a_part_pickles_without_the_whole():
    table = as_table({"shop": np.arange(50_000) // 10, "x": np.arange(50_000).astype(str)})
    assert len(pickle.dumps(table.take(slice(10)))) < 2000


def test_a_lone_column(read):
    assert_array_equal(read('x\n1\n\n""\n2\n\n').numbers("x"), [1, nan, nan, 2])
    assert read("x\n1\n\n2\n\n3\n\n").numbers("x").tolist() == [1, 2, 3]
    assert read("x\n1,5\n2,25\n").numbers("x").tolist() == [1.5, 2.25]
    assert read("x,y\n1,5\n2,25\n").numbers("x").tolist() == [1, 2]
    for text in ("x\noops\n1\n2\n", "x\n1\n2\noops\n", "x\n1\n2\nabout 3\n"):
        with pytest.raises(DataError, match="is not a number"):
            read(text).numbers("x")


def test_rows_for_the_next_round_are_kept(read):
    assert len(read(PLAIN + "2024-02-02,\n2024-02-03\n")) == 5
    assert len(read("shop,x\nHigh Street,1\nOld Town,2\nHigh Street,\n")) == 3


def test_names(read):
    table = read("date,Sales A,sales_b,x,x,101\n2024-01-01,1,2,3,4,5\n")
    assert table.find(" sales_a ") == "Sales A"
    assert table.select(["SALES*", "101", "sales_b"], exclude=["sales_b"]) == ["Sales A", "101", "sales_b"]
    assert table.numbers("x (2)").tolist() == [4]
    for pattern, message in ("dtae", "mean 'date'"), ("x", "Several"), ("d*", "No column"):
        with pytest.raises(DataError, match=message):
            table.select([pattern], exclude=["date"])


def test_texts(read):
    table = read('a,b,c\n1.0, K\u00f6ln ,9007199254740993\n,"Ko\u0308ln",\n')
    assert table.texts("a").tolist() == ["1", None]
    assert table.texts("b").tolist() == ["Köln", "Köln"]
    assert table.texts("c").tolist() == ["9007199254740993", None]


def test_lines_are_counted_through_titles_and_quoted_breaks(read):
    table = read('Title\n\nnote,x\n"two\nlines",1\n\nplain,2\n')
    assert [table.where(row) for row in (0, 1)] == ["line 4 of sales.csv", "line 7 of sales.csv"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n ,\n", "empty"),
        ("date,sales\n", "no rows"),
        (PLAIN.split("\n", 1)[1], "no header"),
        (PLAIN + "Total,1241.25\n", "totals row.*line 5 "),
        ("a,b\n" + "1,2\n" * 6 + "6,12\n", "totals row.*line 8 "),
        (PLAIN.replace("1234", "1,234"), "more cells in line 2 "),
        ("a,b\n" + "1,2\n" * 200 + "1,2,3\n" + "1,2\n" * 2000, "more cells in line 202 "),
        (PLAIN.replace("-0.25", '"-0.25'), "quote opens in line 3 "),
        (bytes(range(256)), "as text"),
        (b"PK\x03\x04 and no more", "as a workbook"),
        (b"PAR1\0\0", "as parquet"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_bad_options_and_paths(read, tmp_path):
    for option in ("decimal", "dates", "sheet"):
        with pytest.raises(SettingError, match=f"--{option}"):
            read(PLAIN, **{option: "?"})
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(DataError, match="Cannot read"):
            read_table(path)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_FILE_BYTES"])
def test_size_limits(read, workbook, monkeypatch, limit):
    monkeypatch.setattr(sizes, limit, 1)
    with pytest.raises(DataError, match="limit"):
        read(PLAIN)
    with pytest.raises(DataError, match="limit"):
        read_table(workbook(data=[["a", "b"], [1, 2]]))


def test_workbooks(workbook):
    rows = [["Sales"], [], ["", "date", "sales"], ["", date(2024, 1, 30), 1234.5]]
    rows += [["", "31.01.2024", "-0,25"], [], ["", date(2024, 2, 1), 7]]
    table = read_table(workbook(cover=[["Read me"]], data=rows))
    assert_is_the_sales_table(table)
    assert table.where(2) == "row 7 of book.xlsx, sheet 'data'"
    path = workbook(north=rows, south=[["x"], [1], [2], [3], ["#DIV/0!"], [4]])
    with pytest.raises(DataError, match="--sheet"):
        read_table(path, sheet="west")
    with pytest.raises(DataError, match=r"row 5 .*#DIV/0!"):
        read_table(path, sheet="South").numbers("x")
    with pytest.raises(DataError, match=r"Several sheets.*--sheet"):
        read_table(workbook(north=rows, south=rows))


FRAME = pd.DataFrame({"date": DAYS, "sales": SALES})
IN_MEMORY = {
    "pandas": FRAME,
    "index": FRAME.set_index("date"),
    "series": FRAME.set_index("date")["sales"].rename_axis(None),
    "periods": FRAME.set_index("date").to_period("D"),
    "zoned": FRAME.set_index("date").tz_localize("Asia/Tokyo"),
    "nullable": FRAME.convert_dtypes(),
    "arrow-backed": FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas(FRAME).with_columns(pl.col("date").dt.replace_time_zone("Asia/Tokyo")),
    "lazy": pl.from_pandas(FRAME).with_columns(pl.col("date").dt.date()).lazy(),
    "arrow": pa.Table.from_pandas(FRAME),
    "zoned arrow": pa.Table.from_pandas(FRAME.assign(date=FRAME["date"].dt.tz_localize("Asia/Tokyo"))),
    "dict": {"date": [day.date() for day in DAYS.tolist()], "sales": pl.Series(SALES)},
    "records": FRAME.to_dict("records"),
    "structured": FRAME.to_records(index=False),
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_data_in_memory(kind):
    assert_is_the_sales_table(as_table(IN_MEMORY[kind]))


def test_parquet_keeps_its_index(tmp_path):
    FRAME.set_index("date").to_parquet(tmp_path / "sales.parquet")
    assert_is_the_sales_table(as_table(tmp_path / "sales.parquet"))


def test_arrays():
    assert as_table([[1, 2], [3, 4]]).numbers("x1").tolist() == [2, 4]
    assert_array_equal(as_table([True, None]).numbers("x"), [1, nan])
    assert_array_equal(as_table(np.ma.masked_equal([1, -9], -9)).numbers("x"), [1, nan])
    assert as_table(np.arange(20.0)).take([15]).where(0) == "row 15"


@pytest.mark.parametrize(
    "data", [None, 3, [], {}, [[1], [1, 2]], np.ones((2, 2, 2)), {"a": [1], "b": [1, 2]}, {"a": 1}]
)
def test_what_is_no_table(data):
    with pytest.raises(DataError):
        as_table(data)
