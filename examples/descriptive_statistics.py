"""One outlier moves the mean and not the median."""

import numpy as np
from common import panels, save, show, start

from mlxp.stats import describe

options = start(__doc__)
ages = [23, 25, 21, 27, 25, 30, 22]
figure, axes = panels(2, 1, size=(8, 2))
for ax, (name, values) in zip(
    axes, {"Seven ages": ages, "With 41": [*ages, 41]}.items(), strict=True
):
    summary = describe(values)
    print(f"{name}\n{summary}")
    show(f"{name}, mean and median", summary.mean, summary.median)
    ax.scatter(
        values, [values[: i + 1].count(age) for i, age in enumerate(values)], c="0.3", zorder=3
    )
    ax.axvline(summary.mean, color="#0072B2", label=f"mean {summary.mean:.2f}")
    ax.axvline(summary.median, color="#E69F00", linestyle="--", label=f"median {summary.median:g}")
    ax.set(
        title=name,
        xlabel="Age",
        ylabel="Count",
        xlim=(20, 42),
        ylim=(0.3, 2.7),
        yticks=np.arange(1, 3),
    )
    ax.legend(loc="upper center", bbox_to_anchor=(0.7, 1))
save(figure, options, "descriptive_statistics")
