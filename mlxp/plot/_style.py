"""What all plots share. Series differ in shape as well as in colour, for the colour-blind."""

from collections.abc import Mapping, Sequence
from typing import Any

# Okabe and Ito's palette.
_COLOURS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"
_MARKERS, _DASHES = "os^DvP<X>*h", ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)))


def axes(ax: Any) -> Any:
    """`ax`, or those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def colour(i: int) -> str:
    """Of the i-th series."""
    return _COLOURS[i % len(_COLOURS)]


def dots(i: int) -> dict[str, Any]:
    """How to scatter the i-th series."""
    marker = _MARKERS[i % len(_MARKERS)]
    return {"color": colour(i), "marker": marker, "s": 22, "edgecolors": "black", "linewidths": 0.4}


def line(i: int) -> dict[str, Any]:
    """How to draw the i-th series."""
    return {"color": colour(i), "linestyle": _DASHES[i % len(_DASHES)], "linewidth": 1.8}


def literal(text: Any) -> str:
    """A user's text, so that Matplotlib does not read it as a formula."""
    return str(text).replace("$", r"\$")


def label_axes(ax: Any, x: Any, y: Any) -> Any:
    """Name both axes, and return them."""
    ax.set(xlabel=literal(x), ylabel=literal(y))
    return ax


def legend(ax: Any, handles: Sequence[Any], labels: Sequence[Any], **options: Any) -> None:
    """Matplotlib would leave out a label that starts with an underscore, so they are set after."""
    box = ax.legend(
        handles, ["-"] * len(handles), **{"fontsize": "small", "framealpha": 0.95, **options}
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(literal(label))


def named(models: Any) -> Mapping[Any, Any]:
    """A dict of models as it is, or one model without a name."""
    return models if isinstance(models, Mapping) else {None: models}


def name_lines(ax: Any, lines: Sequence[Any], models: Mapping[Any, Any]) -> None:
    """A legend, unless there is one model without a name."""
    if list(models) != [None]:
        legend(ax, lines, list(models))


def column_names(given: Any, source: Any, count: int) -> list[Any]:
    """The names that were given, or else a table's or a model's, or else x0, x1 and so on."""
    found = given, getattr(source, "columns", None), getattr(source, "feature_names_in_", None)
    names = next((list(own) for own in found if own is not None), [f"x{j}" for j in range(count)])
    if len(names) != count:
        raise ValueError(f"There are {count} columns, but {len(names)} names.")
    return names
