import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import neighbors as scikit_learn

from mlxp._backend import load_backend
from mlxp.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from mlxp_kernels.cpu import neighbours
from tests.support.pairs import AWKWARD, assert_nearest, awkward, distances
from tests.support.trees import make_table


def index_of(model):
    return model._index(load_backend("numpy"))._index


def test_the_worked_example(backend):
    X, y = [[0, 0], [1, 0], [0, 1], [3, 0], [3, 1]], [0, 0, 0, 1, 1]
    model = KNeighborsClassifier(3).fit(X, y)
    found, rows = model.kneighbors([[1, 1]])
    assert rows.tolist() == [[1, 2, 0]]
    assert (found[0] ** 2).tolist() == pytest.approx([1, 1, 2])
    assert model.predict([[1, 1]]).tolist() == [0]


@pytest.mark.parametrize("n_queries", [1, 8000])
@pytest.mark.parametrize("origin", [np.float64(3e9), np.float32(3e4)])
def test_nothing_cancels(backend, origin, n_queries):
    X, queries = origin + np.float32([[0], [3], [7]]), np.full((n_queries, 1), origin + 2)
    found, rows = NearestNeighbors(n_neighbors=3).fit(X).kneighbors(queries)
    assert (rows.tolist(), found.tolist()) == ([[1, 0, 2]] * n_queries, [[1, 2, 5]] * n_queries)


def test_ties_go_to_the_first_row_and_then_the_first_class(backend):
    models = [KNeighborsClassifier(k).fit([[-2], [2]], ["b", "a"]) for k in (1, 2)]
    assert [model.predict([[0]])[0] for model in models] == ["b", "a"]


@pytest.mark.parametrize("n_rows", [255, 256, 257, 1024])
@pytest.mark.parametrize("n_columns", [3, 40])
def test_each_row_is_its_own_first_neighbour(backend, n_rows, n_columns):
    X = awkward("float32", n_rows, n_columns)
    for k in 1, 32, 65, n_rows:
        found, rows = NearestNeighbors(n_neighbors=k).fit(X).kneighbors(X)
        assert (rows[:, 0].tolist(), found[:, 0].any()) == (list(range(n_rows)), False)


@pytest.mark.parametrize("kind", AWKWARD)
@settings(max_examples=25)
@given(
    n_columns=st.sampled_from([1, 3, 16, 17, 33]),
    n_queries=st.sampled_from([1, 37]),
    k=st.sampled_from([1, 4, 70]),
    p=st.sampled_from([2, 2, 1, np.inf]),
    algorithm=st.sampled_from(["kd_tree", "brute"]),
)
def test_every_search_is_exact(kind, n_columns, n_queries, k, p, algorithm):
    X = awkward(kind, 640, n_columns)
    X, queries = X[20:], X[:n_queries]
    model = NearestNeighbors(n_neighbors=k, p=p, algorithm=algorithm).fit(X)
    assert_nearest(model.kneighbors(queries), distances(queries, X, p))


@pytest.mark.parametrize("kind", ["plain", "far from the origin", "outliers", "huge float32"])
def test_sketches_along_a_few_directions_are_exact(kind, monkeypatch):
    monkeypatch.setattr(neighbours, "_SKETCH_PRODUCTS", 0)
    rng = np.random.default_rng(0)
    X = AWKWARD[kind](
        rng.normal(size=(4500, 4)) @ rng.normal(size=(4, 70)) / 4 + rng.random((4500, 70)) / 99
    )
    model = NearestNeighbors(backend="numpy").fit(X[10:])
    model.kneighbors(X[:400])
    assert index_of(model)._sketcher.depth < 20
    assert_nearest(model.kneighbors(X[:20]), distances(X[:20], X[10:]))


@pytest.mark.parametrize(("rank", "chosen"), [(2, "KDTree"), (24, "Sweep")])
def test_a_tree_is_kept_only_where_it_prunes(rank, chosen):
    X = np.tile(awkward("float32", 20_000, rank), 24 // rank)
    model = NearestNeighbors(backend="numpy").fit(X)
    model.kneighbors(X[:1600] + np.float32(0.01))
    assert type(index_of(model)).__name__ == chosen


@pytest.mark.parametrize("n_columns", [3, 40])
@pytest.mark.parametrize("p", [0.5, 1.5, 3, 7])
def test_minkowski(backend, p, n_columns):
    X = awkward("plain", 700, n_columns)
    found = NearestNeighbors(p=None, metric_params={"p": p}).fit(X[30:]).kneighbors(X[:40])
    assert_nearest(found, distances(X[:40], X[30:], p))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize(
    "options", [{}, {"p": 300}, {"metric": "cosine"}, {"algorithm": "brute"}], ids=str
)
def test_no_magnitude_overflows(backend, scale, options):
    X = awkward("plain", 700, 3)
    expected, found = (
        NearestNeighbors(**options).fit(Z[40:]).kneighbors(Z[:40]) for Z in (X, X * scale)
    )
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_allclose(found[0] / (1 if "metric" in options else scale), expected[0], 1e-9)


def test_cosine(backend):
    X, model = awkward("plain", 700, 20), NearestNeighbors(metric="cosine")
    assert_nearest(model.fit(X[40:]).kneighbors(X[:40]), cdist(X[:40], X[40:], "cosine"))
    found, rows = model.fit([[0, 1], [0, 0], [1e9, 2], [1e9, 1], [0, -1]]).kneighbors(
        [[1, 0], [0, 0]]
    )
    assert rows.tolist() == [[3, 2, 0, 1, 4], [1, 0, 2, 3, 4]]
    np.testing.assert_allclose(found, [[5e-19, 2e-18, 1, 1, 1], [0, 1, 1, 1, 1]])


def test_without_a_query_a_row_is_not_its_own_neighbour(backend):
    X = awkward("ties", 300, 2)
    model = NearestNeighbors(n_neighbors=4).fit(X)
    matrix = distances(X, X) + np.diag([np.inf] * 300)
    assert_nearest(model.kneighbors(), matrix)
    assert model.kneighbors_graph().toarray().sum(axis=1).tolist() == [4] * 300
    np.testing.assert_array_equal(model.radius_neighbors_graph().toarray(), matrix <= 1)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize(
    "radius", [0, 1, np.inf, np.arange(50) / 30], ids=["0", "1", "all", "each"]
)
def test_a_radius_includes_its_boundary(backend, algorithm, radius):
    X = awkward("ties", 600, 4)
    found = NearestNeighbors(algorithm=algorithm).fit(X[40:]).radius_neighbors(X[:50], radius)
    for *own, line, most in zip(
        *found, distances(X[:50], X[40:]), np.broadcast_to(radius, 50), strict=True
    ):
        assert len(own[0]) == (line <= most).sum()
        assert_nearest([array[None] for array in own], line[None])


@pytest.mark.parametrize(
    "weights", ["uniform", "distance", lambda d: np.exp(-d)], ids=["uniform", "distance", "own"]
)
@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
def test_predictions_are_scikit_learns(backend, kind, weights, monkeypatch):
    monkeypatch.setattr("mlxp._blocks._BLOCK_VALUES", 1000)
    X, y = make_table(200, 3)
    for target in y, np.stack([y, y[::-1] % 2], axis=1):
        ours, theirs = (
            k(weights=weights).fit(X[50:], target[50:])
            for k in (kind, getattr(scikit_learn, kind.__name__))
        )
        for method in {"predict", "predict_proba"} & set(dir(ours)):
            for queries in X, None:
                results = (getattr(model, method)(queries) for model in (ours, theirs))
                np.testing.assert_allclose(
                    *(np.hstack(r) if isinstance(r, list) else r for r in results)
                )
    graphs = (model.kneighbors_graph(X, 3, "distance") for model in (ours, theirs))
    np.testing.assert_allclose(*(graph.toarray() for graph in graphs))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X: m.kneighbors(X, 7), "n_neighbors = 7, n_samples_fit = 6"),
        (lambda m, X: m.kneighbors(None, 6), "n_neighbors < n_samples_fit"),
        (lambda m, X: m.kneighbors(X, 0), "n_neighbors > 0"),
        (lambda m, X: m.kneighbors(X * np.nan), "NaN"),
        (lambda m, X: m.radius_neighbors(X, -1), "radius must be"),
        (lambda m, X: m.kneighbors_graph(X, mode="weights"), "mode must be"),
        (lambda m, X: m.set_params(metric="hamming").fit(X), "'metric' parameter"),
        (lambda m, X: m.set_params(metric_params={"w": [1, 2]}).fit(X), "scale them"),
        (
            lambda m, X: KNeighborsRegressor(weights=np.sum).fit(X, X).predict(X),
            "weights gave shape",
        ),
    ],
)
def test_bad_input(backend, call, message):
    X = awkward("plain", 6, 2)
    with pytest.raises(ValueError, match=message):
        call(NearestNeighbors().fit(X), X)
