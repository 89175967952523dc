"""Reading a million cells at the cost of a few.

A cell's shape is its text with every digit turned into 9: "$1,204.50" has the shape "$9,999.99". A column
has few shapes. A regular expression studies each shape once, and NumPy then lifts the digits out of all the
cells that share it.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keepunder.arrays import Ints

Words: TypeAlias = NDArray[np.object_]  # of str
Characters: TypeAlias = NDArray[np.uint8]  # a row for each cell

# Word processors' spaces and dashes become plain ones, one for one, so that positions stay as they are.
_PLAIN = str.maketrans("012345678\u00a0\u202f\u2009\u2212\u2013\u2014\u2019", "999999999   ---'")


def shape_of(word: str) -> str:
    return word.translate(_PLAIN)


def by_shape(words: Words) -> Iterator[tuple[str, Ints]]:
    """Each shape, with the rows that have it."""
    shapes = shape_of("\0".join(words.tolist())).split("\0")
    if len(shapes) != len(words):  # some cell holds the separator itself
        shapes = [shape_of(word).replace("\0", "?") for word in words]
    return groups(np.array(shapes, object))


def groups(words: Words) -> Iterator[tuple[str, Ints]]:
    """Each distinct word in order of first appearance, with its rows in order."""
    codes, distinct = pd.factorize(words)
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return zip(distinct, rows, strict=False)


def characters(words: Words) -> Characters:
    """Words of one shape as a matrix of ASCII codes."""
    joined = "".join(words.tolist()).encode("ascii", "replace")
    return np.frombuffer(joined, np.uint8).reshape(len(words), -1)
