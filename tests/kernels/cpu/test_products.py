"""The register tile at every processor's width, and the products built on it."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlxp_kernels.common.jit import helper
from mlxp_kernels.cpu.engine import Engine
from mlxp_kernels.cpu.simd import LANES, store
from mlxp_kernels.cpu.team import assemble
from mlxp_kernels.cpu.tile import ROWS, Axis, Panels, register_row_bytes, register_tile


@helper
def keep_doubled(out, i, panel, sums):
    store(out[i], panel * LANES, sums + sums)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("triple", "features"),
    [("x86_64", "+avx,+avx512f"), ("x86_64", "+avx"), ("x86_64", ""), ("aarch64", "+neon")],
)
def test_the_tile_for_each_processor(triple, features, dtype):
    tile = register_tile(keep_doubled, register_row_bytes(triple, features))

    @numba.njit
    def multiply(a, b, out):
        panel, panels = 0, Panels(b, 7 * LANES, LANES)
        while panel < 7:  # The depth is two runs of three, in rows of ten.
            panel = tile(a, (0, 10, 20, 30, 40, 50), Axis(2, 5, 3, 1), panels, panel, 7, out)

    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in [(ROWS, 10), (6, 7 * LANES)])
    multiply(a.ravel(), b.ravel(), out := np.empty((ROWS, 7 * LANES), dtype))
    np.testing.assert_array_equal(out, 2 * a[:, [0, 1, 2, 5, 6, 7]] @ b)


@given(
    shape=st.tuples(*[st.sampled_from([1, 2, 7, 17, 64, 130, 530])] * 3),
    orders=st.tuples(*[st.sampled_from("CF")] * 2),
    fullness=st.sampled_from([0, 0.05, 1]),
    size=st.integers(1, 3),
)
def test_matmul_of_any_shape_layout_and_fullness(shape, orders, fullness, size):
    (m, k, n), rng, engine = shape, np.random.default_rng(0), Engine(np.float32)
    a = np.array(
        rng.integers(-9, 9, (m, k)) * (rng.random((m, k)) < fullness), "f4", order=orders[0]
    )
    b, out = np.array(rng.integers(-9, 9, (k, n)), "f4", order=orders[1]), np.full((m, n), 9, "f4")
    with assemble(size) as engine.team:
        engine.matmul(a, b, out)
    np.testing.assert_array_equal(out, a @ b)
