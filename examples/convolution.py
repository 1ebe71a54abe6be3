"""Four small filters learn to tell horizontal stripes from vertical ones."""

from common import panels, save, show, start

from mlxp import nn, optim, plot
from mlxp.datasets import make_stripes

options = start(__doc__)
(X, y), (X_test, y_test) = (make_stripes(200, random_state=seed) for seed in (0, 1))
layers = [nn.Conv2D(4, 3), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(), nn.Dense(1)]
model = nn.NetClassifier(layers, optimizer=optim.Adam(0.02), epochs=20, random_state=0).fit(X, y)
print(model.summary())
show("Test accuracy", model.score(X_test, y_test))

figure, axes = panels(3, 1, size=(8, 2.3))
plot.filters(model, ax=axes[0]).set_title("The filters")
for label, name in enumerate(["horizontal", "vertical"]):
    ax = plot.feature_maps(model, X_test[y_test == label][0], layer=1, ax=axes[1 + label])
    ax.set_title(f"What they make of {name} stripes, after ReLU")
save(figure, options, "convolution")
