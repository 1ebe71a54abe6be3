"""Two backends on the stand-in's arrays, registered on import.

"standin" runs the CPU kernels behind them, and is quick. "emulated" compiles each CUDA launch for
real, then runs it in the emulator.
"""

from types import SimpleNamespace

import mlxp
from tests.support import standin
from tests.support.standin import DeviceArray, counts, unwrap, wrap

FREE_BYTES = 8 * 2**30  # a consumer card


def _load_standin():
    from mlxp_kernels import cpu

    def behind_device_arrays(name):
        def operation(*args):
            counts["launches"] += 1
            result = getattr(cpu, name)(*unwrap(args))
            return result if name == "grow_trees" else wrap(result)

        return cpu.run if name == "run" else operation

    kernels = SimpleNamespace(**{name: behind_device_arrays(name) for name in cpu.__all__})
    return mlxp.Backend("standin", standin.xp, kernels, standin.to_numpy)


def launch_emulated(kernel, n_blocks, n_threads, *arguments):
    from tests.support.compiler import check_launch
    from tests.support.emulator import emulate

    counts.update(launches=1, kernels=1)
    check_launch(kernel, n_blocks, n_threads, *unwrap(arguments))
    emulate(kernel, n_blocks, n_threads, *unwrap(arguments))


def _load_emulated():
    from mlxp_kernels import cuda

    device = cuda.Device(standin.xp, launch_emulated, standin.to_numpy, lambda: FREE_BYTES)
    return mlxp.Backend("emulated", standin.xp, cuda.kernel_set(device), standin.to_numpy)


mlxp.register_backend("standin", _load_standin, owns=lambda array: isinstance(array, DeviceArray))
mlxp.register_backend("emulated", _load_emulated)
