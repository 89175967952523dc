"""Stand-ins for random numbers, which keep no generator and are the same in every run."""

import math

import numpy as np

from keepunder.jit import kernel

GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread more evenly over [0, 1) than random draws do


@kernel
def stirred(key: int) -> int:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = np.uint64(key)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]
