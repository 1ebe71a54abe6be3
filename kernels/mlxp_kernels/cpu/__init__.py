"""The CPU kernel set, on NumPy arrays."""

from mlxp_kernels.cpu import simd_lanes, simd_maths  # noqa: F401  (they register overloads)
from mlxp_kernels.cpu.assignment import Assigner
from mlxp_kernels.cpu.deviations import sum_deviations
from mlxp_kernels.cpu.engine import Engine
from mlxp_kernels.cpu.gaussians import scaled_squares
from mlxp_kernels.cpu.grower import grow_trees, trees_per_batch
from mlxp_kernels.cpu.hinge_duals import descend_duals
from mlxp_kernels.cpu.learning import play_episodes
from mlxp_kernels.cpu.moments import sum_columns
from mlxp_kernels.cpu.neighbours import NeighbourIndex
from mlxp_kernels.cpu.pairwise import bulk_type, kernel_sums, pair_matrix
from mlxp_kernels.cpu.predictor import find_leaves, sum_leaves
from mlxp_kernels.cpu.ranking import rank_columns
from mlxp_kernels.cpu.sampling import count_draws
from mlxp_kernels.cpu.sparse_matrix import SparseMatrix
from mlxp_kernels.cpu.svm import solve_duals
from mlxp_kernels.cpu.threads import block_bytes, count_threads, run

__all__ = [
    "Assigner",
    "Engine",
    "NeighbourIndex",
    "SparseMatrix",
    "block_bytes",
    "bulk_type",
    "count_draws",
    "count_threads",
    "descend_duals",
    "find_leaves",
    "grow_trees",
    "kernel_sums",
    "pair_matrix",
    "play_episodes",
    "rank_columns",
    "run",
    "scaled_squares",
    "solve_duals",
    "sum_columns",
    "sum_deviations",
    "sum_leaves",
    "trees_per_batch",
]
