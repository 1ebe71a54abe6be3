"""Memory that is allocated once and used at every step."""

import math
from collections.abc import Callable, Hashable
from typing import Any


class Scratch:
    """Named arrays. One that is asked for in a smaller shape is the start of the larger one."""

    def __init__(self, zeros: Callable[[int, Any], Any]) -> None:
        self._zeros = zeros
        self._views: dict[Hashable, tuple[Any, dict[tuple[int, ...], Any]]] = {}

    def array(self, name: Hashable, shape: tuple[int, ...], dtype: Any) -> Any:
        """It holds zeros at first, and after that what was last written."""
        memory, views = self._views.get(name) or (None, {})
        if (view := views.get(shape)) is None:
            size = math.prod(shape)
            if memory is None or len(memory) < size:
                memory, views = self._views[name] = self._zeros(size, dtype), {}
            view = views[shape] = memory[:size].reshape(shape)
        return view
