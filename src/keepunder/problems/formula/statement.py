"""A formula problem's text, checked and bound to the data's columns."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.layout import Layout
from keepunder.errors import DataError, SettingError
from keepunder.formulas import Loss, Program, by_cases, check_convex, compile_losses, names_in, parse_limit
from keepunder.jit import fill, kernel, total
from keepunder.limits import Limit
from keepunder.problems.base import Where
from keepunder.problems.formula import Formula
from keepunder.text import folded

THOROUGH_ROWS = 30  # later rows are tried for convexity more lightly


def tidied(problem: Formula) -> dict[str, Any]:
    """The problem's own fields in their one proper form."""
    decision, safe, stated = problem.decision, problem.safe or {}, problem.subject_to
    always, choose = _texts(problem.always, "always"), _texts(problem.choose, "choose")
    if choose and len(set(choose)) < max(len(choose), 2):
        raise SettingError(f"choose needs two or more different names, not {list(choose)}")
    if isinstance(decision, Mapping):
        decision = {**decision, **{name: (0, 1) for name in choose if name not in decision}}
    if not isinstance(decision, Mapping) or not decision:
        raise SettingError("the decision must give each variable its bounds, as in y = [0, 1]")
    for name, bounds in decision.items():
        if not (_is_pair(bounds) and all(map(_is_number, bounds)) and bounds[0] <= bounds[1]):
            raise SettingError(f"{name} needs two finite bounds, the lower first, not {bounds!r}")
        if name in choose and tuple(bounds) != (0, 1):
            raise SettingError(f"{name} is chosen or not, so its bounds are [0, 1], not {bounds!r}")
    if safe and (not isinstance(safe, Mapping) or safe.keys() != decision.keys()):
        raise SettingError(f"the safe decision must give a value to each of {', '.join(decision)}")
    for name, value in safe.items():
        if not (_is_number(value) and decision[name][0] <= value <= decision[name][1]):
            raise SettingError(f"the safe value of {name} must lie within its bounds, not {value!r}")
    if not isinstance(problem.minimize, str | Loss):
        raise SettingError(f"minimize must be a formula in quotes, not {problem.minimize!r}")
    limits: tuple[Any, ...] = tuple(stated) if isinstance(stated, list | tuple) else (stated,)
    for limit in limits:
        if not (
            isinstance(limit, str)
            or (_is_pair(limit) and isinstance(limit[0], Loss) and _is_number(limit[1]))
        ):
            raise SettingError(f'a limit is text such as "y <= 0.25", or a Loss and its bound, not {limit!r}')
    return {
        "decision": {name: (float(low), float(high)) for name, (low, high) in decision.items()},
        "safe": {name: float(safe[name]) for name in decision if safe},
        "subject_to": limits,
        "always": always,
        "choose": choose,
    }


def _texts(stated: Any, key: str) -> tuple[str, ...]:
    texts = tuple(stated) if isinstance(stated, list | tuple) else (stated,) if stated else ()
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise SettingError(f"{key} must be a list of texts in quotes, not {stated!r}")
    return texts


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and -1e150 < value < 1e150  # type: ignore[operator]


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and len(value) == 2


class Statement:
    def __init__(self, problem: Formula) -> None:
        self.losses: list[str | Loss] = [problem.minimize]
        self.limits: list[Limit] = []
        for stated in problem.subject_to:
            if isinstance(stated, str):
                parsed = parse_limit(stated)
                self.losses.append(parsed.loss)
                mirror = 0.0 if parsed.negated else None
                self.limits.append(
                    Limit(f"mean of {parsed.quantity}", parsed.bound, percent=False, mirror=mirror)
                )
            else:
                self.losses.append(stated[0])
                self.limits.append(Limit(f"mean of {stated[0]}", float(stated[1]), percent=False))
        for i, loss in enumerate(self.losses):  # the mean loss of a random choice is linear in its chances
            used = set(names_in(loss)) & problem.decision.keys() if isinstance(loss, str) else set()
            if used and used <= set(problem.choose):
                self.losses[i] = by_cases(str(loss), problem.choose)
        names = (
            name
            for loss in self.losses
            for name in (names_in(loss) if isinstance(loss, str) else loss.columns)
        )
        self.columns = [name for name in dict.fromkeys(names) if name not in problem.decision]
        self.calls_python = not all(isinstance(loss, str) for loss in self.losses)
        self._decision = problem.decision
        self._programs: dict[tuple[tuple[str, ...], ...], Program] = {}

    def program(self, layout: Layout) -> Program:
        if (columns := (layout.known, layout.forecasts, layout.targets)) not in self._programs:
            given, outcomes = self._spelt((*layout.known, *layout.forecasts)), self._spelt(layout.targets)
            bounds = list(self._decision.values())
            self._programs[columns] = compile_losses(
                self.losses, list(self._decision), given, outcomes, bounds
            )
        return self._programs[columns]

    def _spelt(self, columns: Sequence[str]) -> list[str]:
        """The columns as the formulas spell them. One that they do not use gets a name that none can."""
        spellings = {folded(name): name for name in self.columns}
        return [
            name if name in self.columns else spellings.get(folded(name), f"({name})") for name in columns
        ]

    def check_known(self, known: Floats, layout: Layout, where: Where) -> None:
        if not layout.categories and not (known.size and math.isnan(known.sum())):
            return
        for name, cells in zip(self.program(layout).recipe.given, known.T, strict=True):
            if name in self.columns and name in self._spelt(layout.categories):
                raise DataError(f"the formulas use {name}, but that column holds text")
            if name in self.columns and np.isnan(cells).any():
                raise DataError(
                    f"{where(int(np.isnan(cells).argmax()))}: {name} is empty, but the formulas need it"
                )

    def checked_rows(self, targets: Floats, known: Floats, layout: Layout, carry: Floats) -> Floats:
        """Refuse a loss that is not convex on these rows. A row with any outcome missing is not scored."""
        before = 0 if math.isnan(carry[0]) else int(carry[0])  # all that is carried is the count of rows
        carry[0] = before + len(targets)
        check_convex(self.program(layout), known, targets, None if before < THOROUGH_ROWS else 2, before)
        if targets.shape[1] == 1:
            return targets
        rows = targets.copy()
        _blank_partial_rows(rows)
        return rows


@kernel
def _blank_partial_rows(targets: Floats) -> None:
    for row in range(len(targets)):
        if np.isnan(total(targets[row])):
            fill(targets[row], np.nan)
