import numpy as np
import pytest
from clusters import make_clusters, make_prior

from domainpath.adaptation.label_noise import LabelledNodes
from domainpath.adaptation.regimes import (
    CORRECTIVE,
    DISCARDED,
    DISCOUNTED,
    LOCAL,
    TRUSTED,
    is_prior_dispensable,
    is_prior_refuted,
    is_source_uninformative,
    select_regime,
)
from domainpath.adaptation.spreading import extend_kernel
from domainpath.utils.arrays import normalize_rows


def label_first_rows(labels, prior):
    """Label the first of 120 rows in six clusters. Return the prior's probabilities, and those nodes."""
    X, y = make_clusters(120)
    labelled = LabelledNodes(np.arange(len(labels)), np.array(labels), 0.8 * (y[: len(labels), None] == y))
    return prior(X), extend_kernel(labelled, X - X.mean(axis=0), prior(X))


@pytest.mark.parametrize(
    ("columns", "n_labels", "expected"),
    [
        ([0, 1, 2, 3, 4, 5], 2, LOCAL),
        ([0, 1, 2, 3, 4, 5], 4, TRUSTED),
        ([0, 1, 2, 3, 4, 5], 19, TRUSTED),
        ([0, 1, 2, 3, 4, 5], 20, DISCOUNTED),
        ([1, 2, 3, 4, 5, 0], 10, LOCAL),
        ([1, 2, 3, 4, 5, 0], 12, DISCOUNTED),
        ([1, 2, 0, 3, 4, 5], 18, TRUSTED),
        ([1, 2, 0, 3, 4, 5], 24, DISCOUNTED),
    ],
)
def test_select_regime_discounts_the_prior_only_if_the_labels_are_dense_or_refute_it(
    columns, n_labels, expected
):
    prior, labelled = label_first_rows(np.arange(n_labels) % 6, make_prior(columns, 6))
    assert select_regime(prior, labelled, is_uninformative=False, is_sample=True) == expected


@pytest.mark.parametrize(
    ("shift", "expected"), [(1, CORRECTIVE), (3, LOCAL)], ids=["runner_up", "implausible"]
)
def test_select_regime_accepts_corrections_only_if_they_rank_high_under_the_prior(shift, expected):
    y = np.arange(120) % 10
    prior = np.pad(0.6 * np.eye(10)[y] + 0.3 * np.eye(10)[(y + 1) % 10] + 0.01, ((0, 0), (0, 1)))
    labelled = LabelledNodes(np.arange(8), (y[:8] + shift) % 10, np.eye(8, 120))
    assert select_regime(prior, labelled, is_uninformative=False, is_sample=True) == expected


def test_select_regime_keeps_the_prior_if_the_labels_are_no_sample():
    prior, labelled = label_first_rows(np.arange(24) % 6, make_prior([1, 2, 3, 4, 5, 0], 6))
    assert select_regime(prior, labelled, is_uninformative=False, is_sample=False) == LOCAL


@pytest.mark.parametrize(("labels", "expected"), [([0], LOCAL), ([0, 1], DISCARDED)])
def test_select_regime_discards_an_uninformative_prior_once_two_classes_are_labelled(labels, expected):
    prior, labelled = label_first_rows(labels, make_prior(range(6), 6))
    assert select_regime(prior, labelled, is_uninformative=True, is_sample=True) == expected


def test_select_regime_keeps_a_prior_of_moderate_confidence_against_ten_wrong_labels():
    y = np.arange(100) % 2
    prior = np.array([[0.7, 0.05, 0.25], [0.05, 0.7, 0.25]])[y]
    labelled = LabelledNodes(np.arange(10), 1 - y[:10], np.eye(10, 100))
    assert select_regime(prior, labelled, is_uninformative=False, is_sample=True) == LOCAL


def test_is_prior_refuted_seldom_by_random_labels():
    draws, prior = np.random.default_rng(0).integers(6, size=(300, 24)), make_prior(range(6), 6)
    assert np.mean([is_prior_refuted(*label_first_rows(labels, prior)) for labels in draws]) <= 0.01


@pytest.mark.parametrize(("n_classes", "expected"), [(10, False), (11, True)])
def test_is_prior_refuted_by_one_label_a_class_only_beyond_ten_classes(n_classes, expected):
    y = np.arange(100) % n_classes
    labelled = LabelledNodes(np.arange(n_classes), y[:n_classes], np.eye(n_classes, 100))
    assert is_prior_refuted(np.eye(n_classes + 1)[(y + 1) % n_classes], labelled) is expected


@pytest.mark.parametrize("source", ["clusters", "xor", "wide"])
def test_is_source_uninformative_only_with_shuffled_labels(source):
    rng = np.random.default_rng(0)
    plane, parity = rng.normal(size=(300, 2)), np.arange(300) % 2
    X, y = {
        "clusters": make_clusters(120),
        "xor": (plane, (plane.prod(axis=1) > 0).astype(int)),
        "wide": (rng.normal(size=(300, 2000)) + 0.05 * parity[:, None], parity),
    }[source]
    assert not is_source_uninformative(normalize_rows(X), y)
    assert np.mean([is_source_uninformative(normalize_rows(X), rng.permutation(y)) for _ in range(10)]) >= 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[0], [0, 1, 2], [0] * 30, [0, 0, 1, 1]])
def test_is_source_uninformative_is_false_if_the_source_is_too_small_to_test(labels):
    rows = normalize_rows(np.random.default_rng(0).normal(size=(len(labels), 5)))
    assert not is_source_uninformative(rows, np.array(labels))


@pytest.mark.parametrize(
    ("confidence", "labels", "expected"),
    [(0.5, [1, 2, 0], True), (0.9, [1, 2, 0], False), (0.5, [1, 0, 4], False), (0.5, [0, 1, 2, 3], False)],
    ids=["dispensable", "confident", "half_of_the_classes", "confirmed"],
)
def test_is_prior_dispensable_only_if_unconfident_and_contradicted(confidence, labels, expected):
    prior = np.c_[confidence * np.eye(4), np.full(4, 1 - confidence)]
    labelled = LabelledNodes(np.arange(len(labels)), np.array(labels), np.eye(len(labels), 4))
    assert is_prior_dispensable(prior, labelled) is expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(np.arange(12) % 6, True), (np.arange(12) // 2, False)],
    ids=["correct", "incoherent"],
)
def test_is_prior_dispensable_only_if_equal_labels_are_on_similar_rows(labels, expected):
    prior, labelled = label_first_rows(labels, make_prior([1, 2, 3, 4, 5, 0], 6))
    assert is_prior_dispensable(0.5 * prior + 0.5 * np.eye(7)[6], labelled) is expected
