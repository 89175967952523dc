"""A list with a learner for each series."""

from collections.abc import Callable
from typing import TypeVar

Member = TypeVar("Member")


class Roster(list[Member]):
    """It can make its own members, so a saved one is restored like any learner of a fixed shape."""

    def __init__(self, new: Callable[[], Member]) -> None:
        self.new = new

    def grow(self, length: int) -> None:
        self.extend(self.new() for _ in range(len(self), length))
