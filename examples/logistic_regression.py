"""A straight boundary, the probabilities behind it, and a curved one from polynomial features."""

import numpy as np
from common import panels, save, show, start
from sklearn.datasets import make_blobs, make_circles
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.metrics import precision_score, recall_score
from sklearn.pipeline import make_pipeline

from mlxp import plot
from mlxp.linear_model import GradientDescentClassifier, LogisticRegression
from mlxp.optim import SGD
from mlxp.preprocessing import PolynomialFeatures

options = start(__doc__)
figure, axes = panels(2, 3)
X, y = make_blobs(200, centers=[(-1, -1), (1, 1)], cluster_std=1.1, random_state=0)
model = GradientDescentClassifier(SGD(0.5)).fit(X, y)
show("Accuracy on blobs", model.score(X, y))
plot.decision_regions(model, X, y, ax=axes[0]).set_title("The boundary")
surface = DecisionBoundaryDisplay.from_estimator(
    model,
    X,
    response_method="predict_proba",
    levels=np.linspace(0, 1, 11),
    cmap="cividis",
    ax=axes[1],
)
figure.colorbar(surface.surface_, label="Probability of class 1")
axes[1].set(title="The probabilities", xlabel="x0", ylabel="x1")
plot.loss_curve(model, ax=axes[2]).set_title("The descent")

thresholds, chances = np.linspace(0.05, 0.95, 19), model.predict_proba(X)[:, 1]
for name, metric, dashes in ("Precision", precision_score, "-"), ("Recall", recall_score, "--"):
    scores = [metric(y, chances > threshold) for threshold in thresholds]
    show(f"{name} at thresholds 0.05, 0.5 and 0.95", *scores[::9])
    axes[3].plot(thresholds, scores, dashes, label=name)
axes[3].set(title="Moving the threshold", xlabel="Threshold", ylabel="Score")
axes[3].legend()

X, y = make_circles(200, noise=0.12, factor=0.5, random_state=0)
for ax, degree in zip(axes[4:], (1, 2), strict=True):
    model = make_pipeline(PolynomialFeatures(degree), LogisticRegression(alpha=0.1)).fit(X, y)
    show(f"Accuracy on circles, degree {degree}", model.score(X, y))
    plot.decision_regions(model, X, y, ax=ax).set_title(f"Circles, degree {degree}")
save(figure, options, "logistic_regression")
