"""Run the example for every topic, to draw the pictures of the gallery."""

import runpy
from pathlib import Path

TOPICS = [
    "descriptive_statistics",
    "arrays",
    "linear_regression",
    "logistic_regression",
    "network",
    "regularisation",
    "optimizers",
    "convolution",
    "neighbours",
    "naive_bayes",
    "decision_tree",
    "forest",
    "svm",
    "q_learning",
    "unsupervised",
    "csv_pipeline",
]

if __name__ == "__main__":
    for topic in TOPICS:
        print(f"\n{topic}.py", flush=True)
        runpy.run_path(str(Path(__file__).with_name(f"{topic}.py")))
