"""The parts that the loop is built from. A problem brings a scout and rules; a method, a mixer and a keeper.

A scout is plain Python around its own kernels. The others are `@compiled` named tuples, whose methods
write their results into the arrays that come last among their arguments.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Journal, Round
from keepunder.engine.samples import Samples

ADVISED, TOO_EARLY, UNSOLVED = range(3)
GRADIENT = 0.01  # a mixer's `reach` at which a difference of losses is a slope, yet well above rounding
OBJECTIVE, FIRST_LIMIT = 0, 1  # their places, in an array that has a number for each loss


class Quote(NamedTuple):
    """The bounds on each expert's Lagrange multipliers, and what scales its regulariser."""

    lowest: Floats  # for each limit; where prices are shared, both bounds are the price
    highest: Floats
    scales: Floats  # the mean spans of the objective, and then of each limit's surrogate; always positive
    ridge: float  # an expert with n rows adds the L2 penalty ridge / n, in units of the objective's span


class Stance(NamedTuple):
    """How a keeper stood to one decision."""

    binding: Sequence[bool] | None  # for each limit; None if the method does not keep them
    restraint: str | None = None  # what changed the wanted decision: the "guard" or the "brake"


class Scout(Protocol):
    """All the work that does not depend on prices: history -> views -> matchers -> samples."""

    context_width: int

    @property
    def experts(self) -> Sequence[str]:
        """A name for each sample."""

    def survey(self, history: History, start: int, stop: int) -> Samples:
        """Find the next stretch's samples. They must stay valid while later ones are surveyed.

        The stretch may end before `stop`, as long as it has a round.
        """


class Rules(Protocol):
    """A problem, as the loop sees it. A decision is a vector, and so is each expert's proposal."""

    def advise(
        self,
        now: Round,
        history: History,
        samples: Samples,
        quote: Quote,
        proposals: Floats,
        multipliers: Floats,
    ) -> int:
        """Give each expert's best answer to its sample. Return ADVISED, TOO_EARLY or UNSOLVED."""

    def finish(self, now: Round, decision: Floats) -> None:
        """Turn the mix of the proposals, in place, into a decision that can be played."""

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        """The convex surrogate losses that the mixer learns from: the objective, then each limit's excess."""

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        """Each surrogate's span: its range over the decisions. Called once an outcome, so it may learn.

        The ratio of the objective's mean span to a limit's is where that limit's price starts.
        """

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        """What really happened, for the ledger. Return the objective's loss."""

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        """The most that the decision could cost each limit, for the guard."""

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        """The playable decision that goes that share of the way from the safe one to the wanted one."""

    def with_room(self, rows: int) -> "Rules":
        """The same rules, with scratch space for a sample of that many rows. Called from Python."""


class Mixer(Protocol):
    """Weighs the experts by their past losses."""

    @property
    def reach(self) -> float:
        """Experts are scored this far from the mix toward their proposal: near 0, by the gradient."""

    def weigh(self, weights: Floats) -> None: ...

    def learn(self, losses: Floats, weights: Floats) -> None:
        """Take the experts' losses in a round that was played with these weights."""


class Keeper(Protocol):
    """Keeps the limits: sets their prices, and has the last word on each decision."""

    def quote(self, now: Round, group: int) -> Quote:
        """Set the terms for the experts, and write the round's anchors and prices."""

    def settle(self, now: Round, multipliers: Floats) -> None:
        """Hear the experts' own multipliers, and perhaps revise the round's prices."""

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        """Write the round's decision and share into the journal, given the wanted decision there."""

    def book(self, now: Round, history: History, journal: Journal) -> None:
        """Take note of a decision in the journal, whether just made or saved. Its round is now open."""

    def give_up(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        """Close an open round that will never have an outcome."""

    def learn(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> None:
        """Take in a round's outcome. The multipliers have no rows if it came too late for them to be kept."""

    def strained(self, group: int, limit: int) -> bool:
        """Whether the limit's price has been driven far up. Called from Python."""

    def stance(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> Stance:
        """Explain the round just played, given the mix of the experts' multipliers in it.

        Called from Python, and free to overwrite that round in the journal.
        """

    def with_room(self, rounds: int, groups: int) -> "Keeper":
        """The same keeper, with arrays long enough. Called from Python."""
