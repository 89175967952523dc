"""Derivatives and rounding errors of a graph, as more nodes of it. Both follow from one table of slopes."""

from collections.abc import Sequence

from keepunder.formulas.graph import ONE, ZERO, Node, apply, if_less, leaf, summed, walk, with_slopes

EPSILON = 2.0**-52


def sign(node: Node) -> Node:
    return if_less(0, node, 1, if_less(node, 0, -1, 0))


def slopes(node: Node) -> list[tuple[Node, Node]]:
    """Each argument, with the node's derivative in it. At a tie, that is the mean of the two sides'."""
    match node.op, node.args:
        case "+", [left, right]:
            return [(left, ONE), (right, ONE)]
        case "-", [left, right]:
            return [(left, ONE), (right, -ONE)]
        case "*", [left, right]:
            return [(left, right), (right, left)]
        case "/", [top, bottom]:
            return [(top, ONE / bottom), (bottom, -node * (ONE / bottom))]
        case "**", [base, power]:
            return [(base, _power_slope(base, power)), (power, node * apply("log", base))]
        case "neg", [inner]:
            return [(inner, -ONE)]
        case "log", [inner]:
            return [(inner, ONE / inner)]
        case "exp", [inner]:
            return [(inner, node)]
        case "sqrt", [inner]:
            return [(inner, ONE / node * 0.5)]
        case "abs", [inner]:
            return [(inner, sign(inner))]
        case "max", [left, right]:
            return shares(left, right, sign(left - right))
        case "min", [left, right]:
            return shares(left, right, sign(right - left))
        case "if_less", [left, right, then, otherwise]:
            return [(then, if_less(left, right, 1, 0)), (otherwise, if_less(left, right, 0, 1))]
        case "with_slopes", [_, *pairs]:
            return list(zip(pairs[::2], pairs[1::2], strict=True))
    return []


def shares(left: Node, right: Node, lead: Node) -> list[tuple[Node, Node]]:
    """The slopes of a choice between two arguments, where `lead` runs from -1 (right) to 1 (left)."""
    return [(left, (ONE + lead) * 0.5), (right, (ONE - lead) * 0.5)]


def _power_slope(base: Node, power: Node) -> Node:
    slope = power * base ** (power - 1)
    if power.constant is None or not 1 < power.constant < 2:
        return slope
    # The curvature is infinite at 0, which is where max(y, 0)**1.5 rests for every negative y.
    return with_slopes(slope, (base, if_less(0, base, power * (power - 1) * base ** (power - 2), 0)))


def gradient(root: Node, variables: int) -> list[Node]:
    """By reverse accumulation, so that all the variables share one pass."""
    adjoints = {root: ONE}
    for node, pairs in reversed(_chain([root]).items()):
        for arg, slope in pairs:
            adjoints[arg] = adjoints.get(arg, ZERO) + adjoints[node] * slope
    return [adjoints.get(leaf("decision", i), ZERO) for i in range(variables)]


def hessian(first: Sequence[Node]) -> list[Node]:
    """The derivatives of a gradient, row by row, by forward accumulation. Mirrored entries are one node."""
    chain, size = _chain(first), len(first)
    columns = []
    for i in range(size):
        tangents = {leaf("decision", i): ONE}
        for node, pairs in chain.items():
            if moved := [slope * tangents[arg] for arg, slope in pairs if arg in tangents]:
                tangents[node] = summed(moved)
        columns.append([tangents.get(entry, ZERO) for entry in first])
    return [columns[min(i, j)][max(i, j)] for i in range(size) for j in range(size)]


def rounding(root: Node) -> Node:
    """A first-order bound on how far rounding moves the value, as the decision changes in one data row.

    Each operation errs by a relative epsilon, and its slopes carry that to the root. Unlike a tolerance
    relative to the result, this allows for cancellation (Higham, Accuracy and Stability, section 3.3).
    """
    errors: dict[Node, Node] = {}
    for node, pairs in _chain([root]).items():
        if node.op in ("abs", "min", "max"):  # rounding may have picked the other side
            pairs = [(arg, ONE) for arg, _ in pairs]
        errors[node] = abs(node) * EPSILON + summed(abs(slope) * errors[arg] for arg, slope in pairs)
    return errors[root]


def _chain(roots: Sequence[Node]) -> dict[Node, list[tuple[Node, Node]]]:
    """The paths from the decision to the roots: each node on them, after its arguments, with its slopes."""
    found: dict[Node, list[tuple[Node, Node]]] = {}

    def varying(node: Node) -> list[Node]:
        found[node] = [(arg, slope) for arg, slope in slopes(node) if arg.varies]
        return [arg for arg, _ in found[node]]

    return {node: found[node] for node in walk(roots, varying)}
