"""The agents."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils._param_validation import Interval

from mlxp._backend import owner_of, to_numpy
from mlxp._base import COUNT, FRACTION, DeviceCache, Estimator
from mlxp._blocks import home_of
from mlxp.rl._environment import Spaces, spaces_of, time_limit
from mlxp.rl._episodes import train
from mlxp_kernels.common.learning import DOUBLE_Q_LEARNING, Q_LEARNING, SARSA, Learners
from mlxp_kernels.cpu.learning import choose_once, learn_once

_DECAYING_SHARE = 0.8  # of the episodes, after which epsilon stays at its least
_FALLING_ALPHA = 0.5, 0.005  # quick at first, and at last slow enough to average out chance
_STEP_ALPHA = 0.1
_NO_LIMIT = 10_000  # steps in an episode of an environment that sets none
_MOST_STEPS = 2**30


class Agent(Estimator):
    """The base of the agents, which differ only in their rule."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Estimator._parameter_constraints,
        "alpha": [Interval(Real, 0, 1, closed="right"), None],
        "gamma": [FRACTION],
        "epsilon": [FRACTION, None],
        "epsilon_min": [FRACTION],
        "epsilon_decay": [FRACTION, None],
        "n_states": [COUNT, None],
        "n_actions": [COUNT, None],
        "random_state": ["random_state"],
    }
    _rule: ClassVar[int]
    _usual_epsilon: ClassVar[float] = 1.0

    def __init__(
        self,
        alpha: float | None = None,
        gamma: float = 0.99,
        *,
        epsilon: float | None = None,
        epsilon_min: float = 0.05,
        epsilon_decay: float | None = None,
        n_states: int | None = None,
        n_actions: int | None = None,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, env: Any, episodes: int = 10_000, max_steps: int | None = None) -> Self:
        """Learn afresh in a `GridWorld`, or in a Gymnasium environment with discrete spaces.

        An episode is cut off at the environment's limit or at `max_steps`, or else at 10,000 steps.
        """
        return fit_together([self], env, episodes, max_steps)[0]

    def _begin(self, spaces: Spaces) -> None:
        self._validate_params()
        self._key_ = int(check_random_state(self.random_state).randint(2**31))
        self._spaces_, self._n_steps_, self._next_ = spaces, 0, (-1, -1)
        self._values_ = np.zeros(
            (1 + (self._rule == DOUBLE_Q_LEARNING), spaces.n_states, spaces.n_actions)
        )
        self.epsilon_, self._cache = (
            float(self._usual_epsilon if self.epsilon is None else self.epsilon),
            DeviceCache(),
        )

    def _alphas(self, n_episodes: int) -> np.ndarray:
        first, last = (self.alpha, self.alpha) if self.alpha else _FALLING_ALPHA
        return np.linspace(first, last, n_episodes)

    def _epsilons(self, n_episodes: int) -> np.ndarray:
        episodes, least = np.arange(n_episodes), min(self.epsilon_, self.epsilon_min)
        if self.epsilon_decay is not None:
            return np.maximum(self.epsilon_ * float(self.epsilon_decay) ** episodes, least)
        return np.interp(episodes, [0, _DECAYING_SHARE * n_episodes], [self.epsilon_, least])

    @property
    def q_table_(self) -> np.ndarray:
        """The value of each action in each state."""
        self._check_fitted()
        return self._values_[0] if len(self._values_) == 1 else self._values_.mean(axis=0)

    @property
    def policy_(self) -> np.ndarray:
        """The best action in each state, and the first of several."""
        return self.q_table_.argmax(axis=1) + self._spaces_.first_action

    def predict(self, states: Any) -> Any:
        """The best action in a state, or in each of an array of them. A tuple is one state."""
        self._check_fitted()
        rows = self._spaces_.rows_of(to_numpy(states) if owner_of(states) else states)
        actions = self._values_[:, rows].sum(axis=0).argmax(axis=-1) + self._spaces_.first_action
        return home_of(states).asarray(actions) if actions.ndim else int(actions)

    def act(self, state: Any) -> int:
        """An action for a loop of your own: at random with chance `epsilon_`, and else the best."""
        self._make_room([state], [])
        (expected, action), row = self._next_, self._spaces_.row_of(state)
        if row != expected:  # Else it is the one that Sarsa has just learned from.
            self._n_steps_ += 1
            action = choose_once(
                self._values_, self._rule, row, float(self.epsilon_), self._key_, self._n_steps_
            )
        self._next_ = -1, -1
        return action + self._spaces_.first_action

    def update(
        self,
        state: Any,
        action: int,
        reward: float,
        next_state: Any,
        done: bool,
        next_action: int | None = None,
    ) -> Self:
        """Learn from one step. `done` is true at an ending, and false at a time limit.

        Sarsa learns from `next_action`, or else from the one that `act(next_state)` will give.
        """
        if not math.isfinite(reward):
            raise ValueError(f"The reward must be finite, not {reward}.")
        actions = [action] if next_action is None else [action, next_action]
        self._make_room([state, next_state], actions)
        spaces = self._spaces_
        columns = [given - spaces.first_action for given in actions]
        if not all(
            isinstance(column, Integral) and 0 <= column < spaces.n_actions for column in columns
        ):
            raise ValueError(
                f"The actions {actions} are not among the {spaces.n_actions} that there are."
            )
        following = spaces.row_of(next_state)
        experience = spaces.row_of(state), int(columns[0]), float(reward), following, bool(done)
        agent = self._rule, float(self.alpha or _STEP_ALPHA), float(self.gamma), self._key_
        chosen = learn_once(
            self._values_,
            agent,
            self._n_steps_,
            experience,
            float(self.epsilon_),
            int([*columns, -1][1]),
        )
        self._n_steps_, self._next_ = (
            self._n_steps_ + 1,
            (-1 if done or self._rule != SARSA else following, chosen),
        )
        return self

    def _make_room(self, states: list[Any], actions: list[Any]) -> None:
        """Without an environment, the table grows along each axis that was given no size."""
        is_new = not self.__sklearn_is_fitted__()
        if is_new or self._grows_:
            if not all(
                isinstance(given, Integral) and int(given) >= 0 for given in states + actions
            ):
                raise ValueError(
                    f"Before a fit, states and actions are whole numbers from 0, "
                    f"not {states + actions}."
                )
            if is_new:
                self._validate_params()
            earlier = np.zeros((1, 0, 0)) if is_new else self._values_
            n_states = self.n_states or max(earlier.shape[1], max(states) + 1)
            n_actions = self.n_actions or max(earlier.shape[2], max(actions, default=-1) + 1)
            if not (actions or self.n_actions):
                raise ValueError(
                    "act needs to know the actions. Pass n_actions, or call fit first."
                )
            spaces = Spaces((int(n_states),), (0,), int(n_actions)).check_size()
            if is_new:
                self._begin(spaces)
            elif spaces != self._spaces_:
                more = (0, 0), (0, n_states - earlier.shape[1]), (0, n_actions - earlier.shape[2])
                self._spaces_, self._values_ = spaces, np.pad(earlier, more)
            self._grows_: bool = not (self.n_states and self.n_actions)
        if not self._values_.flags.writeable:  # It was loaded as a memory map.
            self._values_ = np.array(self._values_)


class QLearning(Agent):
    """Q(s, a) += alpha (r + gamma maxₐ Q(s', a) - Q(s, a)), with epsilon-greedy actions.

    Parameters
    ----------
    alpha : float, optional
        The learning rate. By default it falls from 0.5 to 0.005 over a fit, and is 0.1 in `update`.
    gamma : float, default=0.99
        What a reward is worth for each step that it is delayed.
    epsilon : float, optional
        The chance of a random action at first. The default is 1, or 0.3 for `Sarsa`.
    epsilon_min : float, default=0.05
        That chance at last.
    epsilon_decay : float, optional
        Multiplies epsilon after each episode. By default it falls in a straight line over the
        first four fifths of the episodes.
    n_states, n_actions : int, optional
        The size of the table for `act` and `update` without `fit`. By default it grows as needed.
    random_state : int or RandomState, optional
    backend : str, optional
        Overrides the selected backend.

    Attributes
    ----------
    q_table_ : ndarray of shape (n_states, n_actions)
    policy_ : ndarray of shape (n_states,)
    returns_, episode_lengths_ : ndarray of shape (episodes,)
        Each episode's sum of rewards, without discount, and its steps.
    epsilon_ : float
        The last episode's, which `act` uses. You may assign it.
    """

    _rule = Q_LEARNING


class DoubleQLearning(Agent):
    """`QLearning` with two tables, so that noise does not inflate values (van Hasselt, 2010).

    One picks the next action and the other values it. `q_table_` is their mean.
    """

    _rule = DOUBLE_Q_LEARNING


class Sarsa(Agent):
    """`QLearning` that values the next action taken, and so allows for its own exploring."""

    _rule = SARSA
    _usual_epsilon = (
        0.3  # It would learn the values of a random walk first, and be slow to recover.
    )


def fit_together[SomeAgent: Agent](
    agents: Sequence[SomeAgent], env: Any, episodes: int = 10_000, max_steps: int | None = None
) -> list[SomeAgent]:
    """Fit agents of any kinds, settings and seeds side by side, on the first one's backend.

    Each ends as its own `fit` would leave it. If one fails, none changes.
    """
    spaces, agents = spaces_of(env), list(agents)
    check_scalar(episodes, "episodes", Integral, min_val=1)
    if max_steps is not None:
        check_scalar(max_steps, "max_steps", Integral, min_val=1, max_val=_MOST_STEPS)
    if not agents:
        return []
    drafts = [agent._draft() for agent in agents]
    for draft in drafts:
        draft._begin(spaces)
    n_tables = max(len(draft._values_) for draft in drafts)
    team = Learners(
        rules=np.array([draft._rule for draft in drafts]),
        alphas=np.array([draft._alphas(episodes) for draft in drafts]),
        gammas=np.array([draft.gamma for draft in drafts], float),
        keys=np.array([draft._key_ for draft in drafts]),
        n_steps=np.zeros(len(drafts), np.int64),
        values=np.zeros((len(drafts), n_tables, spaces.n_states, spaces.n_actions)),
        epsilons=np.array([draft._epsilons(episodes) for draft in drafts]),
        returns=np.zeros((len(drafts), episodes)),
        lengths=np.zeros((len(drafts), episodes), np.int64),
    )
    limit = min(filter(None, [max_steps, time_limit(env)]), default=_NO_LIMIT)
    team = train(drafts[0]._select_backend(None), env, spaces, team, int(min(limit, _MOST_STEPS)))
    if not np.isfinite(team.values).all():
        raise ValueError("The values overflow. Scale the rewards down.")
    for i, (agent, draft) in enumerate(zip(agents, drafts, strict=True)):
        draft._values_, draft._grows_ = team.values[i, : len(draft._values_)].copy(), False
        draft.returns_, draft.episode_lengths_ = team.returns[i].copy(), team.lengths[i].copy()
        draft._n_steps_, draft.epsilon_ = int(team.n_steps[i]), float(team.epsilons[i, -1])
        agent.__dict__ = draft.__dict__
    return agents
