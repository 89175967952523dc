"""Losses written in Python, and the callbacks by which compiled code reaches them."""

import ctypes
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keepunder.arrays import Floats
from keepunder.errors import SettingError
from keepunder.formulas.kernels import Kernels

_STEP = 1e-6  # of the differences that give the Hessian, as a share of the variable's range
_ROUNDING = 1e-7  # allowed to a function whose insides cannot be seen, relative to its size

_MEMORY = ctypes.c_char * sys.maxsize  # one type for arrays of any size, since making a type is slow
_POINTER = ctypes.c_void_p
_ROW = ctypes.CFUNCTYPE(None, *[_POINTER] * 4)
_MEANS = ctypes.CFUNCTYPE(
    None, *[_POINTER] * 3, ctypes.c_int64, _POINTER, ctypes.c_int64, ctypes.c_double, *[_POINTER] * 3
)


@dataclass(frozen=True)
class Loss:
    """A smooth convex loss given as Python functions, for what a formula cannot say.

    Both are called as `function(decision, *columns)`: an array of the decision's variables in their order,
    then one array for each name in `columns`, with an entry for each row.

        Loss(lambda y, x: np.cosh(y[0] - x), lambda y, x: [np.sinh(y[0] - x)], columns=["x"])

    Args:
        value: Returns each row's loss.
        gradient: Returns one entry per variable, each a number or an array over the rows.
        columns: The data's columns that both are given.
        name: For messages and reports; by default, that of the `value` function.
    """

    value: Callable[..., Any]
    gradient: Callable[..., Any]
    columns: Sequence[str] = ()
    name: str = ""

    def __post_init__(self) -> None:
        if not callable(self.value) or not callable(self.gradient):
            raise SettingError("A Loss takes two functions: its value, then its gradient.")
        columns = (self.columns,) if isinstance(self.columns, str) else tuple(self.columns)
        object.__setattr__(self, "columns", columns)
        object.__setattr__(self, "name", self.name or getattr(self.value, "__name__", "loss"))

    def __str__(self) -> str:
        return self.name


class Callbacks:
    """Kernels that run the compiled formulas, then fill in the losses that are Python functions.

    An exception cannot cross compiled code. It is kept in `pending`, and until it has been collected every
    result is NaN.
    """

    def __init__(
        self,
        formulas: Kernels,
        losses: Sequence[str | Loss],
        bounds: Sequence[tuple[float, float]],
        given: Sequence[str],
        outcomes: Sequence[str],
    ) -> None:
        self.pending: BaseException | None = None
        self._functions = {i: loss for i, loss in enumerate(losses) if isinstance(loss, Loss)}
        self._count, self._given, self._outcomes = len(losses), given, outcomes
        self._columns = [*given, *outcomes]
        self._lows, self._highs = np.array(bounds).T
        self._callbacks = (
            self._guarded(_ROW, formulas.at_address, self._at, results=-1),
            self._guarded(_ROW, formulas.rounding_address, self._rounding, results=-1),
            self._guarded(_MEANS, formulas.means_address, self._means, results=-3),
        )
        at, rounding, means = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in self._callbacks)
        self.kernels = Kernels(at, rounding, means, formulas.terms_address)

    def _guarded(self, prototype: Any, address: int, fill_in: Callable[..., None], results: int) -> Any:
        formulas = prototype(address)

        def callback(*arguments: Any) -> None:
            try:
                formulas(*arguments)
                if self.pending is None:
                    with np.errstate(all="ignore"):
                        return fill_in(*arguments)
            except BaseException as error:  # Ctrl-C too
                self.pending = error
            _view(arguments[results], self._count)[:] = np.nan

        return prototype(callback)

    def _at(self, decision: int, given: int, outcome: int, values: int) -> None:
        point, sample = _view(decision, len(self._lows)), self._sample(given, outcome, 1, np.ones(1))
        for i, loss in self._functions.items():
            _view(values, self._count)[i] = sample.value(loss, point)

    def _rounding(self, decision: int, given: int, outcome: int, errors: int) -> None:
        point, sample = _view(decision, len(self._lows)), self._sample(given, outcome, 1, np.ones(1))
        reach = np.abs(point) + self._highs - self._lows
        for i, loss in self._functions.items():
            size = abs(sample.value(loss, point)) + np.abs(sample.gradient(loss, point)) @ reach
            _view(errors, self._count)[i] = _ROUNDING * size

    def _means(
        self, decision: int, given: int, columns: int, capacity: int, counts: int, size: int, *rest: Any
    ) -> None:
        _smoothing, values, gradients, hessians = rest
        variables = len(self._lows)
        point, sample = (
            _view(decision, variables),
            self._sample(given, columns, capacity, _view(counts, size)),
        )
        for i, loss in self._functions.items():
            _view(values, self._count)[i] = sample.value(loss, point)
            _view(gradients, self._count, variables)[i] = sample.gradient(loss, point)
            _view(hessians, self._count, variables, variables)[i] = self._hessian(sample, loss, point)

    def _hessian(self, sample: "_Sample", loss: Loss, point: Floats) -> Floats:
        """By central differences of the gradient, which never leave the box."""
        rows = np.zeros((len(point), len(point)))
        for i, step in enumerate(np.diag(_STEP * (self._highs - self._lows))):
            below, above = np.clip([point - step, point + step], self._lows, self._highs)
            if above[i] > below[i]:
                rows[i] = (sample.gradient(loss, above) - sample.gradient(loss, below)) / (above - below)[i]
        return (rows + rows.T) / 2

    def _sample(self, given: int, columns: int, capacity: int, counts: Floats) -> "_Sample":
        known = _view(given, len(self._given), 1).repeat(len(counts), axis=1)
        seen = _view(columns, len(self._outcomes), capacity)[:, : len(counts)]
        return _Sample(dict(zip(self._columns, [*known, *seen], strict=True)), counts)


@dataclass(frozen=True)
class _Sample:
    columns: Mapping[str, Floats]
    counts: Floats

    def value(self, loss: Loss, point: Floats) -> float:
        return self._mean(self._call(loss.value, loss, point), f"The value of {loss}")

    def gradient(self, loss: Loss, point: Floats) -> Floats:
        entries = self._call(loss.gradient, loss, point)
        listed = isinstance(entries, list | tuple)
        if not listed and (np.ndim(entries) == 0 or np.ndim(entries) == len(point) == 1):
            entries = [entries]
        if len(entries) != len(point):
            raise SettingError(
                f"The gradient of {loss} must have one entry for each of the decision's {len(point)} "
                f"variables, but has {len(entries)}."
            )
        return np.array([self._mean(entry, f"Each entry of the gradient of {loss}") for entry in entries])

    def _call(self, function: Callable[..., Any], loss: Loss, point: Floats) -> Any:
        """The function gets copies, which it is free to change or keep."""
        return function(point.copy(), *(self.columns[name].copy() for name in loss.columns))

    def _mean(self, result: Any, what: str) -> float:
        rows = np.asarray(result)
        if rows.dtype.kind not in "fiub" or rows.shape not in ((), (1,), self.counts.shape):
            found = f"has shape {rows.shape}" if rows.ndim else f"is {result!r}"
            raise SettingError(f"{what} must be a number for each of {len(self.counts)} rows, but {found}.")
        return float((rows * self.counts).sum())


def _view(address: int, *shape: int) -> Floats:
    return (
        np.ndarray(shape, buffer=memoryview(_MEMORY.from_address(address))) if all(shape) else np.empty(shape)
    )
