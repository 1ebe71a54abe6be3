"""Nearest neighbours depend on scale, on k, and on the number of dimensions."""

import numpy as np
from common import panels, save, show, start
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from mlxp import plot
from mlxp.neighbors import KNeighborsClassifier, NearestNeighbors
from mlxp.preprocessing import StandardScaler

options = start(__doc__)
figure, axes = panels(2, 3)
X, y = make_moons(300, noise=0.3, random_state=0)
for ax, k in zip(axes, (1, 5, 25), strict=False):
    plot.decision_regions(KNeighborsClassifier(k).fit(X, y), X, y, ax=ax).set_title(f"k = {k}")

stretched, raw = X * [100, 1], KNeighborsClassifier()
scores = [
    cross_val_score(model, stretched, y).mean()
    for model in (raw, make_pipeline(StandardScaler(), raw))
]
show("x0 times 100, accuracy without and with scaling", *scores)
plot.decision_regions(raw.fit(stretched, y), stretched, y, ax=axes[3]).set_title(
    "x0 times 100: x1 is ignored"
)

choices = [1, 3, 5, 9, 15, 25, 51, 101, 201]
search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": choices}).fit(X, y)
show("Best k", search.best_params_["n_neighbors"])
axes[4].semilogx(choices, search.cv_results_["mean_test_score"], "o-")
axes[4].set(title="Choosing k", xlabel="k", ylabel="Cross-validated accuracy")

dimensions, ratios = [1, 2, 5, 10, 30, 100, 300, 1000], []
for width in dimensions:
    points = np.random.default_rng(0).random((550, width))
    distances, _ = NearestNeighbors(n_neighbors=500).fit(points[50:]).kneighbors(points[:50])
    ratios.append(np.mean(distances[:, 0] / distances[:, -1]))
show("Nearest over farthest in 2 and 1,000 dimensions", ratios[1], ratios[-1])
axes[5].semilogx(dimensions, ratios, "o-")
axes[5].set(title="Distances converge", xlabel="Dimensions", ylabel="Nearest over farthest")
save(figure, options, "neighbours")
