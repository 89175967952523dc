"""The jobs. Each states its settings in a light module, and loads its compiled rules only when it is run."""

from keepunder.problems.alarm import Alarm
from keepunder.problems.base import Problem
from keepunder.problems.formula import Formula
from keepunder.problems.interval import Interval
from keepunder.problems.parameters import documented
from keepunder.problems.portfolio import Portfolio
from keepunder.problems.replenish import Replenish
from keepunder.problems.stock import Stock

JOBS: dict[str, type[Problem]] = {
    Portfolio.job: Portfolio,
    Alarm.job: Alarm,
    Interval.job: Interval,
    Stock.job: Stock,
    Replenish.job: Replenish,
    Formula.job: Formula,
}

for _kind in JOBS.values():
    _kind.__doc__ = documented(_kind)
