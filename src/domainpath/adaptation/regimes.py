"""Decide how far to trust the prior and the target labels, by testing them against each other.

``label_noise`` describes the prior's columns, and docs/suggestions.md gives the reason for each test.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import binom, rankdata

from domainpath.adaptation.label_noise import (
    LabelledNodes,
    condition_on_known_classes,
    find_corroborated_labels,
    find_plausible_labels,
    find_uncontradicted_labels,
    predict_left_out,
)
from domainpath.adaptation.stacking import MIN_Z_SCORE
from domainpath.adaptation.task import sum_by_class
from domainpath.solvers.graph import find_neighbors
from domainpath.utils.arrays import compute_squared_norms
from domainpath.utils.types import Array

# This many labels that agree with the prior show that the labels are neither random nor only corrections.
MIN_AGREEING_LABELS = 4
# With this many, the labels are a better guide than the prior, and each one moves few rows.
DENSE_FRACTION, DENSE_LABELS_PER_CLASS = 1 / 8, 3
# Labels are taken for not random if random ones are as coherent with less than this probability.
SIGNIFICANCE_LEVEL = 0.001
# Up to this many disagreeing labels never refute the prior: they may be a person's systematic errors.
MAX_WRONG_LABELS = 10
# The labels' mean rank under the prior is 0.5 by chance, and about 0.8 even if each corrects an error.
MIN_PRIOR_RANK = 0.65
# The z-score at which the labels rank above chance, or agree with the prior less than it expects.
MIN_LABEL_Z_SCORE = 2.5
# A prior is kept if this quantile of its confidence, or its agreement with the labels, reaches a minimum.
CONFIDENCE_QUANTILE, MIN_CONFIDENCE, MIN_AGREEMENT = 0.98, 0.6, 0.8


class Regime(NamedTuple):
    """How the labels are used.

    Attributes
    ----------
    find_labels : callable
        Selects the labels that influence other rows.
    is_global : bool
        Whether they reach other clusters than their own.
    smoothing : float
        The weight of the uniform distribution in the prior.
    prototype_weight : float
        Below half where the prototypes alone must not overturn a confident prior.
    """

    find_labels: Callable[[LabelledNodes, Array], Array]
    is_global: bool
    smoothing: float
    prototype_weight: float


# For labels that are few or random.
LOCAL = Regime(find_corroborated_labels, is_global=False, smoothing=0, prototype_weight=0.4)
# For labels that only correct errors, from which a global kernel would learn that the prior is always wrong.
CORRECTIVE = LOCAL._replace(find_labels=find_plausible_labels)
# For labels that confirm the prior.
TRUSTED = CORRECTIVE._replace(is_global=True)
# For labels that refute it or are dense, and for a prior that has learnt nothing.
DISCOUNTED = Regime(find_uncontradicted_labels, is_global=True, smoothing=0.8, prototype_weight=0.6)
DISCARDED = DISCOUNTED._replace(smoothing=1)


def _compute_rank_z_score(mean_rank: float, n_ranks: int) -> float:
    """Compare the mean of ranks from 0 to 1 with that of uniform ranks, whose variance is 1/12."""
    return float((mean_rank - 0.5) * np.sqrt(12 * n_ranks))


def are_rows_uncertain(prior: Array, indices: Array) -> bool:
    """Test whether some nodes are among the prior's less confident, as its errors are.

    Parameters
    ----------
    prior : array of shape (n_nodes, n_classes + 1)
    indices : array of int

    Returns
    -------
    bool
        Whether their ranks by confidence are significantly below uniform ranks.
    """
    ranks = rankdata(condition_on_known_classes(prior)[0].max(axis=1)) / (len(prior) + 1)
    return _compute_rank_z_score(ranks[indices].mean(), len(indices)) < -MIN_Z_SCORE


def is_source_uninformative(rows: Array, labels: Array) -> bool:
    """Test whether source rows of one class are no more similar than under shuffled labels.

    The nearest neighbours' labels (Schilling 1986) detect classes of any shape, and the products of rows
    (Chen and Qin 2010) small differences between the class means in many dimensions.

    Parameters
    ----------
    rows : array of shape (n_rows, n_features)
        Unit rows.
    labels : array of shape (n_rows,)

    Returns
    -------
    bool
        False also if the classes have too few rows to detect a quarter of the possible agreement.
    """
    n_peers = np.bincount(labels)[labels] - 1
    chance = n_peers.mean() / max(len(labels) - 1, 1)
    # Both statistics are sums over pairs of rows, in which a pair can count twice.
    margin = MIN_Z_SCORE * np.sqrt(2 * chance * (1 - chance))
    neighbors = find_neighbors(rows, rows, int(min(np.median(n_peers), 10)), skip_self=True).indices
    if not 0 < margin / np.sqrt(neighbors.size) < (1 - chance) / 4:
        return False
    n_agreeing = (labels[neighbors] == labels[:, None]).sum()
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    norms = compute_squared_norms(centred)
    product_sum = (
        np.square(sum_by_class(centred, labels, labels.max() + 1)).sum() - (1 - chance) * norms.sum()
    )
    return bool(
        n_agreeing - chance * neighbors.size < margin * np.sqrt(neighbors.size)
        and product_sum <= margin * np.sqrt(abs(np.square(centred.T @ centred).sum() - norms @ norms))
    )


def _compute_diversity_probability(labels: Array, n_classes: int) -> float:
    """Return the probability that random labels name as many classes, as one label a class does."""
    repeat_rates, distribution = np.arange(n_classes + 1) / n_classes, np.eye(1, n_classes + 1)[0]
    for _ in labels:
        distribution = distribution * repeat_rates + np.roll(distribution * (1 - repeat_rates), 1)
    return float(distribution[len(np.unique(labels)) :].sum())


def _compute_prior_rank(conditional: Array, is_known: Array, indices: Array, labels: Array) -> float:
    """Return the labels' mean rank under the prior, from 0 to 1, which does not depend on its calibration.

    The rank among the nodes is uninformative if one class dominates the target, and that among the classes
    if the labels correct errors among few classes. The larger one counts.
    """
    probabilities = conditional[indices, labels][:, None]
    references = (conditional[:, labels].T, conditional[indices][:, is_known])
    return max(float(1 + np.sign(probabilities - others).mean()) / 2 for others in references)


def _are_labels_incoherent(labelled: LabelledNodes) -> bool:
    """Test whether equally labelled nodes are less than a standard error more similar than others."""
    first, second = np.triu_indices(len(labelled.labels), 1)
    similarities = labelled.kernel[first, labelled.indices[second]]
    excess = (similarities - similarities.mean())[labelled.labels[first] == labelled.labels[second]]
    return bool(excess.sum() < similarities.std() * np.sqrt(len(excess)))


def is_prior_dispensable(prior: Array, labelled: LabelledNodes) -> bool:
    """Test whether the labels name most classes, and contradict a prior that is confident of almost no node.

    That is the case if the source is unrelated to the target. Labels that look random show nothing.

    Parameters
    ----------
    prior : array of shape (n_nodes, n_classes + 1)
    labelled : LabelledNodes
        With the global kernel.

    Returns
    -------
    bool
    """
    (indices, labels, _), is_known = labelled, condition_on_known_classes(prior)[1]
    is_labelled = np.isin(np.flatnonzero(is_known), labels)
    confidence = np.quantile(prior[:, :-1].max(axis=1), CONFIDENCE_QUANTILE)
    agreement = np.mean(prior[indices].argmax(axis=1) == labels)
    if is_labelled.mean() <= 0.5 or confidence >= MIN_CONFIDENCE or agreement >= MIN_AGREEMENT:
        return False
    return not _are_labels_incoherent(labelled)


def is_prior_refuted(prior: Array, labelled: LabelledNodes) -> bool:
    """Test whether labels that are not random contradict the prior more than a few wrong labels would.

    Parameters
    ----------
    prior : array of shape (n_nodes, n_classes + 1)
    labelled : LabelledNodes
        A sample of the nodes, with the global kernel, and with the prior's classes only.

    Returns
    -------
    bool
    """
    (indices, labels, _), (conditional, is_known) = labelled, condition_on_known_classes(prior)
    by_prior, n_classes = conditional[indices].argmax(axis=1) == labels, int(is_known.sum())
    confidence = conditional[indices].max(axis=1)
    shortfall = (confidence.sum() - by_prior.sum()) / np.sqrt(confidence @ (1 - confidence) + 1)
    if np.count_nonzero(~by_prior) <= MAX_WRONG_LABELS or shortfall <= MIN_LABEL_Z_SCORE:
        return False
    rank = _compute_prior_rank(conditional, is_known, indices, labels)
    if by_prior.mean() <= 1 / n_classes and rank > MIN_PRIOR_RANK:
        return False  # the labels only correct errors
    # With one label a class, the others cannot predict it.
    if by_prior.mean() < 0.5 and _compute_diversity_probability(labels, n_classes) < SIGNIFICANCE_LEVEL:
        return True
    scores = predict_left_out(labelled, np.full((len(labels), len(is_known)), 1 / n_classes))
    by_others = scores.argmax(axis=1) == labels
    chance_probability = binom.sf(by_others.sum() - 1, len(labels), 1 / n_classes)
    lead = (by_others.sum() - by_prior.sum()) / np.sqrt((by_others != by_prior).sum() + 1)
    return bool(chance_probability < SIGNIFICANCE_LEVEL and lead > 1)


def select_regime(prior: Array, labelled: LabelledNodes, is_uninformative: bool, is_sample: bool) -> Regime:
    """Select the regime.

    Parameters
    ----------
    prior : array of shape (n_nodes, n_classes + 1)
    labelled : LabelledNodes
        With the global kernel.
    is_uninformative : bool
        From ``is_source_uninformative``.
    is_sample : bool
        Whether the labelled nodes could be a random sample. Otherwise they cannot count against the prior.

    Returns
    -------
    Regime
    """
    n_columns = prior.shape[1]
    has_two_classes = len(np.unique(labelled.labels[labelled.labels < n_columns - 1])) > 1
    if has_two_classes and (is_uninformative or is_prior_dispensable(prior, labelled)):
        return DISCARDED
    conditional, is_known = condition_on_known_classes(prior)
    labelled = labelled.select(is_known[labelled.labels])
    indices, labels, _ = labelled
    n_agreeing = np.count_nonzero(conditional[indices].argmax(axis=1) == labels)
    # Wrong labels seldom agree with the prior, so they do not count towards either threshold.
    n_sufficient = max(
        DENSE_FRACTION * len(prior), DENSE_LABELS_PER_CLASS * is_known.sum(), 2 * MAX_WRONG_LABELS
    )
    if is_sample and (n_agreeing >= n_sufficient or is_prior_refuted(prior, labelled)):
        return DISCOUNTED
    if n_agreeing >= max(MIN_AGREEING_LABELS, len(labels) / is_known.sum()):
        return TRUSTED
    if not len(labels):
        return LOCAL
    z_score = _compute_rank_z_score(_compute_prior_rank(conditional, is_known, indices, labels), len(labels))
    return CORRECTIVE if z_score > MIN_LABEL_Z_SCORE else LOCAL
