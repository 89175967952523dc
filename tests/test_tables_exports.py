"""Files as other programs export them: packed, pivoted, with stacked headers, units and dashes."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from numpy import nan
from numpy.testing import assert_array_equal
from test_tables_reading import PLAIN, assert_is_the_sales_table, column, read  # noqa: F401 (a fixture)

from keepunder.errors import DataError
from keepunder.tables import as_table, read_table, sizes
from keepunder.tables.quotes import closing_prices

# ruff: noqa: F811


def zipped(raw, *others):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("data/sales.csv", "data/", "__MACOSX/data/._sales.csv", *others):
            archive.writestr(name, raw)
    return packed.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_packed_files(read, pack, monkeypatch):
    assert_is_the_sales_table(read(pack(PLAIN.encode())))
    with pytest.raises(DataError, match="damaged"):
        read(pack(PLAIN.encode())[:-12])
    monkeypatch.setattr(sizes, "MAX_FILE_BYTES", 5000)
    with pytest.raises(DataError, match="unpacked, is larger"):
        read(pack(PLAIN.encode() * 1000))


def test_an_archive_of_several_files(read):
    with pytest.raises(DataError, match=r"2 files: 'data/sales.csv', 'other.csv'"):
        read(zipped(PLAIN.encode(), "other.csv"))


def download(tickers, fields):
    names = pd.MultiIndex.from_product([fields, tickers], names=["Price", "Ticker"])
    days = pd.bdate_range("2024-01-01", periods=5, name="Date")
    return pd.DataFrame(np.random.default_rng(0).integers(80, 120, (5, len(names))) / 4, days, names)


@pytest.mark.parametrize("tickers", [["AAA", "BRK.B"], [*"ABCDEFGH"], ["7203.T", "LOW"]])
@pytest.mark.parametrize("close", ["Close", "Adj Close"])
@pytest.mark.parametrize("form", ["csv", "swapped", "unnamed", "frame", "flat"])
def test_each_tickers_close_is_found(read, tickers, close, form):
    frame = download(tickers, sorted({close, "Close", "High", "Volume"}))
    table = closing_prices(
        {
            "csv": lambda: read(frame.to_csv()),
            "swapped": lambda: read(frame.swaplevel(axis=1).sort_index(axis=1).to_csv()),
            "unnamed": lambda: read(frame.rename_axis(columns=[None, None]).to_csv()),
            "frame": lambda: as_table(frame),
            "flat": lambda: as_table(frame.set_axis([f"{b}_{a}" for a, b in frame], axis=1)),
        }[form]()
    )
    assert table.names == ["Date", *tickers]
    assert_array_equal(np.column_stack([*map(table.numbers, tickers)]), frame[close])


@pytest.mark.parametrize(
    ("head", "names"),
    [
        (",North,,South,\ndate,a,b,a,b", ["North a", "North b", "South a", "South b"]),
        ("date,North,,South,\n,a,b,a,b", ["North a", "North b", "South a", "South b"]),
        ("Report,,,,\ndate,a,a,b,c\n,kg,EUR,kg,kg", ["a kg", "a EUR", "b kg", "c kg"]),
        ("Made by,Ann,,,\ndate,a,b,c,d\n,kg,EUR,kg,kg", ["a", "b", "c", "d"]),
    ],
)
def test_stacked_headers(read, head, names):
    table = read(head + "\n2024-01-01,1,2,3,4\n2024-01-02,5,6,7,8\n")
    assert table.names == ["date", *names]
    assert table.numbers(names[2]).tolist() == [3, 7]


@pytest.mark.parametrize(
    ("spelling", "step"),
    [("%Y-%m-%d", "D"), ("%d/%m/%Y", "W"), ("%b %Y", "MS"), ("%Y%m", "MS"), ("%Y", "YS"), (None, "D")],
)
def test_dates_across(read, spelling, step):
    days = pd.date_range("2023-01-01", periods=4, freq=step)
    wide = pd.DataFrame([[1, 2, nan, 4], [5, 6, 7, 8]], pd.Index(["007", "x"], name="sku"), days)
    if spelling:
        wide = wide.set_axis(days.strftime(spelling), axis=1).assign(Total=[7, 26])
    table = read("Sales by item\n" + wide.to_csv().replace("\n", "\n\n", 1)) if spelling else as_table(wide)
    assert table.names == ["date", "sku", "value"]
    assert table.texts("sku").tolist() == ["007"] * 3 + ["x"] * 4
    assert table.numbers("value").tolist() == [1, 2, 4, 5, 6, 7, 8]
    assert_array_equal(table.times(table.time_column()), days[[0, 1, 3, 0, 1, 2, 3]])


def test_what_only_looks_like_dates_across(read):
    assert read("date,2001,2002,2003\n2024-01-01,1,2,3\n").names == ["date", "2001", "2002", "2003"]
    with pytest.raises(DataError, match="no header"):
        read("a,2024-01-01,2024-01-02,2024-01-03\nb,2024-02-01,2024-02-02,2024-02-03\n")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([" -   ", " 3 ", "-", " - "], [0, 3, nan, 0]),
        ([" $ -   ", "$-", " $ 1,200.50 ", "$ -"], [0, 0, 1200.5, 0]),
        (["- €", "2,5 €"], [0, 2.5]),
        (["1.5", ".", "2"], [1.5, nan, 2]),
        (["22 ms", "9.5 ms", "", "0", "-1ms"], [22, 9.5, nan, 0, -1]),
        (["1,5 °C", "20 °C"], [1.5, 20]),
    ],
)
def test_dashes_dots_and_units(read, cells, expected):
    table = read(column(*cells))
    assert table.is_numeric("x")
    assert_array_equal(table.numbers("x"), expected)


def test_a_dash_in_aligned_text_is_missing(read):
    assert_array_equal(read("a | x | b\n1 | - | 2\n3 | 4 | 5\n").numbers("x"), [nan, 4])


@pytest.mark.parametrize("cells", [["22 ms", "1.2 s"], ["900", "12k"]])
def test_a_column_has_one_unit_in_every_part(read, cells):
    table = read(column(*cells))
    for part in (table, table.take([1])):
        with pytest.raises(DataError, match="whole column has the same"):
            part.numbers("x")


def test_a_third_answer_makes_categories(read):
    assert not read(column(*["Yes", "No"] * 50, *["No service"] * 5)).is_numeric("x")
    assert not read(column(*["7 years", "2 years", "new"] * 9)).is_numeric("x")
    assert read(column(*["Yes", "No"] * 50, "Yse")).is_numeric("x")


@pytest.mark.parametrize(
    "between", ["\n  Annual returns\ndate,sales\n", "Annual\ndate,sales\n", "\nyear,sum\n"]
)
def test_several_tables(read, between):
    with pytest.raises(DataError, match=r"several tables: another begins in line [56] "):
        read(PLAIN + between + "2023,5\n2024,6\n")


def test_what_is_skipped_is_noted(read):
    table = read("Title\n" + PLAIN.replace("sales\n", "sales\n,(EUR)\n16:00,7.5\n") + "\nSource: the tills\n")
    assert_is_the_sales_table(table)
    assert table.take([0]).notes == (
        "skipped 1 line above the header",
        "skipped units or rules under the header (line 3)",
        "skipped closing notes (line 9)",
        "skipped a live quote, with a time but no date (line 4)",
    )
    assert read(PLAIN).notes == ()


def test_the_complete_column_of_dates_is_the_time(read):
    days = [f"2024-01-{day:02}" for day in range(1, 31)]
    assert as_table({"Paid date": days[:15] + [""] * 15, "Created at": days}).time_column() == "Created at"
    assert as_table({"launch": days, "date": [*days[1:], ""]}).time_column() == "date"  # a slip, to be named


def test_a_name_with_commas_is_put_together_again():
    table = as_table({"up{a=1, b=2}": [1], "x": [2], "y": [3]})
    assert table.whole_names(["x", "up{a=1", "b=2}", "y"]) == ("x", "up{a=1, b=2}", "y")


def test_merged_cells_and_formulas_with_no_value(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        book.add_worksheet("cover").write_formula(0, 0, "=1", None, "")
        sheet = book.add_worksheet("data")
        sheet.write_row(0, 0, ["shop", "date", "x"])
        sheet.merge_range(1, 0, 5, 0, "North")
        sheet.write_column(1, 1, [date(2024, 1, day) for day in range(1, 6)])
        sheet.merge_range(1, 2, 2, 2, 7)
        sheet.write_formula(3, 2, "=C2", None, "")
        sheet.write_formula(4, 2, "=C2", None, 7)
    table = read_table(path)
    assert table.texts("shop").tolist() == ["North"] * 5
    assert_array_equal(table.numbers("x"), [7, nan, nan, 7, nan])
    for note, words in zip(
        table.notes, ["in 4 cells", "1 other as missing", "1 formula with no"], strict=True
    ):
        assert words in note


def test_an_unnamed_first_column_of_months_is_the_time(read):
    table = read("Returns\n,Alpha,Beta\n201512,4.28,-1.5\n201601,0.62,6.3\n201602,1.1,2.2\n")
    assert table.times(table.time_column())[1] == np.datetime64("2016-01-01")
    assert read(",x\n2015.5,1\n2016.5,2\n").time_column() is None
