"""A portfolio's settings and mandate, bound to its assets: bounds, groups, fees, benchmark and interest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.layout import Layout
from keepunder.errors import DataError, SettingError
from keepunder.problems.portfolio.book import Book, Interest
from keepunder.problems.portfolio.settings import Settings
from keepunder.tables import as_table
from keepunder.text import folded

LEFT_AT_WORST = 0.1  # of the wealth, after a round in which every position makes the stated worst move


class Terms(NamedTuple):
    least: Floats  # for each asset
    most: Floats
    fees: Floats
    members: Floats  # group x asset: 1 or 0
    group_bounds: Floats  # least and most x group
    leverage: float
    short: bool
    has_cash: bool
    benchmark: int  # its place among the assets, or -1
    interest: Interest

    def book(self) -> Book:
        return Book(len(self.fees), self.fees, self.leverage, self.interest)


class Clause(NamedTuple):
    """One bound on the summed weights of some assets."""

    words: str
    members: Floats
    least: float = -np.inf
    most: float = np.inf
    group: str | None = None  # None for a bound on each member alone


def terms_of(problem: Settings, layout: Layout) -> Terms:
    return with_clauses(bare_terms(problem, layout), clauses_of(problem, layout))


def bare_terms(problem: Settings, layout: Layout) -> Terms:
    """Before any clause of the mandate, or `--max-weight`."""
    assets, leverage, interest = len(layout.targets), problem.leverage, interest_of(problem, layout)
    fees = np.full(assets, problem.fee)
    for pattern, entry in _by_precedence(problem):
        fees[_members([pattern], layout) > 0] = entry.get("fee", fees[_members([pattern], layout) > 0])
    if problem.worst_case and (problem.short or leverage > 1):
        leverage = min(leverage, (1 - LEFT_AT_WORST) / (problem.worst_case + interest.fixed + 2 * fees.max()))
    least, most = np.full(assets, -np.inf if problem.short else 0.0), np.full(assets, np.inf)
    benchmark = int(_members([problem.benchmark], layout).argmax()) if problem.benchmark else -1
    if problem.benchmark and folded(problem.benchmark) not in map(folded, problem.target):
        least[benchmark] = most[benchmark] = 0.0
    retired = np.isin(layout.targets, layout.retired)
    least[retired] = most[retired] = 0.0
    groups = np.zeros((0, assets)), np.zeros((2, 0))
    return Terms(least, most, fees, *groups, leverage, problem.short, problem.cash, benchmark, interest)


def interest_of(problem: Settings, layout: Layout) -> Interest:
    """A column of rates comes first among the past columns."""
    return Interest(0.0, len(layout.targets)) if isinstance(problem.rate, str) else Interest(problem.rate, -1)


def clauses_of(problem: Settings, layout: Layout) -> list[Clause]:
    mandate, clauses, everything = problem.mandate or {}, [], np.ones(len(layout.targets))
    if most := problem.max_weight:
        clauses.append(Clause(f"--max-weight {most:g}", everything, -most, most))
    stated = {"min": 0 * everything, "max": 0 * everything}
    for pattern, entry in reversed(_by_precedence(problem)):
        for end in entry.keys() & stated.keys():
            members = _members([pattern], layout) * (1 - stated[end])
            stated[end] += members
            clauses += _ends(f"each of {pattern}" if "*" in pattern else pattern, members, {end: entry[end]})
    for name, entry in mandate.get("groups", {}).items():
        clauses += _ends(f"the group {name}", _members(entry["assets"], layout), entry, f"group {name}")
    for clause in _ends("cash", everything, mandate.get("cash", {}), "cash"):
        clauses.append(clause._replace(least=1 - clause.most, most=1 - clause.least))
    return sorted(clauses, key=lambda clause: clause.words)


def with_clauses(terms: Terms, clauses: Sequence[Clause]) -> Terms:
    least, most, groups = terms.least.copy(), terms.most.copy(), dict[str, Clause]()
    for clause in clauses:
        if clause.group:
            same = groups.get(clause.group, clause)
            groups[clause.group] = clause._replace(
                least=max(same.least, clause.least), most=min(same.most, clause.most)
            )
        else:
            bound = (clause.members > 0) & (terms.least < terms.most)  # what cannot be held has none
            least[bound], most[bound] = least[bound].clip(min=clause.least), most[bound].clip(max=clause.most)
    members = np.array([each.members for each in groups.values()]).reshape(-1, len(least))
    bounds = np.array([[each.least for each in groups.values()], [each.most for each in groups.values()]])
    return terms._replace(least=least, most=most, members=members, group_bounds=bounds)


def _by_precedence(problem: Settings) -> list[tuple[str, dict[str, float]]]:
    """The mandate's entries for assets, of which the later overrule the earlier: patterns, then names."""
    return sorted((problem.mandate or {}).get("assets", {}).items(), key=lambda entry: "*" not in entry[0])


def _ends(subject: str, members: Floats, entry: dict[str, Any], group: str | None = None) -> list[Clause]:
    return [
        Clause(f"{subject} at {side} {100 * entry[end]:g}%", members, group=group, **{side: entry[end]})
        for end, side in (("min", "least"), ("max", "most"))
        if end in entry
    ]


def _members(patterns: Sequence[str], layout: Layout) -> Floats:
    """Names and patterns are matched as a table's columns are."""
    try:
        chosen = as_table({name: [0] for name in layout.targets}).select(patterns)
    except DataError as error:
        raise SettingError(f"The mandate or --benchmark names an unknown asset. {error}") from None
    return np.isin(layout.targets, chosen).astype(float)
