"""The decorator for code that kernels call."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def helper(function: Function) -> Function:
    """Compile `function` into each CPU or CUDA kernel that calls it. It stays plain Python too."""
    register_jitable(function)
    return function
