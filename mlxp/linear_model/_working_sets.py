"""The elastic net, solved on the Gram matrix of the columns that matter.

A round checks optimality with one pass over the table, adds the columns that most violate it, and
solves for those it has. The duality gap is always that of the whole table.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from mlxp._sums.design import Design
from mlxp._sums.spectrum import FLOAT64, column_scales
from mlxp.linear_model._lbfgs import Point, minimise
from mlxp.linear_model._least_squares import solve_least_squares
from mlxp.linear_model._losses import SquaredError
from mlxp.linear_model._penalty import Penalty
from mlxp_kernels.cpu.coordinate_descent import duality_gap, sweep
from mlxp_kernels.cpu.threads import serial_blas

_FIRST_SIZE = 64  # a narrower table is taken whole
_CHEAP_WIDTH = 400  # up to which all columns at once cost less than gathering some in rounds
_MOST_SIZE = {False: 4096, True: 1024}  # of a working set, for dense and for sparse tables
_WHOLE_FOR_PATH = 1024  # columns, up to which one Gram matrix beats a pass for each penalty
_MARGIN = 0.1  # of the tolerance that a working set is solved to
_MOST_DROPS = 8
_FLOAT32_TOL = 1e-5


class Fit(NamedTuple):
    """One target at one penalty."""

    coef: np.ndarray
    gap: float
    n_iter: int
    converged: bool


class ElasticNetSolver:
    """It keeps its Gram matrix from one call to the next."""

    def __init__(self, design: Design, tol: float, max_iter: int, for_path: bool = False) -> None:
        self._design, self._max_iter, (n_rows, width) = design, int(max_iter), design.shape
        self._centre, self._squares = design.targets
        self._tols = float(tol) * self._squares
        self._is_whole = width <= _FIRST_SIZE or (
            for_path and width <= min(n_rows, _WHOLE_FOR_PATH)
        )
        is_exact = self._is_whole or tol < _FLOAT32_TOL
        self._frame = design.frame(FLOAT64 if is_exact else design.quick_type)
        self._columns, self._gram = np.empty(0, np.intp), np.empty((0, 0))
        if self._is_whole:
            self._gram, zeros = design.gram(FLOAT64), np.zeros((width, len(self._centre)))
            error = SquaredError(self._centre)
            self._at_zero = -design.pull_back(error, zeros, 0.0, self._frame)[1].T

    def residual(self, target: int, w: np.ndarray) -> tuple[np.ndarray, float]:
        """Its correlation with each column, and its mean square."""
        if self._is_whole:
            c = self._at_zero[target] - self._gram @ w
            return c, self._squares[target] - w @ (self._at_zero[target] + c)
        error = SquaredError(self._centre, slice(target, target + 1))
        loss, gradient, _ = self._design.pull_back(error, w[:, None], 0.0, self._frame)
        return -gradient[:, 0], 2 * loss[0]

    def solve(self, target: int, penalty: Penalty, start: np.ndarray) -> Fit:
        """Minimise half the mean squared error plus `penalty`, from `start`."""
        w, tol = (start.clip(0) if penalty.positive else start).astype(float), self._tols[target]
        if penalty.l1 == 0:
            ridges = np.full(len(self._centre), penalty.l2)
            coef = solve_least_squares(self._design, ridges, positive=penalty.positive).coef
            return Fit(coef[:, target], 0.0, 1, True)
        if self._is_whole:
            gap, n_iter = _descend(
                self._gram, w, *self.residual(target, w), penalty, _MARGIN * tol, self._max_iter
            )
            return Fit(w, gap, n_iter, gap <= tol)
        with serial_blas():
            return self._solve_in_rounds(target, penalty, w)

    def _solve_in_rounds(self, target: int, penalty: Penalty, w: np.ndarray) -> Fit:
        tol, n_iter, earlier = self._tols[target], 0, np.inf
        while True:
            c, r = self.residual(target, w)
            if (gap := duality_gap(w, c, r, *penalty)) <= tol:
                return Fit(w, gap, n_iter, True)
            new = self._newcomers(w, c, penalty)
            if not len(new) and (n_iter >= self._max_iter or gap > earlier / 2):
                return Fit(w, gap, n_iter, False)
            if len(self._columns) + len(new) > _MOST_SIZE[self._design.rows.is_sparse]:
                return self._solve_without_gram(target, penalty, w)
            self._add(new)
            own, earlier = w[self._columns], np.inf if len(new) else gap
            goal = max(_MARGIN * tol, 0.01 * gap if len(new) else 0)
            _, n_sweeps = _descend(
                self._gram, own, c[self._columns], r, penalty, goal, self._max_iter
            )
            w[self._columns], n_iter = own, max(n_iter, n_sweeps)

    def _newcomers(self, w: np.ndarray, c: np.ndarray, penalty: Penalty) -> np.ndarray:
        urgency = ((c if penalty.positive else abs(c)) - penalty.l1) / column_scales(self._design)
        urgency[w != 0], urgency[self._columns] = np.inf, 0
        wanted = np.flatnonzero(urgency > 0)
        count = max(_FIRST_SIZE, int(np.count_nonzero(w))) + np.count_nonzero(urgency == np.inf)
        if len(wanted) > count and len(w) <= _CHEAP_WIDTH and not self._design.is_wide:
            return np.setdiff1d(np.arange(len(w)), self._columns)
        if len(wanted) > count:
            wanted = np.sort(wanted[np.argpartition(-urgency[wanted], count)[:count]])
        return wanted

    def _add(self, new: np.ndarray) -> None:
        if len(new):
            n_known, self._columns = len(self._columns), np.append(self._columns, new)
            columns = slice(None) if len(new) == self._design.shape[1] else self._columns
            more = self._design.gram(self._frame.dtype, columns, n_known)
            self._gram = np.block([[self._gram, more[:n_known]], [more.T]])

    def _solve_without_gram(self, target: int, penalty: Penalty, w: np.ndarray) -> Fit:
        def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
            c, r = self.residual(target, w)
            return r / 2, -c

        def gap_at(point: Point) -> float:
            r = 2 * (point.value - penalty.add_to(point.w, 0.0, point.gradient)[0])
            return duality_gap(point.w, penalty.l2 * point.w - point.gradient, r, *penalty)

        tol, inverse = self._tols[target], 1 / (column_scales(self._design) ** 2 + penalty.l2)
        point, n_iter = minimise(
            loss, penalty, w, inverse.__mul__, lambda point: gap_at(point) <= tol, self._max_iter
        )
        return Fit(point.w, gap_at(point), n_iter, gap_at(point) <= tol)


def _descend(
    gram: np.ndarray,
    w: np.ndarray,
    c: np.ndarray,
    r: float,
    penalty: Penalty,
    tol: float,
    most: int,
) -> tuple[float, int]:
    """Sweep, with a Newton step now and then. Update `w`, and return the gap and the sweeps."""
    n_sweeps, between = 0, max(40, len(w) // 8)
    while True:
        r, gap, count = sweep(gram, w, c, r, tuple(penalty), tol, min(between, most - n_sweeps))
        if gap <= tol or (n_sweeps := n_sweeps + count) >= most:
            return gap, n_sweeps + count * (gap <= tol)
        r = _newton_step(gram, w, c, r, penalty)


def _newton_step(gram: Any, w: np.ndarray, c: np.ndarray, r: float, penalty: Penalty) -> float:
    """Solve for the weights that are not zero, as if their signs were settled.

    If one would change sign, stop where it reaches zero and solve again without it.
    """
    for _ in range(_MOST_DROPS):
        own, rows = w[free := np.flatnonzero(w)], gram[free]
        matrix, slope = rows[:, free], c[free] - penalty.l1 * np.sign(own) - penalty.l2 * own
        hessian = matrix + np.diag(penalty.l2 + 1e-13 * matrix.diagonal())
        _, full, failed = linalg.lapack.dposv(hessian, slope) if len(free) else (0, 0, True)
        if failed:
            break
        fractions = np.divide(own, -full, out=np.ones(len(own)), where=own * (own + full) < 0)
        for length in 1, fractions.min():
            step = np.where((fractions < 1) & (fractions <= length), -own, length * full)
            curve = step @ matrix @ step
            if (curve + penalty.l2 * step @ step) / 2 < slope @ step:
                r += curve - 2 * step @ c[free]
                w[free] += step
                c -= step @ rows
                break
        if np.count_nonzero(w) == len(free):
            break
    return r
