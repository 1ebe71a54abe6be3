"""A penalty tames a polynomial. Lasso sets coefficients to zero, and ridge only shrinks them."""

import numpy as np
from common import panels, save, show, start
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline

from mlxp import plot
from mlxp.linear_model import Ridge, lasso_path
from mlxp.preprocessing import PolynomialFeatures, StandardScaler

options = start(__doc__)
rng = np.random.default_rng(3)
x = np.sort(rng.uniform(-3, 3, (12, 1)), axis=0)
y, between = np.sin(1.2 * x[:, 0]) + rng.normal(0, 0.25, 12), np.linspace(x[0], x[-1], 200)
models = {
    f"λ = {alpha}": make_pipeline(PolynomialFeatures(9), StandardScaler(), Ridge(alpha)).fit(x, y)
    for alpha in (0, 0.01, 1)
}
for name, model in models.items():
    errors = model.predict(x) - y, model.predict(between) - np.sin(1.2 * between[:, 0])
    show(f"{name}, error at and between the points", *(np.mean(own**2) for own in errors))
figure, axes = panels(1, 3, size=(4.8, 3.8))
plot.regression_fit(models, x, y, ax=axes[0]).set(title="Degree 9 on 12 points", ylim=(-2.5, 2.5))

diabetes = load_diabetes()
X, y, names = diabetes.data, diabetes.target, diabetes.feature_names
alphas, lasso, _ = lasso_path(X, y - y.mean())
plot.regularization_path(alphas, lasso, feature_names=names, ax=axes[1]).set_title(
    "Lasso on diabetes"
)
alphas = np.geomspace(100, 0.001, 100)
ridge = np.transpose([Ridge(alpha).fit(X, y).coef_ for alpha in alphas])
plot.regularization_path(alphas, ridge, feature_names=names, ax=axes[2]).set_title(
    "Ridge on diabetes"
)
show(
    "Zeros a fifth of the way, lasso and ridge",
    *(np.sum(path[:, 20] == 0) for path in (lasso, ridge)),
)
save(figure, options, "regularisation")
