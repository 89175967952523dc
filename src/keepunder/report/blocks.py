"""What a page is made of. All text here is plain: the page escapes it, so no name can become markup."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from keepunder.arrays import Floats, Ints

BLUE, RED, GREEN, AMBER, GREY, INK = "#1f5fa8", "#c62f2f", "#1b7f4b", "#b87200", "#9aa3ad", "#3a424c"
PALETTE = (BLUE, AMBER, "#2a9d8f", "#8e5cb5", "#d0679d", "#56b4e9", "#8c6d46", "#7a9a01")
TRACE_POINTS = 4_000  # the most that a line is drawn with


def spell(value: float, percent: bool = False, digits: int = 4) -> str:
    """A number to about that many digits, without an exponent where that is reasonable."""
    if not math.isfinite(value):
        return "\N{EN DASH}"
    if percent:
        return f"{spell(100 * value)}%"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0.0:,.{digits}g}"


class Cell(NamedTuple):
    value: float | str
    percent: bool = False
    tone: Literal["", "good", "bad"] = ""
    link: str = ""  # the anchor of a part of the page
    digits: int = 4

    def __str__(self) -> str:
        return self.value if isinstance(self.value, str) else spell(self.value, self.percent, self.digits)


UNTESTED = Cell("not tested")  # a limit with no rounds, or no demand, to measure it on


def verdict_cell(held: bool) -> Cell:
    return Cell("held", tone="good") if held else Cell("EXCEEDED", tone="bad")


class Table(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    bars: int | None = None  # the column whose sizes are drawn too


def table_of(lines: Sequence[dict[str, Cell]], bars: int | None = None) -> Table:
    heads = list({head: None for line in lines for head in line})
    return Table(heads, [[line.get(head, Cell(math.nan)) for head in heads] for line in lines], bars)


class Trace(NamedTuple):
    """A `band` is filled down to the trace before it, and `stack`s are piled on one another."""

    name: str  # empty keeps it out of the legend
    x: Ints | Floats  # rising: rounds, unless the chart has an `x_title`
    y: Floats
    colour: str = BLUE
    style: Literal["line", "thin", "dots", "curve", "edge", "band", "stack"] = "line"


@dataclass(frozen=True)
class Chart:
    title: str
    traces: Sequence[Trace]
    times: Floats | None = None  # each round's; without them the axis counts rows
    percent: bool = False
    log: bool = False
    level: tuple[float, str] | None = None  # a line across the chart, and its label
    y_range: tuple[float, float] | None = None
    x_title: str | None = None
    x_percent: bool = False
    height: int = 280


class Fold(NamedTuple):
    """A long table, folded away until it is asked for."""

    title: str
    table: Table


Block = str | Table | Chart | Fold


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


class Part(NamedTuple):
    """One of several series or variants, folded away until it is asked for."""

    anchor: str
    title: str
    held: bool
    sections: Sequence[Section]


class Report(NamedTuple):
    subject: str
    verdict: str
    held: bool
    lead: Sequence[str]  # the result, in a few sentences
    sections: Sequence[Section]
    parts: Sequence[Part] = ()
