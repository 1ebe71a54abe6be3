"""Bootstrap samples."""

from typing import Any

from mlxp_kernels.common.growth import bootstrap_key
from mlxp_kernels.common.rng import bootstrap_row
from mlxp_kernels.cuda.runtime import BLOCK, Device, blocks_for, cuda, steps, uses_float64

_DRAWS_PER_THREAD = 8


def count_draws(
    device: Device, seeds: Any, n_draws: int, n_rows: int, cumulative: Any, guide: Any
) -> Any:
    """How often each seed's bootstrap draws each row, as float64 (seeds, rows)."""
    counts = device.xp.zeros((len(seeds), n_rows))
    n_parts = blocks_for(-(-n_draws // _DRAWS_PER_THREAD))
    device.launch(
        _count_draws,
        len(seeds) * n_parts,
        BLOCK,
        seeds,
        n_draws,
        n_parts,
        cumulative,
        guide,
        counts,
    )
    return counts


@uses_float64
def _count_draws(
    seeds: Any, n_draws: int, n_parts: int, cumulative: Any, guide: Any, counts: Any
) -> None:
    tree, part = cuda.blockIdx.x // n_parts, cuda.blockIdx.x % n_parts
    key = bootstrap_key(seeds[tree])
    for draw in steps(part * BLOCK + cuda.threadIdx.x, n_draws, n_parts * BLOCK):
        row = bootstrap_row(key, draw, counts.shape[1], cumulative, guide)
        cuda.atomic.add(counts, (tree, row), 1.0)  # Whole numbers add up alike in any order.
