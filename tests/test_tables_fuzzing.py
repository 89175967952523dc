"""However a file is mangled, reading it gives a table or a clear error: no other exception, no warning."""

import io
import random
import zipfile
from contextlib import suppress

import pytest
from test_tables_reading import FRAME, LAYOUTS

from keepunder.errors import DataError
from keepunder.tables import read_table, write_table

pytestmark = pytest.mark.filterwarnings("error")

SPLINTERS = [
    *(bytes([byte]) for byte in b",;\t|\n\r\"'.-+:/%()# 09eT\0\xff\x1f\x1e"),
    *(text.encode() for text in ("€", "\u0130", "\u0663", "\u00b2", "\ufeff", "\u2028", "9" * 30, "9" * 400)),
    *(b"nan", b"inf", b"1e308", b"Total", b"true", b"2024-01-31", b"1/2/03", b"12:30", b"date", b"\n\n"),
]


def mangled(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 2, 4, 12])):
        at = rng.randrange(len(content) + 1)
        splinter = rng.choice([*SPLINTERS, *[b""] * 10, content[at // 2 : at]])
        content[at : at + rng.choice([0, 0, 1, 1, 5, 20])] = splinter
    return bytes(content)


def use_fully(path, content, **options):
    """Whether the file opened. Every question is then put to every column."""
    path.write_bytes(content)
    try:
        table = read_table(path, **options)
    except DataError:
        return False
    table.time_column()
    for name in table.names:
        table.is_numeric(name)
        for question in (table.numbers, table.texts, table.times, table.in_time_order):
            with suppress(DataError):
                assert len(question(name)) == len(table)
        with suppress(DataError):
            assert sum(map(len, table.split(name).values())) == len(table)
    return True


@pytest.mark.parametrize("seed", range(4))
def test_mangled_text(tmp_path, seed):
    rng = random.Random(seed)
    samples = [text if isinstance(text, bytes) else text.encode() for text in LAYOUTS.values()]
    samples += [b"x\n1\n2,5\n\n3\n", b"date,n\n20240131,1\n45322,2\n1706659200,3\n"]
    opened = 0
    for _ in range(250):
        options = {"decimal": rng.choice([None, None, ",", "."]), "dates": rng.choice([None, "mdy", "ymd"])}
        opened += use_fully(tmp_path / "fuzz.csv", mangled(rng.choice(samples), rng), **options)
    assert opened > 50


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_mangled_binary_files(tmp_path, suffix):
    rng, path = random.Random(0), tmp_path / f"fuzz.{suffix}"
    write_table(FRAME, path)
    content = path.read_bytes()
    assert use_fully(path, content)
    for _ in range(150):
        use_fully(path, mangled(content, rng))


def test_mangled_sheets_in_a_sound_archive(tmp_path):
    rng, path = random.Random(0), tmp_path / "fuzz.xlsx"
    write_table(FRAME, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    opened = 0
    for _ in range(150):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, mangled(content, rng) if "sheet1" in name else content)
        opened += use_fully(path, packed.getvalue())
    assert opened > 5
