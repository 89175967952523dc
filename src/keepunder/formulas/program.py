"""An objective and its limits, compiled together."""

import difflib
import functools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.errors import DataError, SettingError
from keepunder.formulas import calculus, codegen, linker
from keepunder.formulas.functions import Callbacks, Loss
from keepunder.formulas.graph import Node, leaf, substituted, walk
from keepunder.formulas.kernels import Kernels, call
from keepunder.formulas.kinks import Bounds, is_kink, smoothed
from keepunder.formulas.pooling import pooled
from keepunder.formulas.syntax import names_in, parse, quoted

# Each loss's dense Hessian is straight-line code. Within these sizes it compiles in seconds.
MAX_VARIABLES, MAX_LOSSES, MAX_OPERATIONS = 32, 65, 20_000


class Recipe(NamedTuple):
    """All that a program is made from."""

    losses: tuple[str | Loss, ...]
    decision: tuple[str, ...]
    given: tuple[str, ...]
    outcomes: tuple[str, ...]
    bounds: tuple[tuple[float, float], ...]


class Program:
    """Compiled losses. A copy or a pickle holds only the recipe, and finds or compiles its code anew."""

    def __init__(self, recipe: Recipe) -> None:
        _check(recipe)
        self.recipe = recipe
        self.box = np.array(recipe.bounds).T.copy()  # the variables' lowest values, and their highest
        formulas = tuple(loss if isinstance(loss, str) else "0" for loss in recipe.losses)
        self.calls_python = formulas != recipe.losses
        code = _compiled(recipe._replace(losses=formulas), may_pool=not self.calls_python)
        self.pools = code.pools  # whether a sample's mean row of terms can stand for the sample
        self.width = code.width  # the number of terms
        self.kinked = code.kinked  # whether abs, min, max or a norm touches the decision
        self.kernels = code.kernels
        self._callbacks = None
        if self.calls_python:
            self._callbacks = Callbacks(
                code.kernels, recipe.losses, recipe.bounds, recipe.given, recipe.outcomes
            )
            self.kernels = self._callbacks.kernels

    def terms(self, outcomes: Floats) -> Floats:
        """What `kernels.means` needs to know of each row of outcomes: rows x width."""
        rows = as_rows(outcomes, self.recipe.outcomes)
        terms = np.empty((len(rows), self.width))
        call(self.kernels.terms_address, (rows, len(rows), terms))
        return terms

    def raise_pending(self) -> None:
        """Raise the exception, if any, that a `Loss` raised while compiled code was calling it."""
        if self._callbacks and self._callbacks.pending is not None:
            error, self._callbacks.pending = self._callbacks.pending, None
            raise error

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.recipe,)


def compile_losses(
    losses: Sequence[str | Loss],
    decision: Sequence[str],
    given: Sequence[str],
    outcomes: Sequence[str],
    bounds: Sequence[Sequence[float]] | Floats | None = None,
) -> Program:
    """Compile the objective (loss 0) and the limits' left sides.

    `given` names the columns known before the decision, and `outcomes` those seen after it. `bounds` holds
    each variable's (low, high), by default (0, 1), and sets the scale on which kinks are smoothed.
    """
    box = [(0, 1)] * len(decision) if bounds is None else bounds
    pairs = tuple((float(low), float(high)) for low, high in box)
    return Program(Recipe(tuple(losses), tuple(decision), tuple(given), tuple(outcomes), pairs))


def as_rows(table: Floats, columns: Sequence[str]) -> Floats:
    """Compiled formulas trust the shapes of their arrays, so tables from Python come through here."""
    rows = np.ascontiguousarray(table, np.float64)
    if rows.ndim != 2 or rows.shape[1] != len(columns):
        raise DataError(f"Expected rows of the columns {list(columns)}, but got the shape {rows.shape}.")
    return rows if rows.flags.writeable else rows.copy()


def _check(recipe: Recipe) -> None:
    losses, decision, given, outcomes, bounds = recipe
    if not 1 <= len(decision) <= MAX_VARIABLES:
        raise SettingError(f"A decision has from 1 to {MAX_VARIABLES} variables, not {len(decision)}.")
    if not 1 <= len(losses) <= MAX_LOSSES:
        raise SettingError(f"A problem has one objective and at most {MAX_LOSSES - 1} limits.")
    if len(bounds) != len(decision) or not all(0 <= high - low < math.inf for low, high in bounds):
        raise SettingError(f"Each variable needs finite bounds, the lower first, but got {list(bounds)}.")
    name, uses = Counter(decision + given + outcomes).most_common(1)[0]
    if uses > 1:
        raise SettingError(f"{name!r} names more than one of the variables and columns. Rename one of them.")
    for loss in losses:
        known = given + outcomes if isinstance(loss, Loss) else decision + given + outcomes
        for name in loss.columns if isinstance(loss, Loss) else names_in(loss):
            if name not in known:
                close = difflib.get_close_matches(str(name), known, n=1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It may use: {', '.join(known)}."
                raise SettingError(f"{quoted(str(loss))} uses the unknown name {name!r}. {hint}")


class _Code(NamedTuple):
    kernels: Kernels
    pools: bool
    width: int
    kinked: bool


@functools.cache
def _compiled(recipe: Recipe, may_pool: bool) -> _Code:
    inputs = _inputs({"decision": recipe.decision, "given": recipe.given, "outcome": recipe.outcomes})
    exact = [substituted(parse(str(text)), inputs) for text in recipe.losses]
    pool = pooled(exact, recipe.bounds) if may_pool else None
    terms, losses = pool or ([leaf("outcome", i) for i in range(len(recipe.outcomes))], exact)

    module = linker.new_module()
    codegen.means_function(module, "means", _with_derivatives(losses, recipe.bounds))
    codegen.row_function(module, "at", exact)
    codegen.row_function(module, "rounding", [calculus.rounding(loss) for loss in exact])
    codegen.terms_function(module, "terms", len(recipe.outcomes), terms)
    addresses = linker.link(module)
    kernels = Kernels(addresses["at"], addresses["rounding"], addresses["means"], addresses["terms"])
    return _Code(kernels, pool is not None, len(terms), any(map(is_kink, walk(exact))))


def _with_derivatives(losses: Sequence[Node], bounds: Bounds) -> dict[str, list[Node]]:
    outputs: dict[str, list[Node]] = {"values": [], "gradients": [], "hessians": []}
    operations: set[Node] = set()
    for loss in losses:
        value = smoothed(loss, bounds)
        gradient = calculus.gradient(value, len(bounds))
        for output, entries in zip(
            outputs.values(), ([value], gradient, calculus.hessian(gradient)), strict=True
        ):
            output.extend(entries)
            operations.update(walk(entries))
        if len(operations) > MAX_OPERATIONS:
            raise SettingError(
                f"The formulas and their derivatives take more than {MAX_OPERATIONS:,} operations. "
                "Simplify them, or give the largest as a Python function with keepunder.Loss."
            )
    return outputs


def _inputs(names: Mapping[str, Sequence[str]]) -> dict[Node, Node]:
    return {leaf("name", name): leaf(kind, i) for kind in names for i, name in enumerate(names[kind])}
