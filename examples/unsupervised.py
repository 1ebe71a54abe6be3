"""Learning without labels: clusters, a projection of digits, and anomalies."""

import numpy as np
from common import panels, save, show, start
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

from mlxp import plot
from mlxp.cluster import KMeans
from mlxp.decomposition import PCA
from mlxp.ensemble import IsolationForest

options = start(__doc__)
figure, axes = panels(1, 3, size=(4.4, 3.9))
X, groups = make_blobs(400, centers=[(0, 0), (5, 1), (1, 5), (6, 6)], random_state=0)
clusters = KMeans(4, random_state=0).fit(X)
show("Agreement of clusters with the truth", adjusted_rand_score(groups, clusters.labels_))
plot.decision_regions(clusters, X, ax=axes[0]).set_title("k-means")

images, digits = load_digits(n_class=5, return_X_y=True)
pca = PCA(2).fit(images)
show("Variance of 64 pixels in two components", pca.explained_variance_ratio_.sum())
for digit, colour in enumerate(["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#000000"]):
    axes[1].scatter(
        *pca.transform(images[digits == digit][:70]).T,
        marker=f"${digit}$",
        c=colour,
        linewidths=0.3,
    )
axes[1].set(title="PCA of the digits 0 to 4", xlabel="First component", ylabel="Second component")

angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
X = np.vstack([X, 3 + 9 * np.column_stack([np.cos(angles), np.sin(angles)])])
forest = IsolationForest(contamination=0.03, random_state=0).fit(X)
show("Found of 12 planted anomalies", np.sum(forest.predict(X[-12:]) == -1))
plot.decision_regions(forest, X, ax=axes[2]).set_title("Isolation forest: -1 is an anomaly")
save(figure, options, "unsupervised")
