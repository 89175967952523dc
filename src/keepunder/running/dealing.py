"""Deals series into blocks. Those of one block are a panel: they learn together, and may share limits."""

from collections.abc import Sequence
from typing import NamedTuple

from keepunder.engine.layout import Series
from keepunder.state.file import BLOCK_SERIES, Block


class Hand(NamedTuple):
    block: int  # its place among the saved blocks, or after them
    series: list[int]  # places among the series that were dealt


def deal(series: Sequence[Series], is_panel: bool, blocks: Sequence[Block]) -> list[Hand]:
    """A series stays in its block for good. A new one joins the last panel if that has room.

    The hands come in the order of their first series.
    """
    homes = {key: place for place, block in enumerate(blocks) for key in block.series}
    panels = [place for place, block in enumerate(blocks) if block.is_panel]
    last = panels[-1] if panels else -1
    count, room = len(blocks), BLOCK_SERIES - len(blocks[last].series) if panels else 0
    hands: dict[int, list[int]] = {}
    for i, each in enumerate(series):
        if each.key not in homes:
            if not (is_panel and room):
                last, count, room = count, count + 1, BLOCK_SERIES
            homes[each.key], room = last, room - 1
        hands.setdefault(homes[each.key], []).append(i)
    return [Hand(*hand) for hand in hands.items()]
