"""Refuses a mandate that no portfolio can meet."""

from collections.abc import Sequence

import numpy as np

from keepunder.engine.layout import Layout
from keepunder.errors import SettingError
from keepunder.problems.portfolio.mandate import new_allowed
from keepunder.problems.portfolio.settings import Settings
from keepunder.problems.portfolio.terms import Clause, Terms, bare_terms, clauses_of, with_clauses
from keepunder.solver.projection import clashing, is_feasible


def check_mandate(problem: Settings, layout: Layout) -> None:
    bare, clauses = bare_terms(problem, layout), clauses_of(problem, layout)
    if (bare.least == bare.most).all():
        raise SettingError("there is no asset besides the benchmark")
    # What the settings imply is tried as clauses too, so that the message can name it.
    implied = [f"--leverage {bare.leverage:g}" if bare.has_cash else "--no-cash"]
    implied += [] if bare.short or not bare.has_cash else ["no short positions"]

    def feasible(items: Sequence[Clause | str]) -> bool:
        terms = bare
        if implied[0] not in items:
            terms = terms._replace(has_cash=True, leverage=1 + sum(map(_reach, clauses)))
        if any(each not in items for each in implied[1:]):
            terms = terms._replace(short=True, least=np.where(bare.most > 0, -np.inf, 0.0))
        return _is_feasible(with_clauses(terms, [item for item in items if isinstance(item, Clause)]))

    stated: list[Clause | str] = [*clauses, *implied]
    if clash := clashing(stated, feasible):
        words = [item.words if isinstance(item, Clause) else item for item in clash]
        raise SettingError(
            f"No portfolio of these {len(bare.fees)} assets can meet all of: {'; '.join(words)}."
        )
    if problem.worst_case and not _allows_all_cash(with_clauses(bare, clauses)):
        raise SettingError("--worst-case needs cash to retreat to, but the mandate does not allow all cash")


def _allows_all_cash(terms: Terms) -> bool:
    least, most = np.hstack([[terms.least, terms.most], terms.group_bounds])
    return bool(((least <= 0) & (most >= 0)).all())


def _reach(clause: Clause) -> float:
    """The most exposure that a clause could force."""
    return max(clause.least, -clause.most, 0.0) * clause.members.sum()


def _is_feasible(terms: Terms) -> bool:
    forced = np.maximum(terms.least, -terms.most).clip(min=0).sum()
    if (terms.least > terms.most).any() or (np.diff(terms.group_bounds, axis=0) < 0).any():
        return False
    if forced > terms.leverage + 1e-12 or (not terms.has_cash and terms.most.sum() < 1 - 1e-12):
        return False
    if not len(terms.members):
        return True
    allowed = new_allowed(terms)
    allowed.bound_unused()  # these two run as Python, which is quicker than to compile them
    allowed.repair(allowed.y, 0.0)
    return is_feasible(allowed.region, allowed.y)
