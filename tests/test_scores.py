"""Scores and their intervals, against scikit-learn, SciPy, R and simulation."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from domainpath.evaluation.agreement import build_neighborhood, compute_agreement_score
from domainpath.evaluation.comparison import (
    compute_interval_over_samples,
    compute_interval_over_trials,
    select_variant,
)
from domainpath.evaluation.scores import compute_measures, score_trials, select_confused_classes
from domainpath.methods.assessment import Assessment


def test_compute_measures_matches_a_worked_example():
    # Class 2 is unknown. Rows 3 and 4 are refused, so the other four are labelled, two of them correctly.
    truth = np.array([0, 0, 1, 1, 2, 2])
    assessment = Assessment(
        guess=np.array([0, 1, 1, 1, 0, 0]),
        confidence=np.array([0.95, 0.9, 0.6, 0.95, 0.1, 0.99]),
        unknown=np.array([0, 0, 0, 1, 1, 0], bool),
        novelty=np.array([0.1, 0.2, 0.3, 0.7, 0.9, 0.25]),
    )
    expected = {
        "accuracy": 3 / 6,
        "open_accuracy": 3 / 6,
        "class_accuracy": 0.5,
        "h_score": 0.5,
        "auroc": 6 / 8,
    }
    expected |= {"claim_error": 3.44 / 4 - 2 / 4, "confident_errors": 2 / 3}
    measures = compute_measures(truth, assessment, np.array([0, 1]))
    assert {name: measures[name] for name in expected} == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_compute_measures_returns_nan_for_undefined_measures():
    all_refused = Assessment(np.array([0, 1]), np.array([0.2, 0.3]), np.array([True, True]), np.zeros(2))
    measures = compute_measures(np.array([0, 1]), all_refused, np.array([0, 1]))
    undefined = {name for name, value in measures.items() if np.isnan(value)}
    assert undefined == {"h_score", "auroc", "claim_error", "confident_errors"}


def test_score_trials_confusion_matches_scikit_learn():
    rng = np.random.default_rng(0)
    truth, guess, masks = rng.integers(0, 5, 80), rng.integers(0, 3, (2, 80)), rng.random((2, 80)) < 0.7
    assessment = Assessment(guess, rng.random((2, 80)), np.zeros((2, 80), bool), rng.random((2, 80)))
    true, predicted, counts = score_trials(truth, masks, assessment, [np.arange(3)] * 2, 80)["confusion"].T
    expected = confusion_matrix(np.tile(truth, (2, 1))[masks], guess[masks])
    assert np.array_equal(counts, expected[true, predicted]) and counts.sum() == masks.sum()


def test_select_confused_classes_keeps_the_most_frequent_errors():
    true = np.repeat(np.arange(5000), 4)
    guess = np.where((true == 4000) & (np.arange(len(true)) % 4 > 0), 17, true)
    confusion = np.column_stack(np.unique(np.c_[true, guess], axis=0, return_counts=True))
    matrix, codes = select_confused_classes(confusion, 5)
    assert {17, 4000} <= set(codes) and matrix.shape == (5, 5)
    assert np.array_equal(matrix, confusion_matrix(true, guess, labels=codes) / 4)


def test_interval_over_trials_matches_the_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 7))
    assert compute_interval_over_trials(a, b)[:2] == pytest.approx(
        stats.ttest_rel(a, b).confidence_interval()
    )
    assert compute_interval_over_trials(a[:1], b[:1]) is None
    assert compute_interval_over_trials(a, a + 0.1) is None


def test_interval_over_samples_matches_r_propcis():
    # The example output of diffpropci.mp(b = 40, c = 20, n = 160).
    differences = np.repeat([-1, 1, 0], [40, 20, 100])
    assert compute_interval_over_samples([differences[None]])[:2] == pytest.approx((-0.21601726, -0.03089632))


@pytest.mark.parametrize(("sample_count", "pair_count"), [(25, 1), (300, 1), (300, 3)])
def test_interval_over_samples_has_nominal_coverage(sample_count, pair_count):
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(1000):
        differences = rng.choice([-1, 0, 1], sample_count, p=[0.05, 0.8, 0.15])
        # Identical pairs add no information, and must not narrow the interval.
        low, high, _ = compute_interval_over_samples([np.tile(differences, (pair_count, 1))])
        is_covered.append(low <= 0.1 <= high)
    assert 0.93 <= np.mean(is_covered) <= 0.985


def test_agreement_score_is_highest_for_the_true_labels():
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(4), 50)
    rows, neighbors = build_neighborhood(6 * np.eye(4)[truth] + rng.normal(size=(200, 4)))
    noisy = np.where(rng.random(200) < 0.3, rng.permutation(truth), truth)
    scores = [
        compute_agreement_score(labels[rows], neighbors) for labels in (truth, noisy, truth // 2, 0 * truth)
    ]
    assert scores[0] > max(scores[1:]) and scores[-1] == 0


def test_agreement_score_equals_kappa_times_entropy():
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(4), 50)
    first, second = rng.permutation(200).reshape(2, 100)
    partner = np.empty(200, int)
    partner[first], partner[second] = second, first
    labels = np.where(rng.random(200) < 0.6, np.minimum(truth, truth[partner]), truth)
    expected = cohen_kappa_score(labels, labels[partner]) * stats.entropy(np.bincount(labels))
    assert compute_agreement_score(labels, partner[:, None]) == pytest.approx(expected)


def test_select_variant_ignores_accuracy_and_reports_the_loss():
    assert select_variant([0.2, 0.9, 0.5], [0.8, 0.6, 0.7]) == pytest.approx((1, 0, 0.2))
    assert select_variant([0.2, 0.9], [None, None]) == (1, None, None)
