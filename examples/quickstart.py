"""A first look, with no download: one forest beside scikit-learn's, and a small tree as text."""

import argparse
import time

from sklearn import ensemble as scikit_learn
from sklearn.datasets import load_iris, make_classification
from sklearn.model_selection import train_test_split

import mlxp
from mlxp.ensemble import RandomForestClassifier
from mlxp.tree import DecisionTreeClassifier, export_text

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--backend", help="numpy (the default), cupy or auto")
parser.add_argument("--rows", type=int, default=40_000)
options = parser.parse_args()
mlxp.set_backend(options.backend)

X, y = make_classification(options.rows, 20, n_informative=10, n_classes=3, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

print(f"Backend: {mlxp.get_backend()}. The first run compiles the kernels, which takes a moment.")
RandomForestClassifier(1).fit(X_test, y_test).predict(X_test)

print(f"\n50 trees on {len(X_train):,} rows:")
for name, forest in [
    ("mlxp", RandomForestClassifier(50, random_state=0)),
    ("scikit-learn", scikit_learn.RandomForestClassifier(50, random_state=0, n_jobs=-1)),
]:
    start = time.perf_counter()
    forest.fit(X_train, y_train)
    seconds = time.perf_counter() - start
    print(f"  {name:13} fit in {seconds:5.2f} s, accuracy {forest.score(X_test, y_test):.3f}")

iris = load_iris()
tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(iris.data, iris.target)
print("\nA tree for the irises:")
print(export_text(tree, feature_names=iris.feature_names, class_names=iris.target_names))
