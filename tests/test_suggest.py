"""Suggestions, groups of unknown rows, and learning curves."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

from domainpath.diagnostics.groups import NO_GROUP, group_rows
from domainpath.diagnostics.suggestions import suggest_rows
from domainpath.errors import InputError
from domainpath.evaluation.curves import compute_learning_curve
from domainpath.methods import get_method_class
from domainpath.utils.labels import NO_CLASS


def make_clusters(sizes, spread=0.5, seed=0):
    y = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.random.default_rng(99).normal(size=(len(sizes), 40))
    return centres[y] + spread * np.random.default_rng(seed).normal(size=(len(y), 40)), y


def test_suggest_rows_covers_every_burst_before_repeating_one():
    X, burst = make_clusters([200, 60, 30, 5, 5, 2, 1, 1], spread=0.02)
    confidence = np.where(burst == 0, 0.2, 0.9)
    rows = suggest_rows(X, 8, np.zeros(len(X)), confidence).rows
    assert sorted(burst[rows]) == list(range(8)) and burst[rows[0]] == 0


def test_suggest_rows_skips_a_labelled_burst():
    X, burst = make_clusters([40] * 6, spread=0.02)
    rows = suggest_rows(X, 4, burst, np.full(240, 0.5), answered=np.isin(np.arange(240), [0, 40])).rows
    assert sorted(burst[rows]) == [2, 3, 4, 5]


def test_suggest_rows_asks_again_where_a_label_contradicts_the_guess():
    X, y = make_clusters([40] * 6)
    answered, guess = np.arange(240) % 40 == 0, np.where(np.arange(240) == 80, 5, y)
    result = suggest_rows(X, 1, guess, np.full(240, 0.99), answered=answered)
    assert y[result.rows].tolist() == [2]
    assert result.reasons[0].startswith("A similar sample was given another class")


def test_suggest_rows_asks_again_where_a_label_contradicts_an_uncertain_guess():
    X, burst = make_clusters([40] * 6, spread=0.02)
    answered, guess = np.isin(np.arange(240), [0, 40, 80, 120, 160]), np.where(np.arange(240) == 80, 5, burst)
    assert sorted(burst[suggest_rows(X, 2, guess, np.full(240, 0.5), answered=answered).rows]) == [2, 5]


def test_suggest_rows_ranks_unknown_then_uncertain_then_confident_clusters():
    X, y = make_clusters([50] * 5)
    result = suggest_rows(X, 25, y, np.array([0.99, 0.6, 0.99, 0.0, 0.99])[y], unknown=y == 3)
    assert y[result.rows[:2]].tolist() == [3, 1] and set(y[result.rows]) == set(range(5))
    assert result.reasons[0].startswith("Fits no class") and result.reasons[1].startswith("Only 60% sure")


def test_suggest_rows_finds_uncertain_rows_in_a_sampled_target():
    X, y = make_clusters([5000, 5000, 5000, 40])
    assert 3 in y[suggest_rows(X, 5, y, np.where(y == 3, 0.3, 0.999)).rows]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("size", "n"), [(1, 1), (3, 5), (4, 0), (60, 10), (60, 100), (2600, 1500)])
@pytest.mark.parametrize("scale", [0, 1])
def test_suggest_rows_returns_each_eligible_row_at_most_once(size, n, scale):
    X, remainder = scale * make_clusters([size])[0], np.arange(size) % 5
    result = suggest_rows(X, n, remainder, np.ones(size), answered=remainder == 1, excluded=remainder == 2)
    assert (
        len(set(result.rows))
        == len(result.rows)
        == len(result.reasons)
        == min(n, np.isin(remainder, [0, 3, 4]).sum())
    )
    assert not np.isin(remainder[result.rows], [1, 2]).any()


def test_suggest_rows_is_empty_when_all_rows_are_labelled():
    assert not len(suggest_rows(np.eye(3), 2, np.zeros(3), np.ones(3), answered=np.ones(3, bool)).rows)


def test_suggest_rows_rejects_a_negative_count():
    with pytest.raises(InputError, match="negative"):
        suggest_rows(np.eye(3), -1, np.zeros(3), np.ones(3))


@pytest.mark.parametrize("sizes", [[60], [40, 25, 10], [5, 4], [1500, 900, 100]])
def test_group_rows_returns_one_group_per_class_largest_first(sizes):
    X, y = make_clusters(sizes)
    groups = group_rows(X, make_clusters([30] * 8, seed=1)[0])
    assert groups.group.tolist() == y.tolist()
    assert sorted(groups.order) == list(range(len(X))) and (np.diff(y[groups.order]) >= 0).all()


def test_group_rows_recovers_digit_classes():
    X, y = load_digits(return_X_y=True)
    new = np.isin(y, [0, 4, 6, 7])
    assert adjusted_rand_score(y[new], group_rows(X[new], X).group) > 0.85


def test_group_rows_marks_an_outlier():
    X, y = make_clusters([30, 30, 1])
    groups = group_rows(X, X)
    assert ((groups.group == NO_GROUP) == (y == 2)).all() and groups.order[-1] == 60


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [0, 1, 2, 3, 50])
def test_group_rows_puts_duplicates_in_one_group(n):
    groups = group_rows(np.ones((n, 4)))
    assert groups.group.tolist() == [0 if n > 1 else NO_GROUP] * n and len(groups.order) == n


def compute_curve(truth=None, **settings):
    """The source has classes 0 to 5, with the names of 0 and 1 swapped. Class 6 is the target's own."""
    (source, labels), (target, y) = make_clusters([20] * 7, seed=1), make_clusters([30] * 7)
    labels = np.array([1, 0, 2, 3, 4, 5, -1])[labels]
    source, labels = source[labels >= 0], labels[labels >= 0]
    return compute_learning_curve(
        get_method_class("auto")(), source, target, labels, y if truth is None else truth, **settings
    )


@pytest.mark.parametrize("new_classes", [False, True])
def test_learning_curve_corrects_whole_clusters_with_few_suggestions(new_classes):
    # Two rounds reach all seven clusters, and the third corroborates the labels that contradict the model.
    result = compute_curve(budget=12, n_rounds=3, new_classes=new_classes)
    assert result.n_labels.tolist() == [0, 4, 8, 12] and len(set(result.queried)) == 12
    assert result.accuracy[0] < 0.75 and result.accuracy[-1] > 0.97


def test_learning_curve_reveals_only_queried_labels():
    seen = []

    def query_last_unlabelled(state, n):
        seen.append(state.given)
        return np.flatnonzero((state.given == -1) & ~state.excluded)[-n:]

    compute_curve(
        np.append(np.repeat(np.arange(7), 30)[:200], [-1] * 10),
        strategy=query_last_unlabelled,
        budget=4,
        n_rounds=2,
    )
    assert (seen[0] == -1).all()
    assert np.flatnonzero(seen[1] != -1).tolist() == [198, 199] and seen[1][199] == NO_CLASS


@pytest.mark.parametrize("strategy", ["suggest", "random"])
def test_learning_curve_is_independent_of_unqueried_labels(strategy):
    truth, first = np.repeat(np.arange(7), 30), compute_curve(strategy=strategy, budget=6, n_rounds=3)
    others = np.setdiff1d(np.arange(210), first.queried)
    truth[others] = np.random.default_rng(0).permutation(truth[others])
    second = compute_curve(truth, strategy=strategy, budget=6, n_rounds=3)
    assert second.queried.tolist() == first.queried.tolist() and second.accuracy[-1] < 0.4
