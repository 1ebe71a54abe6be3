"""One class against one: the problems, LIBSVM's layout of their solutions, and the vote.

Pairs are in the order (0, 1), (0, 2), ... (1, 2), ..., and the first class is the positive one.
A class's *opponents* are the other classes, in order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlxp._backend import Backend
from mlxp.svm._solver import Solution
from mlxp_kernels.common.pair_functions import Expansion

_BATCH_VARIABLES, _BATCH_PAIRS = 2**22, 2**11  # that are solved together


def solve_pairs(
    codes: np.ndarray, n_classes: int, bounds: np.ndarray, solve: Callable[[Any], Solution]
) -> tuple[Expansion, Solution]:
    """Solve for every pair, where `bounds` has each row's C. The expansion holds row numbers."""
    used = np.flatnonzero(bounds)
    used = used[np.argsort(codes[used], kind="stable")]
    sizes = np.bincount(codes[used], minlength=n_classes)
    members, (first, second) = np.split(used, sizes.cumsum()[:-1]), np.triu_indices(n_classes, 1)
    # A class with no weight loses to any that has some.
    intercepts = np.sign(sizes[first]) - np.sign(sizes[second]).astype(float)
    n_steps = np.zeros(len(first), np.int64)
    gaps = np.zeros(len(first))
    errors = np.zeros(len(first))
    results = Solution(np.empty(0), intercepts, n_steps, gaps, errors)
    factors = np.zeros((n_classes - 1, len(codes)))
    pairs = np.flatnonzero(sizes[first] * sizes[second])
    batch_size = max(1, min(_BATCH_PAIRS, _BATCH_VARIABLES // (2 * int(sizes.max()))))

    for start in range(0, len(pairs), batch_size):
        batch = pairs[start : start + batch_size]
        sides = np.stack([first[batch], second[batch]], axis=1)
        rows, lengths = np.concatenate([members[c] for c in sides.flat]), sizes[sides].ravel()
        targets = np.tile([1.0, -1.0], len(batch)).repeat(lengths)
        limits, starts = targets * bounds[rows], np.append(0, lengths.cumsum()[1::2])
        solution = solve((starts, rows, targets, np.minimum(limits, 0), np.maximum(limits, 0)))
        factors[(sides[:, ::-1] - np.array([1, 0])).ravel().repeat(lengths), rows] = solution.beta
        for whole, part in zip(results[1:], solution[1:], strict=True):
            whole[batch] = part

    support = used[np.count_nonzero(factors, axis=0)[used] > 0]
    outputs = np.empty((n_classes, n_classes - 1), np.int64)
    outputs[first, second - 1] = outputs[second, first] = np.arange(len(first))
    starts = np.searchsorted(codes[support], np.arange(n_classes + 1))
    return Expansion(support, starts, factors.take(support, axis=1), outputs), results


def _is_first(backend: Backend, n_classes: int) -> Any:
    """Whether a class comes first in its pair with each opponent."""
    return backend.asarray(np.arange(n_classes - 1)[:, None] >= np.arange(n_classes)[:, None, None])


def count_votes(backend: Backend, outputs: np.ndarray, first_wins: Any) -> Any:
    """The votes, (rows, classes), from each pair's outcome, (rows, pairs)."""
    wins = first_wins.T[backend.asarray(outputs)] == _is_first(backend, len(outputs))
    return wins.sum(axis=1).T


def against_the_rest(backend: Backend, outputs: np.ndarray, decisions: Any) -> Any:
    """Each class's votes, plus less than a third for its summed decision values."""
    signs = 2.0 * _is_first(backend, len(outputs)) - 1
    margins = (decisions.T[backend.asarray(outputs)] * signs).sum(axis=1).T
    return count_votes(backend, outputs, decisions >= 0) + margins / (3 * (abs(margins) + 1))
