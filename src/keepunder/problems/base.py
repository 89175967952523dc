"""What every problem must offer: the questions that the rest of keepunder asks of it."""

from __future__ import annotations

import contextlib
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from keepunder.errors import SettingError
from keepunder.limits import Limit, Measure
from keepunder.problems.shared import SharedSettings

if TYPE_CHECKING:
    from keepunder.arrays import Flags, Floats
    from keepunder.engine.engine import Engine
    from keepunder.engine.layout import Layout
    from keepunder.engine.parts import Keeper, Mixer, Rules, Scout
    from keepunder.matchers.view import Matcher
    from keepunder.problems.record import Record
    from keepunder.tables import Table

Where = Callable[[int], str]  # names a row in a message


class Description(NamedTuple):
    """A run's result, for programs and for people."""

    figures: dict[str, Any]
    lines: list[str]


@dataclass(frozen=True, kw_only=True)
class Problem(SharedSettings, ABC):
    """A problem is its settings. It holds no state, and has no loop of its own."""

    example: ClassVar[str]  # a command line for its help
    objective: ClassVar[str]  # the name of the loss that it minimises
    headline: ClassVar[str] = ""  # the figure of its description that a sweep compares; by default the first
    separate_targets: ClassVar[bool] = True  # whether each target is a series of its own
    pivots: ClassVar[bool] = False  # whether the names in a long table with one target are decided together
    holds_decision: ClassVar[bool] = False  # whether a decision stays in force through a row that has none
    names_series: ClassVar[bool] = False  # whether decisions name their series even when there is only one
    has_cases: ClassVar[bool] = False  # whether rows may be single events, many of which share a time
    prepared_as: ClassVar[str] = ""  # what `prepare` makes of a target, as words to put before its name

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.sum or self.absent) and not self.adds_up():
            raise SettingError(f"--sum and --absent do not apply to {self.job}")
        self.check()

    def check(self) -> None:
        """Refuse settings that make no sense together."""

    @classmethod
    def adds_up(cls) -> bool:
        """Whether its targets are amounts, which can be summed by period or be zero."""
        return not (cls.pivots or cls.has_cases)

    def with_limit(self, index: int, figure: float) -> Self | None:
        """The same problem with one limit set to that figure, as users state it. None if it cannot be."""
        wanted = [limit.as_stated(limit.bound) for limit in self.limits]
        wanted[index] = figure
        for field in dataclasses.fields(self):
            if field.metadata.get("sweeps"):
                with contextlib.suppress(SettingError):
                    other = self.replace(**{field.name: figure})
                    if [limit.as_stated(limit.bound) for limit in other.limits] == wanted:
                        return other
        return None

    # What is to be decided

    @property
    @abstractmethod
    def limits(self) -> Sequence[Limit]: ...

    @property
    def has_safe_decision(self) -> bool:
        return True

    @property
    def counts_sales(self) -> bool:
        """Whether absent or repeated times are a doubt to be settled by `--absent` or `--sum`."""
        return False

    @property
    def span(self) -> int:
        """How many rows' targets add up to one round's outcome."""
        return 1

    @property
    def lead(self) -> int:
        """How many first rows only set the scene."""
        return 0

    @property
    def has_steps(self) -> bool:
        """Whether decisions are given for each step of a horizon."""
        return False

    @property
    def steps(self) -> int:
        return 1

    @property
    def foresight(self) -> int:
        """For how many rounds, from its own on, a decision uses the known columns."""
        return self.steps

    @property
    def pools(self) -> bool:
        """Whether its scout can learn from a whole panel. Else each series gets one."""
        return False

    @property
    def committed(self) -> int:
        """How many of the rounds to come are already past changing."""
        return 0

    # Reading the data

    @property
    def needs(self) -> Sequence[str]:
        """Columns that its own settings name, and that are known whether or not `known` lists them."""
        return ()

    def find_targets(self, table: Table | None, known: Collection[str], taken: Collection[str]) -> list[str]:
        """The columns that hold the outcomes. A pattern takes no column that is known or otherwise taken.

        A live agent that starts from nothing has no table.
        """
        if table is None:
            return list(self.target) or ["value"]
        taken = {*known, *taken}
        if self.target:
            return table.select(self.target, exclude=taken)
        free = [name for name in table.names if name not in taken]
        if len(free := [name for name in free if table.is_numeric(name)] or free) != 1:
            raise SettingError(f"say which column to decide about with --target; there are {', '.join(free)}")
        return free

    def fitted(self, table: Table | None, saved: Mapping[str, Any]) -> Self:
        """The problem with the settings that it takes from the data, or from those that a state `saved`."""
        return self

    def arrange(self, table: Table, targets: Sequence[str]) -> Table:
        """The table as the rules need it, with the `past_columns`."""
        return table

    def past_columns(self, targets: Sequence[str]) -> list[str]:
        """Those that its own settings call for, besides `past`."""
        return []

    def with_position(self, layout: Layout) -> Layout:
        """The layout, with known cells for `position_to_come` if there is one."""
        return layout

    def position_to_come(self, layout: Layout) -> list[float]:
        """What the settings say is really held before the next decision, if anything."""
        return []

    def restated(self, targets: Floats, carry: Floats) -> Floats | None:
        """How far rounding may move each prepared value when old rows are given again. None if not at all."""
        return None

    def for_old_rows(self) -> Self:
        """The problem that reads rows that were played before, without doubting them again."""
        return self

    def read_target(self, table: Table, name: str) -> Floats:
        return table.numbers(name)

    def read_outcome(self, value: Any) -> Any:
        """One target's value, as a live agent is handed it, in a form that reads as a number."""
        return value

    def check_known(self, known: Floats, layout: Layout, where: Where) -> None:
        """Refuse rows of known cells on which no decision can be made."""

    def prepare(self, targets: Floats, known: Floats, layout: Layout, carry: Floats, where: Where) -> Floats:
        """Check rows of targets, and put them in the terms of the rules.

        `carry` has a number for each target, at first NaN, and is kept from call to call.
        """
        return targets

    # Its part of the loop

    @abstractmethod
    def scout(self, layout: Layout) -> Scout:
        """It must not depend on a setting that sweeps."""

    @abstractmethod
    def rules(self, layout: Layout, scout: Scout) -> Rules: ...

    @abstractmethod
    def variables(self, layout: Layout) -> int:
        """The length of a proposal or decision."""

    def experts(self, scout: Scout) -> Sequence[str]:
        """A name for each proposal."""
        return scout.experts

    def own_matcher(self) -> Matcher | None:
        """A new matcher to take the place of the built-in ones."""
        return None

    def mixer(self, experts: Sequence[str]) -> Mixer:
        """The default method's."""
        from keepunder.mixers.ml_poly import ml_poly

        return ml_poly(len(experts))

    def keeper(self, layout: Layout) -> Keeper:
        """The default method's."""
        from keepunder.methods.auto import auto

        return auto(
            self.limits,
            self.variables(layout),
            guarded=self.has_safe_decision,
            proved=self.worst_case is not None
            or "worst_case" in self.unused,  # it takes none if it needs none
            grouped=self.per is not None,
            every=self.every,
        )

    def amend(self, engine: Engine, t: int) -> bool:
        """Count a cell's corrected values in place of its outcome, if that needs no learning anew."""
        return False

    def explain_failure(self, layout: Layout) -> None:
        """Raise the error, if any, that compiled code met and could not raise."""

    # Showing the result

    @abstractmethod
    def columns(self, layout: Layout, decisions: Floats) -> dict[str, Any]:
        """Decisions, a row each, as the columns that users see."""

    def shown_context(self, layout: Layout) -> int | None:
        """How many first entries of a round's context its results need. None for all."""
        return None

    def beyond_worst_case(self, record: Record, worst: float) -> Flags:
        """For each round, a row with a flag set if the stated worst case was false."""
        return record.audit.amounts > worst

    def breach(self, record: Record) -> str | None:
        """A sentence on any decisions that broke a constraint which should hold in every round."""
        return None

    def price_unit(self, record: Record, limit: int) -> Floats:
        """For each group, what turns a price per unit of excess into one per unit of the figure."""
        stated, ledger = self.limits[limit], record.audit.ledger
        mean_bases = ledger.bases[:, limit] / ledger.rounds.clip(min=1)
        return mean_bases * (2 * stated.bound if stated.measure == Measure.DEVIATION else 1.0)

    def describe(self, record: Record) -> Description:
        mean = record.mean_loss
        return Description({self.objective: mean}, [f"Mean {self.objective}: {mean:.6g}"])
