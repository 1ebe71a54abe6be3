"""A tree is a list of rules. A deep one learns noise, and pruning takes that back."""

from common import panels, save, show, start
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV

from mlxp import plot
from mlxp.tree import DecisionTreeClassifier, export_text

options = start(__doc__)
(X, y), (X_test, y_test) = (make_moons(n, noise=0.35, random_state=n) for n in (300, 3000))
trees = {
    f"Depth {depth}": DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X, y)
    for depth in (1, 3, 12)
}
alphas = trees["Depth 12"].cost_complexity_pruning_path(X, y).ccp_alphas
trees["Pruned"] = GridSearchCV(trees["Depth 12"], {"ccp_alpha": alphas}).fit(X, y).best_estimator_
print(export_text(trees["Pruned"]))

figure, axes = panels(2, 2, size=(4.8, 3.5))
for ax, (name, tree) in zip(axes, trees.items(), strict=True):
    show(f"{name}, training and test accuracy", tree.score(X, y), tree.score(X_test, y_test))
    plot.decision_regions(tree, X, y, ax=ax).set_title(f"{name}: {tree.get_n_leaves()} leaves")
save(figure, options, "decision_tree")
figure, (ax,) = panels(1, 1, size=(9.6, 4))
plot.tree(trees["Depth 3"], ax=ax).set_title("The tree of depth 3")
save(figure, options, "decision_tree_rules")
