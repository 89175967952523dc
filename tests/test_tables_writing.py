"""Output files: exact, inert in a spreadsheet, and whole or absent."""

import os
import stat
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from keepunder.atomic import replacing
from keepunder.errors import KeepunderError, SettingError
from keepunder.tables import check_output, write_table

READERS = {
    "csv": lambda path: pd.read_csv(path, float_precision="round_trip"),
    "tsv": lambda path: pd.read_csv(path, float_precision="round_trip", sep="\t"),
    "xlsx": lambda path: pd.read_excel(path, engine="calamine"),
    "parquet": pd.read_parquet,
}
FORMULAS = pd.DataFrame({"=A1": ["=1+1", "+1", "-x", "@SUM(1)", "\t=1", "{=1}"], "x": -1.5})
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and permissions")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("suffix", READERS)
def test_pandas_reads_back_what_was_written(tmp_path, suffix):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "time": pd.date_range("1900-12-01", periods=200, freq="7h"),
            "series": ['a,"b"', "Köln\tnorth\nside"] * 100,
            "order": np.append(np.nan, rng.normal(size=199) * 10.0 ** rng.integers(-9, 9, 199)),
            "alarm": pd.array([None] + [1] * 199, "Int64"),
        }
    )
    write_table(frame, tmp_path / f"out.{suffix}")
    back = READERS[suffix](tmp_path / f"out.{suffix}")
    assert_array_equal(pd.to_datetime(back["time"]), frame["time"])
    assert back["series"].tolist() == frame["series"].tolist()
    assert_array_equal(back["order"], frame["order"])
    assert_array_equal(back["alarm"].astype(float), [np.nan] + [1] * 199)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_infinities_and_missing_times_are_written(tmp_path, suffix):
    frame = pd.DataFrame({"time": pd.to_datetime(["2024-01-31", None, None]), "x": [np.inf, -np.inf, 0.5]})
    write_table(frame, tmp_path / f"out.{suffix}")
    back = READERS[suffix](tmp_path / f"out.{suffix}")
    assert_array_equal(pd.to_datetime(back["time"]), frame["time"])
    assert_array_equal(back["x"].astype(float), frame["x"])


def test_text_never_becomes_a_formula(tmp_path):
    write_table(FORMULAS, tmp_path / "out.csv")
    back = pd.read_csv(tmp_path / "out.csv")
    assert back["'=A1"].tolist() == ["'=1+1", "'+1", "'-x", "'@SUM(1)", "'\t=1", "{=1}"]
    assert (back["x"] == -1.5).all()
    write_table(FORMULAS, tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"=1+1" in sheet
    assert b"<f" not in sheet


def test_text_that_looks_like_markup_stays_text_in_a_workbook(tmp_path):
    text = "<r><t>x</t></r></is><f>1+1</f><is><r></r>"
    write_table(pd.DataFrame({text: [text]}), tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")


@posix_only
def test_outputs_that_are_refused(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("x\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    cases = dict.fromkeys(["in.csv", "soft.csv", "hard.csv", "new.csv"], "overwrite")
    cases |= {"out.doc": "format", "out": "format", "absent/out.csv": "does not exist", ".": "folder"}
    for name, message in cases.items():
        with pytest.raises(SettingError, match=message):
            check_output(tmp_path / name, [source, tmp_path / "new.csv"])
    check_output(tmp_path / "out.CSV", [source, "-", None])
    check_output(tmp_path / "report.html", [source], suffixes=[".html"])


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(OSError(28, "No space left"), KeepunderError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, failure, seen):
    path = tmp_path / "state"
    path.write_text("old")
    with pytest.raises(seen), replacing(path) as file:
        file.write(b"new")
        raise failure
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("state", "old")]


@posix_only
def test_links_and_permissions_survive(tmp_path):
    path, link = tmp_path / "state", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


@posix_only
def test_a_pipe_is_written_in_place(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    write_table(pd.DataFrame({"x": [1.5, None]}), pipe)
    reader.join(10)
    assert received == ['x\n1.5\n""\n']
    assert pipe.is_fifo()
