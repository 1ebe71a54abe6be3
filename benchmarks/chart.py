"""Draw the README's chart from the figures in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
# Each is the first ratio after this text.
BARS = {
    "Random forest": "| RandomForestClassifier (30) | fashion-mnist |",
    "Decision tree": "| DecisionTreeClassifier | fashion-mnist-20k |",
    "CNN": "| CNN (100 × 128) |",
    "Perceptron": "| MLP 784-256-10",
    "Neighbours": "| fashion-mnist (2,000) |",
    "k-means": "| fashion-mnist (64) |",
    "SVC": "| fashion-mnist (10,000) |",
    "Logistic regression": "| `LogisticRegression` | fashion-mnist-20k |",
    "Lasso": "| `Lasso(0.003)` | fashion-mnist-20k |",
    "Gaussian Bayes": "| `GaussianNB` | fashion-mnist |",
    "Ridge": "| `Ridge` | fashion-mnist |",
    "PCA": "| `PCA(50)` | fashion-mnist |",
}

if __name__ == "__main__":
    page = (DOCS / "performance.md").read_text("utf-8")
    ratios = {
        name: float(re.search(re.escape(row) + r".*?([\d.]+)× \|", page)[1])
        for name, row in BARS.items()
    }
    names, figure = sorted(ratios, key=ratios.get), Figure(figsize=(7, 4), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(names, [ratios[name] for name in names], color="#0072B2")
    ax.bar_label(bars, fmt="%.1f×", padding=6)
    ax.axvline(1, color="0.2", linewidth=0.8, zorder=0)
    ax.set(
        title="Fitting Fashion-MNIST on two CPU cores", xlabel="Times the speed of the fastest peer"
    )
    ax.margins(x=0.1)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "gallery" / "speed.png", dpi=100)
