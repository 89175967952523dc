"""What a limit is, and how it stood at the end of a run."""

import math
from dataclasses import dataclass
from enum import IntEnum

CALENDAR = ("day", "week", "month", "quarter", "year")  # the periods of `--every`


class Measure(IntEnum):
    """How the rounds' amounts are summed up in the one figure that a limit bounds."""

    RATIO = 0  # the sum of the amounts over the sum of the bases; with a base of 1, their mean
    CVAR = 1  # the mean of the largest amounts
    DEVIATION = 2  # their standard deviation
    TOTAL = 3  # their sum, in each period
    LARGEST = 4  # the largest of them, as of each round's fall from the peak


@dataclass(frozen=True)
class Limit:
    """A ceiling on a figure. A floor, such as 90% coverage, is kept as a ceiling on `mirror - figure`."""

    name: str
    bound: float
    measure: Measure = Measure.RATIO
    tail: float = 1.0  # for CVaR, the share of the rounds that it averages
    spread: float = 0.0  # a floor on the size of one round's excess, for limits on rare events
    slack_price: float = 1e-3  # of the starting price: below it, the limit has no effect to speak of
    settling: float = 10.0  # rounds in which a price's base moves slowly, since they prove little
    certain: bool = False  # the decision alone fixes the amount and base, so rounds with no outcome count
    estimated: bool = False  # rounds with no outcome may count, by the rules' estimate
    brakes: bool = True  # whether the safe decision ends a bad spell
    percent: bool = True  # shown as a percentage
    mirror: float | None = None  # users know the figure as this number less ours, and its bound as a floor

    def as_stated(self, figure: float) -> float:
        return figure if self.mirror is None else self.mirror - figure


@dataclass(frozen=True)
class Standing:
    """A limit against what really happened, in the user's terms."""

    name: str
    limit: float
    realised: float
    held: bool
    price: float  # what one more unit of the limit would take off the mean loss, over the run's later half
    reachable: float | None = (
        None  # if it is out of reach, a limit that holds on the same data, if one was found
    )
    floor: bool = False  # the figure is to stay above the limit
    percent: bool = True
    group: str | None = None
    series: str | None = None
    step: int | None = None  # of a horizon
    period: str | None = None  # under `--every`, the worst period, whose figure this is
    estimated: bool = False  # the figure rests in part on estimates, for want of outcomes
    out_of_reach: bool = False  # it has no safe decision, and went on failing at a high price

    @property
    def is_tested(self) -> bool:
        """With no rounds or no demand there is no figure: the limit is not broken, but nor has it held."""
        return not (self.held and math.isnan(self.realised))

    def show(self, figure: float) -> str:
        if math.isnan(figure):
            return "none"
        return f"{100 * figure:.4g}%" if self.percent else f"{figure:.5g}"

    def __str__(self) -> str:
        step = f"step {self.step}" if self.step else None
        where = "".join(f" [{part}]" for part in (self.series, self.group, step) if part is not None)
        side = "at least" if self.floor else "at most"
        if not self.is_tested:
            return f"{self.name}{where}: nothing to measure yet, against {side} {self.show(self.limit)}"
        when = f" in the worst period ({self.period})" if self.period else ""
        figure = self.show(self.realised) + " (estimated)" * self.estimated
        text = f"{self.name}{where}: {figure}{when} against {side} {self.show(self.limit)}"
        if self.held:
            return f"{text}, held"
        text += f", EXCEEDED by {self.show(abs(self.realised - self.limit))}"
        return f"{text}; {self.prospect}" if self.out_of_reach else text

    @property
    def prospect(self) -> str:
        """Of a limit that is out of reach."""
        offer = "" if self.reachable is None else f", but {self.show(self.reachable)} holds on the same data"
        return f"it looks out of reach{offer}"
