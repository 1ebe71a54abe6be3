"""Both kernel sets against the same plain references, at sizes that leave partial tiles."""

import numpy as np
import pytest
from scipy import sparse

from mlxp._backend import load_backend
from mlxp._blocks import row_blocks
from mlxp.ensemble import RandomForestClassifier, RandomForestRegressor
from mlxp.ensemble._bootstrap import make_bootstrap
from mlxp.tree._prediction import load_forest
from mlxp_kernels.common import columns as col
from mlxp_kernels.cpu.sampling import list_draws
from tests.support.trees import find_leaves, make_table, trees_of


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def target(request):
    is_cpu = request.param == "cpu"
    return load_backend("numpy" if is_cpu else request.getfixturevalue("cuda_backend"))


def assert_ranks(target, X, rows):
    ranked = target.kernels.rank_columns(target.asarray(X), target.asarray(rows), None)
    columns = col.Columns(*map(target.to_numpy, ranked[:-1]), ranked.most_levels)
    for j, values in enumerate(np.nan_to_num(X[rows], nan=np.inf).T):
        levels, ranks = np.unique(values, return_inverse=True)
        assert [col.rank_of(columns, j, i) for i in range(len(rows))] == ranks.tolist()
        assert [col.level_of(columns, j, rank) for rank in range(len(levels))] == levels.tolist()
        assert columns.layout[j, col.N_LEVELS] == len(levels)
        missing = len(levels) - 1 if levels[-1] == np.inf else -1
        assert columns.layout[j, col.MISSING_RANK] == missing


@pytest.mark.parametrize(("dtype", "order"), [(np.float32, "C"), (np.float64, "F")])
def test_rank_columns(target, dtype, order):
    X = make_table(300, 35, missing=0.02)[0]
    X[:, 0], X[:, 1], X[:, 2] = np.arange(300) % 256, np.arange(300) % 257, np.nan
    X[:, 3], X[:, 4:20] = np.tile([0.0, -0.0], 150), X[:, 4:20].round()
    assert_ranks(target, X.astype(dtype, order=order), np.arange(299, 8, -1))


def test_rank_columns_of_four_bytes(target):
    assert_ranks(target, np.arange(65_537, dtype=np.float32)[::-1, None].copy(), np.arange(65_537))


@pytest.mark.parametrize("weights", [None, np.arange(77.0) % 5], ids=["equal", "weighted"])
def test_count_draws(target, weights):
    bootstrap, seeds = make_bootstrap(77, 2100, weights), np.array([5, 2**31 - 2])
    counts = target.kernels.count_draws(target.asarray(seeds), *bootstrap.on(target))
    expected = [np.bincount(list_draws(seed, *bootstrap), minlength=77) for seed in seeds]
    np.testing.assert_array_equal(target.to_numpy(counts), expected)


@pytest.mark.parametrize(("n_classes", "max_depth"), [(4, None), (4, 3), (0, None)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_prediction(target, n_classes, max_depth, form):
    X, y = make_table(530, 4, n_classes, missing=0.1)
    X[abs(X) < 0.7] = 0
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    trees = trees_of(kind(3, max_depth=max_depth, random_state=0).fit(X[:200], y[:200]))
    forest, [(_, on_target)] = load_forest(target, trees, None), row_blocks(target, form(X), 1)
    leaves = [find_leaves(tree, X) for tree in trees]
    found = target.to_numpy(target.kernels.find_leaves(forest, on_target, None))
    for tree, packed, expected in zip(trees, found.T, leaves, strict=True):
        np.testing.assert_array_equal(tree.preorder.node_id[packed], expected)

    values = np.array([tree.value[own, 0] for tree, own in zip(trees, leaves, strict=True)])
    skip, sums = (np.arange(3 * 530.0) % 4).reshape(3, 530), target.xp.ones(values.shape[1:])
    target.kernels.sum_leaves(forest, on_target, target.asarray(skip), sums, None)
    expected = 1 + (values * (skip == 0)[..., None]).sum(axis=0)
    np.testing.assert_allclose(target.to_numpy(sums), expected)
