"""Huber smoothing of a loss's kinks (Nesterov, 2005), so that Newton's method can see them.

Huber's function replaces |d|: it is d**2 / 2w within a width w of the kink, and |d| - w/2 beyond. It is
convex, has a continuous slope, and lies below |d|. Since max(a, b) = (a + b + |a - b|) / 2, it serves for max
and min too. So a loss built by the rules of convex composition stays convex and can only fall, and a lower
bound on the smoothed loss is a lower bound on the true one.

The width is the input "smoothing" times the range of the kink's argument as the decision crosses its
box. That is free of the user's units and of the decision at hand. With no smoothing, every value is exact.
"""

import math
from collections.abc import Sequence

from keepunder.formulas.calculus import shares, sign, slopes
from keepunder.formulas.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    at_decision,
    if_less,
    leaf,
    number,
    summed,
    walk,
    with_slopes,
)

Bounds = Sequence[tuple[float, float]]


def is_kink(node: Node) -> bool:
    return node.varies and (node.op in ("abs", "min", "max") or _is_norm(node))


def smoothed(root: Node, bounds: Bounds) -> Node:
    nodes = walk([root])
    if not any(map(is_kink, nodes)):
        return root
    travels, signs = _travels(nodes, bounds), _signs(nodes)
    new: dict[Node, Node] = {}
    for node in nodes:
        args = [new[arg] for arg in node.args]
        if is_kink(node):
            width = leaf("smoothing") * travels[node]
            new[node] = _huber(node.op, args, if_less(width, math.inf, width, 0))
        elif node.op == "**" and (node.args[1].constant or 0) > 1 and args[0] is not node.args[0]:
            new[node] = _base_of_power(node.args[0], new, signs) ** args[1]
        else:
            new[node] = apply(node.op, *args) if args else node
    return new[root]


def _huber(op: str, args: list[Node], width: Node) -> Node:
    if op == "sqrt":
        return _huber_norm(args[0], width)
    gap = args[0] if op == "abs" else args[0] - args[1]
    bend = ONE / width
    ramp = if_less(abs(gap), width, gap * bend, sign(gap))
    slope = with_slopes(ramp, (gap, if_less(abs(gap), width, bend, 0)))
    shortfall = width * abs(ramp) * (ONE - abs(ramp) * 0.5)  # of Huber's function from |gap|
    if op == "abs":
        return with_slopes(abs(gap) - shortfall, (gap, slope))
    side = 1 if op == "max" else -1
    return with_slopes(apply(op, *args) - shortfall * (side / 2), *shares(args[0], args[1], slope * side))


def _huber_norm(square: Node, width: Node) -> Node:
    """Huber's function of the norm, differentiated in the norm's square, in which it is smooth."""
    norm = apply("sqrt", square)
    reach = apply("max", norm, width)
    half = if_less(0, reach, number(0.5) / reach, 0)
    slope = with_slopes(half, (square, if_less(width, norm, half**3 * -2, 0)))
    return with_slopes(if_less(norm, width, square * half, norm - width * 0.5), (square, slope))


def _base_of_power(base: Node, new: dict[Node, Node], signs: dict[Node, int]) -> Node:
    """Smoothing takes max(d, 0) below 0, where its square would rise and its 1.5th power be NaN."""
    if base.op == "abs" or (base.op in ("min", "max") and base.args[1] is ZERO):
        return apply(base.op, *(new[arg] for arg in base.args))  # the power smooths this kink by itself
    if signs[base]:
        return apply("max" if signs[base] > 0 else "min", new[base], 0)
    return new[base]


def _signs(nodes: list[Node]) -> dict[Node, int]:
    """1 for the nodes that cannot be negative, -1 for those that cannot be positive, and else 0."""
    signs: dict[Node, int] = {}
    for node in nodes:
        match node.op, *(signs[arg] for arg in node.args):
            case ("number",):
                signs[node] = -1 if node.value < 0 else 1
            case "min", _, _ if ZERO in node.args:
                signs[node] = -1
            case ("abs" | "exp" | "sqrt", _) | ("max", 1, _) | ("max", _, 1) | ("**", 1, _):
                signs[node] = 1
            case "**", _, _ if (node.args[1].constant or 1) % 2 == 0:
                signs[node] = 1
            case ("*" | "/", int(left), int(right)):
                signs[node] = left * right
            case ("neg", int(inner)):
                signs[node] = -inner
            case ("+" | "min" | "max", 1, 1) | ("-", 1, -1):
                signs[node] = 1
            case ("+" | "max", -1, -1) | ("-", -1, 1) | ("min", -1, _) | ("min", _, -1):
                signs[node] = -1
            case _:
                signs[node] = 0
    return signs


def _is_norm(node: Node) -> bool:
    """Whether it is the root of a sum with squares added and none taken away, which has a kink at 0."""
    return node.op == "sqrt" and _signs_of_squares(node.args[0]) == {1}


def _signs_of_squares(node: Node) -> set[int]:
    match node.op, node.args:
        case _ if not node.varies:
            return set()
        case "**", [_, power] if (power.constant or 0) >= 2:
            return {1}
        case "*", [left, right] if right.varies and left.op == "*" and left.args[1] is right:
            return _signs_of_squares(left.args[0] * right**2)
        case ("*" | "/", [inner, factor]) | ("*", [factor, inner]) if not factor.varies:
            return {-each if (factor.constant or 0) < 0 else each for each in _signs_of_squares(inner)}
        case "+", [left, right]:
            return _signs_of_squares(left) | _signs_of_squares(right)
        case "-", [left, right]:
            return _signs_of_squares(left) | {-each for each in _signs_of_squares(right)}
        case "neg", [inner]:
            return {-each for each in _signs_of_squares(inner)}
    return set()


def _travels(nodes: list[Node], bounds: Bounds) -> dict[Node, Node]:
    """About how far each node moves across the box, by its slopes at one point inside."""
    point = [low + 0.618 * (high - low) for low, high in bounds]  # off centre, where slopes often vanish
    travels = {leaf("decision", i): number(high - low) for i, (low, high) in enumerate(bounds)}
    for node in nodes:
        if not node.varies or not node.args:
            continue
        if _is_norm(node):
            travels[node] = apply("sqrt", travels[node.args[0]])
        elif is_kink(node):
            travels[node] = summed(travels[arg] for arg in node.args if arg.varies)
        elif node.op == "**" and (node.args[1].constant or 0) > 1:
            base, power = node.args
            start = abs(at_decision(base, point))
            travels[node] = travels[base] * (start + travels[base]) ** (power - 1)
        else:
            pairs = [(arg, at_decision(slope, point)) for arg, slope in slopes(node) if arg.varies]
            travels[node] = summed(abs(slope) * travels[arg] for arg, slope in pairs)
    return travels
