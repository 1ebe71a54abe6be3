"""What the examples share: their options, and how they report."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import mlxp


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def make_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--backend", help="numpy (the default), cupy or auto")
    parser.add_argument("--output", type=Path, default="output", help="a folder for the pictures")
    return parser


def start(parser):
    """Read the command line, given a parser or a description, and select the backend."""
    parser = make_parser(parser) if isinstance(parser, str) else parser
    options = parser.parse_args()
    try:
        mlxp.set_backend(options.backend)
        options.output.mkdir(parents=True, exist_ok=True)
    except (mlxp.BackendUnavailableError, OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
    return options


def panels(n_rows, n_columns, size=(4.2, 3.5)):
    """A figure, and a flat array of its axes."""
    figure = Figure(figsize=(size[0] * n_columns, size[1] * n_rows), layout="constrained")
    return figure, np.ravel(figure.subplots(n_rows, n_columns))


def show(name, *numbers):
    print(f"{name}: {', '.join(f'{number:.4g}' for number in numbers)}")


def save(figure, options, name):
    figure.savefig(path := options.output / f"{name}.png", dpi=80)
    print(f"Saved {path}")
