import numpy as np
import pytest
from clusters import CENTRES, make_clusters, make_labels, make_overlapping_task, make_prior
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from domainpath import make_method
from domainpath.adaptation.propagation import apply_propagation, fit_propagation
from domainpath.utils.arrays import softmax
from domainpath.utils.labels import NO_CLASS
from domainpath.utils.sampling import rank_within_class


def fit_predictor(X, labels, prior, is_prior_uninformative=False):
    propagation = fit_propagation(X, labels, prior, np.random.default_rng(0), is_prior_uninformative)
    return lambda rows: apply_propagation(propagation, rows, prior(rows))


@pytest.mark.parametrize(
    ("predicted", "label", "column", "n_labels"),
    [(0, 5, 5, 3), (6, 5, 5, 1), (0, 4, 4, 3), (0, NO_CLASS, 6, 3)],
    ids=["new class", "new class for unknown rows", "known class", "no class"],
)
def test_propagate_flips_only_the_cluster_with_agreeing_labels(predicted, label, column, n_labels):
    X, y = make_clusters(360)
    labels = make_labels(360, dict.fromkeys([5, 11, 17][:n_labels], label))
    model = fit_predictor(X, labels, make_prior([0, 1, 2, 3, 4, predicted], 6))
    for rows, cluster in ((X, y), make_clusters(300, seed=2)):
        is_correct = model(rows).argmax(axis=1) == np.where(cluster == 5, column, cluster)
        assert is_correct[cluster == 5].mean() > 0.9
        assert is_correct[cluster < 5].mean() > 0.98


@pytest.mark.parametrize("wrong_label", [1, 6, NO_CLASS], ids=["known class", "new class", "no class"])
@pytest.mark.parametrize(
    "correct_rows", [[], [1, 2, 3], [6], range(1, 30)], ids=["alone", "few", "tie", "many"]
)
def test_propagate_does_not_spread_one_wrong_label(wrong_label, correct_rows):
    X, y = make_clusters(120)
    labels = make_labels(120, {0: wrong_label} | {row: y[row] for row in correct_rows})
    predicted = fit_predictor(X, labels, make_prior(range(6), max(6, wrong_label + 1)))(X).argmax(axis=1)
    assert (predicted != y)[1:].sum() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_auto_does_not_spread_ten_wrong_labels(seed):
    X, y = load_digits(return_X_y=True)
    source, target, truth, rng = (X[1000:], y[1000:]), X[:1000], y[:1000], np.random.default_rng(seed)
    rows = rng.choice(1000, 10, replace=False)
    labels = make_labels(1000, dict(zip(rows, (truth[rows] + rng.integers(1, 10, 10)) % 10, strict=True)))
    auto, n_errors = make_method("auto", use_target_labels=True, unknowns="none"), []
    for target_labels in (None, labels):
        n_errors.append((auto.fit_domains(*source, target, target_labels).predict(target) != truth).sum())
    assert n_errors[1] <= n_errors[0] + 20  # each wrong row, and one other


def test_propagate_is_unchanged_by_an_unsupported_wrong_label():
    X, y, prior = make_overlapping_task(300, 6)
    labels = np.where(np.arange(300) < 30, y, -1)
    expected = fit_predictor(X, labels, prior)(X).argmax(axis=1)
    assert (expected != prior(X).argmax(axis=1)).any()
    for row in range(30, 38):
        wrong = np.where(np.arange(300) == row, prior(X)[row, :-1].argmin(), labels)
        assert (fit_predictor(X, wrong, prior)(X).argmax(axis=1) != expected).sum() <= 1


@pytest.mark.parametrize("seed", range(8))
def test_propagate_does_not_spread_ten_wrong_labels_among_three_classes(seed):
    (X, y, prior), rng = make_overlapping_task(450, 3), np.random.default_rng(seed)
    rows = rng.choice(450, 10, replace=False)
    labels = make_labels(450, dict(zip(rows, (y[rows] + rng.integers(1, 3, 10)) % 3, strict=True)))
    is_wrong = fit_predictor(X, labels, prior)(X).argmax(axis=1) != y
    assert (is_wrong & (prior(X).argmax(axis=1) == y) & (labels == -1)).sum() <= 10


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_propagate_keeps_the_prior_if_only_its_errors_are_labelled(n_classes):
    X, y, prior = make_overlapping_task(480, n_classes)
    is_error = prior(X).argmax(axis=1) != y
    predicted = fit_predictor(X, np.where(is_error, y, -1), prior)(X).argmax(axis=1)
    assert is_error.sum() > 15
    assert (predicted == y)[~is_error].mean() > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_propagate_matches_logistic_regression_with_an_uninformative_prior_and_one_label_a_class(seed):
    X, y = (part[:500] for part in load_digits(return_X_y=True))
    X, rng = X.astype(np.float32), np.random.default_rng(seed)
    mixing, is_labelled = rng.normal(size=(64, 10)) / 30, rank_within_class(y, rng) == 0
    model = fit_predictor(
        X,
        np.where(is_labelled, y, -1),
        lambda rows: np.pad(softmax(rows @ mixing), ((0, 0), (0, 1))),
        is_prior_uninformative=True,
    )
    baseline = LogisticRegression().fit(X[is_labelled] / 16, y[is_labelled]).score(X / 16, y)
    assert (model(X).argmax(axis=1) == y).mean() > baseline - 0.01


def test_propagate_overrules_a_confident_prior_with_permuted_classes():
    X, y = make_clusters(360)
    model = fit_predictor(X, np.where(np.arange(360) < 18, y, -1), make_prior([1, 2, 3, 4, 5, 0], 6))
    assert (model(X).argmax(axis=1) == y).mean() > 0.98


@pytest.mark.parametrize("source", ["shuffled", "noise"])
def test_auto_learns_three_classes_from_three_labels_with_a_useless_source(source):
    (X, y), (target, truth), rng = make_clusters(300), make_clusters(300, seed=2), np.random.default_rng(0)
    X, y, target, truth = X[y < 3], y[y < 3], target[truth < 3], truth[truth < 3]
    useless = (X, rng.permutation(y)) if source == "shuffled" else (rng.normal(size=X.shape), y)
    labels = make_labels(150, {0: 0, 1: 1, 2: 2})
    auto = make_method("auto", use_target_labels=True, unknowns="none").fit_domains(*useless, target, labels)
    assert auto.score(target, truth) > 0.98


@pytest.mark.parametrize("n_labels", [6, 12])
def test_auto_refuses_a_target_of_an_unrelated_source_until_its_classes_are_labelled(n_labels):
    (target, truth), rng = make_clusters(300), np.random.default_rng(2)
    source = (1.5 * rng.normal(size=CENTRES.shape)[truth] + rng.normal(size=target.shape)).astype(np.float32)
    auto = make_method("auto", use_target_labels=True)
    assert (auto.fit_domains(source, truth, target).assess(target).status == "unknown").mean() > 0.5
    labels = np.where(np.arange(300) < n_labels, truth, -1)
    assert auto.fit_domains(source, truth, target, labels).assess(target).label.tolist() == truth.tolist()


def test_propagate_keeps_the_guess_of_a_row_that_is_certainly_of_no_class():
    X, y = make_clusters(120)
    confident = make_prior([0, 1, 2, 3, 4, 5], 6)

    def refuse_last_class(rows):
        prior = confident(rows)
        return np.where(prior[:, 5:6] > 0.5, 1e-6 * prior + np.eye(7)[6], prior)

    predict = fit_predictor(X, make_labels(120, {5: NO_CLASS}), refuse_last_class)
    assert predict(X)[:, :-1].argmax(axis=1).tolist() == y.tolist()


def test_propagate_leaves_an_unlabelled_unknown_cluster_unknown():
    X, y = make_clusters(360)
    probabilities = fit_predictor(
        X, make_labels(360, {4: 4, 10: 4, 16: 4}), make_prior([0, 1, 2, 3, 5, 5], 5)
    )(X)
    assert (probabilities.argmax(axis=1) == y).mean() > 0.98


@pytest.mark.parametrize(
    "assignments",
    [
        dict.fromkeys(range(5, 360, 6), 4),
        dict.fromkeys(range(5), NO_CLASS),
        dict.fromkeys(range(5, 60, 6), NO_CLASS),
    ],
    ids=["a whole cluster corrected", "scattered rows of no class", "a cluster of no class"],
)
def test_propagate_keeps_the_prior_away_from_contradicting_labels(assignments):
    X, y = make_clusters(360)
    # Rows that are odd enough to be of no class lie at the edge of their clusters.
    X[:5] += 3 * np.random.default_rng(5).normal(size=(5, 30))
    probabilities = fit_predictor(X, make_labels(360, assignments), make_prior(range(6), 6))(X)
    assert (probabilities.argmax(axis=1) == y)[y < 5].mean() > 0.95


def test_propagate_keeps_a_single_class_target():
    X = make_clusters(900)[0][::6]
    assert (fit_predictor(X, make_labels(150, {0: 0}), make_prior(range(6), 6))(X).argmax(axis=1) == 0).all()


@pytest.mark.parametrize("fraction", [0.1, 0.5])
def test_propagate_matches_logistic_regression_with_a_random_prior(fraction):
    X, y = (part[:900] for part in load_digits(return_X_y=True))
    X, rng = X.astype(np.float32), np.random.default_rng(0)
    mixing, is_labelled = rng.normal(size=(64, 10)) / 10, rng.random(900) < fraction
    model = fit_predictor(
        X, np.where(is_labelled, y, -1), lambda rows: np.pad(softmax(rows @ mixing), ((0, 0), (0, 1)))
    )
    probabilities = model(X[~is_labelled])
    accuracy = (probabilities.argmax(axis=1) == y[~is_labelled]).mean()
    baseline = (
        LogisticRegression(max_iter=500)
        .fit(X[is_labelled] / 16, y[is_labelled])
        .score(X[~is_labelled] / 16, y[~is_labelled])
    )
    assert accuracy > baseline - 0.01
    assert abs(probabilities.max(axis=1).mean() - accuracy) < 0.08


@pytest.mark.parametrize("seed", range(3))
def test_propagate_matches_logistic_regression_if_half_of_the_classes_are_misnamed(seed):
    X, y, correct_prior = make_overlapping_task(600, 6)
    labels = np.where(rank_within_class(y, np.random.default_rng(seed)) < 5, y, -1)
    predict = fit_predictor(X, labels, lambda rows: correct_prior(rows)[:, [1, 2, 0, 3, 4, 5, 6]])
    expected = LogisticRegression().fit(X[labels >= 0], y[labels >= 0]).score(X[labels < 0], y[labels < 0])
    assert (predict(X).argmax(axis=1) == y)[labels < 0].mean() >= expected - 0.01


def test_propagate_keeps_the_refusals_of_a_discounted_prior():
    X, y = make_clusters(600)
    labels = np.where((y < 5) & (np.arange(600) < 60), y, -1)
    prior = make_prior([1, 2, 3, 4, 0, 5], 5)  # permuted classes, and the last cluster is unknown
    propagation = fit_propagation(X, labels, prior, np.random.default_rng(0))
    assert 0 < propagation["prior_smoothing"] < 1
    assert apply_propagation(propagation, X, prior(X)).argmax(axis=1).tolist() == y.tolist()


def test_propagate_is_independent_of_the_batch():
    X, y = make_clusters(120)
    model = fit_predictor(X, np.where(np.arange(120) < 20, y, -1), make_prior([0, 1, 2, 3, 4, 0], 6))
    rows = make_clusters(10, seed=3)[0].astype(np.float64)
    np.testing.assert_allclose(model(rows), np.concatenate([model(row[None]) for row in rows]), atol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[0], [NO_CLASS], [0, -1], [0, 1], [NO_CLASS] * 3, [1, 1, -1, NO_CLASS]])
@pytest.mark.parametrize("scale", [0, 1])
def test_propagate_returns_probabilities_for_tiny_and_constant_targets(labels, scale):
    X = scale * make_clusters(len(labels))[0]
    probabilities = fit_predictor(X, np.array(labels), make_prior(range(6), 6))(make_clusters(5)[0])
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


def test_propagate_matches_logistic_regression_with_dense_labels_of_two_classes():
    X, y = (part[np.arange(600) % 6 < 2] for part in make_clusters(600))
    # The prior is certain, and wrong on a sixth of one class.
    is_error = (y == 0) & (X[:, 0] > np.quantile(X[y == 0, 0], 5 / 6))
    table = dict(zip(X[:, 0], np.eye(3)[np.where(is_error, 1, y)] + 1e-6, strict=True))
    labels = np.where(np.arange(200) < 50, y, -1)
    predict = fit_predictor(X, labels, lambda rows: np.array([table[key] for key in rows[:, 0]]))
    expected = LogisticRegression().fit(X[:50], y[:50]).score(X[50:], y[50:])
    assert (predict(X).argmax(axis=1) == y)[50:].mean() >= expected - 0.01


def test_propagate_accepts_a_refused_cluster_after_three_labels_of_its_guess():
    X, y = make_clusters(360)
    confident = make_prior(range(6), 6)

    def refuse_last_class(rows):
        prior = confident(rows)
        return np.where(prior[:, 5:6] > 0.5, 0.1 * prior + 0.9 * np.eye(7)[6], prior)

    predict = fit_predictor(X, make_labels(360, dict.fromkeys([5, 11, 17], 5)), refuse_last_class)
    assert (predict(X).argmax(axis=1) == y).mean() > 0.98
