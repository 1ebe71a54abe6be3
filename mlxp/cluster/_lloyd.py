"""Lloyd's iteration."""

from typing import NamedTuple

import numpy as np

from mlxp.cluster._table import Table, Tally


class Clustering(NamedTuple):
    """The result of one run."""

    centres: np.ndarray
    inertia: float
    n_iter: int


def lloyd(table: Table, centres: np.ndarray, max_iter: int, tol: float, verbose: int) -> Clustering:
    """Iterate until no label changes, or the centres' squared shifts add up to `tol` at most."""
    table.forget()
    for n_iter in range(1, max_iter + 1):
        start, tally = centres, table.tally(centres)
        if verbose:
            print(f"Iteration {n_iter - 1}, inertia {table.inertia(centres)}.")
        centres = _means(table, start, tally)
        if not tally.n_moved or ((centres - start) ** 2).sum() <= tol:
            break

    # A whole pass clears the rounding. The inertia is that of the centres as published.
    centres = _means(table, start, table.tally(start, afresh=True))
    centres = centres.astype(table.dtype).astype(np.float64)
    return Clustering(centres, table.inertia(centres), n_iter)


def _means(table: Table, centres: np.ndarray, tally: Tally) -> np.ndarray:
    """Of each cluster. Empty ones take the rows that are farthest from their centres."""
    sums, totals, _ = tally
    if len(empty := np.flatnonzero(totals == 0)):
        centres, sums, totals = centres.copy(), sums.copy(), totals.copy()
        for cluster, square, row, weight, old in zip(
            empty, *table.farthest(centres.copy(), len(empty)), strict=False
        ):
            if square > 0:
                centres[cluster], sums[cluster] = row, 0
                sums[old] -= weight * (row - centres[old])
                totals[old] -= weight
        totals[totals <= 1e-12 * tally.totals] = 0
    return centres + sums / np.where(totals > 0, totals, np.inf)[:, None]
