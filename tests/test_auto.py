"""The accuracy of ``auto`` without class names. The shifts are simulated unless ``data_dir`` is used."""

from itertools import permutations

import numpy as np
import pytest
from shifts import compute_accuracy, make_blobs, make_tilted_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import euclidean_distances

from domainpath import make_method
from domainpath.datasets import BENCHMARKS
from domainpath.detection.loading import read_domain
from domainpath.io.domain import Domain
from domainpath.solvers.ridge import compute_ridge_terms, fit_ridge


def make_unshifted_digits():
    X, y = make_tilted_digits()[:2]
    return X[:500], y[:500], X[500:], y[500:]


def make_mild_blobs():
    return make_blobs(600, shift=0.3)


def compute_best_plain_accuracy(task):
    return max(compute_accuracy(task, name, unknowns="none") for name in ("source_svm", "source_knn"))


@pytest.mark.parametrize("make", [make_mild_blobs, make_tilted_digits, make_unshifted_digits])
@pytest.mark.parametrize("skew", ["imbalanced", "half absent"])
def test_auto_matches_plain_classifiers_under_label_shift(make, skew):
    source, labels, target, truth = make()
    shares = {"imbalanced": 0.1 ** (truth / truth.max()), "half absent": truth % 2}[skew]
    keep = np.random.default_rng(0).random(len(truth)) < shares
    task = source, labels, target[keep], truth[keep]
    assert compute_accuracy(task, "auto") >= compute_best_plain_accuracy(task) - 0.02


@pytest.mark.parametrize("name", ["auto", "selftrain", "source_svm", "source_knn"])
@pytest.mark.parametrize(("classes", "n_rows"), [([3], 10), ([6], 500), ([2, 7], 500), ([0, 4, 6], 500)])
def test_fit_on_a_target_of_few_classes_keeps_accuracy(name, classes, n_rows):
    source, labels, target, truth = make_unshifted_digits()
    rows = np.flatnonzero(np.isin(truth, classes))[:n_rows]
    assert compute_accuracy((source, labels, target[rows], truth[rows]), name) >= 0.9


def test_auto_fitted_on_one_target_class_predicts_the_others():
    source, labels, target, truth = make_unshifted_digits()
    assert make_method("auto").fit_domains(source, labels, target[truth == 4]).score(target, truth) > 0.9


@pytest.mark.parametrize("width", [3, 40])
def test_auto_removes_a_large_offset(width):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    source, target = 5 * np.eye(width)[y] + rng.normal(size=(2, 300, width))
    task = source, y, target + 20 * rng.normal(size=width), y
    assert compute_accuracy(task, "auto") > 0.95 > 0.5 > compute_best_plain_accuracy(task)


@pytest.mark.parametrize("factor", [1 / 50, 50])
def test_auto_is_invariant_to_the_target_scale(factor):
    source, labels, target, truth = make_blobs()
    assert (
        compute_accuracy((source, labels, factor * target, truth), "auto")
        > compute_accuracy(make_blobs(), "auto") - 0.02
    )


def test_choice_describes_the_adaptation():
    source, labels, target, truth = make_unshifted_digits()
    for task, expected in [
        (make_tilted_digits(), "Rotated"),
        (make_blobs(), "Aligned"),
        ((source, labels, target[truth < 2]), "Self-training counts little"),
    ]:
        assert expected in " ".join(
            make_method("auto").fit_domains(*task[:3]).records_["classifier"]["choice"]
        )


def test_target_labels_override_a_mislabelled_source():
    source, labels, target, truth = make_blobs(600)
    method = make_method("auto", use_target_labels=True)
    fitted = method.fit_domains(source, (labels + 1) % 5, target[:400], truth[:400])
    assert fitted.score(target[400:], truth[400:]) > 0.95


def test_fit_ridge_matches_scikit_learn():
    X, y = make_blobs(60)[:2]
    model = fit_ridge(X, y, gamma=2, penalty=0.05)
    targets, gamma = np.eye(5)[y] - 0.2, 2 / np.mean(euclidean_distances(X, squared=True))
    reference = KernelRidge(alpha=0.05, kernel="rbf", gamma=gamma).fit(X, targets)
    np.testing.assert_allclose(compute_ridge_terms(model, X + 0.3)[0], reference.predict(X + 0.3), atol=1e-6)


@pytest.mark.parametrize("name", ["selftrain", "auto"])
@pytest.mark.parametrize("case", ["constant", "constant target", "copies", "one label each", "one column"])
def test_degenerate_input_gives_valid_probabilities(name, case):
    source, labels, target, _ = make_blobs(120)
    source, labels, target = {
        "constant": (0 * source, labels, 0 * target),
        "constant target": (source, labels, 0 * target + 3),
        "copies": (source[labels], labels, source[labels]),
        "one label each": (source, np.where(np.arange(120) < 5, labels, -1), target),
        "one column": (source[:, :1], labels, target[:, :1]),
    }[case]
    with np.errstate(invalid="raise", divide="raise", over="raise"):
        fitted = make_method(name).fit_domains(source, labels, target)
        assert np.isfinite(fitted.predict_proba(target)).all()
        assert fitted.assess(target).confidence.between(0, 1).all()


def test_auto_mean_confidence_matches_accuracy():
    source, labels, target, truth = make_tilted_digits()
    probabilities = make_method("auto").fit_domains(source, labels, target).predict_proba(target)
    right, confidence = probabilities.argmax(axis=1) == truth, probabilities.max(axis=1)
    assert abs(confidence.mean() - right.mean()) < 0.06
    assert confidence[~right].mean() < confidence[right].mean() - 0.1


def test_class_agreement_is_high_for_separate_classes_and_low_for_overlapping_ones():
    source, labels = make_blobs(1000)[:2]
    class_offsets, agreements = 10 * np.eye(5, 40)[labels], []
    for rows in (source + class_offsets, source + 3 * np.random.default_rng(1).normal(size=source.shape)):
        fitted = make_method("auto").fit_domains(rows[:500], labels[:500], rows[500:])
        agreements.append(fitted.adaptation_["calibrator"]["baselines"]["agreement"])
    # Whitening leaves few of the 40 dimensions informative, so a nearest row can be of another class.
    np.testing.assert_allclose(agreements[0][:, 0], 1)
    assert (agreements[0][:, 1] > 0.85).all()
    assert (agreements[1].mean(axis=0) < 0.75).all()


def read_benchmark_domain(data_dir, benchmark, name):
    domain = Domain(**BENCHMARKS[benchmark].domains[name])
    file = read_domain(data_dir / benchmark / domain.path, domain)
    return file.X, file.table["label"]


def test_auto_mean_confidence_is_within_8_points_on_surf_histograms(data_dir):
    benchmark, errors = "office_caltech_surf", []
    domains = [read_benchmark_domain(data_dir, benchmark, name) for name in BENCHMARKS[benchmark].domains]
    for source, (target, truth) in permutations(domains, 2):
        table = make_method("auto").fit_domains(*source, target).assess(target)
        errors.append(abs(table.confidence.mean() - np.mean(table.guess == truth)))
    assert np.mean(errors) < 0.08


@pytest.mark.parametrize(
    ("benchmark", "pair", "minimum"),
    [("office_caltech_surf", ("caltech", "amazon"), 0.56), ("usps_mnist", ("usps", "mnist"), 0.72)],
)
def test_auto_reaches_minimum_accuracy_on_real_pairs(data_dir, benchmark, pair, minimum):
    source, target = (read_benchmark_domain(data_dir, benchmark, name) for name in pair)
    assert compute_accuracy((*source, *target), "auto") > minimum
