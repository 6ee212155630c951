"""symm, asymm and the ITML baselines, as a user and the workflow call them."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from domainpath import make_method
from domainpath.errors import InputError
from domainpath.solvers.metric.constraints import (
    sample_balanced_indices,
    sample_cross_domain_pairs,
    sample_random_pairs,
)
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.labels import NO_PAIRS, CrossDomainSupervision, TrainingLabels

LEARNERS = ["symm", "asymm", "itml_pooled", "itml_target"]


def make_shifted_domains(n_classes=4, per_class=15, width=12, seed=0):
    """Return corresponding rows. In the target, three columns are replaced by noise."""
    rng = np.random.default_rng(seed)
    y = np.tile(np.arange(n_classes), per_class)
    source = rng.normal(size=(n_classes, width))[y] + 0.3 * rng.normal(size=(len(y), width))
    source[:, :3] *= 3
    target = source + 0.1 * rng.normal(size=source.shape)
    target[:, :3] = 4 * rng.normal(size=(len(y), 3))
    return source, target, y


def reveal_first(y, n):
    return np.where(np.arange(len(y)) < n, y, -1)


def compute_baseline_accuracy(source, target, y):
    return make_method("source_knn", normalize="unit").fit_domains(source, y, target).score(target, y)


@pytest.mark.parametrize("classifier", ["knn", "svm"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("name", LEARNERS)
def test_fit_domains_corrects_the_shift(name, kernel, classifier):
    source, target, y = make_shifted_domains()
    model = make_method(name, normalize="unit", kernel=kernel, classifier=classifier)
    model.fit_domains(source, y, target, reveal_first(y, 32))
    assert model.records_["metric"]["converged"]
    assert model.score(target[32:], y[32:]) > 0.8 > compute_baseline_accuracy(source, target, y) + 0.15


@pytest.mark.parametrize("name", LEARNERS)
def test_fit_domains_learns_from_correspondences_alone(name):
    source, target, y = make_shifted_domains()
    pairs = np.column_stack([np.arange(32)] * 2)
    model = make_method(name, normalize="unit").fit_domains(source, y, target, correspondences=pairs)
    assert model.score(target[32:], y[32:]) > 0.8


@pytest.mark.parametrize("with_labels", [True, False])
@pytest.mark.parametrize("name", ["symm", "asymm"])
def test_fit_trial_transfers_the_metric_to_new_classes(name, with_labels):
    source, target, y = make_shifted_domains(n_classes=24, per_class=5)
    old, none = y < 18, np.full(len(y), -1)
    known = np.where(old & with_labels, y, -1)
    supervision = CrossDomainSupervision(known, known, np.column_stack([np.flatnonzero(old)] * 2))
    method = make_method(name, normalize="unit", slack=1.0, kernel="linear")
    fitted = method.fit_trial(source, target, TrainingLabels(np.where(old, -1, y), none, supervision))
    predicted = fitted.predict_codes(target[~old])
    assert (
        np.mean(predicted == y[~old]) > compute_baseline_accuracy(source[~old], target[~old], y[~old]) + 0.2
    )


def test_compute_distances_matches_the_papers_rbf_formula():
    source, target, y = make_shifted_domains(per_class=6)
    model = make_method("symm", normalize="unit").fit_domains(source[:12], y[:12], target[:8], y[:8])
    seen, new = (
        normalize_rows(np.vstack([source[:12], target[:8]])),
        normalize_rows(np.vstack([source[12:], target[12:]])),
    )
    K0, across, base_kernel = (
        np.exp(-cdist(a, b, "sqeuclidean") / 2) for a, b in [(seen, seen), (new, seen), (new, new)]
    )
    transformed = model.transform(seen)
    S = np.linalg.pinv(K0) @ (transformed @ transformed.T - K0) @ np.linalg.pinv(K0)
    K = base_kernel + across @ S @ across.T
    expected = K.diagonal()[:, None] + K.diagonal() - 2 * K
    np.testing.assert_allclose(model.compute_distances(new, new), expected, atol=1e-4)


@pytest.mark.parametrize(("name", "settings"), [("symm", {}), ("asymm", {}), ("asymm", {"prior": "zero"})])
def test_transform_preserves_the_linear_metrics_distances(name, settings):
    source, target, y = make_shifted_domains(width=40)
    model = make_method(name, normalize="none", kernel="linear", **settings)
    model.fit_domains(source[:16], y[:16], target[:8], y[:8])
    expected = cdist(model.transform(target), model.transform(source, np.ones(len(y))), "sqeuclidean")
    np.testing.assert_allclose(model.compute_distances(source, target), expected, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"gallery": "both"}, {"classifier": "svm"}, {"kernel": "linear"}])
def test_asymm_accepts_unequal_widths(settings):
    source, target, y = make_shifted_domains()
    target = target[:, 3:] @ np.random.default_rng(1).normal(size=(9, 20))
    model = make_method("asymm", **settings).fit_domains(source, y, target, reveal_first(y, 12))
    assert model.score(target[12:], y[12:]) > 0.9
    with pytest.raises(InputError, match="equal width"):
        model.set_params(prior="identity").fit_domains(source, y, target, reveal_first(y, 12))


def test_gallery_both_predicts_a_target_only_class():
    source, target, y = make_shifted_domains()
    data = source, np.where(y == 3, -1, y), target, reveal_first(y, 32)
    assert 3 not in make_method("symm").fit_domains(*data).predict(target)
    assert np.mean(make_method("symm", gallery="both").fit_domains(*data).predict(target)[y == 3] == 3) > 0.8


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("name", LEARNERS)
def test_fit_domains_handles_rank_deficient_and_duplicate_rows(name, kernel):
    source, _, y = make_shifted_domains()
    source = np.hstack([source, source, np.ones((len(y), 1))])  # rank-deficient
    revealed = np.where(
        y == 0, -1, reveal_first(y, 10)
    )  # a class without target labels, and classes with few
    model = make_method(name, kernel=kernel).fit_domains(source, y, source, revealed)  # the same points
    assert np.isfinite(model.predict_proba(source)).all()
    assert model.score(source[y > 0], y[y > 0]) > 0.9


@pytest.mark.parametrize("name", LEARNERS)
def test_fit_domains_reports_missing_labels_constant_rows_and_non_convergence(name):
    source, target, y = make_shifted_domains()
    with pytest.raises(InputError, match="need none: .*sidl"):
        make_method(name).fit_domains(source, y, target)
    with pytest.raises(InputError, match="one point"):
        make_method(name, normalize="unit").fit_domains(np.ones((60, 3)), y, np.ones((60, 3)), y)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        model = make_method(name, max_iter=1).fit_domains(source, y, target, reveal_first(y, 32))
    assert not model.records_["metric"]["converged"]


def test_fit_domains_rejects_domains_without_a_common_class():
    source, target, y = make_shifted_domains()
    with pytest.raises(InputError, match="nothing links"):
        make_method("symm").fit_domains(source, np.where(y < 2, y, -1), target, np.where(y < 2, -1, y))


def test_pair_sampling_follows_labels_and_correspondences():
    rng = np.random.default_rng(0)
    source, target, none = np.array([0, 0, 1, -1]), np.array([1, -1, 0]), NO_PAIRS

    def list_pairs(pairs, similar):
        constraints = sample_cross_domain_pairs(CrossDomainSupervision(source, target, pairs), 9, 99, rng)
        rows = np.concatenate([constraints.source_rows, constraints.target_rows])
        return sorted(rows[constraints.pairs[constraints.similar == similar]].tolist())

    assert list_pairs(none, True) == [[0, 2], [1, 2], [2, 0]]
    assert list_pairs(none, False) == [[0, 0], [1, 0], [2, 2]]
    assert list_pairs(np.array([[0, 1]]), True) == [[0, 1]]
    assert list_pairs(np.array([[0, 1]]), False) == [[0, 0], [1, 0], [2, 1], [2, 2]]
    assert list_pairs(np.array([[3, 1]]), False) == list_pairs(none, False)  # of unknown class
    assert (
        len(sample_random_pairs(CrossDomainSupervision(source, target, none), True, 9, 99, rng).pairs) == 2**2
    )
    rare = np.r_[np.zeros(100, int), 1, 1, 2]
    assert np.bincount(rare[sample_balanced_indices(rare, 8, rng)]).tolist() == [5, 2, 1]


@pytest.mark.parametrize("name", ["symm", "asymm"])
def test_fit_domains_samples_a_large_source(name):
    source, target, y = make_shifted_domains(per_class=5000)
    model = make_method(name, max_rows=60, max_pairs=2000)
    tracemalloc.start()
    model.fit_domains(source, y, target[:1000], reveal_first(y[:1000], 500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 500 * 8  # one matrix of all pairs
    assert np.diff(model.records_["classifier"]["starts"]).tolist() == [500] * 3  # a bounded, even gallery
    assert model.score(target[500:700], y[500:700]) > 0.9


def test_max_gallery_keeps_every_class():
    source, target, y = make_shifted_domains()
    model = make_method("symm", max_gallery=2).fit_domains(source, y, target, reveal_first(y, 32))
    assert len(model.records_["classifier"]["source"]) == 4 and set(model.predict(target)) == set(y)
