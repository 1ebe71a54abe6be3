"""What C, the kernel and gamma do to a support vector machine, and what it costs to predict."""

import timeit

import numpy as np
from common import panels, save, show, start
from sklearn.datasets import make_blobs, make_moons

from mlxp import plot
from mlxp.ensemble import RandomForestClassifier
from mlxp.neighbors import KNeighborsClassifier
from mlxp.svm import SVC

options = start(__doc__)
figure, axes = panels(3, 3)
X, y = make_blobs(60, centers=[(-2, 0), (2, 0)], cluster_std=0.6, random_state=0)
X, y = np.vstack([X, [0.6, 0.8]]), np.append(y, 0)
for ax, C in zip(axes, (0.1, 1000), strict=False):
    model = SVC(kernel="linear", C=C).fit(X, y)
    show(f"C = {C}, margin", 2 / np.linalg.norm(model.coef_))
    plot.decision_regions(model, X, y, ax=ax).set_title(f"One outlier, C = {C}")

(X, y), (X_test, y_test) = (make_moons(n, noise=0.2, random_state=n) for n in (150, 5000))
machines = {
    "Linear": SVC(kernel="linear"),
    "Cubic": SVC(kernel="poly", coef0=1),
    "RBF": SVC(C=10),
    **{f"RBF, gamma = {gamma}": SVC(gamma=gamma) for gamma in (0.05, 2, 100)},
}
for ax, (name, model) in zip(axes[3:], machines.items(), strict=True):
    show(f"{name}, test accuracy", model.fit(X, y).score(X_test, y_test))
    plot.decision_regions(model, X, y, ax=ax).set_title(name)

rivals = {
    "SVM": machines["RBF"],
    "kNN": KNeighborsClassifier(),
    "Forest": RandomForestClassifier(random_state=0),
}
for name, model in rivals.items():
    accuracy = model.fit(X, y).score(X_test, y_test)
    seconds = min(timeit.repeat(lambda model=model: model.predict(X_test), number=1, repeat=3))
    show(f"{name}, accuracy and milliseconds to predict", accuracy, 1000 * seconds)
    axes[2].bar(f"{name}\n{accuracy:.1%} right", 1000 * seconds, color="#0072B2")
axes[2].set(title="Predicting 5,000 moon points", ylabel="Milliseconds")
save(figure, options, "svm")
