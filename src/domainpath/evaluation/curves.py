"""Active learning curves: accuracy as the true labels of the rows that a strategy queries are revealed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from domainpath.diagnostics.suggestions import suggest_rows
from domainpath.methods.assessment import Assessment, assess_rows, fit_assessment_state
from domainpath.methods.base import Estimator, UnsupervisedEstimator
from domainpath.utils.labels import NO_CLASS, TrainingLabels, make_training_labels
from domainpath.utils.types import Array, Records

Strategy = Literal["suggest", "random"]


class QueryState(NamedTuple):
    """What a strategy may read: the fitted state, its assessment of the target, and the labels so far.

    ``given`` is -1 for a row that has not been queried, and ``excluded`` marks rows that cannot be.
    """

    target: Array
    records: Records
    assessment: Assessment
    given: Array
    excluded: Array
    seed: int


class Curve(NamedTuple):
    """Accuracies after ``n_labels`` labels, starting at 0, and the rows that were ``queried``, in order.

    ``accuracy`` counts a refusal as the prediction ``NO_CLASS``; ``guess_accuracy`` ignores refusals.
    """

    n_labels: Array
    accuracy: Array
    guess_accuracy: Array
    queried: Array


def _query_suggested(state: QueryState, count: int) -> Array:
    is_answered = state.given != -1
    return suggest_rows(
        state.target,
        count,
        np.where(is_answered, state.given, state.assessment.guess),
        state.assessment.confidence,
        unknown=state.assessment.unknown,
        answered=is_answered,
        excluded=state.excluded,
        seed=state.seed,
    ).rows


def _query_random(state: QueryState, count: int) -> Array:
    rows = np.random.default_rng(state.seed).permutation(len(state.given))
    return rows[(state.given[rows] == -1) & ~state.excluded[rows]][:count]


STRATEGIES = {"suggest": _query_suggested, "random": _query_random}


def compute_learning_curve(
    method: Estimator,
    source: Array,
    target: Array,
    source_labels: Array,
    truth: Array,
    *,
    strategy: Strategy | Callable[[QueryState, int], Array] = "suggest",
    budget: int | float = 0.05,
    n_rounds: int = 5,
    new_classes: bool = False,
    seed: int = 0,
    class_embeddings: Array | None = None,
) -> Curve:
    """Simulate active learning: query labels in equal rounds, and refit after each.

    Parameters
    ----------
    method : Estimator
    source, target : arrays of shape (n_rows, n_features)
    source_labels : array of shape (n_source_rows,)
    truth : array of shape (n_target_rows,)
        Rows with -1 are neither queried nor scored. All others are scored, a queried one by its answer.
    strategy : {"suggest", "random"} or callable
        A callable takes a ``QueryState`` and a count, and returns that many row indices.
    budget : int or float
        The total number of labels, or their fraction of the scored rows.
    n_rounds : int
    new_classes : bool
        Whether a row of no known class is answered with its true class, and not with ``NO_CLASS``.
    seed : int
    class_embeddings : array of shape (n_classes, n_features), optional
        As in ``TrainingLabels``. A class with a non-zero row is known.

    Returns
    -------
    Curve
    """
    if isinstance(method, UnsupervisedEstimator):
        method = replace(method, use_target_labels=True)
    query, is_scored = STRATEGIES[strategy] if isinstance(strategy, str) else strategy, truth >= 0
    named_classes = (
        np.empty(0, int) if class_embeddings is None else np.flatnonzero(class_embeddings.any(axis=1))
    )
    is_known = np.isin(truth, np.union1d(source_labels, named_classes))
    answers = truth if new_classes else np.where(is_known, truth, NO_CLASS)
    total = min(budget if isinstance(budget, int) else round(budget * is_scored.sum()), int(is_scored.sum()))
    n_labels = np.linspace(0, total, n_rounds + 1).round().astype(np.int64)
    given, queried, accuracies = np.full(len(target), -1), np.empty(0, np.int64), []

    def get_labels() -> TrainingLabels:
        return make_training_labels(source_labels, given.copy(), class_embeddings=class_embeddings)

    # Each round is a lazily generated trial, so the stages that read no target label are fitted once.
    fits = method.fit_trials(source, target, (get_labels() for _ in n_labels))
    for count, fitted in zip(np.diff(n_labels, append=total).tolist(), fits, strict=True):
        fitted.trust_ = fit_assessment_state(fitted, source, target, get_labels(), drift=False)
        assessment = assess_rows(fitted, target)
        predicted = np.stack([np.where(assessment.unknown, NO_CLASS, assessment.guess), assessment.guess])
        accuracies.append((np.where(given != -1, given, predicted) == answers)[:, is_scored].mean(axis=1))
        if count:
            rows = query(
                QueryState(target, fitted.records_, assessment, given.copy(), ~is_scored, seed), count
            )
            given[rows], queried = answers[rows], np.append(queried, rows)
    accuracy, guess_accuracy = np.transpose(accuracies)
    return Curve(n_labels, accuracy, guess_accuracy, queried)
