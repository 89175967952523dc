"""Expressions as a graph in which equal subexpressions are one node, so that each is computed once.

Constants are folded, and adding 0 or multiplying by 1 is skipped. Nothing is reordered or multiplied out:
a formula is computed as it was written, and so rounds as its author would expect.
"""

import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Operand: TypeAlias = "Node | float"

_FOLDS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "neg": np.negative,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "if_less": lambda left, right, then, otherwise: then if left < right else otherwise,
    "with_slopes": lambda value, *slopes: value,
}


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An operation on other nodes, a number, or an input. Build one with `apply`, `number` or `leaf`."""

    op: str
    args: tuple["Node", ...]
    value: Any  # a number's value, or an input's position
    reads: frozenset[str]  # the kinds of input below it: "decision", "given", "outcome" or "smoothing"

    @property
    def varies(self) -> bool:
        """Whether it depends on the decision."""
        return "decision" in self.reads

    @property
    def constant(self) -> float | None:
        return self.value if self.op == "number" else None

    def __add__(self, other: Operand) -> "Node":
        return apply("+", self, other)

    def __sub__(self, other: Operand) -> "Node":
        return apply("-", self, other)

    def __mul__(self, other: Operand) -> "Node":
        return apply("*", self, other)

    def __truediv__(self, other: Operand) -> "Node":
        return apply("/", self, other)

    def __pow__(self, other: Operand) -> "Node":
        return apply("**", self, other)

    def __neg__(self) -> "Node":
        return apply("neg", self)

    def __abs__(self) -> "Node":
        return apply("abs", self)


_nodes: weakref.WeakValueDictionary[tuple[Any, ...], Node] = weakref.WeakValueDictionary()
_lock = threading.RLock()


def _shared(op: str, args: tuple[Node, ...], value: Any, reads: frozenset[str]) -> Node:
    with _lock:
        return _nodes.setdefault((op, args, value), Node(op, args, value, reads))


def number(value: float) -> Node:
    return _shared("number", (), float(value) + 0.0, frozenset())  # adding 0 turns -0 into 0


def leaf(kind: str, position: int | str = 0) -> Node:
    return _shared(kind, (), position, frozenset([kind]))


ZERO, ONE = number(0), number(1)


def apply(op: str, *operands: Operand) -> Node:
    args = tuple(each if isinstance(each, Node) else number(each) for each in operands)
    reads = frozenset[str]().union(*(arg.reads for arg in args))
    if not reads:
        with np.errstate(all="ignore"):
            return number(_FOLDS[op](*(arg.value for arg in args)))
    return _shortcut(op, args) or _shared(op, args, None, reads)


def _shortcut(op: str, args: tuple[Node, ...]) -> Node | None:
    first, last = args[0], args[-1]
    match op, first.constant, last.constant:
        case ("+", 0, _) | ("*", 1, _):
            return last
        case ("+" | "-", _, 0) | ("*" | "/" | "**", _, 1):
            return first
        case ("*", 0, _) | ("*", _, 0):
            return ZERO
        case ("-", 0, _) | ("*", -1, _):
            return -last
        case ("*", _, -1):
            return -first
        case ("*", _, _) if first is last:
            return first**2
        case ("neg", _, _) if first.op == "neg":
            return first.args[0]
        case ("**", _, 0):
            return ONE
        case ("**", _, 0.5):
            return apply("sqrt", first)
        case ("**", _, float(power)) if first.op == "abs" and power % 2 == 0:
            return first.args[0] ** last
    return None


def if_less(left: Operand, right: Operand, then: Operand, otherwise: Operand) -> Node:
    return apply("if_less", left, right, then, otherwise)


def with_slopes(value: Node, *slopes: tuple[Node, Node]) -> Node:
    """`value`, to be differentiated by the stated (argument, slope) pairs rather than by how it is made."""
    return apply("with_slopes", value, *(node for pair in slopes for node in pair)) if value.varies else value


def summed(nodes: Iterable[Node]) -> Node:
    return sum(nodes, ZERO)


def walk(
    roots: Iterable[Node], into: Callable[[Node], Iterable[Node]] = lambda node: node.args
) -> list[Node]:
    """Every node under the roots, once, and after its arguments. Graphs can be too deep to recurse on."""
    done: dict[Node, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, ready = stack.pop()
        if ready:
            done[node] = None
        elif node not in done:
            stack += [(node, True), *[(arg, False) for arg in into(node)][::-1]]
    return list(done)


def substituted(root: Node, replacements: Mapping[Node, Node]) -> Node:
    new = dict(replacements)
    for node in walk([root]):
        if node not in new:
            new[node] = apply(node.op, *(new[arg] for arg in node.args)) if node.args else node
    return new[root]


def at_decision(root: Node, point: Iterable[float]) -> Node:
    return substituted(root, {leaf("decision", i): number(value) for i, value in enumerate(point)})
