"""What compiling for the CPU and for CUDA have in common."""

import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.extending import register_jitable

_SOURCES = sorted(Path(__file__).parent.parent.rglob("*.py"))
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` into each CPU or CUDA kernel that calls it. It stays plain Python too."""
    register_jitable(forceinline=True)(function)
    return function


def named[Function: Callable[..., Any]](function: Function, variant: str) -> Function:
    """Tell a closure from its siblings. Numba keys its symbols and cache files by name."""
    function.__name__ = function.__qualname__ = f"{function.__name__}_{variant}"
    return function


def cached(jit: Callable[..., Any], function: Any, **options: Any) -> Any:
    """`jit(function, **options)`, which keeps what it compiles on disk."""
    # Numba's cache watches only a kernel's own file, so its name carries a digest of all of them.
    function.__qualname__ += f"_{_DIGEST:08x}"
    dispatcher = jit(function, **options)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        dispatcher.enable_caching()
    return dispatcher
