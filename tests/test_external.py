"""The named baselines that skada provides, and anyone's estimator by import path."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skada
from sklearn.decomposition import PCA
from sklearn.preprocessing import Normalizer
from sklearn.svm import LinearSVC

from domainpath import make_method
from domainpath.methods import external
from domainpath.utils.labels import make_training_labels

NAMED = ["coral", "subspace_alignment", "tca", "optimal_transport"]


def simulate_domains(n=120, width=10):
    rng, y = np.random.default_rng(0), np.arange(n) % 3
    source, target = (2 * np.eye(width)[y] + rng.normal(size=(n, width)) for _ in range(2))
    target += 0.7 * np.roll(target, 1, axis=1)
    return source.astype(np.float32), y, target.astype(np.float32)


@pytest.mark.parametrize(
    ("name", "settings", "adapter"),
    [
        ("coral", {"shrinkage": 0.3}, skada.CORALAdapter(0.3)),
        ("subspace_alignment", {"n_components": 4}, skada.SubspaceAlignmentAdapter(4)),
        ("optimal_transport", {"entropy": 0.1}, skada.EntropicOTMappingAdapter(0.1, metric="cosine")),
    ],
)
def test_named_baseline_matches_the_skada_pipeline(name, settings, adapter):
    source, y, target = simulate_domains()
    pipeline = skada.make_da_pipeline(adapter, Normalizer(), LinearSVC())
    X = np.concatenate([source, target], dtype=float)
    pipeline.fit(X, np.r_[y, np.full(len(y), -1)], sample_domain=np.repeat([1, -2], len(y)))
    ours = make_method(name, normalize="none", **settings).fit_domains(source, y, target)
    assert np.mean(ours.predict(target) == pipeline.predict(target.astype(float))) > 0.98


def test_tca_matches_pca_for_equal_domain_means():
    source, y, target = simulate_domains()
    source, target = source - source.mean(axis=0), target - target.mean(axis=0)
    ours = make_method("tca", normalize="none", n_components=3).fit_domains(source, y, target)
    expected = PCA(3).fit(np.concatenate([source, target])).transform(target)
    np.testing.assert_allclose(np.abs(ours.transform(target)), np.abs(expected), atol=1e-3)


@pytest.mark.parametrize("name", NAMED)
def test_fit_adapter_limits_rows_and_columns(name, monkeypatch):
    monkeypatch.setattr("domainpath.methods.skada_adapter.MAX_COLUMNS", 8)
    source, y, target = simulate_domains(600)
    clf = make_method(name, max_rows=150).fit_domains(source, y, target)
    assert clf.transform(target).shape == (600, 8) and clf.score(target, y) > 0.5
    other = make_method(name, max_rows=150, random_state=1).fit_domains(source, y, target)
    assert not np.allclose(other.transform(target), clf.transform(target))  # another draw


FOREST = {"class": "sklearn.ensemble.RandomForestClassifier", "n_estimators": 3}


@pytest.mark.parametrize(
    ("spec", "distinct_count"),
    [
        (FOREST, 3),
        ({"class": "skada.CORAL", "base_estimator": FOREST}, 3),
        ({"class": "sklearn.linear_model.Perceptron"}, 3),  # its own default seed is 0
        ({"class": "skada.CORAL", "base_estimator": {**FOREST, "random_state": 7}}, 1),
    ],
)
def test_external_estimator_gets_the_trial_seed_by_default(spec, distinct_count):
    source, y, target = simulate_domains()
    method, trials = external.External(spec=spec), [make_training_labels(y, np.full(len(y), -1))] * 3
    fits = method.fit_trials(source, target, trials, reseed="all")
    assert len({fitted.compute_probabilities(target).tobytes() for fitted in fits}) == distinct_count


def test_skada_pipeline_trains_on_revealed_target_labels():
    source, y, target = simulate_domains()
    target = target + 12 * (y == 0)[:, None]  # a class that only the target has
    truth = np.where(y == 0, y.max() + 1, y)
    method = external.External(spec={"class": "skada.CORAL"}, use_target_labels=True)
    revealed = np.where(np.arange(len(y)) < len(y) // 2, truth, -1)
    predicted = method.fit_trial(source, target, make_training_labels(y, revealed)).predict_codes(target)
    assert np.mean(predicted[y == 0] == y.max() + 1) > 0.9


def test_external_skada_pipeline_fits_in_a_worker_thread():
    source, y, target = simulate_domains()
    method, labels = (
        external.External(spec={"class": "skada.CORAL"}),
        make_training_labels(y, np.full(len(y), -1)),
    )

    def measure_accuracy():
        return np.mean(method.fit_trial(source, target, labels).predict_codes(target) == y)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(measure_accuracy).result() > 0.6
