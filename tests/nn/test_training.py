import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from mlxp import nn, optim
from mlxp.datasets import make_stripes
from mlxp.nn import _samples
from tests.support.networks import every_layer

MOONS = make_moons(200, noise=0.1, random_state=0)
IMAGES = np.random.default_rng(0).integers(256, size=(50, 7, 6, 2), dtype=np.uint8)
LABELS = np.arange(50) % 3


def small(**options):
    net = [nn.Dense(16), nn.Tanh(), nn.Dense()]
    return nn.NetClassifier(net, **{"optimizer": optim.Adam(0.03), "random_state": 0, **options})


def rich(**options):
    return nn.NetClassifier(
        every_layer(), **{"epochs": 2, "batch_size": 16, "random_state": 0, **options}
    )


def assert_same_weights(model, other):
    np.testing.assert_equal(model.net_.get_weights(), other.net_.get_weights())


def test_the_worked_network(backend):
    model = nn.NetClassifier([nn.Dense(1), nn.ReLU(), nn.Dense(1)], epochs=0).fit(
        [[0], [1]], [0, 1]
    )
    model.net_.set_weights([[[0.5]], [0.1], [[0.3]], [0.2]])
    assert model.predict_proba([[1]])[0, 1] == pytest.approx(0.593873, abs=1e-6)
    loss, (_, hidden_delta, _, output_delta) = model.loss_and_gradients([[1]], [1])
    assert loss == pytest.approx(-np.log(0.593873), abs=1e-5)
    assert [*output_delta, *hidden_delta] == pytest.approx([-0.406127, -0.121838], abs=1e-6)


def test_moons_and_stripes_are_learned(backend):
    assert small(epochs=80).fit(*MOONS).score(*MOONS) > 0.98
    net = [nn.Conv2D(4, 3), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(), nn.Dense()]
    model = nn.NetClassifier(net, optimizer=optim.Adam(0.01), random_state=0)
    assert model.fit(*make_stripes(200, random_state=0)).score(*make_stripes(random_state=1)) > 0.98
    assert not net[0].weights


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (nn.NetClassifier(), np.arange(6) % 3),
        (nn.NetClassifier(), np.arange(6) % 2),
        (nn.NetClassifier(), np.eye(6, 4, dtype=int)),
        (nn.NetRegressor(), np.eye(6, 2)),
        (nn.NetRegressor(loss="poisson"), np.arange(6)),
    ],
)
def test_the_gradients_of_each_loss_match_central_differences(backend, model, y):
    X, weights = MOONS[0][:6], np.arange(6)
    model.set_params(net=[nn.Dense()], epochs=0, dtype="float64", random_state=0).fit(X, y)
    kernel, bias = model.net_.get_weights()
    gradient = model.loss_and_gradients(X, y, weights)[1][0]
    for index in np.ndindex(kernel.shape):
        step, sides = np.zeros_like(kernel), []
        for step[index] in 1e-6, -1e-6:
            model.net_.set_weights([kernel + step, bias])
            sides.append(model.loss_and_gradients(X, y, weights)[0])
        assert gradient[index] == pytest.approx((sides[0] - sides[1]) / 2e-6, abs=1e-7)


@pytest.mark.parametrize("width", [1, 2])
def test_extreme_logits_stay_finite(backend, width):
    X = np.array([[1e30, -1e30], [-1e30, 1e30]])[:, :width]
    model = nn.NetClassifier([nn.Dense(width, kernel_initializer=np.eye(width))], epochs=0)
    y = 1 - model.fit(X, [0, 1]).predict(X)
    loss, gradients = model.loss_and_gradients(X, y)
    assert loss == pytest.approx(width * 1e30, rel=1e-6)
    assert np.isfinite(gradients[0]).all()
    assert np.isfinite(model.predict_log_proba(X)).all()
    np.testing.assert_array_equal(model.predict_proba(X), np.eye(2)[1 - y])


def test_a_users_loss_trains_as_the_built_in_one(backend):
    def cross_entropy(xp, z, targets):
        p = xp.exp(z) / xp.exp(z).sum(axis=1, keepdims=True)
        return -(targets * xp.log(p)).sum(axis=1), p - targets

    data = IMAGES / 255, LABELS, np.arange(50)
    own, built_in = (
        rich(loss=loss, dtype="float64").fit(*data) for loss in (cross_entropy, "cross_entropy")
    )
    np.testing.assert_allclose(own.history_["loss"], built_in.history_["loss"])
    with pytest.raises(ValueError, match="each row's loss and its gradient"):
        rich(loss=lambda xp, z, targets: z.sum()).fit(*data)


def test_class_weights_multiply_sample_weights(backend):
    X, y = MOONS
    weights = np.arange(200) % 3
    by_class = small(class_weight={0: 1, 1: 4}).fit(X, y, weights)
    assert_same_weights(by_class, small().fit(X, y, weights * np.where(y, 4, 1)))
    rare = np.arange(200) < 20
    balanced = small(class_weight="balanced", batch_size=200, epochs=200).fit(
        np.ones((200, 1)), rare
    )
    assert balanced.predict_proba([[1]])[0, 1] == pytest.approx(0.5, abs=0.01)


def test_rows_without_weight_take_no_part(backend):
    weights = np.arange(50) < 40
    assert_same_weights(rich().fit(IMAGES, LABELS, weights), rich().fit(IMAGES[:40], LABELS[:40]))


class Dataset:
    def __init__(self, samples, labels=None):
        self.samples, self.labels, self.n_reads = samples, labels, 0

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, i):
        self.n_reads += 1
        return self.samples[i] if self.labels is None else (self.samples[i], self.labels[i])


def test_every_source_of_samples_trains_alike(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(_samples, "_CHUNK_VALUES", 3000)
    expected = rich().fit(IMAGES, LABELS)
    np.save(tmp_path / "images.npy", IMAGES)
    mapped = np.load(tmp_path / "images.npy", mmap_mode="r")
    for X in (
        mapped,
        Dataset(IMAGES),
        list(IMAGES),
        IMAGES.astype(">i4"),
        np.asfortranarray(IMAGES * 1.0),
    ):
        assert_same_weights(rich().fit(X, LABELS), expected)
        np.testing.assert_array_equal(expected.predict_proba(X), expected.predict_proba(IMAGES))
    pairs = Dataset(IMAGES, LABELS)
    assert_same_weights(rich().fit(pairs, validation_data=pairs), expected)
    assert_same_weights(small().fit(sparse.csr_array(MOONS[0]), MOONS[1]), small().fit(*MOONS))


def test_a_dataset_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(_samples, "_CHUNK_VALUES", 2**16)
    dataset = Dataset(np.broadcast_to(np.ones(4096, np.float32), (4000, 4096)))
    model = nn.NetRegressor([nn.Dense()], epochs=1).fit(dataset.samples[:9], np.ones(9))
    tracemalloc.start()
    model.fit(dataset, np.ones(4000)).predict(Dataset(dataset.samples[:100]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < dataset.samples.nbytes / 8


def test_a_bad_sample_is_named(backend):
    with pytest.raises(ValueError, match=r"Sample 49 .* \(7, 5, 2\)"):
        rich().fit(Dataset([*IMAGES[:49], IMAGES[0, :, :5]]), LABELS)
    with pytest.raises(ValueError, match="too large for float32"):
        rich().fit(IMAGES * 1e300, LABELS)
    with pytest.raises(ValueError, match=r"shape \(6, 7, 2\).*\(7, 6, 2\)"):
        rich().fit(IMAGES, LABELS).predict(IMAGES.swapaxes(1, 2))


@pytest.mark.parametrize(
    ("net", "message"),
    [
        ([nn.Dense(5)], r"Dense\(5\), gives outputs of shape \(5,\), but 2 classes need \(1,\)"),
        ([nn.Dense(), nn.Sigmoid()], "Remove the last Sigmoid"),
    ],
)
def test_a_last_layer_that_does_not_fit_the_targets(net, message):
    with pytest.raises(ValueError, match=message):
        nn.NetClassifier(net).fit(*MOONS)


def test_partial_fit_and_warm_start_carry_on_exactly(backend):
    whole, stepwise = rich(epochs=3).fit(IMAGES, LABELS), rich()
    with pytest.raises(ValueError, match="classes must be passed"):
        stepwise.partial_fit(IMAGES, LABELS)
    for _ in range(3):
        stepwise = pickle.loads(
            pickle.dumps(stepwise.partial_fit(IMAGES, LABELS, classes=[0, 1, 2]))
        )
    warm = (
        rich(epochs=1, warm_start=True).fit(IMAGES, LABELS).set_params(epochs=2).fit(IMAGES, LABELS)
    )
    for model in stepwise, warm:
        assert model.history_ == whole.history_
        np.testing.assert_array_equal(
            model.net_[1].weights["kernel"], whole.net_[1].weights["kernel"]
        )
    with pytest.raises(ValueError, match=r"labels \[3\]"):
        stepwise.partial_fit(IMAGES, LABELS + 1)
    assert stepwise.partial_fit(IMAGES[:1], LABELS[:1]).predict_proba(IMAGES).shape == (50, 3)


def test_early_stopping_restores_the_best_weights(backend):
    X, y = np.random.default_rng(0).normal(size=(120, 20)), np.arange(120) % 2
    model = small(epochs=99, early_stopping=True, patience=3, tol=0)
    losses = model.fit(X[:60], y[:60], validation_data=(X[60:], y[60:])).history_["val_loss"]
    assert len(losses) == model.best_epoch_ + 3
    assert log_loss(y[60:], model.predict_proba(X[60:])) == pytest.approx(min(losses), rel=1e-5)
    assert model.history_["val_score"][model.best_epoch_ - 1] == model.score(X[60:], y[60:])
    assert len(model.fit(X, y).history_["val_loss"]) < 99


def test_a_callback_sees_the_model_and_can_steer_and_stop_it(backend, capsys):
    scores = []

    def callback(model, record):
        scores.append(model.score(*MOONS))
        model.optimizer_.learning_rate /= 2
        return record["epoch"] == 3

    model = small(callback=callback, verbose=1).fit(*MOONS)
    assert model.history_["learning_rate"] == [0.03, 0.015, 0.0075]
    assert scores[-1] == model.score(*MOONS)
    assert "epoch 3: 100%" in capsys.readouterr().err


def test_a_schedule_spans_the_fit(backend):
    model = small(optimizer=optim.SGD(optim.CosineDecay(1.0)), epochs=4, batch_size=200).fit(*MOONS)
    assert model.history_["learning_rate"] == pytest.approx([1, 0.853553, 0.5, 0.146447], abs=1e-6)


def test_a_step_clips_all_gradients_together_and_decays_only_kernels(backend):
    start = small(epochs=1, dtype="float64").fit(*MOONS)
    gradients = start.loss_and_gradients(*MOONS)[1]
    scale = 0.01 / np.sqrt(sum((g * g).sum() for g in gradients))
    optimizer = optim.SGD(0.5, weight_decay=0.1, clip_norm=0.01)
    model = clone(start).set_params(net=start.net_, optimizer=optimizer, batch_size=200).fit(*MOONS)
    for old, g, new in zip(
        start.net_.get_weights(), gradients, model.net_.get_weights(), strict=True
    ):
        np.testing.assert_allclose(new, old - 0.5 * (scale * g + 0.1 * old * (old.ndim > 1)))


def test_frozen_layers_keep_their_weights_and_statistics(backend):
    net = rich().fit(IMAGES, LABELS).net_
    net[6].trainable = False
    tuned = rich(optimizer=optim.AdamW()).set_params(net=net).fit(IMAGES, LABELS).net_
    np.testing.assert_equal(tuned[6].get_weights(), net[6].get_weights())
    for index in 1, 15, -1:
        assert all(
            (a != b).any()
            for a, b in zip(tuned[index].get_weights(), net[index].get_weights(), strict=True)
        )


def test_normalisations_learn_moments_far_from_the_origin(backend):
    X = np.float32(50_000) + 2 * (np.arange(100, dtype=np.float32)[:, None] % [2, 1]).astype(
        np.float32
    )
    for layer, variance in (nn.Normalization(), 1), (nn.BatchNorm(), 100 / 99):
        model = nn.NetRegressor([layer, nn.Dense()], epochs=1, batch_size=100).fit(X, X[:, 0] % 3)
        np.testing.assert_allclose(
            model.net_[0].get_weights()[-2:], [[50_001, 50_000], [variance, 0]], 1e-6
        )
        np.testing.assert_allclose(model.net_[:1](X[:2]), [[-1, 0], [1, 0]], atol=0.01)


def test_divergence_names_the_epoch_and_keeps_the_earlier_model(backend):
    X, y = MOONS[0], 100 * MOONS[0][:, 0]
    model = nn.NetRegressor(epochs=1, random_state=0)
    expected = model.fit(X, y).predict(X)
    for train in model.set_params(optimizer=optim.SGD(1e6), epochs=9).fit, model.partial_fit:
        with pytest.raises(ValueError, match=r"became .* in epoch \d"):
            train(X, y)
    np.testing.assert_array_equal(model.predict(X), expected)
    with pytest.raises(ValueError, match="weights became NaN or infinite in epoch 1"):
        nn.NetRegressor([nn.Dense()], epochs=1, batch_size=200).fit(X * 1e15, y)


class Tripwire(nn.Layer):
    """Ctrl-C in the forward pass of a given step."""

    def __init__(self, step):
        self.step = step

    def forward(self, x, context):
        context.saved["step"] = context.saved.get("step", -1) + 1
        if context.training and context.saved["step"] == self.step:
            raise KeyboardInterrupt
        return x

    def backward(self, x, y, dy, context):
        return dy


def test_ctrl_c_commits_the_last_whole_step(backend):
    def model(step, epochs):
        net = [nn.Dense(3), nn.BatchNorm(), Tripwire(step), nn.Dense()]
        return nn.NetClassifier(net, epochs=epochs, batch_size=100, random_state=0)

    at_once, later = model(0, 9), model(4, 9)
    for victim in at_once, later:
        with pytest.raises(KeyboardInterrupt):
            victim.fit(*MOONS)
    assert_same_weights(later, model(None, 2).fit(*MOONS))
    with pytest.raises(NotFittedError):
        at_once.predict(MOONS[0])


def wide_model(**options):
    net = [nn.Conv2D(20, 3), nn.ReLU(), nn.Conv2D(32, 3), nn.BatchNorm(), nn.ReLU(), nn.MaxPool2D()]
    net += [nn.Dropout(0.1), nn.Flatten(), nn.Dense(48), nn.ReLU(), nn.Dense()]
    return nn.NetClassifier(
        net, optimizer=optim.SGD(0.01, 0.9), epochs=2, random_state=0, **options
    )


def test_a_prediction_does_not_depend_on_its_batch(backend):
    X, y = make_stripes(100, random_state=0)
    model = wide_model().fit(X, y)
    alone = np.concatenate([model.decision_function(X[i : i + 1]) for i in range(100)])
    np.testing.assert_allclose(model.decision_function(X), alone, atol=1e-5)


def test_one_seed_gives_one_model_and_threads_change_only_rounding(backend):
    X, y = make_stripes(100, random_state=0)
    first = wide_model(dtype="float64").fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        twins = list(
            pool.map(lambda _: wide_model(dtype="float64", backend=backend).fit(X, y), range(4))
        )
        shared = list(pool.map(twins[0].predict_proba, [X] * 8))
    for twin in twins:
        assert_same_weights(twin, first)
    np.testing.assert_array_equal(shared, [first.predict_proba(X)] * 8)
    serial = wide_model(dtype="float64", n_jobs=1, backend="numpy").fit(X, y)
    np.testing.assert_allclose(serial.predict_proba(X), shared[0], atol=1e-9)


def test_a_step_after_the_first_allocates_no_array():
    peaks = []

    def rate(step):
        current, peak = tracemalloc.get_traced_memory()
        peaks.append(peak - current)
        tracemalloc.reset_peak()
        return 0.01

    data = make_stripes(1200, random_state=0)
    model = (
        wide_model(batch_size=200)
        .fit(*data)
        .set_params(optimizer=optim.Adam(rate, clip_norm=1), epochs=1)
    )
    model.fit(*data)
    peaks.clear()
    tracemalloc.start()
    model.fit(*data)
    tracemalloc.stop()
    assert max(peaks[1:]) < 16_000  # Python's own objects; the smallest hidden layer takes 38,400
