import numpy as np
import pytest
from clusters import make_clusters, make_overlapping_task, make_prior
from scipy.linalg import block_diag
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from domainpath.adaptation.label_noise import (
    RIDGE,
    LabelledNodes,
    find_corroborated_labels,
    find_plausible_labels,
    find_uncontradicted_labels,
    predict_left_out,
    reject_labels,
)
from domainpath.utils.arrays import normalize_rows

PRIOR_RULES = pytest.mark.parametrize("rule", [find_corroborated_labels, find_plausible_labels])


def apply_rule(rule, kernel, prior, labels):
    """Label the first nodes. Those beyond ``kernel`` only count towards the frequencies of the guesses."""
    kernel = np.pad(kernel, ((0, 0), (0, len(prior) - len(labels))))
    return rule(LabelledNodes(np.arange(len(labels)), np.array(labels), kernel), np.array(prior)).tolist()


def make_cluster_kernel(size, similarity=0.4):
    return similarity + (1 - similarity) * np.eye(size)


def make_certain_prior(guesses, n_classes):
    return np.eye(n_classes + 1)[[*guesses, *np.arange(30 * n_classes) % n_classes]] + 1e-9


def test_predict_left_out_equals_refitted_kernel_ridge():
    X, y = make_clusters(30)
    kernel, prior = normalize_rows(X) @ normalize_rows(X).T, make_prior([0, 1, 2, 3, 5, 4], 6)(X)
    regressor = KernelRidge(alpha=RIDGE, kernel="precomputed")
    expected = prior + cross_val_predict(regressor, kernel, np.eye(7)[y] - prior, cv=LeaveOneOut())
    actual = predict_left_out(LabelledNodes(np.arange(30), y, kernel), prior)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_reject_labels_equals_refitting_after_each_rejection(seed):
    (X, y, _), rng = make_overlapping_task(60, 6), np.random.default_rng(seed)
    labels = np.where(rng.random(60) < 0.3, rng.integers(6, size=60), y)
    kernel = (normalize_rows(X) @ normalize_rows(X).T).astype(float)
    regressor, rows = KernelRidge(alpha=RIDGE, kernel="precomputed"), np.arange(60)
    while True:
        scores = cross_val_predict(
            regressor, kernel[np.ix_(rows, rows)], np.eye(6)[labels[rows]], cv=LeaveOneOut()
        )
        scores = scores[np.arange(len(rows)), labels[rows]]
        if scores.min() >= 0:
            break
        rows = np.delete(rows, scores.argmin())
    is_accepted = reject_labels(
        LabelledNodes(np.arange(60), labels, kernel),
        np.zeros((60, 6)),
        lambda scores: scores[range(60), labels],
    )
    assert 20 < len(rows) < 55
    assert np.flatnonzero(is_accepted).tolist() == rows.tolist()


@PRIOR_RULES
@pytest.mark.parametrize("n_classes", [2, 3, 30])
@pytest.mark.parametrize(("n_labels", "expected"), [(1, False), (2, False), (3, True)])
def test_rules_need_three_labels_against_a_certain_prior(rule, n_classes, n_labels, expected):
    prior = make_certain_prior([0] * n_labels, n_classes)
    assert apply_rule(rule, make_cluster_kernel(n_labels), prior, [1] * n_labels) == [expected] * n_labels


@PRIOR_RULES
def test_rules_reject_equal_corrections_of_dissimilar_rows(rule):
    assert not any(apply_rule(rule, np.eye(3), make_certain_prior([0] * 3, 6), [1] * 3))


@PRIOR_RULES
@pytest.mark.parametrize(("n_classes", "expected"), [(3, False), (30, True)])
def test_rules_reject_three_equal_corrections_among_ten_if_that_is_likely_by_chance(
    rule, n_classes, expected
):
    prior = make_certain_prior([0, 0, 0, 0, 1, 1, 1, 2, 2, 2], n_classes)
    kernel, labels = block_diag(make_cluster_kernel(3), np.eye(7)), [1, 1, 1, 2, 0, 0, 2, 0, 1, 1]
    assert apply_rule(rule, kernel, prior, labels) == [expected] * 3 + [False] * 7


@PRIOR_RULES
@pytest.mark.parametrize("label", [3, 4], ids=["new_class", "no_class"])
def test_rules_accept_a_lone_unknown_only_on_a_refused_row(rule, label):
    prior = [[0.08, 0.01, 0.01, 0, 0.9], [0.9, 0.04, 0.04, 0, 0.02]]
    assert apply_rule(rule, np.eye(2), prior, [label, label]) == [True, False]


def test_find_plausible_labels_accepts_the_guess_and_a_close_runner_up():
    prior = [[0.55, 0.35, 0.04, 0.02, 0.02, 0.02, 0]] * 3
    assert apply_rule(find_plausible_labels, np.eye(3), prior, [0, 1, 2]) == [True, True, False]


def test_find_plausible_labels_accepts_isolated_labels_on_refused_rows():
    prior = np.column_stack([0.01 * np.eye(30) + 0.09 / 30, np.full(30, 0.9)])
    assert all(apply_rule(find_plausible_labels, np.eye(30), prior, range(30)))


def test_find_uncontradicted_labels_rejects_a_wrong_label_and_keeps_one_in_its_own_cluster():
    kernel, prior = block_diag(make_cluster_kernel(8, 0.8), 1), np.full((9, 4), 1 / 4)
    assert apply_rule(find_uncontradicted_labels, kernel, prior, [1] + [0] * 7 + [2]) == [False] + [True] * 8
