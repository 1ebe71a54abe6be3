"""A table that is reached a block at a time."""

import functools
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from mlxp._backend import Backend
from mlxp._blocks import home_of
from mlxp._sums.blocks import Block, DenseBlock, SparseBlock
from mlxp._validation import float_type

_LEAST_ROWS = 64  # in a block, however wide
_NS_PER_STORED = 8  # what a sparse matrix's value costs, in dense ones
_MOST_SUMS = 2**27  # that threads hold at once; beyond that, BLAS shares one sum among its own


class Summable(Protocol):
    """All that a solver may ask of its data. `Rows` has it, and so do a cluster's partitions."""

    shape: tuple[int, int]
    dtype: Any
    is_sparse: bool
    classes: Any

    def total(self, function: Callable[..., Any], *arguments: Any, **hints: Any) -> Any:
        """The sum of `function(block, *arguments)` over the blocks."""

    def resident(self) -> "Summable":
        """The same rows, ready for many passes."""

    def reweighted(self, class_weights: np.ndarray) -> "Summable":
        """The same rows, with each weight multiplied by its class's."""


def add(a: Any, b: Any) -> Any:
    """`a + b`, item by item for plain tuples. It may overwrite `a`."""
    if type(a) is tuple:
        return tuple(map(add, a, b))
    a += b
    return a


class Rows:
    """An array of any real type or a CSR matrix, wherever it is, with targets and weights."""

    def __init__(
        self, backend: Backend, X: Any, y: Any = None, weights: Any = None, classes: Any = None
    ) -> None:
        self.backend, self.X, self.y, self.weights, self.classes = backend, X, y, weights, classes
        self.shape, self.is_sparse = X.shape, sparse.issparse(X)
        self.dtype = float_type(X.dtype)
        self._size = _NS_PER_STORED * X.nnz + X.shape[0] if self.is_sparse else X.size
        self._kept: dict[tuple[int, int], Block] | None = None

    def resident(self) -> "Rows":
        """The same rows, converted and sent to the backend once, for many passes."""
        is_there = isinstance(self.X, self.backend.xp.ndarray)
        if self._kept is not None or (is_there and self.X.dtype != self.dtype):
            return self  # Converting a block in cache costs less than keeping a copy.
        whole = self.block(0, self.shape[0])
        if not (is_there or self.is_sparse):  # cuBLAS would copy each block of other orders.
            whole.X = whole.for_kernels()
        rows = Rows(self.backend, whole.X, whole.y, whole.weights, self.classes)
        rows.dtype, rows._kept = self.dtype, {}
        return rows

    def reweighted(self, class_weights: np.ndarray) -> "Rows":
        """The same rows, with each weight multiplied by its class's."""
        weights = home_of(self.y).asarray(class_weights)[self.y]
        weights = weights if self.weights is None else weights * self.weights
        return Rows(self.backend, self.X, self.y, weights, self.classes)

    def take(self, numbers: Any) -> "Rows":
        """Some of the rows. `numbers` is a slice, or an array on the host."""

        def part(array: Any, *leading: Any) -> Any:
            return None if array is None else array[(*leading, numbers)]

        return Rows(
            self.backend, self.X[numbers], part(self.y, ...), part(self.weights), self.classes
        )

    def block(self, start: int, stop: int) -> Any:
        """A range of rows as one block."""
        if self._kept and (start, stop) in self._kept:
            return self._kept[start, stop]
        backend, own = self.backend, slice(start, stop)
        y = None if self.y is None else backend.asarray(self.y[..., own])
        weights = None if self.weights is None else backend.asarray(self.weights[own])
        if self.is_sparse:
            block: Block = SparseBlock(backend, _sparse_range(self.X, start, stop), y, weights)
        else:
            X = backend.asarray(self.X[own], self.dtype)
            X = (
                X
                if X.itemsize in X.strides and min(X.strides) > 0
                else backend.xp.ascontiguousarray(X)
            )
            block = DenseBlock(backend, X, y, weights)
        if self._kept is not None:
            self._kept[start, stop] = block
        return block

    def _ranges(self, n_threads: int, width: int, least_rows: int) -> list[tuple[int, int]]:
        n_rows, n_bytes = self.shape[0], self.backend.kernels.block_bytes()
        if self.is_sparse:  # Its sums are as wide as the table, so a block must hold much more.
            n_bytes = 8 * max(n_bytes, 32 * self.shape[1])
            row_bytes = 12 * self.X.nnz / n_rows + 8 * width
        else:
            row_bytes = self.dtype.itemsize * self.shape[1] + 8 * width
        count = math.ceil(n_rows / max(n_bytes / row_bytes, least_rows, _LEAST_ROWS))
        count = min(n_threads * math.ceil(count / n_threads), n_rows)
        return list(pairwise(n_rows * i // count for i in range(count + 1)))

    def _run(self, visit: Any, cost: float, width: int, least_rows: int, n_sums: int) -> list[Any]:
        """Give each thread a run of blocks. `cost` is in nanoseconds for a value of the table."""
        work = cost * self._size + 4 * width * self.shape[0]
        n_threads = self.backend.kernels.count_threads(None, work)
        n_threads = min(n_threads, max(1, _MOST_SUMS // n_sums))
        ranges = self._ranges(n_threads, width, least_rows)
        size = math.ceil(len(ranges) / n_threads)
        runs = [ranges[first : first + size] for first in range(0, len(ranges), size)]
        return self.backend.kernels.run(visit, runs, None, work, calls_blas=True)

    def total(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        cost: float = 0.5,
        width: int = 1,
        least_rows: int = 1,
        n_sums: int = 1,
    ) -> Any:
        """The sum of `function(block, *arguments)` over the blocks.

        The rest size the blocks and the threads: nanoseconds for a value of the table, how many
        values the function makes for a row, and how many it returns.
        """

        def visit(ranges: list[tuple[int, int]]) -> Any:
            with np.errstate(all="ignore"):  # Callers look at the sums.
                sums = (function(self.block(*own), *arguments) for own in ranges)
                return functools.reduce(add, sums)

        return functools.reduce(add, self._run(visit, cost, width, least_rows, n_sums))

    def map(
        self,
        function: Callable[[Any], Any],
        shape: tuple[int, ...],
        dtype: Any,
        *,
        allows_nan: bool = False,
        cost: float = 0.5,
        width: int = 0,
        order: str = "C",
    ) -> Any:
        """`function(block)` for checked blocks, joined where `X` is. A row's result has `shape`."""
        home = home_of(self.X)
        results = home.xp.empty((self.shape[0], *shape), dtype, order=order)

        def visit(ranges: list[tuple[int, int]]) -> None:
            for start, stop in ranges:
                block = self.block(start, stop)
                block.check(allows_nan)
                results[start:stop] = home.asarray(function(block))

        self._run(visit, cost, math.prod(shape) + width, 1, 1)
        return results


def _sparse_range(X: Any, start: int, stop: int) -> Any:
    """SciPy's own slice would copy the rows."""
    if stop - start == X.shape[0] and X.dtype == np.float64:
        return X
    stored = slice(X.indptr[start], X.indptr[stop])
    part = sparse.csr_array((stop - start, X.shape[1]))
    part.data, part.indices = X.data[stored].astype(np.float64, copy=False), X.indices[stored]
    part.indptr = X.indptr[start : stop + 1] - X.indptr[start]
    return part
