"""What a *formula* is written with: elementwise code that compiles for both targets.

An engine calls `formula(place, *arguments)` over a grid of (images, rows, columns, channels), with
every array flat. On CUDA a call handles one channel, and values are scalars. On the CPU it handles
up to sixteen, and values are vectors. So a formula never branches on a value; it uses `where`.
"""

from typing import Any, NamedTuple


class Place(NamedTuple):
    """Where in the grid a formula is."""

    n: Any
    y: Any
    x: Any
    c: Any  # the first channel
    at: Any  # the flat index of the four
    span: Any  # how many channels


# These are the scalar forms. `cpu.simd` gives the vector ones.


def read(array: Any, at: Any, span: Any) -> Any:
    """`span` elements from `at`. Further lanes hold zero."""
    return array[at]


def write(array: Any, at: Any, span: Any, value: Any) -> None:
    """Store `span` elements from `at`, in the array's type."""
    array[at] = value


def filled(array: Any, number: Any) -> Any:
    """`number` in every lane, in the array's type."""
    return array.dtype.type(number)


def counting_from(start: Any) -> Any:
    """`start` in the first lane, and one more in each that follows, as int64."""
    return start
