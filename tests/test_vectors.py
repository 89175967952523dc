"""Short vectors give the same in a kernel as their own definitions do in NumPy."""

import numpy as np
import pytest

from keepunder.jit import kernel
from keepunder.jit.vectors import aligned_zeros, below, count_ones, load, prefetch, repeated, store, summed


def arithmetic(values, out):
    prefetch(values, 10**9)
    left, right = load(values, 3), load(values, 20)
    store(out, 1, (left * right - repeated(values[0]) + left) * values[1] - 2.0)
    word = below(left, values[2])
    return summed(right), word, count_ones(word)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_operation_means_what_its_body_says(dtype):
    values = np.random.default_rng(0).normal(size=40).astype(dtype)
    values[4] = np.nan
    found, expected = np.zeros((2, 20), dtype)
    assert kernel(arithmetic)(values, found) == pytest.approx(arithmetic(values, expected), rel=1e-5)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_aligned_arrays_begin_on_a_cache_line():
    for size in range(1, 40):
        array = aligned_zeros((size, 3), np.float32)
        assert array.ctypes.data % 64 == 0 and array.shape == (size, 3) and not array.any()
