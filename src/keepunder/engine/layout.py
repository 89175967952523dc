"""What the columns of a history are."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """`History.known` holds `known`, then `forecasts`; `History.values` holds `targets`, then `past`."""

    targets: tuple[str, ...]
    past: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    forecasts: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # known or past columns of text, coded 0, 1, 2... as they first appear
    time: str | None = None
    seasons: tuple[int, ...] = ()  # in rounds; empty leaves them to be learnt
