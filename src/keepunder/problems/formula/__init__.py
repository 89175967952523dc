"""State your own convex problem."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from keepunder.errors import SettingError
from keepunder.limits import Limit
from keepunder.options import number, option, read_toml
from keepunder.problems.base import Problem, Where
from keepunder.problems.headings import LABELS, clear_of

if TYPE_CHECKING:
    from keepunder.arrays import Floats
    from keepunder.engine.layout import Layout
    from keepunder.engine.parts import Rules, Scout
    from keepunder.formulas import Loss
    from keepunder.problems.formula.statement import Statement
    from keepunder.tables import Table

_FILE_KEYS = ("minimize", "subject_to", "always", "choose", "decision", "safe")


@dataclass(frozen=True, kw_only=True)
class Formula(Problem):
    """Minimise the mean of your own convex loss, while the means of others stay under their limits.

    Names in the formulas are the decision's variables or the data's columns.

    Args:
        decision: Each variable's name, with its lowest and highest value.
        minimize: The loss, as a formula or a `Loss`.
        subject_to: Limits on long-run means, each as "formula <= bound" or as a `Loss` with its bound.
        always: Linear constraints that hold in every round.
        choose: Variables of which exactly one is 1 in each round, and the others 0.
        safe: A decision that meets the limits in every round, for the guard to fall back on.
    """

    job = "solve"
    example = "demand.csv --problem problem.toml --out decisions.csv"
    objective = "loss"
    separate_targets = False
    unused = ("target",)

    decision: Mapping[str, Sequence[float]] = field(default_factory=dict)
    minimize: str | Loss
    subject_to: Sequence[str | tuple[Loss, float]] = ()
    always: Sequence[str] = ()
    choose: Sequence[str] = ()
    safe: Mapping[str, float] = field(default_factory=dict)
    worst_case: float | None = option(
        None,
        number(-math.inf),
        "V",
        "the most a limited formula can be; with it and a safe decision, limits hold at every round",
    )

    @classmethod
    def from_file(cls, path: str | Path, **settings: Any) -> Self:
        """Read the problem from a TOML file."""
        stated = read_toml(path, "problem")
        stated = {key.lower().replace("minimise", "minimize"): value for key, value in stated.items()}
        if unknown := stated.keys() - set(_FILE_KEYS):
            raise SettingError(
                f"{path} has the unknown key {min(unknown)!r}; it may have {', '.join(_FILE_KEYS)}"
            )
        if missing := {"minimize", "choose" if "choose" in stated else "decision"} - stated.keys():
            raise SettingError(f"{path} needs {min(missing)!r}")
        return cls(**stated, **settings)

    def check(self) -> None:
        from keepunder.problems.formula.statement import tidied

        for name, value in tidied(self).items():
            object.__setattr__(self, name, value)
        if self.worst_case is not None and not self.safe:
            raise SettingError(
                "--worst-case needs a safe decision to fall back on: add [safe] to the problem"
            )
        _ = self.statement
        if self.always or self.choose:
            from keepunder.problems.formula.always import check_always

            check_always(self)

    @functools.cached_property
    def statement(self) -> Statement:
        from keepunder.problems.formula.statement import Statement

        return Statement(self)

    @property
    def limits(self) -> Sequence[Limit]:
        return self.statement.limits

    def with_limit(self, index: int, figure: float) -> Self:
        from keepunder.formulas import parse_limit

        limits = list(self.subject_to)
        if isinstance(stated := limits[index], str):
            parsed = parse_limit(stated)
            limits[index] = f"{parsed.quantity} {'>=' if parsed.negated else '<='} {figure!r}"
        else:
            limits[index] = stated[0], figure
        return self.replace(subject_to=limits)

    @property
    def has_safe_decision(self) -> bool:
        return bool(self.safe)

    def find_targets(self, table: Table | None, known: Collection[str], taken: Collection[str]) -> list[str]:
        columns = [name if table is None else table.find(name) for name in self.statement.columns]
        if not (targets := [name for name in columns if name not in known]):
            raise SettingError(
                "the formulas use no column that is seen after the decision, so there is nothing to learn"
            )
        return targets

    def check_known(self, known: Floats, layout: Layout, where: Where) -> None:
        self.statement.check_known(known, layout, where)

    def prepare(self, targets: Floats, known: Floats, layout: Layout, carry: Floats, where: Where) -> Floats:
        return self.statement.checked_rows(targets, known, layout, carry)

    def scout(self, layout: Layout) -> Scout:
        from keepunder.problems.formula.scout import FormulaScout

        return FormulaScout(self, layout, self.statement.program(layout))

    def rules(self, layout: Layout, scout: Scout) -> Rules:
        from keepunder.problems.formula.rules import formula_rules

        return formula_rules(self, self.statement.program(layout), len(scout.experts))

    def explain_failure(self, layout: Layout) -> None:
        if self.statement.calls_python:
            self.statement.program(layout).raise_pending()

    def variables(self, layout: Layout) -> int:
        return len(self.decision) + 1

    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        return {name: decisions[:, i] for i, name in enumerate(clear_of(LABELS, tuple(self.decision)))}
