"""Compile a launch for real, with no GPU, and assemble it for several generations of them."""

import re
import subprocess
import tempfile
from functools import cache
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

from mlxp_kernels.cuda.runtime import cuda, flatten, type_of

ARCHITECTURES = ["sm_75", "sm_86", "sm_90", "sm_120"]
_OLDEST = (7, 5)
_REGISTERS_PER_BLOCK = 65536
_MAX_ARGUMENT_BYTES = 4096


class CompileFault(AssertionError):
    """A launch that a GPU would refuse, or run far too slowly."""


def check_launch(kernel, n_blocks, n_threads, *arguments):
    """Raise `CompileFault`, or Numba's typing error, unless the launch is sound."""
    if not (
        type(n_blocks) is type(n_threads) is int and 0 < n_blocks < 2**31 and 0 < n_threads <= 1024
    ):
        raise CompileFault(f"illegal grid or block: {n_blocks!r} × {n_threads!r}")
    registers, parameter_bits = _assemble(kernel, tuple(map(type_of, arguments)))
    flatten(arguments, id, words := [], [])
    if [8 * np.array(word).itemsize for word in words] != parameter_bits:
        raise CompileFault(f"{kernel.__name__} would be given parameters that it does not take")
    if n_threads * registers > _REGISTERS_PER_BLOCK:
        raise CompileFault(f"{kernel.__name__} needs too many registers for {n_threads} threads")


def compile_ptx(kernel, signature):
    device = SimpleNamespace(compute_capability=_OLDEST)
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device):
        return cuda.compile_ptx(kernel, signature, cc=_OLDEST)[0]


@cache
def _assemble(kernel, signature):
    """Return the most registers that a thread needs, and the size of each parameter."""
    ptx, registers = compile_ptx(kernel, signature), 0
    if not re.search(r"\b(st|atom|red)\.", ptx):
        raise CompileFault(f"{kernel.__name__} was compiled to nothing")
    given_float64 = any("array(float64" in str(argument) for argument in signature)
    if not (given_float64 or getattr(kernel, "uses_float64", False)) and re.search(
        r"^\s*(?!ld\.param)\S+\.f64", ptx, re.M
    ):
        raise CompileFault(f"{kernel.__name__} uses float64 without declaring it")
    parameters = re.findall(r"\.param \.\w(\d+)", ptx.partition(".entry")[2].partition(")")[0])
    if 8 * len(parameters) > _MAX_ARGUMENT_BYTES:
        raise CompileFault(f"{kernel.__name__} takes too many arguments")
    ptxas = next(
        file for file in metadata.files("nvidia-cuda-nvcc") if file.stem == "ptxas"
    ).locate()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        for architecture in ARCHITECTURES:
            command = [ptxas, "-v", "-arch", architecture, "kernel.ptx"]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            # ptxas itself refuses more than 48 kB of shared memory.
            if result.returncode or re.search(r"[1-9]\d* bytes spill", result.stderr):
                raise CompileFault(f"{kernel.__name__} on {architecture}: {result.stderr}")
            registers = max(registers, int(re.search(r"Used (\d+) registers", result.stderr)[1]))
    return registers, list(map(int, parameters))
