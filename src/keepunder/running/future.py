"""Refuses a mistyped date in the future. Once played, it would make every true row after it seem old."""

import time

import numpy as np

from keepunder.arrays import Floats
from keepunder.clock import DAY, show
from keepunder.errors import DataError

_ZONES = 2 * DAY  # the user's clock may be ahead of this machine's
_LEAST_LEAP = 7 * DAY  # a shorter one may be a first weekend or holiday, and soon passes


def present() -> float:
    return time.time() + _ZONES


def refuse_leap(earlier: Floats, seconds: float, where: str) -> None:
    """Simulated rounds may run into the future, but at their own pace. `earlier` are the series' times."""
    earlier = earlier[~np.isnan(earlier)]
    if len(earlier) < 2 or not earlier.max() <= present() < seconds:
        return
    if seconds - earlier.max() > max(2 * np.diff(earlier).max(), _LEAST_LEAP):
        raise DataError(
            f"{where}: {show(seconds)} lies in the future, long after the round before it, at "
            f"{show(earlier.max())}. Correct the date."
        )
