"""Naive Bayes draws lines and curves, fails where its assumptions do, and filters spam."""

import numpy as np
from common import panels, save, show, start
from sklearn.datasets import make_blobs, make_moons
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from mlxp import plot
from mlxp.naive_bayes import GaussianNB, MultinomialNB

options = start(__doc__)
cloud = np.random.default_rng(0).normal(size=(150, 2))
tables = {
    "Equal variances": (np.vstack([cloud, cloud + 3]), np.repeat([0, 1], 150)),
    "Unequal variances": make_blobs(
        300, centers=[(0, 0), (2, 2)], cluster_std=[2, 0.5], random_state=0
    ),
    "Moons": make_moons(300, noise=0.08, random_state=0),
}
figure, axes = panels(1, 3)
for ax, (name, (X, y)) in zip(axes, tables.items(), strict=True):
    model = GaussianNB().fit(X, y)
    show(f"{name}, accuracy", model.score(X, y))
    plot.decision_regions(model, X, y, ax=ax).set_title(name)

spam = ["win cash now", "claim your free prize", "free cash offer", "win a prize now"]
ham = ["lunch at noon", "notes from the meeting", "your report is ready", "meeting after lunch"]
model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(
    spam + ham, ["spam"] * 4 + ["ham"] * 4
)
for text in "win a free prize", "report for the meeting":
    show(f"Chance that '{text}' is spam", model.predict_proba([text])[0, 1])
save(figure, options, "naive_bayes")
