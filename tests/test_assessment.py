"""Unknown classes, confidence and given labels, as ``assess`` reports them. The rows are simulated."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

from domainpath import make_method
from domainpath.errors import InputError
from domainpath.utils.labels import NO_CLASS

REFUSING = ["auto", "selftrain", "source_svm", "source_knn"]
MEANS = np.random.default_rng(0).normal(size=(12, 64))


def simulate_rows(classes, class_size=40, shift=0.5, seed=1):
    """Rows of some classes, each shifted in its own direction, and their labels."""
    y = np.repeat(classes, class_size)
    moved = MEANS + shift * np.random.default_rng(2).normal(size=MEANS.shape)
    return moved[y] + np.random.default_rng(seed).normal(size=(len(y), 64)), y


SOURCE = simulate_rows(range(6), shift=0, seed=3)


def fit_method(target, name="auto", labels=None, **settings):
    return make_method(name, **settings).fit_domains(*SOURCE, target, labels)


@pytest.mark.parametrize("name", REFUSING)
def test_assess_refuses_unknown_classes(name):
    X, y = simulate_rows([0, 1, 2, 3, 7, 8, 9])
    table = fit_method(X, name).assess(X)
    assert list(table) == ["label", "confidence", "status", "guess"]
    assert (table.status[y > 5] == "unknown").mean() > 0.9 and (table.label == y)[y <= 5].mean() > 0.9
    assert (table.label.isna() == (table.status == "unknown")).all()
    assert table.confidence[y > 5].mean() < 0.2


@pytest.mark.parametrize("name", REFUSING)
@pytest.mark.parametrize(
    ("classes", "class_size"), [(range(6), 40), ([2], 100), ([1, 4], 5), (range(6), 2), ([3], 1)]
)
def test_assess_labels_a_closed_target(name, classes, class_size):
    X, y = simulate_rows(classes, class_size)
    assert (fit_method(X, name).assess(X).label == y).mean() >= 0.9


@pytest.mark.parametrize("name", REFUSING)
@pytest.mark.parametrize("classes", [range(6), [2]])
def test_assess_refuses_later_outliers_independently_of_the_batch(name, classes):
    model, outliers = (
        fit_method(simulate_rows(classes)[0], name),
        np.vstack([simulate_rows([7, 8, 9, 10], 5)[0], np.zeros(64)]),
    )
    together, alone = model.assess(outliers), pd.concat(model.assess(row[None]) for row in outliers)
    assert (together.status == "unknown").mean() > 0.8 and together.status.iloc[-1] == "unknown"
    np.testing.assert_allclose(alone.confidence, together.confidence, atol=1e-7)


def test_assess_labels_non_convex_classes():
    X, y = make_moons(600, noise=0.1, random_state=0)
    table = make_method("auto").fit_domains(X[:300], y[:300], X[300:]).assess(X[300:])
    assert (table.label == y[300:]).mean() > 0.97


def test_assess_refuses_a_target_of_one_outlier():
    X = simulate_rows([7, 8, 9, 10], 3)[0]
    assert np.mean([fit_method(row[None]).assess(row[None]).status[0] == "unknown" for row in X]) > 0.7


def test_mean_confidence_matches_accuracy_with_unknown_rows():
    X, y = simulate_rows([0, 1, 2, 3, 7, 8, 9, 10])
    table = fit_method(X).assess(X)
    assert table.confidence.mean() == pytest.approx((table.guess == y).mean(), abs=0.06)


def test_unknowns_none_refuses_nothing():
    X = simulate_rows([0, 1, 2, 3, 7, 8, 9])[0]
    assert set(fit_method(X, unknowns="none").assess(X).status) == {"predicted"}


def test_unknowns_some_triples_the_odds_of_an_unknown_class():
    X, y = simulate_rows([0, 1, 2, 3, 4, 7])
    X[y == 7] += 0.4 * MEANS[5]  # it could be the absent class 5 after a shift
    models = [fit_method(X, unknowns=value) for value in ("decide", "some")]
    decided, told = (model.compute_open_probabilities(X)[:, -1] for model in models)
    np.testing.assert_allclose(told / (1 - told), 3 * decided / (1 - decided), rtol=0.01)
    decided, told = (model.assess(X).status == "unknown" for model in models)
    assert told[y == 7].mean() > decided[y == 7].mean() + 0.2 and told[y != 7].mean() < 0.05


def test_assess_returns_given_labels_unchanged():
    X, y = simulate_rows([0, 1, 2, 3, 4, 5, 7])
    given = np.full(len(y), -1)
    given[[0, 50, -1, -2]] = 3, NO_CLASS, 7, 7  # a wrong label, "none of these", and a new class
    model = fit_method(X, labels=given, use_target_labels=True)
    table = model.assess(X)
    assert list(table.label[[0, 50, len(y) - 1]]) == [3, None, 7]
    assert ((table.status == "given") == (given != -1)).all() and (table.label[y == 7] == 7).mean() > 0.8
    assert list(model.assess(X[[50, 1, 0]]).status) == ["given", "predicted", "given"]
    assert (given[model.suggest(X, 10)] == -1).all()
    assert "given" not in set(fit_method(X, labels=given).assess(X).status)


@pytest.mark.parametrize("name", ["auto", "kernel_ridge"])
def test_no_class_labels_cause_similar_rows_to_be_refused(name):
    X, y = simulate_rows([0, 1, 2, 3, 4, 5, 7])
    X[y == 7] += 2 * MEANS[0]  # similar enough to be classified as class 0
    given = np.where(np.arange(len(y)) >= len(y) - 4, NO_CLASS, -1)
    given[[0, 1]] = 0
    before, after = (
        fit_method(X, name, labels, use_target_labels=True).assess(X).status == "unknown"
        for labels in (None, given)
    )
    assert before[y == 7].mean() < 0.2 and after[y == 7].mean() > 0.7 and after[y != 7].mean() < 0.05


def test_assess_keeps_data_frame_index_and_class_names():
    X, y = simulate_rows(range(6))
    frame, names = pd.DataFrame(X, index=np.arange(len(X)) + 100), np.array(list("abcdef"))
    table = make_method("auto").fit_domains(SOURCE[0], names[SOURCE[1]], frame).assess(frame)
    assert table.index.equals(frame.index) and (table.label == names[y]).mean() > 0.95


def test_unknowns_with_unequal_widths_raises():
    X, y = simulate_rows(range(6), 5)
    with pytest.raises(InputError, match="unknowns"):
        fit_method(X[:, :40], "asymm", y, unknowns="some")


def test_assess_memory_is_below_classes_times_rows():
    rng, n_classes = np.random.default_rng(0), 600
    means, y = rng.normal(size=(n_classes, 32)).astype(np.float32), np.arange(20_000) % n_classes
    target = means[y] + 0.2 * rng.standard_normal((len(y), 32), np.float32)
    model = make_method("auto", max_rows=1000, turn=False).fit_domains(means, y[:n_classes], target)
    tracemalloc.start()
    table = model.assess(np.tile(target, (2, 1)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (table.label[: len(y)] == y).mean() > 0.9 and peak < 8 * len(table) * n_classes * 0.6
