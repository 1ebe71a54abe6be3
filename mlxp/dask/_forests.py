"""Each worker grows its share of a forest, on a sample from all partitions."""

import contextlib
import copy
from typing import Any

import dask
import distributed
import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state

from mlxp.dask._partitions import Part
from mlxp.dask._pieces import Pieces, constant, on_worker, task
from mlxp.ensemble import IsolationForest
from mlxp.tree._classes import SEED_LIMIT

_ISOLATION_ROWS = 200_000  # are enough to draw trees from, and to find a percentile of scores


def grow_forest(
    forest: Any, parts: list[Any], pieces: Pieces, classes: Any, backend: str, budget: int
) -> None:
    """Fit the draft `forest`. With all rows in the budget, its trees are those of a local fit."""
    if getattr(forest, "oob_score", False) or hasattr(forest, "estimators_"):
        raise ValueError("mlxp.dask.fit cannot score out of bag, or add trees by warm_start.")
    (n_rows, width), workers = pieces.shape, _workers()[: forest.n_estimators]
    lengths, n_bytes = pieces.lengths, n_rows * width * pieces.dtype.itemsize
    if n_bytes > budget and (sparse.issparse(pieces.meta) or pieces.weights[0] is not None):
        lengths, sizes = np.transpose(dask.compute(*(task(_measure, part) for part in parts)))
        n_bytes = sizes.sum()
    size, blank = max(1, int(lengths.sum() * min(budget / n_bytes, 1))), clone(forest)
    if isolates := isinstance(forest, IsolationForest):
        count = forest._count_samples(n_rows)
        size = min(size, max(_ISOLATION_ROWS, count))
        blank.set_params(max_samples=min(count, size), contamination="auto")
    stream, tasks = check_random_state(forest.random_state), []
    shares = [len(own) for own in np.array_split(range(forest.n_estimators), len(workers))]
    for share, (address, n_threads) in zip(shares, workers, strict=True):
        own = clone(blank).set_params(
            n_estimators=share, random_state=copy.deepcopy(stream), n_jobs=None, verbose=0
        )
        seed = stream.randint(SEED_LIMIT, size=share)[0]
        sample = parts if size == n_rows else _sample(parts, lengths, size, seed)
        with (
            dask.annotate(workers=[address], allow_other_workers=True)
            if address
            else contextlib.nullcontext()
        ):
            tasks.append(task(_grow, own, sample, classes, backend, n_threads))
    grown = dask.compute(*tasks, optimize_graph=False)
    fitted = {name: value for name, value in vars(grown[0]).items() if name.endswith("_")}
    for name in fitted.keys() & {"estimators_", "estimators_samples_", "estimators_features_"}:
        fitted[name] = [item for own in grown for item in getattr(own, name)]
    vars(forest).update(fitted)
    if isolates and forest.contamination != "auto":
        vars(grown[0]).update(fitted)
        forest._draw_line(np.concatenate(dask.compute(*_scores(grown[0], sample, backend))))


def _workers() -> list[tuple[str | None, int]]:
    """Each one's address and threads. Without a cluster, this process is the only one."""
    try:
        client = distributed.get_client()
    except ValueError:
        return [(None, dask.system.CPU_COUNT)]
    client.wait_for_workers(1)
    return sorted(client.nthreads().items())


def _sample(parts: list[Any], lengths: np.ndarray, size: int, seed: int) -> list[Any]:
    """`size` rows without repeats, of which each partition gives its share."""
    marks = np.floor(lengths.cumsum() / lengths.sum() * size + np.random.default_rng(seed).random())
    counts = np.minimum(np.diff(marks, prepend=0).astype(int), lengths).tolist()
    return [task(_take, parts[i], count, (int(seed), i)) for i, count in enumerate(counts) if count]


def _with_weight(part: Part) -> np.ndarray:
    X, _, weights = part.arrays
    return np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)


def _measure(part: Part) -> tuple[int, int]:
    """How many rows have weight, and about their bytes."""
    X, count = part.arrays[0], len(_with_weight(part))
    n_bytes = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes
    return count, -(-n_bytes * count // X.shape[0])


def _take(part: Part, count: int, seed: Any) -> Part:
    rows = np.sort(np.random.default_rng(seed).choice(_with_weight(part), count, replace=False))
    return Part(part.backend, *(None if array is None else array[rows] for array in part.arrays))


def _grow(forest: Any, sample: list[Part], classes: Any, backend: str, n_threads: int) -> Any:
    tables, ys, weights = map(list, zip(*(part.arrays for part in sample), strict=True))
    y: Any = None if ys[0] is None else np.concatenate(ys)
    weight = None if weights[0] is None else np.concatenate(weights)
    if classes is not None and len(missing := np.setdiff1d(classes, y)):
        # A row without weight keeps each class's place in the trees' predictions.
        weight = np.append(np.ones(len(y)) if weight is None else weight, np.zeros(len(missing)))
        tables, y = [*tables, tables[0][[0] * len(missing)]], np.append(y, missing)
    X = sparse.vstack(tables, "csr") if sparse.issparse(tables[0]) else np.concatenate(tables)
    with on_worker(backend, n_threads):
        return forest.set_params(n_jobs=n_threads).fit(X, y, weight)


def _scores(forest: Any, sample: list[Any], backend: str) -> list[Any]:
    shared = constant(forest)
    return [task(_score, shared, part, backend) for part in sample]


def _score(forest: Any, part: Part, backend: str) -> np.ndarray:
    with on_worker(backend):
        return forest.score_samples(part.arrays[0])
