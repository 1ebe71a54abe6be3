"""The backends of the tests, registered on import.

"standin" runs the CPU kernels behind them, and is quick. "emulated" compiles each CUDA launch for
real, then runs it in the emulator.
"""

from dataclasses import replace
from functools import partial

import mlxp
from mlxp._backend import load_backend
from tests.support import standin
from tests.support.standin import DeviceArray, counts, unwrap, wrap

_HOST_ARGUMENTS = {
    "Assigner": [1],
    "assign": [0],
    "kernel_sums": [1],
    "pair_matrix": [1],
    "solve_duals": [1, 3],
    "sum_columns": [4],
    "sum_deviations": [4],
}


class _BehindDeviceArrays:
    """The CPU's kernel set, or one of its objects, taking and giving the stand-in's arrays."""

    def __init__(self, kernels):
        self._kernels = kernels

    def __getattr__(self, name):
        function = getattr(self._kernels, name)

        def operation(*args):
            on_host = _HOST_ARGUMENTS.get(name, ())
            result = function(*(arg if i in on_host else unwrap(arg) for i, arg in enumerate(args)))
            if name[0].isupper():
                return _BehindDeviceArrays(result)
            if name == "sum_deviations":
                return result[0], wrap(result[1])
            return result if name in {"grow_trees", "sum_columns"} else wrap(result)

        return function if name in {"dtype", "run"} else operation


def _load_standin():
    from mlxp_kernels import cpu

    return mlxp.Backend("standin", standin.xp, _BehindDeviceArrays(cpu), standin.to_numpy)


def launch_emulated(kernel, n_blocks, n_threads, *arguments):
    from tests.support.compiler import check_launch
    from tests.support.emulator import emulate

    counts.update(["kernels", kernel.__name__])
    check_launch(kernel, n_blocks, n_threads, *unwrap(arguments))
    emulate(kernel, n_blocks, n_threads, *unwrap(arguments))


def _load_emulated(name, free_bytes):
    from mlxp_kernels import cuda

    device = cuda.Device(standin.xp, launch_emulated, standin.to_numpy, lambda: free_bytes)
    return mlxp.Backend(name, standin.xp, cuda.kernel_set(device), standin.to_numpy)


def _load_cupy(name, free_bytes):
    from mlxp_kernels import cuda

    real = load_backend("cupy")
    device = cuda.cupy_device(real.xp)._replace(free_bytes=lambda: free_bytes)
    return replace(real, name=name, kernels=cuda.kernel_set(device))


mlxp.register_backend("standin", _load_standin, owns=lambda array: isinstance(array, DeviceArray))
for _name, _load, _free_bytes in [
    ("emulated", _load_emulated, 8 * 2**30),  # a consumer card
    ("emulated, nearly full", _load_emulated, 3000),
    ("cupy, nearly full", _load_cupy, 3000),
]:
    mlxp.register_backend(_name, partial(_load, _name, _free_bytes))
