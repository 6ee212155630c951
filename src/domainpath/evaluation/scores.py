"""Scores predictions against the withheld labels."""

from typing import TypedDict

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from domainpath.methods.assessment import Assessment
from domainpath.utils.types import Array

N_CONFIDENCE_BINS = 10
HIGH_CONFIDENCE = 0.9


class Measures(TypedDict):
    """Fractions from 0 to 1, or NaN where a measure is undefined, in the order of ``scores.csv``."""

    accuracy: float
    open_accuracy: float
    class_accuracy: float
    h_score: float
    auroc: float
    confidence: float
    scored: int
    left_out: int
    claim_error: float
    confident_errors: float


class Scores(TypedDict):
    """The scores of one method on one pair.

    ``trials`` maps each of the ``Measures`` to an array with a value for each trial. ``confusion`` has a
    row (true class, predicted class, count) for each combination that occurs in any trial, and
    ``reliability`` is from ``compute_reliability``. ``correct`` has the first trial's outcome for each
    target row: 1, 0, or -1 if the row is not scored.
    """

    trials: dict[str, Array]
    confusion: Array
    reliability: Array
    correct: Array


class ScoreFile(TypedDict):
    """The scores of an experiment. Keys are run indices; a run is absent from a part that does not apply."""

    runs: dict[str, Scores]
    label_free: dict[str, float]
    impossible: dict[str, str]


class ReliabilityCurve(TypedDict):
    """Row ``counts``, mean ``confidence`` and ``accuracy`` by bin, and the expected calibration ``error``."""

    counts: Array
    confidence: Array
    accuracy: Array
    error: float


def _mean_or_nan(values: Array) -> float:
    return float(values.mean()) if len(values) else np.nan


def compute_measures(
    truth: Array, assessment: Assessment, known_classes: Array, left_out: int = 0
) -> Measures:
    """Score one trial. docs/outputs.md defines the measures; the H-score is that of Fu et al. 2020.

    Parameters
    ----------
    truth : array of shape (n_samples,)
        The true class code of each scored row.
    assessment : Assessment
        The method's output for the same rows.
    known_classes : array of int
        The codes that the method can predict.
    left_out : int
        The number of target samples that are not scored.

    Returns
    -------
    Measures
    """
    is_known, is_correct = np.isin(truth, known_classes), assessment.guess == truth
    is_labelled = ~assessment.unknown
    is_accepted = is_correct & is_labelled
    class_sizes = np.bincount(truth[is_known])
    hits = np.bincount(truth[is_known], is_accepted[is_known])
    class_accuracy = _mean_or_nan(hits[class_sizes > 0] / class_sizes[class_sizes > 0])
    refusal_rate = _mean_or_nan(assessment.unknown[~is_known])
    is_open_set = is_known.any() and not is_known.all()
    return {
        "accuracy": is_correct.mean(),
        "open_accuracy": np.where(is_known, is_accepted, assessment.unknown).mean(),
        "class_accuracy": class_accuracy,
        "h_score": 2 * class_accuracy * refusal_rate / ((class_accuracy + refusal_rate) or 1),
        "auroc": roc_auc_score(~is_known, assessment.novelty) if is_open_set else np.nan,
        "confidence": assessment.confidence.mean(),
        "scored": len(truth),
        "left_out": left_out,
        "claim_error": abs(_mean_or_nan((assessment.confidence - is_correct)[is_labelled])),
        "confident_errors": _mean_or_nan(
            ~is_correct[is_labelled & (assessment.confidence >= HIGH_CONFIDENCE)]
        ),
    }


def compute_reliability(confidence: Array, correct: Array) -> Array:
    """Accumulate rows in equal-width confidence bins.

    Parameters
    ----------
    confidence, correct : arrays of shape (n_samples,)

    Returns
    -------
    array of shape (3, N_CONFIDENCE_BINS)
        The row count, the summed confidence and the number of correct rows in each bin.
    """
    bins = np.minimum((confidence * N_CONFIDENCE_BINS).astype(np.int64), N_CONFIDENCE_BINS - 1)
    return np.stack(
        [np.bincount(bins, weights, N_CONFIDENCE_BINS) for weights in (None, confidence, correct)]
    )


def pool_reliability(reliabilities: list[Array]) -> ReliabilityCurve:
    """Combine several results of ``compute_reliability``.

    Parameters
    ----------
    reliabilities : list of arrays

    Returns
    -------
    ReliabilityCurve
    """
    counts, confidence_sums, correct_counts = np.sum(reliabilities, axis=0)
    return {
        "counts": counts,
        "confidence": confidence_sums / np.maximum(counts, 1),
        "accuracy": correct_counts / np.maximum(counts, 1),
        "error": np.abs(confidence_sums - correct_counts).sum() / counts.sum(),
    }


def score_trials(
    truth: Array, test_masks: Array, assessment: Assessment, known_classes: list[Array], sample_count: int
) -> Scores:
    """Score every trial of one method on one pair.

    Parameters
    ----------
    truth : array of shape (n_rows,)
    test_masks : bool array of shape (n_trials, n_rows)
        The rows that each trial is scored on.
    assessment : Assessment
        Its arrays have the shape (n_trials, n_rows).
    known_classes : list of arrays
        The class codes that each trial can predict.
    sample_count : int
        The number of target samples, including those without a row of features.

    Returns
    -------
    Scores
    """
    measures = [
        compute_measures(
            truth[mask],
            Assessment(*(field[trial][mask] for field in assessment)),
            classes,
            sample_count - mask.sum(),
        )
        for trial, (mask, classes) in enumerate(zip(test_masks, known_classes, strict=True))
    ]
    true, predicted = np.broadcast_to(truth, test_masks.shape)[test_masks], assessment.guess[test_masks]
    # Encoded as one integer, because np.unique is over ten times slower on rows.
    base = predicted.max() + 1
    combinations, counts = np.unique(true * base + predicted, return_counts=True)
    return {
        "trials": {name: np.array([dict(trial)[name] for trial in measures]) for name in measures[0]},
        "confusion": np.column_stack([*np.divmod(combinations, base), counts]),
        "reliability": compute_reliability(assessment.confidence[test_masks], predicted == true),
        "correct": np.where(test_masks[0], assessment.guess[0] == truth, -1).astype(np.int8),
    }


def average_measures(runs: list[Scores], trials: Array | slice = slice(None)) -> dict[str, float]:
    """Average each measure over the trials of several runs in which it is defined.

    Parameters
    ----------
    runs : list of Scores
    trials : bool array of shape (n_trials,), optional
        The trials to include; by default all.

    Returns
    -------
    dict of str to float
        A measure that is undefined in every trial is omitted.
    """
    means = {}
    for name in Measures.__annotations__ if runs else ():
        values = np.concatenate([scores["trials"][name][trials] for scores in runs])
        if np.isfinite(values).any():
            means[name] = float(np.nanmean(values))
    return means


def select_confused_classes(confusion: Array, max_classes: int) -> tuple[Array, Array]:
    """Build a dense confusion matrix of the classes that are involved in the most frequent errors.

    Parameters
    ----------
    confusion : array of shape (n_combinations, 3)
        As in ``Scores``.
    max_classes : int

    Returns
    -------
    matrix : array of shape (n_classes, n_classes)
        Fractions of each true class.
    codes : array of shape (n_classes,)
    """
    errors_first = np.lexsort((-confusion[:, 2], confusion[:, 0] == confusion[:, 1]))
    true, predicted, counts = confusion[errors_first].T
    codes = np.sort(list(dict.fromkeys(np.column_stack([true, predicted]).ravel().tolist()))[:max_classes])
    is_selected = np.isin(true, codes) & np.isin(predicted, codes)
    matrix, fractions = np.zeros((len(codes), len(codes))), counts / np.bincount(true, counts)[true]
    rows, columns = np.searchsorted(codes, [true[is_selected], predicted[is_selected]])
    matrix[rows, columns] = fractions[is_selected]
    return matrix, codes


def compute_trial_deviation(values: Array) -> float | None:
    """Compute the sample standard deviation over trials, which every ± and error bar shows.

    Parameters
    ----------
    values : array of shape (n_trials,)

    Returns
    -------
    float or None
        None for a single trial.
    """
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def compute_rank_correlation(a: Array, b: Array) -> float | None:
    """Compute Spearman's rank correlation.

    Parameters
    ----------
    a, b : arrays of shape (n,)

    Returns
    -------
    float or None
        None for fewer than three values, or a constant array.
    """
    if len(a) < 3 or not np.ptp(a) or not np.ptp(b):
        return None
    return float(spearmanr(a, b).statistic)
