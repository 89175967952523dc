"""Testing that losses are convex in the decision, on the data that they will meet.

A convex function lies on or below each of its chords. Random chords cannot prove that, but one that fails
disproves it, and shows the user why. Unlike rules of composition, they refuse no loss that is in fact convex,
such as x * y**2 on data where x is never negative.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.errors import DataError, SettingError
from keepunder.formulas.kernels import Kernels
from keepunder.formulas.program import Program, as_rows
from keepunder.formulas.syntax import quoted
from keepunder.jit import clip, compiled, kernel, total
from keepunder.jit.chance import stirred

THOROUGH = 8192  # chords in all, when the caller sets no number for each row
THOROUGH_IN_PYTHON = 256  # where each costs a call of the user's function
LIGHT = 8  # the fewest for each row

_MARGIN = 8.0  # on the bound for rounding, which holds only to first order
_TINY = 1e-300  # below this, numbers have too few digits for any relative bound
_EDGE = 1e-6  # how near to the box's faces chords reach, as a share of its sides
_STEP = 1e-3  # the length of the chords that a gradient is compared with, likewise

_FINE, _UNDEFINED, _BULGES = range(3)
_FIRST, _MIDDLE, _LAST, _ERRORS = range(4)  # the rows of a chord's points and values, and one of scratch


@compiled
class _Chord(NamedTuple):
    points: Floats  # one end, the middle and the other end x variables
    values: Floats  # the same three x losses
    errors: Floats
    lows: Floats
    highs: Floats
    state: Ints  # of the random numbers

    def stir(self, bits: int) -> int:
        """One step of SplitMix64, with more bits mixed into its state."""
        self.state[0] = (self.state[0] ^ bits) - 0x61C8864680B583EB
        return stirred(self.state[0])

    def seed(self, words: Ints) -> None:
        for word in words:
            self.state[0] = self.stir(word)

    def uniform(self) -> float:
        return (self.stir(0) & (2**53 - 1)) / 2**53

    def draw(self, number: int) -> None:
        """By turns long and short, and oblique and along one axis. Some ends are pressed against a face."""
        variables = len(self.lows)
        axis = int(self.uniform() * variables) if number & 2 else -1
        length = math.exp(-7 * self.uniform()) if number & 1 else 1.0  # down to a thousandth
        for i in range(variables):
            start = clip(1.2 * self.uniform() - 0.1, _EDGE, 1 - _EDGE)
            aim = clip(1.2 * self.uniform() - 0.1, _EDGE, 1 - _EDGE) if axis < 0 or axis == i else start
            side = self.highs[i] - self.lows[i]
            self.points[_FIRST, i] = self.lows[i] + side * start
            self.points[_LAST, i] = self.lows[i] + side * (start + length * (aim - start))
            self.points[_MIDDLE, i] = 0.5 * (self.points[_FIRST, i] + self.points[_LAST, i])

    def touches_face(self) -> bool:
        """Rounding can put an end on a face, where a loss such as -log(y) is allowed to be infinite."""
        for i in range(len(self.lows)):
            first, last = self.points[_FIRST, i], self.points[_LAST, i]
            inside = self.lows[i] < min(first, last) and max(first, last) < self.highs[i]
            if not inside and self.lows[i] < self.highs[i]:
                return True
        return False

    def verdict(self, kernels: Kernels, given: Floats, outcome: Floats, loss: int) -> int:
        first, middle, last = self.values[_FIRST, loss], self.values[_MIDDLE, loss], self.values[_LAST, loss]
        if not (math.isfinite(first) and math.isfinite(middle) and math.isfinite(last)):
            return _FINE if self.touches_face() else _UNDEFINED
        bulge = middle - (0.5 * first + 0.5 * last)
        if bulge <= _TINY + 1e-15 * abs(middle):
            return _FINE
        for point in range(3):
            kernels.rounding(self.points[point], given, outcome, self.errors)
            bulge -= _MARGIN * self.errors[loss]
        return _BULGES if bulge > 0 else _FINE


def check_convex(
    program: Program, given_rows: Floats, outcome_rows: Floats, chords: int | None = None, first_row: int = 0
) -> None:
    """Refuse a loss that, on any row with all its outcomes, is not convex or not finite inside the box.

    Messages count rows from `first_row`. Each row is tried on `chords` chords that are seeded by its own
    numbers, so its verdict is the same in any batch. By default the rows share a thorough number between
    them, and the first few also test the gradient of each `Loss` against its value.
    """
    recipe, thorough = program.recipe, chords is None
    given, outcomes = as_rows(given_rows, recipe.given), as_rows(outcome_rows, recipe.outcomes)
    if len(given) != len(outcomes):
        raise DataError(f"There are {len(given)} rows of known columns, but {len(outcomes)} of outcomes.")
    if chords is None:
        chords = max(LIGHT, (THOROUGH_IN_PYTHON if program.calls_python else THOROUGH) // max(len(given), 1))

    def refusal(loss: int, row: int, fault: str, evidence: str) -> SettingError:
        data = _listed(recipe.given + recipe.outcomes, [*given[row], *outcomes[row]], digits=10)
        place = f" in row {first_row + row} ({data})" if data else ""
        return SettingError(f"{quoted(str(recipe.losses[loss]))} {fault}{place}: {evidence}")

    names = recipe.decision
    points, values, state = (
        np.empty((3, len(names))),
        np.empty((4, len(recipe.losses))),
        np.empty(1, np.int64),
    )
    verdict, row, loss = _search(program.kernels, program.box, given, outcomes, chords, points, values, state)
    program.raise_pending()
    if verdict == _UNDEFINED:
        raise refusal(loss, row, "is not a finite number", _undefined(names, points, values[:_ERRORS, loss]))
    if verdict == _BULGES:
        raise refusal(
            loss, row, "is not convex in the decision", _bulge(names, points, values[:_ERRORS, loss])
        )

    if thorough and program.calls_python:
        for row in np.flatnonzero(~np.isnan(outcomes).any(axis=1))[:LIGHT].tolist():
            for loss, evidence in _wrong_slopes(program, given[row], outcomes[row], seed=row):
                raise refusal(loss, row, "has a gradient that does not fit its value", evidence)


@kernel
def _search(
    kernels: Kernels,
    box: Floats,
    given: Floats,
    outcomes: Floats,
    chords: int,
    points: Floats,
    values: Floats,
    state: Ints,
) -> tuple[int, int, int]:
    """The first verdict against a loss, with its row and the loss. Its points and values are left behind."""
    chord = _Chord(points, values[:_ERRORS], values[_ERRORS], box[0], box[1], state)
    for row in range(len(outcomes)):
        if np.isnan(total(outcomes[row])):
            continue
        chord.state[0] = 0
        chord.seed(given[row].view(np.int64))
        chord.seed(outcomes[row].view(np.int64))
        for number in range(chords):
            chord.draw(number)
            for point in range(3):
                kernels.at(chord.points[point], given[row], outcomes[row], chord.values[point])
            for loss in range(len(chord.errors)):
                verdict = chord.verdict(kernels, given[row], outcomes[row], loss)
                if verdict != _FINE:
                    return verdict, row, loss
    return _FINE, 0, 0


def _wrong_slopes(program: Program, given: Floats, outcome: Floats, seed: int) -> Iterator[tuple[int, str]]:
    """A convex function's slope lies between those of the chords to either side, even at a kink."""
    names, box = program.recipe.decision, program.box
    kernels, sides, losses = program.kernels, box[1] - box[0], len(program.recipe.losses)
    values, errors = np.empty((3, losses)), np.empty(losses)
    gradients, hessians = np.empty((losses, len(sides))), np.empty((losses, len(sides), len(sides)))
    for point in box[0] + sides * np.random.default_rng(seed).uniform(0.01, 0.99, (4, len(sides))):
        kernels.means(
            point, given, outcome.reshape(-1, 1), np.ones(1), 1, 0, values[_MIDDLE], gradients, hessians
        )
        kernels.rounding(point, given, outcome, errors)
        for i, step in enumerate(np.diag(_STEP * sides)):
            kernels.at(point - step, given, outcome, values[_FIRST])
            kernels.at(point + step, given, outcome, values[_LAST])
            program.raise_pending()
            before, after = np.diff(values, axis=0)
            rise, slack = gradients[:, i] * step[i], _MARGIN * errors
            for loss in np.flatnonzero(~((before - slack <= rise) & (rise <= after + slack))):
                if step[i] and not isinstance(program.recipe.losses[loss], str):
                    measured = (before + after)[loss] / (2 * step[i])
                    slopes = f"is {measured:.4g}, but the gradient says {gradients[loss, i]:.4g}"
                    yield int(loss), f"at {_listed(names, point, 6)} its slope in {names[i]} {slopes}."


def _undefined(names: Sequence[str], points: Floats, values: Floats) -> str:
    worst = np.argmin(np.isfinite(values))
    return (
        f"it is {values[worst]} at {_listed(names, points[worst], digits=10)}. "
        "Narrow the decision's bounds to where it is defined, or check the data."
    )


def _bulge(names: Sequence[str], points: Floats, values: Floats) -> str:
    mean = values[_FIRST] / 2 + values[_LAST] / 2
    digits = next((n for n in range(6, 17) if f"{mean:.{n - 2}g}" != f"{values[_MIDDLE]:.{n - 2}g}"), 17)
    first, middle, last = (
        f"{value:.{digits}g} at {_listed(names, point, digits)}"
        for point, value in zip(points, values, strict=True)
    )
    return (
        f"it is {first} and {last}, but halfway between them it is "
        f"{middle}, above their mean of {mean:.{digits}g}."
    )


def _listed(names: Sequence[str], values: Floats | Sequence[float], digits: int) -> str:
    return ", ".join(f"{name} = {value:.{digits}g}" for name, value in zip(names, values, strict=True))
