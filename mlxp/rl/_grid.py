"""A world drawn as text."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)
_CELLS = ".S#GT"


class GridWorld:
    """A grid with Gymnasium's `reset` and `step`. The state of a cell is row * columns + column.

    Parameters
    ----------
    layout : str or list of str
        A line for each row: "S" is a start, "G" a goal, "T" a trap, "#" a wall and "." is free.
        Spaces are ignored. Goals and traps end the episode. Walls and edges hold the agent.
    goal_reward, trap_reward : float, default=1 and -1
    step_cost : float, default=0
        Taken from the reward of every step.
    slip : float, default=0
        The chance of moving to one side or the other of the chosen direction.
    max_steps : int, default=200
        An episode is cut off after this many.

    Attributes
    ----------
    UP, RIGHT, DOWN, LEFT : int
        The actions, from 0 to 3.
    cells : ndarray of str
    P, initial_state_distrib
        The transition table and the chances of starting in each state, as in Gymnasium.
    """

    UP, RIGHT, DOWN, LEFT = range(4)
    n_actions = len(MOVES)

    def __init__(
        self,
        layout: str | Sequence[str] = "S...\n...T\n....\n...G",
        *,
        goal_reward: float = 1.0,
        trap_reward: float = -1.0,
        step_cost: float = 0.0,
        slip: float = 0.0,
        max_steps: int = 200,
    ) -> None:
        if not 0 <= slip <= 1:
            raise ValueError(f"slip is a chance from 0 to 1, not {slip}.")
        if not (max_steps > 0 and max_steps % 1 == 0):
            raise ValueError(f"max_steps must be a whole number above 0, not {max_steps}.")
        if not math.isfinite(goal_reward + trap_reward + step_cost):
            raise ValueError("The rewards and the step cost must be finite.")
        self.cells, self.max_steps = _parse(layout), int(max_steps)
        self.shape, self.n_states = self.cells.shape, self.cells.size
        self._rewards = {"G": goal_reward, "T": trap_reward}
        self._step_cost, self._slip = step_cost, slip
        self.P = [
            [self._outcomes(cell, action) for action in range(4)] for cell in np.ndindex(self.shape)
        ]
        self.initial_state_distrib = (self.cells == "S").ravel() / (self.cells == "S").sum()
        self._rng, self._state, self._n_steps = np.random.default_rng(), -1, 0

    def _outcomes(self, cell: tuple[int, ...], action: int) -> list[tuple[float, int, float, bool]]:
        """Each is a probability, a state, a reward, and whether the episode ends."""
        if self.cells[cell] in "#GT":
            return [(1.0, self.state(*cell), 0.0, True)]
        outcomes = []
        for turn, chance in (0, 1 - self._slip), (1, self._slip / 2), (3, self._slip / 2):
            down, across = MOVES[(action + turn) % 4]
            row, column = cell[0] + down, cell[1] + across
            is_open = 0 <= row < self.shape[0] and 0 <= column < self.shape[1]
            row, column = (row, column) if is_open and self.cells[row, column] != "#" else cell
            kind = str(self.cells[row, column])
            if chance:
                reward = self._rewards.get(kind, 0.0) - self._step_cost
                outcomes.append((chance, self.state(row, column), reward, kind in self._rewards))
        return outcomes

    def state(self, row: int, column: int) -> int:
        """The number of a cell."""
        if not (0 <= row < self.shape[0] and 0 <= column < self.shape[1]):
            raise ValueError(f"({row}, {column}) is outside a grid of shape {self.shape}.")
        return row * self.shape[1] + column

    def reset(self, *, seed: int | None = None) -> tuple[int, dict[str, Any]]:
        """Begin an episode, and return its first state."""
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self._state = int(self._rng.choice(np.flatnonzero(self.initial_state_distrib)))
        self._n_steps = 0
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Return the next state, the reward, and whether the episode has ended or been cut off."""
        if self._state < 0:
            raise ValueError("Call reset before the first step.")
        if action not in range(4):
            raise ValueError(f"An action is 0, 1, 2 or 3, not {action!r}.")
        chance = self._rng.random() if self._slip else 0.0
        for outcome in self.P[self._state][action]:
            if (chance := chance - outcome[0]) < 0:
                break
        (_, self._state, reward, ends), self._n_steps = outcome, self._n_steps + 1
        return self._state, reward, ends, not ends and self._n_steps >= self.max_steps, {}

    def __str__(self) -> str:
        return "\n".join(map("".join, self.cells))


def _parse(layout: str | Sequence[str]) -> np.ndarray:
    lines = (
        layout.lstrip("\ufeff").splitlines() if isinstance(layout, str) else map("".join, layout)
    )
    rows = [row for line in lines if (row := "".join(line.split()).upper())]
    for number, row in enumerate(rows):
        if unknown := set(row) - set(_CELLS):
            raise ValueError(
                f"Row {number} of the map has {min(unknown)!r}. A cell is one of {' '.join(_CELLS)}"
            )
        if len(row) != len(rows[0]):
            raise ValueError(
                f"Row {number} of the map has {len(row)} cells, but row 0 has {len(rows[0])}."
            )
    if not any("S" in row for row in rows):
        raise ValueError("The map has no start. Mark one with S.")
    return np.array([list(row) for row in rows])
