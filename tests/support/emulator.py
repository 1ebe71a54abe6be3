"""Run a CUDA kernel as plain Python, a greenlet for each thread, and watch its memory.

Between two barriers the threads run one after another, so no race can change the result. It is
found all the same: each element remembers who touched it since the last barrier, and its block.
"""

import math
import sys
from types import SimpleNamespace

import numpy as np
from greenlet import getcurrent, greenlet

from mlxp_kernels.cuda import runtime

_WARP = 32
_READ, _ATOMIC, _WRITE = "read", "atomic update", "write"
_MANY = -1
# On a device these keep float32, and give NaN where Python's raise.
_DEVICE_MATH = SimpleNamespace(**{**vars(math), "exp": np.exp, "log": np.log, "sqrt": np.sqrt})


class KernelFault(AssertionError):
    """Something that is undefined on a GPU."""


class _Memory:
    """An array as a kernel sees it."""

    __slots__ = ("address", "array", "dtype", "is_shared", "itemsize", "launch", "shape", "strides")

    def __init__(self, launch, array, is_shared=False):
        self.launch, self.array, self.is_shared = launch, array, is_shared
        self.shape, self.strides = array.shape, array.strides
        self.dtype, self.itemsize = array.dtype, array.itemsize
        self.address = array.__array_interface__["data"][0]

    def __len__(self):
        return self.shape[0]

    def locate(self, key):
        """The address of an element, or None if `key` selects more than one."""
        indices, address = key if type(key) is tuple else (key,), self.address
        for index, length, stride in zip(indices, self.shape, self.strides, strict=False):
            if type(index) is slice:
                if min(index.start or 0, index.stop or 0) < 0:
                    raise KernelFault(f"slice {index} is out of bounds")
                return None
            if not 0 <= index < length:
                raise KernelFault(f"index {key} is out of bounds for shape {self.shape}")
            address += int(index) * stride
        return address if len(indices) == len(self.shape) else None

    def __getitem__(self, key):
        address = self.locate(key)
        if address is None:
            return _Memory(self.launch, self.array[key], self.is_shared)
        self.launch.touch(self, address, _READ)
        return self.array[key]

    def __setitem__(self, key, value):
        self.launch.touch(self, self.locate(key), _WRITE)
        self.array[key] = value


class _Launch:
    """The `cuda` module, as one launch sees it."""

    def __init__(self, n_blocks, n_threads):
        self.threadIdx, self.blockIdx = SimpleNamespace(x=0), SimpleNamespace(x=0)
        self.blockDim, self.gridDim = SimpleNamespace(x=n_threads), SimpleNamespace(x=n_blocks)
        self.shared = SimpleNamespace(array=self._shared_array)
        self.local = SimpleNamespace(array=lambda shape, dtype: np.full(shape, np.nan, dtype))
        self.atomic = SimpleNamespace(add=self._atomic_add)
        self._scheduler, self._dynamic = getcurrent(), np.empty(runtime.SCRATCH_BYTES, np.uint8)
        self._by_blocks, self._by_threads, self._shared, self._initialised = {}, {}, {}, set()

    def touch(self, memory, address, access):
        self._note(self._by_threads, address, access, self.threadIdx.x, "threads")
        if not memory.is_shared:
            self._note(self._by_blocks, address, access, self.blockIdx.x, "blocks")
        elif access is _WRITE:
            self._initialised.add(address)
        elif address not in self._initialised:
            raise KernelFault(f"{access} of shared memory that nothing has written")

    @staticmethod
    def _note(history, address, access, who, kind):
        earlier = history.get(address)
        if earlier is None:
            history[address] = {access: who}
            return
        for other_access, other in earlier.items():
            if other != who and (access is _WRITE or access is not other_access):
                raise KernelFault(f"race between {kind}: a {other_access}, then a {access}")
        earlier[access] = who if earlier.get(access, who) == who else _MANY

    def grid(self, ndim):
        return self.blockIdx.x * self.blockDim.x + self.threadIdx.x

    def _shared_array(self, shape, dtype, alignment=None):
        if shape == 0:
            return _Memory(self, self._dynamic.view(dtype), is_shared=True)
        caller = sys._getframe(1)
        key = caller.f_code, caller.f_lineno, np.dtype(dtype)
        if key not in self._shared:
            self._shared[key] = _Memory(self, np.empty(shape, dtype), is_shared=True)
        return self._shared[key]

    def _atomic_add(self, memory, key, value):
        self.touch(memory, memory.locate(key), _ATOMIC)
        before = memory.array[key]
        memory.array[key] = before + value
        return before

    def _wait(self, value=None, source=None):
        # Threads must meet at the same call, reached through the same calls.
        frame, place = sys._getframe(2), []
        while frame:
            place.append(frame.f_lasti)  # Python may compile one call twice, and a GPU then hangs.
            frame = frame.f_back
        return self._scheduler.switch((place, value, source))

    def syncthreads(self):
        self._wait()

    def shfl_sync(self, mask, value, lane):
        return self._wait(value, lane)

    def shfl_xor_sync(self, mask, value, distance):
        return self._wait(value, self.threadIdx.x % _WARP ^ distance)

    def shfl_up_sync(self, mask, value, distance):
        lane = self.threadIdx.x % _WARP
        return self._wait(value, lane - distance if lane >= distance else lane)

    def run_block(self, block, kernel, arguments):
        self.blockIdx.x = block
        self._initialised.clear()
        threads = [greenlet(lambda _: kernel(*arguments)) for _ in range(self.blockDim.x)]
        while True:
            self._by_threads.clear()
            places = [self._run_warp(threads, first) for first in range(0, len(threads), _WARP)]
            if any(place != places[0] for place in places):
                raise KernelFault("the warps of a block diverge at a barrier")
            if places[0] is None:
                return

    def _run_warp(self, threads, first):
        """Run to the next barrier and return where it is, or None at the end of the kernel."""
        replies = [None] * _WARP
        while True:
            requests = []
            for lane, reply in enumerate(replies):
                self.threadIdx.x = first + lane
                requests.append(threads[first + lane].switch(reply) or (None, None, None))
            place, _, source = requests[0]
            if any(request[0] != place for request in requests):
                raise KernelFault("the threads of a warp diverge at a barrier or shuffle")
            if source is None:
                return place
            replies = [requests[source][1] for _, _, source in requests]


def _as_seen(launch, value):
    if isinstance(value, np.ndarray):
        return _Memory(launch, value)
    if isinstance(value, tuple):
        items = [_as_seen(launch, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value


def emulate(kernel, n_blocks, n_threads, *arguments):
    """Run `kernel` on NumPy arrays, and raise `KernelFault` at anything undefined."""
    launch = _Launch(n_blocks, n_threads)
    seen = _as_seen(launch, arguments)
    namespaces = [
        vars(module)
        for name, module in list(sys.modules.items())
        if name.startswith("mlxp_kernels.") and module is not runtime
    ]
    swaps = [
        (namespace, name, real, fake)
        for name, real, fake in [("cuda", runtime.cuda, launch), ("math", math, _DEVICE_MATH)]
        for namespace in [kernel.__globals__, *namespaces]
        if namespace.get(name) is real
    ]

    def without_warnings(*arguments):
        with np.errstate(all="ignore"):  # Each greenlet has an error state of its own.
            kernel(*arguments)

    try:
        for namespace, name, _, fake in swaps:
            namespace[name] = fake
        for block in range(n_blocks):
            launch.run_block(block, without_warnings, seen)
    finally:
        for namespace, name, real, _ in swaps:
            namespace[name] = real
