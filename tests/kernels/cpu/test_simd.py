import math

import numba
import numpy as np
import pytest

from mlxp_kernels.common.arithmetic import where
from mlxp_kernels.cpu import simd


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_vectors_agree_with_numpy(dtype):
    @numba.njit
    def compute(x, order, out):
        v = simd.load(x, 3)
        simd.store(out[0], 0, where(v > 2, v * v, v - 1))
        simd.store(out[1], 0, simd.running_sum(v))
        simd.store(out[2], 0, simd.last_lane(v))
        simd.store(out[3], 0, simd.take(x, order, 0))
        return simd.smallest(v), simd.largest(v), simd.lane_sum(v), simd.any_lane(v > 99)

    rng = np.random.default_rng(0)
    x, order = rng.integers(-9, 9, 19).astype(dtype), rng.permutation(16).astype(np.uint32)
    v, out = x[3:], np.empty((4, 16), dtype)
    assert compute(x, order, out) == (v.min(), v.max(), v.sum(), False)
    np.testing.assert_array_equal(
        out, [np.where(v > 2, v * v, v - 1), v.cumsum(), [v[-1]] * 16, x[order]]
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_logarithm_is_good_to_a_few_units_in_the_last_place(dtype):
    @numba.njit
    def logarithms(x):
        for i in range(0, len(x), simd.LANES):
            simd.store(x, i, math.log(simd.load(x, i)))
        return x

    x = np.append(np.geomspace(1e-30, 1e30, 800), np.linspace(0.5, 2, 800)).astype(dtype)
    np.testing.assert_allclose(logarithms(x.copy()), np.log(x), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_exponential_is_good_to_a_few_units_and_saturates(dtype):
    @numba.njit
    def exponentials(x):
        for i in range(0, len(x), simd.LANES):
            simd.store(x, i, math.exp(simd.load(x, i)))
        return x

    x = np.linspace(-80, 80, 1600).astype(dtype)
    np.testing.assert_allclose(exponentials(x.copy()), np.exp(x), rtol=4 * np.finfo(dtype).eps)
    low, high = exponentials(np.tile(np.array([-np.inf, np.inf], dtype), 8))[:2]
    assert 0 <= low < 1e-37 < 1e37 < high < np.inf
