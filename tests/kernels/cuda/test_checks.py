"""The checks that stand in for a GPU catch planted faults."""

import numpy as np
import pytest

pytest.importorskip("greenlet")
pytest.importorskip("numba_cuda")

from mlxp_kernels.common.jit import helper
from mlxp_kernels.cuda.block import block_sum
from mlxp_kernels.cuda.runtime import cuda, steps
from tests.support.backends import launch_emulated
from tests.support.compiler import CompileFault, check_launch
from tests.support.emulator import KernelFault
from tests.support.standin import counts, to_numpy, xp

pytestmark = pytest.mark.cuda


def reverse(x, with_barrier):
    tile = cuda.shared.array(64, np.float32)
    tile[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    tile[cuda.threadIdx.x] = x[cuda.threadIdx.x]
    if with_barrier:
        cuda.syncthreads()
    x[cuda.threadIdx.x] = tile[63 - cuda.threadIdx.x]


def test_a_missing_barrier():
    x = xp.arange(64, dtype=np.float32)
    launch_emulated(reverse, 1, 64, x, True)
    assert to_numpy(x).tolist() == list(range(63, -1, -1))
    with pytest.raises(KernelFault, match="race between threads"):
        launch_emulated(reverse, 1, 64, x, False)


def shared_total(x):
    if cuda.threadIdx.x == 0:
        x[0] += x[1]


def past_the_end(x):
    x[cuda.grid(1) + 1] = 0


def before_the_start(x):
    x[cuda.grid(1) - 1] = 0


def unwritten_tile(x):
    x[cuda.grid(1)] = cuda.shared.array(4, np.float32)[2]


def barrier_for_some(x):
    if cuda.threadIdx.x < 9:
        cuda.syncthreads()
    x[cuda.grid(1)] = 0


@helper
def total_of_some(x):
    return block_sum(x[0] if cuda.threadIdx.x < 9 else x[1])


def barrier_that_python_copies(x):
    x[2 + cuda.threadIdx.x] = total_of_some(x)


def loop_from_below_zero(x):
    for i in steps(-1, 3, 1):
        x[i + 1] = 0


def stray_float64(x):
    x[cuda.grid(1)] *= 0.1


def too_much_shared_memory(x):
    tile = cuda.shared.array(20_000, np.float32)
    tile[cuda.threadIdx.x] = x[0]
    cuda.syncthreads()
    x[cuda.grid(1)] = tile[0]


@pytest.mark.parametrize(
    ("kernel", "fault", "message"),
    [
        (shared_total, KernelFault, "race between blocks"),
        (past_the_end, KernelFault, "index 64 is out of bounds"),
        (before_the_start, KernelFault, "index -1 is out of bounds"),
        (unwritten_tile, KernelFault, "nothing has written"),
        (barrier_for_some, KernelFault, "diverge"),
        (barrier_that_python_copies, KernelFault, "diverge"),
        (loop_from_below_zero, CompileFault, "compiled to nothing"),
        (stray_float64, CompileFault, "float64"),
        (too_much_shared_memory, CompileFault, "too much shared"),
    ],
)
def test_planted_faults(kernel, fault, message):
    with pytest.raises(fault, match=message):
        launch_emulated(kernel, 2, 32, xp.zeros(64, np.float32))


@pytest.mark.parametrize("shape", [(0, 32), (1, 1025), (2**31, 32)])
def test_illegal_launch_shapes(shape):
    with pytest.raises(CompileFault, match="illegal"):
        check_launch(past_the_end, *shape, np.zeros(1, np.float32))


@pytest.mark.parametrize(
    "mix",
    [
        lambda host, device: host + device,
        lambda host, device: device * host,
        lambda host, device: xp.concatenate([device, host]),
        lambda host, device: np.asarray(device),
        lambda host, device: host[device],
        lambda host, device: launch_emulated(past_the_end, 1, 32, host),
    ],
)
def test_host_and_device_arrays_do_not_mix(mix):
    with pytest.raises(TypeError):
        mix(np.zeros(64, int), xp.zeros(64, int))


def test_the_stand_in_has_only_what_cupy_has_and_counts_syncs():
    x = xp.ones(3)
    with pytest.raises(AttributeError, match="errstate"):
        xp.errstate()
    with pytest.raises(TypeError, match="initial"):
        x.max(initial=0)
    with pytest.raises(ValueError, match="Unsupported dtype"):
        xp.asarray(["text"])
    counts.clear()
    total = x.sum()
    assert (total.shape, counts["syncs"]) == ((), 0)
    assert (float(total), counts["syncs"]) == (3, 1)
