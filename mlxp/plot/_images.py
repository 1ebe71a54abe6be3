"""Filters, what they see, and what an agent has learned."""

import math
from typing import Any

import numpy as np

from mlxp._backend import to_numpy
from mlxp.plot import _style

_MOST_TILES = 64


def _convolution(model: Any, layer: int | None) -> tuple[Any, int]:
    """The network, and the position of the layer, or else of its first with filters."""
    net = getattr(model, "net_", model)
    if not hasattr(net, "layers"):
        raise ValueError("This plot needs a fitted model with a network, or a Sequential.")
    with_filters = [i for i, own in enumerate(net) if np.ndim(own.weights.get("kernel")) == 4]
    if layer is None and not with_filters:
        raise ValueError("The network has no built Conv2D layer.")
    return net, with_filters[0] if layer is None else range(len(net))[layer]


def _mosaic(ax: Any, tiles: np.ndarray, name: str, meaning: str) -> Any:
    """Draw (tiles, height, width) in rows, on one scale."""
    count, height, width = (tiles := tiles[:_MOST_TILES]).shape
    across = min(count, max(4, math.ceil(math.sqrt(2 * count))))
    down, size, ax = -(-count // across), abs(tiles).max() or 1.0, _style.axes(ax)
    scale = {"cmap": "RdBu_r", "vmin": -size} if tiles.min() < 0 else {"cmap": "viridis", "vmin": 0}
    for i, tile in enumerate(tiles):
        row, column = divmod(i, across)
        image = ax.imshow(
            tile, extent=(column - 0.45, column + 0.45, row + 0.45, row - 0.45), vmax=size, **scale
        )
    ax.set(
        xlim=(-0.5, across - 0.5),
        ylim=(down - 0.5, -0.5),
        aspect=height / width,
        xticks=range(across),
    )
    ax.set_yticks(range(down), [f"+{row * across}" for row in range(down)] if down > 1 else [""])
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.05, 0.03, 0.9)), label=meaning)
    return _style.label_axes(ax, name, f"{name} offset" if down > 1 else "Height")


def filters(model: Any, *, layer: int | None = None, channel: int = 0, ax: Any = None) -> Any:
    """Draw up to 64 filters of a network's first `Conv2D`, or of `layer`, for one input channel."""
    net, layer = _convolution(model, layer)
    if np.ndim(kernel := net[layer].weights.get("kernel")) != 4:
        raise ValueError(f"Layer {layer}, {net[layer]!r}, has no filters.")
    return _mosaic(ax, np.moveaxis(kernel[:, :, channel], -1, 0), "Filter", "Weight")


def feature_maps(model: Any, image: Any, *, layer: int | None = None, ax: Any = None) -> Any:
    """Draw up to 64 channels that a network's first `Conv2D`, or `layer`, makes of one image."""
    net, layer = _convolution(model, layer)
    maps = to_numpy(net[: layer + 1](to_numpy(image)[None]))[0]
    if maps.ndim != 3:
        raise ValueError(
            f"Layer {layer}, {net[layer]!r}, gives shape {maps.shape}, which is no image."
        )
    return _mosaic(ax, np.moveaxis(maps, -1, 0), "Channel", "Output")


def value_map(agent: Any, env: Any, *, ax: Any = None) -> Any:
    """Colour each cell of a `GridWorld` by its value, with an arrow for its best action.

    `agent` may also be what `value_iteration` returns, or a Q-table.
    """
    from mlxp.rl._grid import MOVES, GridWorld

    table = to_numpy(agent.q_table_ if hasattr(agent, "fit") else getattr(agent, "q_table", agent))
    if not isinstance(env, GridWorld) or table.shape != (env.n_states, env.n_actions):
        raise ValueError("This plot needs a GridWorld, and values that were learned in it.")
    is_open, ax = np.isin(env.cells, [".", "S"]), _style.axes(ax)
    values, actions = (own.reshape(env.shape) for own in (table.max(axis=1), table.argmax(axis=1)))
    ax.imshow(env.cells == "#", cmap="Greys", vmin=-0.1, vmax=1.3)
    image = ax.imshow(np.ma.array(values, mask=~is_open), cmap="viridis")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="Value")
    down, across = 0.5 * np.array(MOVES)[actions[is_open]].T
    arrows = {
        "angles": "xy",
        "scale_units": "xy",
        "scale": 1,
        "units": "xy",
        "width": 0.06,
        "pivot": "middle",
    }
    ax.quiver(
        *np.nonzero(is_open)[::-1],
        across,
        down,
        color="white",
        edgecolor="black",
        linewidth=0.5,
        **arrows,
    )
    for row, column in np.argwhere(np.isin(env.cells, ["G", "T"])):
        ax.text(column, row, env.cells[row, column], ha="center", va="center", weight="bold")
    for row, column in np.argwhere(env.cells == "S"):
        ax.text(
            column - 0.42,
            row - 0.42,
            "S",
            va="top",
            size="x-small",
            bbox={"color": "white", "pad": 1},
        )
    ax.locator_params(integer=True)
    return _style.label_axes(ax, "Column", "Row")
