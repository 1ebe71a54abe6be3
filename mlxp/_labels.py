"""Class labels: numbering them, weighting them, and giving them back as they came."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from mlxp._backend import to_numpy
from mlxp._blocks import home_of


def encode_labels(y: np.ndarray, is_part: bool = False) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each output's sorted classes, and `y` as int32 indices into them, (outputs, rows).

    Unless it `is_part` of the labels, mostly distinct ones get a warning.
    """
    encoded = [_encode_output(labels, is_part) for labels in y.T]
    return [classes for classes, _ in encoded], np.array([codes for _, codes in encoded], np.int32)


def decode_labels(classes: np.ndarray, codes: Any) -> Any:
    """`classes[codes]`, on the device that the codes are on unless the classes are text."""
    if classes.dtype.kind in "biuf":
        return home_of(codes).asarray(classes).take(codes)
    return classes.take(to_numpy(codes))


def codes_among(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The index in `classes` of each of some distinct labels."""
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels.tolist() if label not in code_of]:
        raise ValueError(f"The labels {unknown} in y are not among the classes {classes.tolist()}.")
    return np.array([code_of[label] for label in labels.tolist()], np.int32)


def _encode_output(labels: np.ndarray, is_part: bool) -> tuple[np.ndarray, np.ndarray]:
    if labels.dtype == object:  # Sorting Python objects is slow, so sort only the distinct ones.
        distinct = set(labels.tolist())
        _refuse_mixed_labels(distinct)
        classes = np.array(sorted(distinct), dtype=object)
        code_of = {label: code for code, label in enumerate(classes)}
        codes = np.fromiter(map(code_of.__getitem__, labels), np.int32, len(labels))
    else:
        classes, codes = _unique(labels)
    if labels.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("Input y contains NaN or infinity. Drop the rows that have no label.")
    if labels.dtype.kind not in "biuU" or 2 * len(classes) > len(labels):
        # Each class twice tells as much as all of y, and does not look like a regression target.
        check_classification_targets(
            classes.repeat(2) if is_part or 2 * len(classes) <= len(labels) else labels
        )
    return classes, codes


def _unique(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, sorting only a sample and what the sample missed."""
    classes = np.unique(labels[:: max(1, len(labels) // 512)])
    codes = np.searchsorted(classes, labels)
    missed = classes.take(codes, mode="clip") != labels
    if missed.any():
        classes = np.union1d(classes, labels[missed])
        codes = np.searchsorted(classes, labels)
    return classes, codes


def _refuse_mixed_labels(distinct: set[Any]) -> None:
    others = [label for label in distinct if not isinstance(label, str)]
    for label in others:
        if str(label) in {"None", "nan", "<NA>", "NaT"}:
            raise ValueError(
                f"Input y contains NaN or a missing label ({label}). Drop the rows that have none."
            )
    if others:
        raise ValueError(
            f"Unknown label type: y is an array of objects, and {others[0]!r} is not a string. "
            "Convert y to one type, for example with `y.astype(int)` or `y.astype(str)`."
        )


def balancing_weights(xp: Any, codes: Any, weights: Any = None) -> Any:
    """The weight for each row that makes every class of an output weigh the same."""
    balance = 1.0
    for output in codes:
        totals = xp.bincount(output, weights=weights)
        present = totals > 0
        balance = balance * (totals.sum() / (present.sum() * xp.where(present, totals, 1)))[output]
    return balance


def given_class_weights(class_weight: Any, classes: list[np.ndarray], codes: np.ndarray) -> Any:
    """The weight for each row, from a dict or from a list with a dict for each output."""
    per_output = [class_weight] if isinstance(class_weight, dict) else class_weight
    if len(per_output) != len(classes):
        raise ValueError(
            f"class_weight must be a list with one dict for each of the {len(classes)} outputs."
        )
    weights = np.ones(codes.shape[1])
    for given, labels, output in zip(per_output, classes, codes, strict=True):
        weights *= _from_dict(given, labels)[output]
    return weights


def weights_of_classes(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The weight of each class, from a dict or from "balanced" and the classes' total weights."""
    if class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    return _from_dict(class_weight, classes)


def _from_dict(given: Any, classes: np.ndarray) -> np.ndarray:
    weights = compute_class_weight(given, classes=classes, y=classes)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative, but is {given}.")
    return weights
