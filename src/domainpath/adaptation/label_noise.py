"""Select the target labels that may influence other rows, by one rule for each regime (docs/suggestions.md).

The prior has a column for each class, and a last one for no class. A label is a column index. A class whose
column is zero is new: only the labels name it.

Two rules predict each label from the others by kernel ridge regression, which has a closed form (Rasmussen
and Williams 2006, section 5.4.2), and reject outliers as in edited nearest neighbours (Wilson 1972).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import inv
from scipy.stats import binom

from domainpath.utils.sampling import encode_one_hot
from domainpath.utils.types import Array

# The variance of a label's noise, relative to a kernel of about 1 on its diagonal.
RIDGE = 0.15
# A correction is systematic if this many labels make it, with this mean kernel value between them, and random
# errors agree as often with less than this probability.
MIN_REPEATS, MIN_SIMILARITY, MAX_COINCIDENCE_PROBABILITY = 3, 0.15, 0.03
# The leave-one-out score that a label needs, from 0 for chance to 1 for certainty. It rises to 1 with this
# power of the prior's margin against the label, so that only a systematic correction overrules certainty.
MIN_SCORE, MARGIN_POWER = 0.05, 16
# Without a prior, a label is rejected only if another class leads by this difference of scores.
MAX_SCORE_DEFICIT = 0.7


class LabelledNodes(NamedTuple):
    """Node ``indices``, their ``labels`` (columns of the prior), and their ``kernel`` with all nodes."""

    indices: Array
    labels: Array
    kernel: Array

    def select(self, subset: Array) -> LabelledNodes:
        """Select some of the labelled nodes.

        Parameters
        ----------
        subset : array
            Indices into ``labels``, or a mask.

        Returns
        -------
        LabelledNodes
        """
        return LabelledNodes(*(values[subset] for values in self))


def condition_on_known_classes(prior: Array) -> tuple[Array, Array]:
    """Condition the prior on one of its classes fitting.

    Parameters
    ----------
    prior : array of shape (n_nodes, n_classes + 1)

    Returns
    -------
    conditional : array of shape (n_nodes, n_classes + 1)
    is_known : bool array of shape (n_classes + 1,)
        The columns of the prior's own classes.
    """
    is_known = np.append(prior[:, :-1].any(axis=0), False)
    return prior * is_known / (prior[:, :-1].sum(axis=1, keepdims=True) + 1e-30), is_known


def _compute_precision(labelled: LabelledNodes) -> Array:
    covariance = labelled.kernel[:, labelled.indices] + RIDGE * np.eye(len(labelled.indices))
    return inv(covariance, overwrite_a=True, check_finite=False, assume_a="pos")


def predict_left_out(labelled: LabelledNodes, means: Array) -> Array:
    """Predict each label from the others, by regressing their residuals from ``means``.

    Parameters
    ----------
    labelled : LabelledNodes
    means : array of shape (n_labelled, n_classes + 1)

    Returns
    -------
    array of shape (n_labelled, n_classes + 1)
        Scores near 1 for the predicted column.
    """
    targets, precision = encode_one_hot(labelled.labels, means.shape[1]), _compute_precision(labelled)
    return targets - precision @ (targets - means) / precision.diagonal()[:, None]


def reject_labels(labelled: LabelledNodes, means: Array, compute_slack: Callable[[Array], Array]) -> Array:
    """Reject the label of least slack, and predict the others again, until no slack is negative.

    A grossly wrong label goes before it can displace another, and then the result is as if it were not given.

    Parameters
    ----------
    labelled, means
        As in ``predict_left_out``.
    compute_slack : callable
        Maps the leave-one-out scores to each label's slack.

    Returns
    -------
    bool array of shape (n_labelled,)
        True for the labels that remain.
    """
    targets, precision = encode_one_hot(labelled.labels, means.shape[1]), _compute_precision(labelled)
    coefficients, diagonal = precision @ (targets - means), precision.diagonal().copy()
    # The precision of the remaining labels is the initial one minus the outer products of these rows.
    downdates, is_accepted = np.empty_like(precision), np.ones(len(targets), bool)
    for n_rejected in range(len(targets)):
        scores = targets - coefficients / np.where(is_accepted, diagonal, 1)[:, None]
        slack = compute_slack(scores) * is_accepted
        if slack[worst := slack.argmin()] >= 0:
            break
        column = precision[worst] - downdates[:n_rejected, worst] @ downdates[:n_rejected]
        coefficients -= np.outer(column / column[worst], coefficients[worst])
        downdates[n_rejected] = column / np.sqrt(column[worst])
        diagonal -= np.square(downdates[n_rejected])
        is_accepted[worst] = False
    return is_accepted


def _decide_columns(prior: Array) -> Array:
    """Return each node's likeliest class, or the last column if it is refused."""
    return np.where(prior[:, -1] > 0.5, prior.shape[1] - 1, prior[:, :-1].argmax(axis=1))


def _find_systematic_corrections(labelled: LabelledNodes, prior: Array) -> Array:
    """Find the similar labels that correct one guess to one class, more often than random errors would."""
    (indices, labels, kernel), n_classes = labelled, prior.shape[1] - 1
    guesses = _decide_columns(prior)
    is_correction = guesses[indices] != labels
    is_repeat = (labels[:, None] == labels) & (guesses[indices, None] == guesses[indices])
    np.fill_diagonal(is_repeat, False)
    n_others, n_corrections = is_repeat.sum(axis=1), is_correction.sum()
    # The probability that a random error makes a given correction. The cap lets three labels suffice.
    rates = np.minimum(np.bincount(guesses)[guesses[indices]] / len(guesses) / max(n_classes - 1, 1), 1 / 6)
    probabilities = binom.sf(n_others - 1, n_corrections - 1, rates) * n_corrections / (n_others + 1)
    return (
        is_correction
        & (n_others + 1 >= MIN_REPEATS)
        & (np.vecdot(kernel[:, indices], is_repeat) > MIN_SIMILARITY * n_others)
        & (probabilities < MAX_COINCIDENCE_PROBABILITY)
    )


def find_corroborated_labels(labelled: LabelledNodes, prior: Array) -> Array:
    """Find the systematic corrections, and the labels that confirm a refusal by a new class or by no class.

    Parameters
    ----------
    labelled : LabelledNodes
    prior : array of shape (n_nodes, n_classes + 1)

    Returns
    -------
    bool array of shape (n_labelled,)
    """
    is_known = condition_on_known_classes(prior)[1]
    is_refused = _decide_columns(prior[labelled.indices]) == len(is_known) - 1
    return _find_systematic_corrections(labelled, prior) | (is_refused & ~is_known[labelled.labels])


def find_plausible_labels(labelled: LabelledNodes, prior: Array) -> Array:
    """Find the systematic corrections, and the labels that the prior and the others put above chance.

    Parameters
    ----------
    labelled : LabelledNodes
    prior : array of shape (n_nodes, n_classes + 1)

    Returns
    -------
    bool array of shape (n_labelled,)
    """
    indices, labels, _ = labelled
    conditional, is_known = condition_on_known_classes(prior)
    own, chance = (np.arange(len(labels)), labels), 1 / max(is_known.sum(), 2)
    margins = (conditional[indices].max(axis=1) - conditional[indices, labels]) * is_known[labels]
    min_score = min(MIN_SCORE, chance)  # among many classes, twice the chance probability suffices
    min_scores = chance + (1 - chance) * np.maximum(min_score, margins**MARGIN_POWER)
    min_scores[_find_systematic_corrections(labelled, prior)] = -1
    # A refusal supports a new class as it does "no class", and is no evidence against a known class.
    means = np.where(is_known, conditional[indices], prior[indices, -1:])
    return reject_labels(labelled, means, lambda scores: scores[own] - min_scores)


def find_uncontradicted_labels(labelled: LabelledNodes, prior: Array) -> Array:
    """Find the labels for which the others, without the prior, do not clearly predict another class.

    Parameters
    ----------
    labelled : LabelledNodes
    prior : array of shape (n_nodes, n_classes + 1)

    Returns
    -------
    bool array of shape (n_labelled,)
    """
    n_labels, n_columns = len(labelled.labels), prior.shape[1]
    own, means = (np.arange(n_labels), labelled.labels), np.full((n_labels, n_columns), 1 / n_columns)
    return reject_labels(
        labelled, means, lambda scores: scores[own] - scores[:, :-1].max(axis=1) + MAX_SCORE_DEFICIT
    )
