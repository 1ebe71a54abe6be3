"""SGD, momentum and Adam in the narrow valley of (0.01a² + 5b²) / 2."""

import numpy as np
from common import panels, save, show, start

import mlxp
from mlxp import optim, plot

options = start(__doc__)
curvatures = np.array([0.01, 5])
optimizers = {"SGD": optim.SGD(0.15), "Momentum": optim.SGD(0.15, 0.9), "Adam": optim.Adam(0.3)}
losses = {}
for name, optimizer in optimizers.items():
    point, path = mlxp.asarray([10.0, 10.0]), [[10.0, 10.0]]
    for _ in range(300):
        optimizer.step(point, mlxp.asarray(curvatures) * point)
        path.append(point.tolist())
    losses[name] = np.square(path) @ curvatures / 2
    show(f"{name}, loss after 300 steps", losses[name][-1])
figure, (ax,) = panels(1, 1, size=(7, 4))
plot.loss_curve(losses, log=True, ax=ax).set(
    title="From (10, 10) in a narrow valley", xlabel="Step"
)
save(figure, options, "optimizers")
