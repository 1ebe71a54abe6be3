"""Many noisy trees beat one, score themselves out of bag, and find the columns that matter."""

import warnings

import numpy as np
from common import panels, save, show, start
from sklearn.datasets import make_moons

from mlxp import plot
from mlxp.ensemble import RandomForestClassifier
from mlxp.tree import DecisionTreeClassifier

options = start(__doc__)
warnings.filterwarnings(
    "ignore", "Some inputs do not have OOB"
)  # as is bound to be, with few trees
X, y = make_moons(4000, noise=0.3, random_state=0)
X = np.hstack([X, np.random.default_rng(0).normal(size=(len(X), 8))])
X, X_test, y, y_test = X[:600], X[600:], y[:600], y[600:]

tree_error = 1 - DecisionTreeClassifier(random_state=0).fit(X, y).score(X_test, y_test)
forest = RandomForestClassifier(oob_score=True, warm_start=True, random_state=0)
sizes, errors = [1, 2, 3, 5, 10, 20, 50, 100, 200], []
for size in sizes:
    forest.set_params(n_estimators=size).fit(X, y)
    errors.append([1 - forest.score(X_test, y_test), 1 - forest.oob_score_])
show("Test error of a tree", tree_error)
show("Test and out-of-bag error of 200 trees", *errors[-1])
show("Importance of the two real columns", forest.feature_importances_[:2].sum())

figure, axes = panels(1, 2, size=(5.2, 3.8))
for curve, style, name in zip(
    np.transpose(errors), ["o-", "s--"], ["test", "out of bag"], strict=True
):
    axes[0].semilogx(sizes, curve, style, label=f"forest, {name}")
axes[0].axhline(tree_error, color="0.3", linestyle=":", label="one full tree, test")
axes[0].set(title="More trees, fewer errors", xlabel="Trees", ylabel="Error")
axes[0].legend()
names = ["moon x", "moon y", *(f"noise {j}" for j in range(8))]
plot.importances(forest, feature_names=names, ax=axes[1]).set_title("The real columns stand out")
save(figure, options, "forest")
