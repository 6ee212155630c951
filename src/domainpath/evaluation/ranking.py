"""Label-free measures of a pair of domains, and the rank correlation of such a measure with accuracy."""

from typing import NamedTuple, TypedDict

import numpy as np
from scipy import stats

from domainpath.errors import InputError
from domainpath.evaluation.agreement import build_neighborhood, compute_agreement_score
from domainpath.evaluation.comparison import CONFIDENCE_LEVEL
from domainpath.evaluation.scores import compute_rank_correlation
from domainpath.solvers.graph import compute_hubness, find_neighbors
from domainpath.solvers.whitening import choose_power, compute_directions
from domainpath.utils.arrays import check_widths, normalize_rows
from domainpath.utils.sampling import sample_indices, sample_labelled_indices
from domainpath.utils.scaling import MIN_WIDTH
from domainpath.utils.types import Array

MAX_ROWS = 2000
MAX_COMPARED_ROWS = 1000
N_NEIGHBORS = 5
N_RESAMPLES = 500


class ShiftMeasures(TypedDict):
    """The results of ``compute_domain_distance`` and ``compute_source_score``."""

    distance: float
    score: float


class RankCorrelation(NamedTuple):
    """Spearman's correlation, and the bounds of its 95% interval, which are equal without sampling error."""

    value: float
    low: float
    high: float


def _preprocess_domains(source: Array, target: Array) -> tuple[Array, Array]:
    """Check the domains, and remove the effects of the unit and, in wide rows, of the row norm."""
    source, target = np.asarray(source, np.float64), np.asarray(target, np.float64)
    check_widths(source, target)
    if not (len(source) and len(target)):
        raise InputError("A domain has no rows.")
    if source.shape[1] < MIN_WIDTH:
        return source, target
    power = np.maximum(choose_power(source), choose_power(target))
    return compute_directions(source, power), compute_directions(target, power)


def _standardize_rows(X: Array, reference: Array) -> Array:
    """Z-score by the moments of ``reference``, and scale rows to unit norm.

    Half the mean variance is added to each column's, so that a nearly constant column is not amplified.
    """
    variances = reference.var(axis=0)
    scale = np.sqrt(variances + (variances.mean() / 2 or 1))
    return normalize_rows((X - reference.mean(axis=0)) / scale).astype(np.float32)


def compute_source_score(source: Array, source_labels: Array, target: Array) -> float:
    """Measure the agreement between labels transferred from the source and the target's neighbour graph.

    Each target row takes the majority label of its nearest source rows; the result is the agreement score
    of those labels.

    Parameters
    ----------
    source : array of shape (n_source_rows, n_features)
    source_labels : array of shape (n_source_rows,)
        Class codes, -1 for no label.
    target : array of shape (n_target_rows, n_features)

    Returns
    -------
    float
        From 0 to the logarithm of the number of classes; higher is better.
    """
    if not (source_labels >= 0).any():
        raise InputError("No source row has a label.")
    rng = np.random.default_rng(0)
    indices = sample_labelled_indices(source_labels, MAX_ROWS, rng)
    domains = _preprocess_domains(source[indices], target[sample_indices(len(target), MAX_ROWS, rng)])
    source, target = (_standardize_rows(X, X) for X in domains)
    nearest = find_neighbors(target, source, N_NEIGHBORS, hubs=compute_hubness(source, target, N_NEIGHBORS))
    votes = source_labels[indices][nearest.indices]
    # Weighting each vote by exp(similarity) breaks ties in favour of the nearer rows.
    support = ((votes[:, :, None] == votes[:, None]) * np.exp(nearest.similarities)[:, None]).sum(axis=2)
    labels = votes[np.arange(len(votes)), support.argmax(axis=1)]
    rows, neighbors = build_neighborhood(target)
    return compute_agreement_score(labels[rows], neighbors)


def compute_domain_distance(source: Array, target: Array) -> float:
    """Compute the proxy A-distance, from a k-nearest-neighbour classifier of each row's domain.

    Parameters
    ----------
    source, target : arrays of shape (n_rows, n_features)

    Returns
    -------
    float
        ``2 * accuracy - 1`` of that vote, clipped to the range from 0 (chance level) to 1.
    """
    rng, row_count = np.random.default_rng(0), min(len(source), len(target), MAX_COMPARED_ROWS)
    source, target = _preprocess_domains(
        *(X[sample_indices(len(X), row_count, rng)] for X in (source, target))
    )
    if row_count < 2:
        return 0.0
    order = rng.permutation(2 * row_count)  # Ties must not favour either domain.
    # Standardizing each domain by its own moments would hide the shift.
    rows = _standardize_rows(np.concatenate([source, target])[order], source)
    is_source = order < row_count
    is_same = is_source[find_neighbors(rows, rows, N_NEIGHBORS, skip_self=True).indices] == is_source[:, None]
    return max(0.0, 2 * float((is_same.mean(axis=1) > 0.5).mean()) - 1)


def measure_shift(source: Array, source_labels: Array, target: Array) -> ShiftMeasures:
    """Compute both measures of a pair.

    Parameters
    ----------
    source, source_labels, target
        As for ``compute_source_score``.

    Returns
    -------
    ShiftMeasures
        NaN for a source of class names alone.
    """
    if not (source_labels >= 0).any():
        return {"distance": np.nan, "score": np.nan}
    return {
        "distance": compute_domain_distance(source, target),
        "score": compute_source_score(source, source_labels, target),
    }


def rank_sources(expected_accuracies: Array, source_scores: Array, distances: Array) -> Array:
    """Order the sources of one target by their mean rank under three criteria (Borda's count).

    Each criterion alone misranks the sources on some data sets, where the other two determine the order.

    Parameters
    ----------
    expected_accuracies, source_scores, distances : arrays of shape (n_sources,)
        A criterion that is NaN for any source is ignored.

    Returns
    -------
    array of shape (n_sources,)
        Indices, the recommended source first. Ties go to the higher expected accuracy, then the lower index.

    Examples
    --------
    >>> rank_sources(np.array([0.9, 0.8]), np.array([1.5, 2.0]), np.array([0.9, 0.7])).tolist()
    [1, 0]
    """
    ranks = stats.rankdata([-expected_accuracies, -source_scores, distances], axis=1)
    return np.lexsort((-expected_accuracies, np.nansum(ranks, axis=0)))


def correlate_with_accuracy(values: Array, errors: Array, accuracies: Array) -> RankCorrelation | None:
    """Compute the rank correlation of a measure with mean accuracy, and its confidence interval.

    The interval is from a parametric bootstrap: the measure and the mean accuracies are resampled with
    their standard errors. It does not cover other pairs.

    Parameters
    ----------
    values, errors : arrays of shape (n_pairs,)
        The measure and its standard error.
    accuracies : array of shape (n_pairs, n_trials)

    Returns
    -------
    RankCorrelation or None
        None where ``compute_rank_correlation`` is.
    """
    means, trial_count = accuracies.mean(axis=1), accuracies.shape[1]
    if (correlation := compute_rank_correlation(values, means)) is None:
        return None
    mean_errors = accuracies.std(axis=1) / np.sqrt(max(trial_count - 1, 1))
    resampled = np.random.default_rng(0).normal(
        [values, means], [errors, mean_errors], (N_RESAMPLES, 2, len(means))
    )
    ranks = stats.rankdata(resampled, axis=2)
    correlations = stats.pearsonr(ranks[:, 0], ranks[:, 1], axis=1).statistic
    low, high = np.quantile(correlations, [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2])
    return RankCorrelation(correlation, float(low), float(high))
