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


class _BehindDeviceArrays:
    """The CPU's kernel set, or one of its engines, taking and giving the stand-in's arrays."""

    def __init__(self, kernels):
        self._kernels = kernels

    def __getattr__(self, name):
        function = getattr(self._kernels, name)

        def operation(*args):
            result = function(*unwrap(args))
            if name == "Engine":
                return _BehindDeviceArrays(result)
            return result if name == "grow_trees" else wrap(result)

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
