"""Recover y = 3.5x + 20 from noise, in closed form and by gradient descent."""

import numpy as np
from common import panels, save, show, start

from mlxp import plot
from mlxp.linear_model import GradientDescentRegressor, LinearRegression
from mlxp.optim import SGD
from mlxp.preprocessing import StandardScaler

options = start(__doc__)
rng = np.random.default_rng(0)
X = rng.uniform(0, 10, (200, 1))
y = 3.5 * X[:, 0] + 20 + rng.normal(0, 2, 200)
scaled = StandardScaler().fit_transform(X)

exact = LinearRegression().fit(X, y)
raw, standard = (
    GradientDescentRegressor(SGD(rate), max_iter=5000, keep_history=True).fit(table, y)
    for rate, table in [(0.05, X), (0.3, scaled)]
)
show("Closed form, slope and intercept", exact.coef_[0], exact.intercept_)
show("Descent, slope and intercept", raw.coef_[0], raw.intercept_)
show("Steps without and with scaling", raw.n_iter_, standard.n_iter_)

figure, axes = panels(2, 2, size=(5, 3.8))
plot.regression_fit({"closed form": exact, "descent": raw}, X, y, ax=axes[0]).set_title(
    "Two ways to one line"
)
by_rate = {
    f"rate {rate}": GradientDescentRegressor(SGD(rate), max_iter=60, tol=None).fit(scaled, y)
    for rate in (0.01, 0.05, 0.3, 1.9)
}
plot.loss_curve(by_rate, log=True, ax=axes[1]).set_title("A rate can be too low or too high")
plot.descent_path(raw, X, y, ax=axes[2]).set_title(f"Raw x: {raw.n_iter_} steps")
plot.descent_path(standard, scaled, y, ax=axes[3]).set_title(f"Scaled x: {standard.n_iter_} steps")
save(figure, options, "linear_regression")
