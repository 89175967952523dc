"""Several matchers as one."""

import functools
from collections.abc import Sequence

from keepunder.engine.history import History
from keepunder.engine.samples import Samples, joined
from keepunder.matchers.view import Matcher, View


class Panel:
    def __init__(self, matchers: Sequence[Matcher]) -> None:
        self.experts = [name for matcher in matchers for name in matcher.experts]
        self._matchers = list(matchers)

    def match(self, view: View, history: History) -> Samples:
        return functools.reduce(joined, [matcher.match(view, history) for matcher in self._matchers])
