"""What an agent needs to know of an environment: its spaces, and perhaps its transition table."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from mlxp.rl._grid import GridWorld
from mlxp_kernels.common.learning import Dynamics

MOST_VALUES = 2**28  # of states times actions
_HARMLESS_WRAPPERS = {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker"}


class Spaces(NamedTuple):
    """A state is a number, or a tuple with a coordinate for each axis of `shape`."""

    shape: tuple[int, ...]
    origin: tuple[int, ...]  # each axis's first value
    n_actions: int
    first_action: int = 0

    @property
    def n_states(self) -> int:
        """How many there are."""
        return math.prod(self.shape)

    def check_size(self) -> "Spaces":
        """Refuse a table that is too large."""
        if self.n_states * self.n_actions > MOST_VALUES:
            raise ValueError(
                f"{self.n_states:,} states and {self.n_actions:,} actions need more than "
                f"{MOST_VALUES:,} values, which is the limit."
            )
        return self

    def row_of(self, state: Any) -> int:
        """The table's row for one state."""
        if isinstance(state, Integral) and 0 <= (row := int(state) - self._first) < self.n_states:
            return row
        return int(self.rows_of(tuple(state) if np.ndim(state) else state).item())

    @property
    def _first(self) -> int:
        """The number of the first state."""
        return self.origin[0] if len(self.shape) == 1 else 0

    def rows_of(self, states: Any) -> Any:
        """The rows for an array of states."""
        given, n_axes = np.asarray(states), len(self.shape)
        if given.size and given.dtype.kind not in "biu":
            raise ValueError(f"States must be whole numbers, not {states!r}.")
        given = given.astype(np.int64)
        if n_axes > 1 and (isinstance(states, tuple) or given.ndim > 1):
            places, shape = given - self.origin if given.shape[-1] == n_axes else None, self.shape
        else:
            places, shape = given[..., None] - self._first, (self.n_states,)
        if places is None or ((places < 0) | (places >= shape)).any():
            raise ValueError(f"{states!r} is outside the states, which have shape {self.shape}.")
        return np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), shape)


def spaces_of(env: Any) -> Spaces:
    """Raise unless both are discrete."""
    if isinstance(env, GridWorld):
        return Spaces(env.shape, (0, 0), env.n_actions)
    if not hasattr(env, "observation_space"):
        raise TypeError(f"env must be a GridWorld or a Gymnasium environment, not {env!r}.")
    seen, actions = env.observation_space, env.action_space
    axes = [seen]
    if _is(seen, "Tuple") or (_is(seen, "MultiDiscrete") and len(seen.shape) == 1):
        axes = [seen[i] for i in range(len(seen))]
    for name, space, parts in ("observation", seen, axes), ("action", actions, [actions]):
        if not all(_is(part, "Discrete") for part in parts):
            raise ValueError(
                f"A table needs a Discrete {name} space, but this environment's is {space}. Wrap "
                f"the environment so that its {name}s are whole numbers."
            )
    shape, origin = zip(*((int(axis.n), int(axis.start)) for axis in axes), strict=True)
    return Spaces(shape, origin, int(actions.n), int(actions.start)).check_size()


def _is(space: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(space).__mro__)  # Gymnasium is optional.


def _layers(env: Any) -> list[Any]:
    """The wrappers from the outside in, then the environment itself."""
    return [env] if getattr(env, "unwrapped", env) is env else [env, *_layers(env.env)]


def time_limit(env: Any) -> int | None:
    """The most steps in an episode, if there is a limit."""
    limits = [layer._max_episode_steps for layer in _layers(env) if _is(layer, "TimeLimit")]
    return env.max_steps if isinstance(env, GridWorld) else min(limits, default=None)


def has_table(env: Any) -> bool:
    """Whether it has a transition table `P`, and no wrapper changes what that says."""
    *wrappers, inner = _layers(env)
    is_plain = all(type(wrapper).__name__ in _HARMLESS_WRAPPERS for wrapper in wrappers)
    return is_plain and hasattr(inner, "P") and not getattr(inner, "fickle_passenger", False)


def follows_table(env: Any) -> bool:
    """Whether its `reset` and `step` are known to do no more than draw from the table."""
    kind = type(_layers(env)[-1])
    homes = {method.__module__.rpartition(".")[0] for method in (kind.step, kind.reset)}
    return has_table(env) and homes <= {"mlxp.rl", "gymnasium.envs.toy_text"}


def dynamics_of(env: Any, spaces: Spaces) -> Dynamics:
    """The transition table, checked."""
    inner, n_states = _layers(env)[-1], spaces.n_states
    chances = getattr(inner, "initial_state_distrib", np.full(n_states, 1 / n_states))
    groups = [
        inner.P[state][action] for state in range(n_states) for action in range(spaces.n_actions)
    ]
    groups.append([(chances[state], state, 0.0, False) for state in np.flatnonzero(chances)])
    sizes = np.array([len(group) for group in groups])
    chances, states, rewards, ends = np.array(
        [outcome for group in groups for outcome in group], float
    ).T
    firsts, totals = np.append(0, sizes.cumsum()), np.append(0, chances.cumsum())
    if not (np.allclose(np.diff(totals[firsts]), 1) and (chances >= 0).all()):
        raise ValueError("In env.P, the probabilities of an action's outcomes must sum to 1.")
    if not (((states >= 0) & (states < n_states)).all() and np.isfinite(rewards).all()):
        raise ValueError("env.P has a state outside the observation space, or an infinite reward.")
    cumulative = totals[1:] - totals[firsts[:-1]].repeat(sizes)
    return Dynamics(firsts, cumulative, states.astype(np.int64), rewards.copy(), ends.astype(bool))
