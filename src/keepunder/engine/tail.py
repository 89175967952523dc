"""The largest few of a growing set of numbers, in two heaps: empirical CVaR in O(log n) a round."""

from keepunder.arrays import Floats
from keepunder.jit import kernel


@kernel
def admit(value: float, top: Floats, rest: Floats, count: int, share: float) -> float:
    """Add a value to `count` others, and return by how much the sum of the top ones grows.

    `top` is a min-heap of the largest `int(share * count)` values. `rest` holds the others negated, so
    that `-rest[0]` is the quantile.
    """
    kept, gain = int(share * count), 0.0
    if kept and value > top[0]:
        gain, value, newcomer = value - top[0], top[0], value
        _replace_least(top[:kept], newcomer)
    others = count - kept + 1
    _push(rest[:others], -value)
    if int(share * (count + 1)) > kept:
        gain -= rest[0]
        _push(top[: kept + 1], -rest[0])
        _replace_least(rest[: others - 1], rest[others - 1])
    return gain


@kernel
def _push(heap: Floats, value: float) -> None:
    """Add a value to a heap whose last slot is vacant."""
    at = len(heap) - 1
    while at and heap[(at - 1) // 2] > value:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = value


@kernel
def _replace_least(heap: Floats, value: float) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = value
