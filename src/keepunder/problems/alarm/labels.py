"""Labels as users write them, turned into 1 for an incident, 0 for a quiet round and NaN for neither."""

from typing import Any

import numpy as np
import pandas as pd

from keepunder.arrays import Floats
from keepunder.errors import DataError
from keepunder.tables import Table
from keepunder.tables.column import word_of
from keepunder.tables.numerals import ANSWERS, TRUTHS, is_missing
from keepunder.text import quoted

SPELLINGS = {"1": 1.0, "0": 0.0} | TRUTHS | ANSWERS
ENOUGH = 100  # rows of mixed labels, after which a `positive` that never occurs is taken for a slip


def read_label(value: Any, positive: str | None) -> float:
    word = _plain(value)
    if positive is not None and word == _plain(positive):
        return 1.0
    if is_missing(word) and not (positive and word == "none"):  # beside "fault", "none" is a label
        return np.nan
    if positive is not None:
        return 0.0
    if word not in SPELLINGS:
        raise DataError(
            f"{quoted(word_of(value))} is not a label. Write 0 and 1, true and false, or yes and no, "
            "or name the label of an incident with --positive."
        )
    return SPELLINGS[word]


def read_labels(table: Table, name: str, positive: str | None) -> Floats:
    codes, words = pd.factorize(table.texts(name), use_na_sentinel=False)
    labels = np.empty(len(words))
    for code, word in enumerate(words):
        try:
            labels[code] = read_label(word, positive)
        except DataError as error:
            raise DataError(
                f"In {table.where(int(np.argmax(codes == code)))}, column {name!r}: {error}"
            ) from None
    if positive and len(codes) >= ENOUGH and (labels == 0).sum() > 1 and not (labels == 1).any():
        found = ", ".join(map(quoted, words[labels == 0][:8]))
        raise DataError(f"--positive is {positive!r}, but column {name!r} never has it. It has {found}.")
    return labels[codes]


def _plain(value: Any) -> str:
    """One spelling for "Yes" and "yes", and for "2", "2.0" and "2,00"."""
    word = word_of(value).casefold()
    whole, _, decimals = word.replace(",", ".").partition(".")
    return whole if whole.lstrip("-").isdigit() and not decimals.strip("0") else word
