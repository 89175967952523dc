"""Repeated decisions under limits: the best average result, while the limits hold on what really happened.

A round takes this way through the folders, and `engine/loop.py` plays it:

    tables -> running -> learning, matchers -> experts' proposals -> mixers -> engine.guard
                                                      ^                            | decision
                                                engine.prices <-------------- engine.ledger

`problems` holds the jobs, and `methods` the ways to keep limits: each is a set of parts for that loop.
`results`, `report` and `state` read what it recorded, and `jit` compiles it.
"""

import importlib
from typing import TYPE_CHECKING, Any

from keepunder import release as release
from keepunder.errors import DataError, KeepunderError, SettingError, SolverError, StateError
from keepunder.problems.alarm import Alarm
from keepunder.problems.base import Problem
from keepunder.problems.formula import Formula
from keepunder.problems.interval import Interval
from keepunder.problems.portfolio import Portfolio
from keepunder.problems.replenish import Replenish
from keepunder.problems.stock import Stock

if TYPE_CHECKING:
    from keepunder.formulas import Loss
    from keepunder.running.agent import Agent, load
    from keepunder.running.replay import replay
    from keepunder.running.run import Run, Sweep
    from keepunder.running.sweep import sweep
    from keepunder.tables import read_table

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "Alarm",
    "DataError",
    "Formula",
    "Interval",
    "KeepunderError",
    "Loss",
    "Portfolio",
    "Problem",
    "Replenish",
    "Run",
    "SettingError",
    "SolverError",
    "StateError",
    "Stock",
    "Sweep",
    "load",
    "read_table",
    "replay",
    "sweep",
]

# These bring in Numba or pandas, which `keepunder --help` should not wait for.
_LAZY = {
    "Agent": "running.agent",
    "Loss": "formulas",
    "Run": "running.run",
    "read_table": "tables",
    "replay": "running.replay",
    "Sweep": "running.run",
    "load": "running.agent",
    "sweep": "running.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'keepunder' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"keepunder.{_LAZY[name]}"), name)
    return value
