"""Classification and regression with a network: from `y` to a loss, and from outputs to answers."""

from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import column_or_1d

from mlxp._base import ClassifierMixin, RegressorMixin
from mlxp._blocks import home_of
from mlxp._labels import balancing_weights, decode_labels, encode_labels, given_class_weights
from mlxp._validation import check_target
from mlxp.nn._elementwise import Sigmoid
from mlxp.nn._graph import Node
from mlxp.nn._model import NetModel
from mlxp_kernels.common.formulas.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED


def _wrong_output(nodes: list[Node], shape: tuple[int, ...], need: str) -> ValueError:
    last = f"Layer {nodes[-1].position}, {nodes[-1].layer!r}," if nodes else "An empty network"
    return ValueError(
        f"{last} gives outputs of shape {shape}, but {need}. End with `Dense()` to get that."
    )


class NetClassification(ClassifierMixin, NetModel):
    """A softmax over the classes; or a sigmoid for two of them, or for each of several labels."""

    class_weight: Any = None
    classes_: np.ndarray

    def _encode_target(self, y: Any, n_rows: int, classes: Any, reset: bool) -> np.ndarray:
        y = check_target(self, y, n_rows, dtype=None, warn_of_column=True)
        if reset:
            self._is_multilabel_, self.classes_ = y.shape[1] > 1, np.arange(y.shape[1])
        if y.shape[1] != (len(self.classes_) if self._is_multilabel_ else 1):
            raise ValueError(
                f"y has {y.shape[1]} columns, unlike the y that the model was fitted on."
            )
        if self._is_multilabel_:
            if not np.isin(y, (0, 1)).all():
                raise ValueError(
                    "Unknown label type: a y of several columns must hold only 0 and 1."
                )
            return y.astype(np.uint8)
        [found], [codes] = encode_labels(y)
        declared = found if classes is None else np.unique(column_or_1d(classes))
        if reset:
            self.classes_ = declared
            if len(declared) < 2:
                raise ValueError(
                    f"A classifier needs two or more, but y has one class: {declared.tolist()}."
                )
        elif classes is not None and declared.tolist() != self.classes_.tolist():
            raise ValueError(
                f"classes={declared.tolist()} differs from the earlier {self.classes_.tolist()}."
            )
        code_of = {label: code for code, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in found.tolist() if label not in code_of]:
            raise ValueError(
                f"y has labels {unknown} that are not among the classes {list(code_of)}."
            )
        return np.array([code_of[label] for label in found.tolist()], np.int32)[codes]

    def _require_classes(self, y: Any, classes: Any) -> None:
        if classes is None and not hasattr(self, "net_") and np.shape(y)[1:] in {(), (1,)}:
            raise ValueError("classes must be passed on the first call to partial_fit.")

    def _default_width(self) -> int:
        return 1 if len(self.classes_) == 2 and not self._is_multilabel_ else len(self.classes_)

    def _choose_loss(self, nodes: list[Node], shape: tuple[int, ...]) -> int:
        if nodes and isinstance(nodes[-1].layer, Sigmoid):
            raise ValueError(
                "A classifier adds the last sigmoid or softmax itself. Remove the last Sigmoid()."
            )
        if shape not in {(len(self.classes_),), (self._default_width(),)}:
            raise _wrong_output(
                nodes, shape, f"{len(self.classes_)} classes need {(self._default_width(),)}"
            )
        return LOGISTIC if self._is_multilabel_ or shape == (1,) else SOFTMAX

    def _class_weights(self, targets: np.ndarray, weights: np.ndarray) -> Any:
        if self.class_weight is None:
            return 1.0
        if self._is_multilabel_:
            raise ValueError("class_weight needs a y of one column. Use sample_weight instead.")
        if isinstance(self.class_weight, str):
            return balancing_weights(np, targets[None], weights)
        return given_class_weights(self.class_weight, [self.classes_], targets[None])

    def _decide(self, z: Any) -> Any:
        if self._loss_kind_ == SOFTMAX:
            return z.argmax(axis=1)
        return (z > 0 if self._is_multilabel_ else z[:, 0] > 0).astype(np.int64)

    def _score_outputs(self, z: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        return float(accuracy_score(targets, self._decide(z), sample_weight=weights))

    def predict(self, X: Any) -> Any:
        """The likeliest class of each sample; with several labels, a 0 or 1 for each."""
        codes = self._decide(self._outputs(X))
        return codes if self._is_multilabel_ else decode_labels(self.classes_, codes)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`, which stays finite where that is 0."""
        xp, z = home_of(X).xp, self._outputs(X).astype(np.float64)
        if self._loss_kind_ == LOGISTIC:
            return -xp.logaddexp(0, -z if self._is_multilabel_ else xp.concatenate([z, -z], axis=1))
        z -= z.max(axis=1, keepdims=True)
        return z - xp.log(xp.exp(z).sum(axis=1, keepdims=True))

    def predict_proba(self, X: Any) -> Any:
        """The probability of each of `classes_`."""
        return home_of(X).xp.exp(self.predict_log_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class NetRegression(RegressorMixin, NetModel):
    """The outputs are the predictions, or their logarithms under the Poisson loss."""

    def _encode_target(self, y: Any, n_rows: int, classes: Any, reset: bool) -> np.ndarray:
        y = check_target(self, y, n_rows, np.float64)
        if reset:
            self.n_outputs_ = y.shape[1]
        elif y.shape[1] != self.n_outputs_:
            raise ValueError(
                f"y has {y.shape[1]} columns, but the model has {self.n_outputs_} outputs."
            )
        if self.loss == "poisson" and (y < 0).any():
            raise ValueError("The Poisson loss needs a y that is not negative.")
        return y

    def _default_width(self) -> int:
        return int(self.n_outputs_)

    def _choose_loss(self, nodes: list[Node], shape: tuple[int, ...]) -> int:
        if shape != (self.n_outputs_,):
            raise _wrong_output(nodes, shape, f"y needs {(self.n_outputs_,)}")
        return POISSON if self.loss == "poisson" else SQUARED

    def _link(self, z: Any) -> Any:
        z = z.astype(np.float64)
        return home_of(z).xp.exp(z) if self._loss_kind_ == POISSON else z

    def _score_outputs(self, z: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        return float(r2_score(targets, self._link(z), sample_weight=weights))

    def predict(self, X: Any) -> Any:
        """The predicted target of each sample."""
        predicted = self._link(self._outputs(X))
        return predicted[:, 0] if self.n_outputs_ == 1 else predicted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
