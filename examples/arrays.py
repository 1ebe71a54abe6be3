"""A matrix is a transformation: a unit square under a shear, a rotation, and both."""

import numpy as np
from common import panels, save, show, start

import mlxp

options = start(__doc__)
product = mlxp.asarray([[1.0, 2, 3], [4, 5, 6]]) @ mlxp.asarray([[7.0, 8], [9, 10], [11, 12]])
show(f"A product on {mlxp.get_backend()}", *mlxp.to_numpy(product).ravel())

square = mlxp.asarray([[0.0, 1, 1, 0], [0, 0, 1, 1]])
shear = mlxp.asarray([[1.0, 1], [0, 1]])
rotation = mlxp.asarray(np.array([[1, -1], [1, 1]]) / 2**0.5)
matrices = {
    "Shear": shear,
    "Rotation": rotation,
    "Shear, then rotation": rotation @ shear,
    "Rotation, then shear": shear @ rotation,
}
figure, axes = panels(1, 4, size=(3.1, 3.3))
for ax, (name, matrix) in zip(axes, matrices.items(), strict=True):
    corners = mlxp.to_numpy(matrix @ square)
    show(f"{name}, moves (1, 1) to", *corners[:, 2])
    ax.fill(*mlxp.to_numpy(square), fill=False, linestyle="--")
    ax.fill(*corners, color="#0072B2", alpha=0.5)
    ax.set(title=name, xlabel="x", ylabel="y", xlim=(-0.9, 2.2), ylim=(-0.5, 2.6), aspect=1)
save(figure, options, "arrays")
