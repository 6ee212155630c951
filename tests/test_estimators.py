"""The contract that every method keeps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import domainpath
from domainpath import make_method
from domainpath.errors import InputError
from domainpath.methods import METHODS, get_method_class
from domainpath.methods.staged import TrainingData
from domainpath.solvers.neighbors import compute_chi_square_distances
from domainpath.solvers.svm import fit_svm
from domainpath.utils.labels import make_training_labels

# zero_shot learns nothing from rows; test_class_names_in_methods.py covers it.
ON_ROWS = [
    name for name in METHODS if name != "zero_shot" and "descriptor_sets" not in get_method_class(name).needs
]
UNSUPERVISED = [name for name in ON_ROWS if "target_labels" not in get_method_class(name).needs]
INPUT_BY_FIELD = {
    "target": "target",
    "source_labels": "source_labels",
    "class_embeddings": "source_labels",
    "target_labels": "target_labels",
    "supervision": "target_labels",
}


@pytest.fixture(scope="module")
def task():
    """Simulated: three classes, a shifted target, and four target labels in each class."""
    rng = np.random.default_rng(0)
    truth, domains = np.arange(180) % 3, np.repeat([0, -1], 90)
    X = rng.normal(size=(180, 12)) + 4 * np.eye(12)[truth] + (domains < 0)[:, None] * rng.normal(size=12) / 2
    return X, np.where(np.arange(180) < 102, truth, -1), domains, truth


@pytest.mark.parametrize("name", ON_ROWS)
def test_estimator_predicts_accurately_and_independently_of_batch_unit_and_label_type(task, name):
    X, y, domains, truth = task
    X.flags.writeable = y.flags.writeable = False
    fitted = clone(make_method(name)).fit(X, y, sample_domain=domains)
    target = X[domains < 0]
    probabilities, labels = fitted.predict_proba(target), fitted.predict(target)
    assert (
        type(fitted) is getattr(domainpath, type(fitted).__name__) and "random_state" in type(fitted).__doc__
    )
    assert (labels == truth[domains < 0]).mean() > 0.6
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(target), probabilities)
    np.testing.assert_allclose(
        np.vstack([fitted.predict_proba(row[None]) for row in target[:9]]), probabilities[:9], atol=1e-7
    )
    np.testing.assert_array_equal(fitted.predict(X, sample_domain=domains)[domains < 0], labels)
    for unit in (1e-6, 1000):
        assert (clone(fitted).fit(X * unit, y, sample_domain=domains).predict(target * unit) == labels).all()

    names = np.array(["a", "b", "c", None])
    frame = pd.DataFrame(X).add_prefix("column ")
    assert (
        clone(fitted).fit(frame, pd.Series(names[y]), sample_domain=domains).predict(frame[90:])
        == names[labels]
    ).all()


@pytest.mark.parametrize("name", UNSUPERVISED)
def test_fit_ignores_target_labels_by_default(task, name):
    X, y, domains, truth = task
    without_labels, with_labels = (
        make_method(name).fit(X, labels, sample_domain=domains)
        for labels in (np.where(domains < 0, -1, y), truth)
    )
    np.testing.assert_array_equal(without_labels.predict_proba(X), with_labels.predict_proba(X))


@pytest.mark.parametrize("name", sorted(set(ON_ROWS) - set(UNSUPERVISED)))
def test_fit_without_target_labels_lists_the_unsupervised_methods(task, name):
    X, y, domains, _ = task
    with pytest.raises(InputError, match="need none: .*sidl.*auto"):
        make_method(name).fit(X, np.where(domains < 0, -1, y), sample_domain=domains)


@pytest.mark.parametrize("name", ON_ROWS)
def test_fit_stays_accurate_with_zero_rows_and_constant_or_repeated_columns(task, name):
    X, y, domains, truth = task
    X = np.column_stack([X, np.full(len(X), 0.1), X[:, 0]])
    X[5], X[95], X[100] = 0, 0, X[1]
    fitted = make_method(name).fit(X, y, sample_domain=domains)
    np.testing.assert_allclose(fitted.predict_proba(X).sum(axis=1), 1)
    assert fitted.score(X[102:], truth[102:]) > 0.6


@pytest.mark.parametrize("name", [name for name in ON_ROWS if make_method(name).get_stages()[1:]])
def test_stages_read_only_the_parameters_and_inputs_that_they_declare(task, name):
    """The workflow reuses a stage's result until one of those changes."""
    X, y, domains, _ = task
    source, target = X[domains >= 0].astype(np.float32), X[domains < 0].astype(np.float32)
    labels, accessed = make_training_labels(y[domains >= 0], y[domains < 0]), set()

    class Recorder:
        def __getattribute__(self, attribute):
            accessed.add(attribute)
            return super().__getattribute__(attribute)

    class RecordingData(Recorder, TrainingData):
        pass

    class RecordingMethod(Recorder, get_method_class(name)):
        pass

    method = RecordingMethod()
    parameters = set(method.get_params())
    for stage in method.get_stages()[:-1]:
        accessed.clear()
        method.set_records({stage.name: stage.fit(RecordingData(source, target, *labels))})
        assert accessed & parameters <= set(parameters if stage.parameters is None else stage.parameters)
        assert {INPUT_BY_FIELD[field] for field in accessed & INPUT_BY_FIELD.keys()} <= set(stage.inputs)


@pytest.mark.parametrize("name", UNSUPERVISED)
def test_estimator_passes_check_estimator(name):
    expected = {"check_classifiers_classes": "-1 marks an unlabelled row"}
    check_estimator(make_method(name), expected_failed_checks=expected, on_skip=None)


@pytest.mark.parametrize("name", ["sidl", "auto"])
def test_cross_validate_with_skada_scorers_matches_a_direct_fit(name):
    from skada.datasets import make_shifted_datasets
    from skada.metrics import ImportanceWeightedScorer, PredictionEntropyScorer, SoftNeighborhoodDensity
    from skada.model_selection import SourceTargetShuffleSplit
    from sklearn.model_selection import cross_validate

    X, y, domains = make_shifted_datasets(n_samples_source=8, n_samples_target=8, noise=0.2, random_state=0)
    for scorer in (PredictionEntropyScorer(), SoftNeighborhoodDensity(), ImportanceWeightedScorer()):
        splits = SourceTargetShuffleSplit(n_splits=2, random_state=0)
        result = cross_validate(
            make_method(name),
            X,
            y,
            params={"sample_domain": domains},
            cv=splits,
            scoring=scorer,
            error_score="raise",
        )
        train, test = next(splits.split(X, y, domains))
        fitted = make_method(name).fit(X[train], y[train], sample_domain=domains[train])
        assert result["test_score"][0] == pytest.approx(
            scorer(fitted, X[test], y[test], sample_domain=domains[test])
        )
        if isinstance(scorer, PredictionEntropyScorer):  # the negated mean over rows and classes
            probabilities = fitted.predict_proba(X[test][domains[test] < 0])
            assert result["test_score"][0] == pytest.approx(
                np.mean(probabilities * np.log(probabilities)), abs=1e-5
            )


def test_make_method_and_fit_reject_invalid_names_and_parameters(task):
    with pytest.raises(InputError, match="did you mean 'sidl'"):
        make_method("sdil")
    with pytest.raises(InputError, match="C: Input should be greater than 0"):
        make_method("source_svm", C=0).fit(*task[:3])


@pytest.mark.parametrize(("rows", "C"), [(9, 1.0), (180, 0.1), (180, 30.0)])
def test_fit_svm_matches_liblinear(task, rows, C):
    X, y = task[0][:rows] / 3, task[3][:rows]
    reference = LinearSVC(C=C, tol=1e-10, max_iter=10**5).fit(X, y)
    expected = np.vstack([reference.coef_.T, reference.intercept_])
    np.testing.assert_allclose(fit_svm(X, y, C)["weights"], expected, atol=0.02 * np.abs(expected).max())


@pytest.mark.parametrize("k", [1, 5])
def test_source_knn_matches_scikit_learn(k):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)), rng.integers(0, 2, 100)
    ours = make_method("source_knn", n_neighbors=k, normalize="none").fit(X[:100], y)
    assert (ours.predict(X[100:]) == KNeighborsClassifier(k).fit(X[:100], y).predict(X[100:])).all()


def test_chi_square_distances_match_scikit_learn():
    A, B = np.random.default_rng(0).poisson(1, (2, 7, 30)).astype(float)
    np.testing.assert_allclose(compute_chi_square_distances(A, B), -additive_chi2_kernel(A, B))
