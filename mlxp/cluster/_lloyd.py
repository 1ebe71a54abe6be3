"""Lloyd's iteration. A centre is the mean of its rows, so only those that come or go move it."""

from typing import Any, NamedTuple

import numpy as np

from mlxp.cluster._table import Table


class Clustering(NamedTuple):
    """The result of one run."""

    centres: np.ndarray
    labels: Any
    inertia: float
    n_iter: int


def lloyd(table: Table, centres: np.ndarray, max_iter: int, tol: float, verbose: int) -> Clustering:
    """Iterate until no label changes, or the centres' squared shifts add up to `tol` at most."""
    xp, assigner, n_iter = table.backend.xp, table.assigner(remembers=True), 0
    labels: Any = None
    totals = peaks = np.zeros(len(centres))
    while n_iter < max_iter:
        earlier, labels, n_iter = labels, assigner.assign(centres), n_iter + 1
        if verbose:
            print(f"Iteration {n_iter - 1}, inertia {table.inertia(labels, centres)}.")
        moved: Any = None if earlier is None else xp.flatnonzero(labels != earlier)
        if moved is not None and not len(moved):
            break
        start, is_current = centres, False
        if moved is not None and 4 * len(moved) < len(labels):
            sums, gains = table.changes(moved, earlier, labels, centres)
            totals = totals + gains
            peaks = np.maximum(peaks, totals)
            is_current = bool(
                (2 * totals > peaks).all()
            )  # A cluster that shrinks magnifies rounding.
        if not is_current:
            centres, sums, totals = _fill_empty_clusters(table, labels, centres)
            peaks = totals
        centres = _moved(centres, sums, totals)
        if ((centres - start) ** 2).sum() <= tol:
            break

    # A last whole pass clears the rounding. Labels then go with the centres as they are published.
    centres = _moved(centres, *table.deviations(labels, centres)[:2])
    centres = centres.astype(table.X.dtype).astype(np.float64)
    labels = assigner.assign(centres)
    return Clustering(centres, labels, table.inertia(labels, centres), n_iter)


def _moved(centres: np.ndarray, sums: np.ndarray, totals: Any) -> np.ndarray:
    return centres + sums / np.where(totals > 0, totals, np.inf)[:, None]


def _fill_empty_clusters(table: Table, labels: Any, centres: np.ndarray) -> tuple[Any, Any, Any]:
    """Give them the rows farthest from their centres. Return centres, deviations and weights."""
    sums, totals, squares = table.deviations(labels, centres)
    if len(empty := np.flatnonzero(totals == 0)):
        squares = table.backend.to_numpy(squares) * (table.host_weights > 0)
        rows = np.argpartition(-squares, len(empty) - 1)[: len(empty)]
        rows = rows[np.argsort(-squares[rows], kind="stable")][: np.count_nonzero(squares[rows])]
        if len(rows):
            centres, empty = centres.copy(), empty[: len(rows)]
            centres[empty] = table.rows(rows)
            labels[table.backend.asarray(rows)] = table.backend.asarray(empty, np.int32)
            sums, totals, _ = table.deviations(labels, centres)
    return centres, sums, totals
