"""The CPU kernel set, on NumPy arrays."""

from mlxp_kernels.cpu import simd_lanes, simd_maths  # noqa: F401  (they register overloads)
from mlxp_kernels.cpu.assignment import Assigner
from mlxp_kernels.cpu.deviations import sum_deviations
from mlxp_kernels.cpu.engine import Engine
from mlxp_kernels.cpu.grower import grow_trees, trees_per_batch
from mlxp_kernels.cpu.neighbours import NeighbourIndex
from mlxp_kernels.cpu.pairwise import bulk_type, kernel_sums, pair_matrix
from mlxp_kernels.cpu.predictor import find_leaves, sum_leaves
from mlxp_kernels.cpu.ranking import rank_columns
from mlxp_kernels.cpu.sampling import count_draws
from mlxp_kernels.cpu.svm import solve_duals
from mlxp_kernels.cpu.threads import run

__all__ = [
    "Assigner",
    "Engine",
    "NeighbourIndex",
    "bulk_type",
    "count_draws",
    "find_leaves",
    "grow_trees",
    "kernel_sums",
    "pair_matrix",
    "rank_columns",
    "run",
    "solve_duals",
    "sum_deviations",
    "sum_leaves",
    "trees_per_batch",
]
