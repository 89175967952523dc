"""Finding the few averages of a sample on which the losses depend.

The mean of (y - x)**2 is y**2 - 2 y mean(x) + mean(x**2). When every loss is such a sum of coefficients
(without outcomes) times terms (of outcomes alone), one row of mean terms stands for a sample of any size.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from keepunder.formulas.graph import ONE, ZERO, Node, at_decision, leaf, summed, walk

MAX_TERMS = 256  # with more, one row of means is as dear as a usual sample
MAX_POWER = 4  # multiplying out a higher power cancels too many digits

Term: TypeAlias = tuple[int, ...]  # the numbers of its factors, in order; () is the constant term
Expansion: TypeAlias = dict[Term, Node]  # each term's coefficient


class Pooled(NamedTuple):
    terms: list[Node]  # functions of the outcomes
    losses: list[Node]  # the same losses, in which outcome i now means term i


class _Entangled(Exception):
    """The outcomes cannot be separated from the rest, or only into too many terms."""


def pooled(losses: Sequence[Node], bounds: Sequence[tuple[float, float]]) -> Pooled | None:
    expander = _Expander(origin=[min(max(0.0, low), high) for low, high in bounds])
    try:
        expansions = [expander.expand(loss) for loss in losses]
    except _Entangled:
        return None
    terms = list(dict.fromkeys(term for expansion in expansions for term in expansion if term))
    if len(terms) > MAX_TERMS:
        return None
    inputs = {(): ONE} | {term: leaf("outcome", i) for i, term in enumerate(terms)}
    return Pooled(
        [expander.node(term) for term in terms],
        [summed(weight * inputs[term] for term, weight in expansion.items()) for expansion in expansions],
    )


class _Expander:
    def __init__(self, origin: list[float]) -> None:
        self.origin = origin  # the decision nearest to zero
        self.factors: list[Node] = []

    def expand(self, root: Node) -> Expansion:
        done: dict[Node, Expansion] = {}
        for node in walk([root], lambda node: node.args if _is_mixed(node) else ()):
            if _is_mixed(node):
                done[node] = self._combined(node, [done[arg] for arg in node.args])
            else:
                done[node] = self._plain(node)
        return done[root]

    def node(self, term: Term) -> Node:
        return math.prod((self.factors[i] for i in term), start=ONE)

    def _plain(self, node: Node) -> Expansion:
        if "outcome" not in node.reads:
            return {(): node}
        if node not in self.factors:
            self.factors.append(node)
        return {(self.factors.index(node),): ONE}

    def _combined(self, node: Node, args: list[Expansion]) -> Expansion:
        first, last = args[0], args[-1]
        match node.op:
            case "+":
                return _sum(first, last)
            case "-":
                return _sum(first, _product(last, {(): -ONE}))
            case "neg":
                return _product(first, {(): -ONE})
            case "*" if all(map(_is_mixed, node.args)):
                return _product(self._centred(first), self._centred(last))
            case "*":
                return _product(first, last)
            case "/" if len(last) == 1:
                [(term, weight)] = last.items()
                divided = {each: top / weight for each, top in first.items()}
                return _product(divided, self._plain(ONE / self.node(term)))
            case "**" if node.args[1].constant in range(2, MAX_POWER + 1):
                result = base = self._centred(first)
                for _ in range(int(node.args[1].value) - 1):
                    result = _product(result, base)
                return result
        raise _Entangled

    def _centred(self, expansion: Expansion) -> Expansion:
        """Write y - x as (y - c) + (c - x), so that a box far from zero costs its powers no digits."""
        shift = at_decision(expansion.get((), ZERO), self.origin).constant or 0.0
        shift = shift if math.isfinite(shift) else 0.0
        fixed = {term: weight for term, weight in expansion.items() if term and not weight.reads}
        if len(fixed) < (1 if shift else 2):
            return expansion
        rest = {term: weight for term, weight in expansion.items() if term not in fixed}
        merged = summed(weight * self.node(term) for term, weight in fixed.items()) + shift
        return _sum(rest | {(): rest.get((), ZERO) - shift}, self._plain(merged))


def _is_mixed(node: Node) -> bool:
    return "outcome" in node.reads and len(node.reads) > 1


def _sum(left: Expansion, right: Expansion) -> Expansion:
    result = left | {term: left.get(term, ZERO) + weight for term, weight in right.items()}
    if len(result) > MAX_TERMS + 1:
        raise _Entangled
    return {term: weight for term, weight in result.items() if weight is not ZERO}


def _product(left: Expansion, right: Expansion) -> Expansion:
    result: Expansion = {}
    for term, weight in left.items():
        if len(term) > MAX_TERMS:
            raise _Entangled
        result = _sum(result, {tuple(sorted(term + other)): weight * by for other, by in right.items()})
    return result
