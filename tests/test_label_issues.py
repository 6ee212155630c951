import numpy as np
import pytest
from sklearn.datasets import load_digits

from domainpath.diagnostics.label_issues import find_label_issues, predict_held_out
from domainpath.utils.labels import NO_CLASS

X, Y = load_digits(return_X_y=True)


def test_find_label_issues_lists_confident_contradictions_in_descending_order():
    labels = np.array([0, 1, -1, NO_CLASS, 2, 2])
    issues = find_label_issues(labels, np.array([0, 0, 0, 1, 1, 1]), np.array([1, 0.95, 1, 0.99, 0.6, 0.92]))
    assert issues.rows.tolist() == [3, 1, 5]
    assert issues.suggested.tolist() == [1, 0, 1]
    assert issues.confidence.tolist() == [0.99, 0.95, 0.92]


def test_predict_held_out_exposes_flipped_labels():
    rng, labels = np.random.default_rng(0), Y.copy()
    flipped = rng.choice(len(Y), 30, replace=False)
    labels[flipped] = (Y[flipped] + rng.integers(1, 10, 30)) % 10
    issues = find_label_issues(labels, *predict_held_out(X, labels))
    assert np.isin(flipped, issues.rows).mean() >= 0.7
    assert (issues.suggested == Y[issues.rows]).mean() >= 0.8


def test_predict_held_out_is_not_confident_on_random_labels():
    labels = np.random.default_rng(0).permutation(Y)
    guess, confidence = predict_held_out(X, labels)
    assert (guess == labels).mean() < 0.15
    assert not len(find_label_issues(labels, guess, confidence).rows)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[], [-1, -1], [0, 1, 2], [0] * 6, [0] * 9 + [3, -1, NO_CLASS]])
def test_predict_held_out_skips_small_classes_and_unlabelled_rows(labels):
    labels = np.array(labels, np.int64)
    guess, confidence = predict_held_out(X[Y == 0][: len(labels)], labels)
    assert guess[labels != 0].tolist() == labels[labels != 0].tolist()
    assert not confidence[labels != 0].any()
    assert not len(find_label_issues(labels, guess, confidence).rows)
