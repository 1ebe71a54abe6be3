"""A small fitted model of every class that a file can hold, and what each is asked.

`python -m tests.support.saved_models FOLDER` saves those that the folder lacks, with their answers.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

import mlxp
from mlxp import linear_model, nn, optim, preprocessing, rl, svm
from tests.support.estimators import ESTIMATORS, answer

# No generator's draws, so that they are the same in every version.
X = (np.arange(72.0).reshape(24, 3) ** 2 % 17) / 4
CODES = (X[:, 0] + X[:, 1]).argsort(kind="stable").argsort() // 8
IMAGES = (np.arange(24 * 36.0).reshape(24, 6, 6, 1) ** 2 % 13) / 13
FRAME = pd.DataFrame(
    {
        "town": ["Ely", "Zürich", None] * 8,
        "size": ["S", "L"] * 12,
        "age": np.where(X[:, 0] > 3, np.nan, X[:, 1]),
    }
)


def _small(model):
    sizes = {
        "n_estimators": 2,
        "max_depth": 3,
        "net": [nn.Dense(3), nn.Tanh(), nn.Dense()],
        "hidden_layer_sizes": 3,
    }
    return clone(model).set_params(
        **{name: sizes[name] for name in sizes.keys() & model.get_params().keys()}
    )


def _network():
    return nn.NetClassifier(
        [
            *[nn.Rescaling(2), nn.Normalization(), nn.RandomFlip(), nn.RandomCrop(padding=1)],
            *[nn.Conv2D(2, 3, padding="same"), nn.BatchNorm(), nn.ReLU(), nn.MaxPool2D(2, 1)],
            *[nn.Residual([nn.Conv2D(2, 1), nn.Sigmoid()]), nn.AvgPool2D(2), nn.GlobalAvgPool2D()],
            *[nn.Flatten(), nn.Dropout(0.2), nn.Dense()],
        ],
        optimizer=optim.AdamW(optim.CosineDecay(0.01)),
        epochs=2,
        batch_size=8,
        random_state=0,
    )


def _pipeline():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
        (OrdinalEncoder(), FRAME.columns[1:2]),
        (SimpleImputer(add_indicator=True), make_column_selector(dtype_include=np.number)),
        remainder="passthrough",
    )
    return make_pipeline(columns, preprocessing.StandardScaler(), linear_model.LogisticRegression())


def _descent(schedule):
    return linear_model.GradientDescentRegressor(
        optim.SGD(schedule), max_iter=3, random_state=np.random.RandomState(0)
    )


MODELS = {
    **{type(model).__name__: _small(model) for model in ESTIMATORS},
    **{
        kind.__name__: kind(random_state=0) for kind in (rl.QLearning, rl.DoubleQLearning, rl.Sarsa)
    },
    **{
        kind.__name__: _descent(kind(0.01, 2, 0.5))
        for kind in (optim.ExponentialDecay, optim.StepDecay)
    },
    **{
        f"Calibrated-{method}": CalibratedClassifierCV(svm.LinearSVC(), method=method, cv=2)
        for method in ("sigmoid", "isotonic", "temperature")
    },
    "Network": _network(),
    "Pipeline": _pipeline(),
}


def _input_for(model):
    if isinstance(model, Pipeline):
        return FRAME
    if hasattr(model, "epsilon_min"):
        return np.arange(16)
    return IMAGES if len(getattr(model, "net", "")) > 3 else X


def fitted(name):
    model = clone(MODELS[name])
    if hasattr(model, "epsilon_min"):
        return model.fit(rl.GridWorld(), 30)
    is_text = getattr(model.__sklearn_tags__(), "estimator_type", None) == "classifier"
    return model.fit(_input_for(model), np.array(["né", "b", "$"])[CODES] if is_text else CODES)


def answers(model):
    given = _input_for(model)
    methods = filter(lambda name: hasattr(model, name), ["predict_proba", "decision_function"])
    return [
        answer(model, given)[:8].tolist(),
        *(getattr(model, name)(given)[:4].tolist() for name in methods),
    ]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in MODELS:
        if not (folder / f"{name}.mlxp").exists():
            mlxp.save(model := fitted(name), folder / f"{name}.mlxp")
            (folder / f"{name}.json").write_text(json.dumps(answers(model)) + "\n")
