"""Plain descent on a linear model, with an optimizer of the caller's choice."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mlxp._backend import load_backend
from mlxp._sums.design import Design, block_pull_back
from mlxp._sums.rows import Rows
from mlxp.linear_model._penalty import Penalty
from mlxp.optim._stepping import WIDTH, Stepper

_DIVERGED = 1e4  # times the first loss


class Descent:
    """`w` is (columns + 1, outputs), with the intercept last. It is small, so it is on the host."""

    def __init__(
        self,
        design: Design,
        loss: Any,
        penalty: Penalty,
        start: np.ndarray,
        has_intercept: bool,
        optimizer: Any,
        n_steps: int | None,
    ) -> None:
        self._design, self._loss, self._penalty = design, loss, penalty
        self._frame, self._has_intercept = design.frame(design.quick_type), has_intercept
        flat, host = np.zeros((2, -(-start.size // WIDTH) * WIDTH)), load_backend("numpy")
        self.w, self._gradient = (line[: start.size].reshape(start.shape) for line in flat)
        self.w[...], engine = start, host.kernels.Engine(np.float64)
        self.stepper = Stepper(
            optimizer, host, engine, flat[0], flat[1], start[:-1].size, start.shape, n_steps
        )
        self.loss_at_zero = self._objective(
            design.pull_back(loss, 0 * start[:-1], 0.0, self._frame), 0 * start
        )[0]
        self._measured: Any = self._objective(self._over_all_rows(), self.w)
        self.first_loss = self._measured[0]

    def _over_all_rows(self) -> Any:
        return self._design.pull_back(self._loss, self.w[:-1], self.w[-1], self._frame)

    def _objective(self, sums: Any, w: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradient, slopes = sums
        gradient = np.concatenate([gradient, [slopes * self._has_intercept]])
        value, gradient = self._penalty.add_to(w, float(losses.sum()), gradient)
        return value, self._penalty.steepest(w, gradient)

    def measure(self) -> tuple[float, np.ndarray]:
        """The objective over all rows, and its gradient."""
        if not self._measured:
            self._measured = self._objective(self._over_all_rows(), self.w)
        if not self._measured[0] <= _DIVERGED * max(self.first_loss, self.loss_at_zero):
            raise ValueError(
                f"Gradient descent diverged: the loss went from {self.first_loss:.3g} to "
                f"{self._measured[0]:.3g} in {self.stepper.n_steps} steps. Use a smaller learning "
                "rate, or scale the columns, for example with StandardScaler."
            )
        return self._measured

    def gain_in_reach(self) -> float:
        """About the most that the loss would fall if one centred column's weight were right."""
        moments, gradient = self._design.moments, self.measure()[1]
        centred = gradient[:-1] - moments.mean[:, None] * gradient[-1]
        squares = moments.variance if self._has_intercept else self._design.squares
        curvatures = self._loss.curvature * squares[:, None] + self._penalty.l2[:-1]
        gains = centred**2 / np.where(squares[:, None] > 0, curvatures, np.inf)
        return float(max(gains.max(), (gradient[-1] ** 2).max() / self._loss.curvature)) / 2

    def epoch(self, batch_size: int, order: np.ndarray | None) -> Iterator[None]:
        """Pass over the rows once, and yield after each step."""
        rows, n_rows = self._design.rows, self._design.shape[0]
        assert isinstance(rows, Rows)
        if batch_size >= n_rows:
            self._step(self.measure()[1])
            yield
            return
        for first in range(0, n_rows, batch_size):
            own = slice(first, first + batch_size)
            batch = rows.take(own if order is None else order[own])
            frame = self._frame._replace(total=self._frame.total * batch.shape[0] / n_rows)
            sums = block_pull_back(
                batch.block(0, batch.shape[0]), self._loss, self.w[:-1], self.w[-1], frame
            )
            self._step(self._objective(sums, self.w)[1])
            yield

    def _step(self, gradient: np.ndarray) -> None:
        self._gradient[...], before = gradient, self.w.copy()
        self.stepper.step()
        self.w[...] = self._penalty.confine(self.w, before, gradient)
        self._measured = None
