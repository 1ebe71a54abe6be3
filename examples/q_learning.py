"""Q-learning finds a route. It is too hopeful under noise, and too bold beside a cliff."""

import numpy as np
from common import panels, save, show, start

from mlxp import plot
from mlxp.rl import DoubleQLearning, GridWorld, QLearning, Sarsa, fit_together, value_iteration

options = start(__doc__)
figure, axes = panels(2, 3, size=(4.6, 3.4))
grid = GridWorld(["S...", "...T", "....", "...G"])
agent = QLearning(alpha=0.5, gamma=0.9, random_state=0).fit(grid, episodes=2000)
show(
    "Learned and exact value of the start",
    agent.q_table_[0].max(),
    value_iteration(grid, 0.9).values[0],
)
plot.learning_curve(agent, ax=axes[0]).set_title("Epsilon falls from 1 to 0.05")
plot.value_map(agent, grid, ax=axes[1]).set_title("Values and policy")

slippery = GridWorld(["#G#G#", "T.S.T", "#T#T#"], slip=0.6)
origin = slippery.state(1, 2)
exact, lengths = value_iteration(slippery, 0.95).values[origin], [10, 30, 100, 300, 1000]
show("Slippery start, exact value", exact)
for kind, style in (QLearning, "o-"), (DoubleQLearning, "s--"):
    team = [kind(alpha=0.3, gamma=0.95, epsilon_min=1, random_state=seed) for seed in range(100)]
    means = [
        np.mean([own.q_table_[origin].max() for own in fit_together(team, slippery, n)])
        for n in lengths
    ]
    show(f"Slippery start, {kind.__name__}", means[-1])
    axes[2].semilogx(lengths, means, style, label=kind.__name__)
axes[2].axhline(exact, color="0.3", linestyle=":", label="exact")
axes[2].set(title="A slippery grid, 100 seeds", xlabel="Episodes", ylabel="Value of the start")
axes[2].legend()

cliff = GridWorld(["........"] * 3 + ["STTTTTTG"], goal_reward=0, trap_reward=-100, step_cost=1)
agents = {
    kind.__name__: kind(alpha=0.1, gamma=1, epsilon=0.1, epsilon_min=0.1, random_state=0)
    for kind in (QLearning, Sarsa)
}
for ax, (name, agent) in zip(axes[4:], agents.items(), strict=True):
    show(f"Cliff, {name}, mean return", agent.fit(cliff, episodes=5000).returns_[-2000:].mean())
    plot.value_map(agent, cliff, ax=ax).set_title(f"{name} beside a cliff")
plot.learning_curve(agents, ax=axes[3]).set_title("Exploring beside the cliff")
save(figure, options, "q_learning")
