"""Linear constraints on a decision, read from text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.errors import SettingError
from keepunder.formulas.calculus import gradient
from keepunder.formulas.graph import at_decision, leaf, substituted
from keepunder.formulas.syntax import names_in, parse, parse_limit, quoted


class Linear(NamedTuple):
    """`least <= coefficients @ decision <= most`."""

    text: str
    coefficients: Floats
    least: float
    most: float


def parse_linear(text: str, variables: Sequence[str]) -> Linear:
    """Read a comparison with <=, >= or ==."""
    inequality, equalities = re.subn(r"(?<![<>=!])==?(?![<>=])", "<=", text)
    limit = parse_limit(inequality)
    if strangers := [name for name in names_in(limit.loss) if name not in variables]:
        raise SettingError(
            f"{quoted(text)} uses {strangers[0]!r}, but what is to hold always may use only the decision's "
            f"variables: {', '.join(variables)}."
        )
    inputs = {leaf("name", name): leaf("decision", i) for i, name in enumerate(variables)}
    root = substituted(parse(limit.loss), inputs)
    slopes = [slope.constant for slope in gradient(root, len(variables))]
    offset = at_decision(root, [0.0] * len(variables)).constant
    if None in slopes or offset is None or not np.isfinite(np.array([*slopes, offset], float)).all():
        raise SettingError(f"{quoted(text)} is not linear, so it cannot be held always: try subject_to.")
    most = limit.bound - offset
    return Linear(text, np.array(slopes, float), most if equalities else -np.inf, most)
