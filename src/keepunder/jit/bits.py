"""Bit operations that the processor has and Python lacks."""

from numba.cpython.unsafe import numbers

from keepunder.jit import IS_OFF


def _trailing_zeros(word: int) -> int:
    return (int(word) & -int(word)).bit_length() - 1


trailing_zeros = _trailing_zeros if IS_OFF else numbers.trailing_zeros
