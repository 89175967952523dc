"""What the series and the columns of a history are."""

from dataclasses import dataclass
from typing import NamedTuple


class Series(NamedTuple):
    key: str  # in a saved state; unlike the name, it stays the same when other series appear
    name: str | None
    targets: tuple[str, ...]
    labels: tuple[str, ...] = ()  # its cells in the columns that tell the series of a long table apart
    since: int = 0  # the round from which its limits count, if they were made stricter along the way


@dataclass(frozen=True)
class Layout:
    """`History.values` holds `targets`, then `past`.

    `History.known` holds `known`, then `forecasts`, then `known` again for each further round of `foresight`,
    and last `position`.
    """

    targets: tuple[str, ...]
    past: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    forecasts: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # known or past columns of text, coded 0, 1, 2... as they first appear
    time: str | None = None
    seasons: tuple[int, ...] = ()  # in rounds; empty leaves them to be learnt
    foresight: int = 1  # for how many rounds, from its own on, a cell has the known columns
    panel: bool = False  # whether there may be several series; `targets` are then those of the first
    retired: tuple[str, ...] = ()  # assets that the record has, but that may be held no more
    position: tuple[str, ...] = ()  # the cells of a real shelf, which are empty where it is simulated

    @property
    def known_width(self) -> int:
        return len(self.known) * self.foresight + len(self.forecasts) + len(self.position)
