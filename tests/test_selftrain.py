"""Self-training and its parts, on simulated shifts."""

import tracemalloc

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from shifts import compute_accuracy, make_blobs, make_tilted_digits

from domainpath import make_method
from domainpath.adaptation import procrustes, prototypes
from domainpath.errors import InputError
from domainpath.utils import sampling
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.pca import decompose_scatter_randomized


def test_compute_left_out_cosines_equals_a_refit_without_the_row():
    rng = np.random.default_rng(0)
    X, shares, fixed = (
        normalize_rows(rng.normal(size=(9, 5))),
        rng.dirichlet([1] * 3, 9),
        rng.normal(size=(3, 5)),
    )
    refits = [normalize_rows(fixed + np.delete(shares, i, 0).T @ np.delete(X, i, 0)) @ X[i] for i in range(9)]
    np.testing.assert_allclose(prototypes.compute_left_out_cosines(X, fixed + shares.T @ X, shares), refits)


def test_decompose_scatter_randomized_matches_svd():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 90)) * 0.9 ** np.arange(90)).astype(np.float32)
    energy, axes = decompose_scatter_randomized(X, 10, rng)
    _, values, expected = np.linalg.svd(X)
    np.testing.assert_allclose(energy, values[:10] ** 2, rtol=1e-3)
    np.testing.assert_allclose(np.abs(expected[:10] @ axes), np.eye(10), atol=1e-2)


def test_fit_rotation_recovers_a_rotation_from_unmatched_rows():
    rng = np.random.default_rng(0)
    source = normalize_rows(rng.normal(size=(400, 16))).astype(np.float32)
    truth = orthogonal_procrustes(np.eye(16), np.eye(16) + 0.3 * rng.normal(size=(16, 16)))[0]
    target = (source @ truth.T).astype(np.float32)
    result = procrustes.fit_rotation(source, rng.permutation(target), 3, rng)
    np.testing.assert_allclose(result.T @ result, np.eye(16), atol=1e-4)
    assert (target * source).sum(axis=1).mean() < 0.8
    assert (target @ result * source).sum(axis=1).mean() > 0.98


def test_sample_labelled_indices_keeps_rare_classes_and_skips_unlabelled_rows():
    labels = np.repeat([0, -1, 1, 2], [900, 50, 99, 1])
    drawn = labels[sampling.sample_labelled_indices(labels, 100, np.random.default_rng(0))]
    assert np.bincount(drawn).tolist() == [90, 10, 1]


def test_selftrain_rounds_raise_accuracy_on_shifted_classes():
    assert (
        compute_accuracy(make_blobs())
        > max(compute_accuracy(make_blobs(), n_rounds=0), compute_accuracy(make_blobs(), "source_svm")) + 0.05
    )


def test_selftrain_rotation_raises_accuracy_on_tilted_digits():
    assert compute_accuracy(make_tilted_digits()) > max(
        0.9, compute_accuracy(make_tilted_digits(), turn=False) + 0.05
    )


def test_selftrain_is_as_accurate_on_new_rows_as_on_fitted_rows():
    source, labels, target, truth = make_blobs(800)
    fitted = make_method("selftrain").fit_domains(source, labels, target[:400])
    assert fitted.score(target[400:], truth[400:]) > fitted.score(target[:400], truth[:400]) - 0.03 > 0.85


def test_selftrain_scores_chance_on_noise_sorted_by_class():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], 200)
    noise = rng.normal(size=(600, 20)), y, rng.normal(size=(600, 20)), y
    assert abs(compute_accuracy(noise) - 1 / 3) < 0.07


def test_selftrain_learns_a_new_class_from_target_labels():
    source, labels, target, truth = make_blobs()
    given = np.where(np.arange(len(truth)) < 15, truth, -1)
    method = make_method("selftrain", use_target_labels=True)
    fitted = method.fit_domains(source[labels != 2], labels[labels != 2], target, given)
    assert fitted.score(target[truth == 2], truth[truth == 2]) > 0.9


@pytest.mark.parametrize("start", ["path", "metric"])
def test_selftrain_classifies_in_the_start_representation(start):
    source, labels, target, truth = make_blobs()
    given = np.where(np.arange(len(truth)) < 15, truth, -1)
    fitted = make_method("selftrain", start=start, use_target_labels=True).fit_domains(
        source, labels, target, given
    )
    assert start in fitted.records_["representation"]
    assert fitted.score(target, truth) > 0.85


def test_start_metric_raises_without_target_labels():
    with pytest.raises(InputError, match="use_target_labels"):
        compute_accuracy(make_blobs(), start="metric")
    with pytest.raises(InputError, match="needs target labels"):
        compute_accuracy(make_blobs(), start="metric", use_target_labels=True)


def test_selftrain_memory_is_subquadratic():
    source, labels, target, truth = make_blobs(20_000)
    tracemalloc.start()
    result = compute_accuracy((source, labels, target, truth), max_rows=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result > 0.85 and peak < 20_000**2 / 4
