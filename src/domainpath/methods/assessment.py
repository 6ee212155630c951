"""A fitted method's result for each row: the most probable class, its probability, and whether to refuse."""

from typing import Any, NamedTuple, TypedDict

import numpy as np

from domainpath.adaptation.model import (
    Adaptation,
    Classifier,
    fit_adaptation,
    fit_classifier,
    predict_probabilities,
)
from domainpath.adaptation.spaces import Spaces, fit_spaces
from domainpath.adaptation.task import make_task
from domainpath.diagnostics.drift import DriftReference, fit_reference
from domainpath.errors import InputError
from domainpath.methods.staged import StagedMethod
from domainpath.utils.arrays import softmax
from domainpath.utils.labels import TrainingLabels
from domainpath.utils.types import Array

# The settings of the open-set model of a method that has none of its own.
N_COMPONENTS, N_ROUNDS, MAX_ROWS = 128, 5, 2000
# A row is refused if an unknown class is likelier than all known classes together.
MIN_UNKNOWN_PROBABILITY = 0.5


class OpenSetModel(TypedDict):
    """The fitted state of ``selftrain`` without rotation, which decides another method's refusals."""

    spaces: Spaces
    adaptation: Adaptation
    classifier: Classifier


class AssessmentState(TypedDict, total=False):
    """``open_set`` is for a method without refusals of its own, and ``reference`` for the drift test."""

    open_set: OpenSetModel
    reference: DriftReference


class Assessment(NamedTuple):
    """The result for each row, in arrays of shape (n_rows,).

    Attributes
    ----------
    guess : array of int
        The code of the most probable known class.
    confidence : array of float
        The probability that ``guess`` is right, which allows for unknown classes.
    unknown : array of bool
        Whether the row is refused, as ``decide_refusals`` says.
    novelty : array of float
        The probability of an unknown class; with ``unknowns="none"``, that of a wrong guess.
    """

    guess: Array
    confidence: Array
    unknown: Array
    novelty: Array


def _fit_open_set_model(
    method: StagedMethod, source: Array, target: Array, labels: TrainingLabels
) -> OpenSetModel:
    if source.dtype == object or (len(source) and source.shape[1] != target.shape[1]):
        raise InputError("Unknown classes can only be found among rows of one width: set unknowns to none.")
    source, target = np.asarray(source, np.float32), np.asarray(target, np.float32)
    rng = np.random.default_rng(method.random_state)
    embeddings = labels.class_embeddings if method.uses_class_embeddings else None
    target_labels = labels.target_labels if method.reads_target_labels() else np.full(len(target), -1)
    task = make_task(source, labels.source_labels, target, embeddings, rng)
    spaces = fit_spaces(task.source[:MAX_ROWS], target, N_COMPONENTS, False, 1, MAX_ROWS, rng)
    adaptation = fit_adaptation(task, spaces, False, N_ROUNDS, method.unknowns, rng)
    classifier = fit_classifier(adaptation, spaces, target, target_labels, rng)
    return {"spaces": spaces, "adaptation": adaptation, "classifier": classifier}


def fit_assessment_state(
    method: StagedMethod, source: Array, target: Array, labels: TrainingLabels, drift: bool = True
) -> AssessmentState:
    """Fit what ``assess_rows`` and the drift test need besides a method's stages.

    Parameters
    ----------
    method : StagedMethod
    source, target : array of shape (n_rows, n_features)
        Raw rows.
    labels : TrainingLabels
    drift : bool
        Whether to fit the reference of the drift test, which only a saved model needs.

    Returns
    -------
    AssessmentState
    """
    state: AssessmentState = {"reference": fit_reference(target, method.random_state)} if drift else {}
    if method.unknowns != "none" and not hasattr(method, "compute_open_probabilities"):
        state["open_set"] = _fit_open_set_model(method, source, target, labels)
    return state


def decide_refusals(probabilities: Array) -> Array:
    """Refuse the rows whose probability of an unknown class exceeds ``MIN_UNKNOWN_PROBABILITY``.

    Parameters
    ----------
    probabilities : array of shape (n_rows, n_classes + 1)
        The last column is for an unknown class.

    Returns
    -------
    bool array of shape (n_rows,)
    """
    return probabilities[:, -1] > MIN_UNKNOWN_PROBABILITY


def _assess_closed_block(method: Any, X: Array, rows: Array) -> Assessment:
    probabilities = softmax(method.compute_logits(rows, "target"))
    guess, confidence = method.get_class_codes()[probabilities.argmax(axis=1)], probabilities.max(axis=1)
    return Assessment(guess, confidence, np.zeros(len(X), bool), 1 - confidence)


def _assess_open_block(method: Any, X: Array, rows: Array) -> Assessment:
    """``X`` holds raw rows, and ``rows`` the same after the method's normalisation."""
    if model := method.trust_.get("open_set"):
        probabilities = predict_probabilities(X=X.astype(np.float64), **model)
        guess = method.get_class_codes()[method.compute_logits(rows, "target").argmax(axis=1)]
        is_guess = model["classifier"]["classes"] == guess[:, None]
        confidence = (probabilities[:, :-1] * is_guess).sum(axis=1)
    else:
        probabilities = method.compute_open_probabilities(rows)
        guess = method.get_class_codes()[probabilities[:, :-1].argmax(axis=1)]
        confidence = probabilities[:, :-1].max(axis=1)
    unknown = probabilities[:, -1]
    return Assessment(guess, confidence, decide_refusals(probabilities), unknown)


def assess_rows(method: Any, X: Array) -> Assessment:
    """Assess target rows, each independently of the others.

    Parameters
    ----------
    method : Estimator
        Fitted, with its ``trust_``. The loader gives one from an older model file its own ``assess_block``.
    X : array of shape (n_rows, n_features)
        Raw rows.

    Returns
    -------
    Assessment
    """
    assess_block = getattr(method, "assess_block", _assess_open_block)
    assess_block = _assess_closed_block if method.unknowns == "none" else assess_block
    result = Assessment(*(np.empty(len(X), dtype) for dtype in (np.int64, float, bool, float)))
    for block, rows in method.iter_normalized_blocks(X, "target"):
        for column, values in zip(result, assess_block(method, X[block], rows), strict=True):
            column[block] = values
    return result
