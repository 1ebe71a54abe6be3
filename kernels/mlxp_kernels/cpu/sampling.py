"""Bootstrap samples."""

from typing import Any

import numpy as np

from mlxp_kernels.common.growth import bootstrap_key
from mlxp_kernels.common.rng import bootstrap_row
from mlxp_kernels.cpu.jit import kernel


def count_draws(seeds: Any, n_draws: int, n_rows: int, cumulative: Any, guide: Any) -> Any:
    """How often each seed's bootstrap draws each row, as float64 (seeds, rows)."""
    counts = np.zeros((len(seeds), n_rows))
    _count_draws(seeds, n_draws, cumulative, guide, counts)
    return counts


def list_draws(seed: int, n_draws: int, n_rows: int, cumulative: Any, guide: Any) -> Any:
    """The rows that one seed's bootstrap draws, in order."""
    rows = np.empty(n_draws, np.int32)
    _list_draws(seed, n_rows, cumulative, guide, rows)
    return rows


@kernel
def _count_draws(seeds: Any, n_draws: int, cumulative: Any, guide: Any, counts: Any) -> None:
    for tree in range(len(seeds)):
        key, tree_counts = bootstrap_key(seeds[tree]), counts[tree]
        for draw in range(n_draws):
            row = bootstrap_row(key, draw, len(tree_counts), cumulative, guide)
            tree_counts[np.uint64(row)] += 1


@kernel
def _list_draws(seed: int, n_rows: int, cumulative: Any, guide: Any, rows: Any) -> None:
    for draw in range(len(rows)):
        rows[draw] = bootstrap_row(bootstrap_key(seed), draw, n_rows, cumulative, guide)
