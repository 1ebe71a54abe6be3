"""The classes that a file may hold. It knows each by a name that no move of the code changes."""

from sklearn import calibration, compose, impute, isotonic, model_selection, pipeline
from sklearn import preprocessing as encoders  # noqa: TID251  (they are stored, never fitted)
from sklearn.frozen import FrozenEstimator

import mlxp
from mlxp._base import Estimator
from mlxp._sums.moments import Moments
from mlxp.ensemble._bootstrap import Bootstrap
from mlxp.nn._initializers import Uniform
from mlxp.optim._stepping import State
from mlxp.rl._environment import Spaces
from mlxp.svm._kernel import Kernel
from mlxp.tree._structure import Tree
from mlxp_kernels.common.distances import Space
from mlxp_kernels.common.nodes import PackedTree
from mlxp_kernels.common.pair_functions import Expansion, PairFunction

_MODULES = [
    *("cluster", "decomposition", "ensemble", "linear_model", "naive_bayes", "neighbors"),
    *("neural_network", "nn", "optim", "preprocessing", "rl", "svm", "tree"),
]
_PUBLIC = [
    getattr(module, name) for module in map(mlxp.__getattr__, _MODULES) for name in module.__all__
]
_BASES = Estimator, mlxp.nn.Layer, mlxp.optim.Optimizer, mlxp.optim.Schedule
_OURS = [
    *(kind for kind in _PUBLIC if isinstance(kind, type) and issubclass(kind, _BASES)),
    *(Bootstrap, Expansion, Kernel, Moments, PackedTree, PairFunction, Space, Spaces, State),
    *(Tree, Uniform),
]
_THEIRS = [
    pipeline.Pipeline,
    compose.ColumnTransformer,
    encoders.OneHotEncoder,
    encoders.OrdinalEncoder,
    impute.SimpleImputer,
    calibration.CalibratedClassifierCV,
]
SPLITTERS = [
    getattr(model_selection, name)
    for name in (
        *("KFold", "StratifiedKFold", "RepeatedKFold", "RepeatedStratifiedKFold", "LeaveOneOut"),
        *("ShuffleSplit", "StratifiedShuffleSplit", "TimeSeriesSplit", "PredefinedSplit"),
    )
]
# These are stored only somewhere inside one of their owners.
OWNERS: dict[type, type | tuple[type, ...]] = {
    encoders.FunctionTransformer: compose.ColumnTransformer,
    compose.make_column_selector: compose.ColumnTransformer,
    impute.MissingIndicator: impute.SimpleImputer,
    **dict.fromkeys(SPLITTERS, (calibration.CalibratedClassifierCV, Estimator)),
    **dict.fromkeys(
        [
            calibration._CalibratedClassifier,
            calibration._SigmoidCalibration,
            calibration._TemperatureScaling,
            isotonic.IsotonicRegression,
            FrozenEstimator,
        ],
        calibration.CalibratedClassifierCV,
    ),
}
CLASSES: dict[str, type] = {
    **{kind.__name__: kind for kind in _OURS},
    **{f"sklearn.{kind.__name__}": kind for kind in [*_THEIRS, *OWNERS]},
}
