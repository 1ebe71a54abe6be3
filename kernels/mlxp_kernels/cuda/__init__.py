"""The CUDA kernel set: the operations of `mlxp_kernels.cpu`, on a device's arrays."""

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from mlxp_kernels.cuda.clustering import Assigner, sum_deviations
from mlxp_kernels.cuda.engine import Engine
from mlxp_kernels.cuda.gaussians import scaled_squares
from mlxp_kernels.cuda.grower import grow_trees, trees_per_batch
from mlxp_kernels.cuda.hinge_duals import descend_duals
from mlxp_kernels.cuda.learning import play_episodes
from mlxp_kernels.cuda.moments import sum_columns
from mlxp_kernels.cuda.neighbours import NeighbourIndex
from mlxp_kernels.cuda.pairwise import bulk_type, kernel_sums, pair_matrix
from mlxp_kernels.cuda.predictor import find_leaves, sum_leaves
from mlxp_kernels.cuda.ranking import rank_columns
from mlxp_kernels.cuda.runtime import Device, cupy_device
from mlxp_kernels.cuda.sampling import count_draws
from mlxp_kernels.cuda.sparse_matrix import SparseMatrix
from mlxp_kernels.cuda.svm import solve_duals

__all__ = ["Device", "cupy_device", "kernel_set"]

_BLOCK_BYTES = 2**27  # hides the launches, and a few such blocks fit any card


def kernel_set(device: Device) -> SimpleNamespace:
    """The operations, bound to `device`. They ignore `n_jobs`."""
    operations: list[Callable[..., Any]] = [
        Assigner,
        Engine,
        NeighbourIndex,
        SparseMatrix,
        bulk_type,
        count_draws,
        descend_duals,
        find_leaves,
        grow_trees,
        kernel_sums,
        pair_matrix,
        play_episodes,
        rank_columns,
        scaled_squares,
        solve_duals,
        sum_columns,
        sum_deviations,
        sum_leaves,
        trees_per_batch,
    ]
    bound = {op.__name__: partial(op, device) for op in operations}
    return SimpleNamespace(
        run=_run, count_threads=lambda n_jobs, work: 1, block_bytes=lambda: _BLOCK_BYTES, **bound
    )


def _run(task: Callable[[Any], Any], items: Sequence[Any], *_: Any, **__: Any) -> list[Any]:
    return [task(item) for item in items]  # Each task fills the device by itself.
