"""A hidden layer bends the boundary, unless its weights all start at zero."""

from common import panels, save, show, start
from sklearn.datasets import make_moons

from mlxp import nn, optim, plot
from mlxp.linear_model import LogisticRegression

options = start(__doc__)
X, y = make_moons(300, noise=0.15, random_state=0)


def network(start):
    layers = [
        nn.Dense(8, kernel_initializer=start),
        nn.Tanh(),
        nn.Dense(1, kernel_initializer=start),
    ]
    return nn.NetClassifier(layers, optimizer=optim.Adam(0.03), epochs=100, random_state=0)


networks = {"2-8-1 network": network("xavier"), "The same from zero": network("zeros")}
figure, axes = panels(2, 2, size=(4.8, 3.5))
for ax, (name, model) in zip(
    axes, {"Logistic regression": LogisticRegression(), **networks}.items(), strict=False
):
    show(f"{name}, accuracy", model.fit(X, y).score(X, y))
    plot.decision_regions(model, X, y, ax=ax).set_title(name)
plot.loss_curve(networks, ax=axes[3]).set_title("Zero weights get zero gradients")
save(figure, options, "network")
