"""Spread a few labels over the target's neighbour graph, starting from a model's predictions.

Two steps alternate. Kernel ridge regression spreads the residuals of the labelled nodes over the graph,
so that a misclassified cluster flips as a whole (Correct and Smooth, Huang et al. 2021). Class prototypes
are then refitted to the corrected beliefs, which transfers the correction to other clusters.

Beliefs have a column for each class, conditional on a class fitting, and a last for no class fitting.
"""

from typing import TypedDict

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from domainpath.adaptation.label_noise import RIDGE, LabelledNodes
from domainpath.adaptation.prototypes import compute_left_out_cosines
from domainpath.adaptation.stacking import LOGIT_DEVIATION
from domainpath.solvers.diffusion import DiffusionGraph
from domainpath.solvers.graph import Links, average_neighbors
from domainpath.utils.arrays import normalize_rows, softmax
from domainpath.utils.sampling import encode_one_hot
from domainpath.utils.types import Array

N_ROUNDS = 3
# The weight of the rows' cosines beside the graph's kernel.
COSINE_WEIGHT = 2
# The prototypes have half of their weight at this many labels.
HALF_WEIGHT_LABELS = 3
# A new class takes all of a node's belief in no class once its correction reaches the inverse of this.
NEW_CLASS_GAIN = 2
# Below 1, so that the classes of a refused row keep their order.
MAX_NO_CLASS_PROBABILITY = 1 - 1e-4


class Spread(TypedDict):
    """The prototypes, their weight in the mixture, and the nodes' residual logits and corrections."""

    weights: Array
    prototype_weight: Array
    logits: Array
    corrections: Array


def extend_kernel(labelled: LabelledNodes, rows: Array, prior: Array) -> LabelledNodes:
    """Add two linear kernels to the graph's, with which a label also reaches other clusters.

    That of the rows is a linear classifier of the labels alone. That of the prior's probabilities learns
    which classes the prior confuses.

    Parameters
    ----------
    labelled : LabelledNodes
    rows : array of shape (n_nodes, n_features)
        Centred rows.
    prior : array of shape (n_nodes, n_classes + 1)

    Returns
    -------
    LabelledNodes
    """
    classes = _normalize_sums(prior[:, :-1] + 1e-30) - 1 / (prior.shape[1] - 1)
    rows = np.hstack([COSINE_WEIGHT**0.5 * normalize_rows(rows), classes], dtype=np.float32)
    # Scaled to about 1 on the diagonal, as the graph's kernel is.
    return labelled._replace(kernel=(labelled.kernel + rows[labelled.indices] @ rows.T) / (2 + COSINE_WEIGHT))


def _normalize_sums(weights: Array) -> Array:
    return weights / weights.sum(axis=1, keepdims=True)


def _mix_beliefs(prior: Array, logits: Array, prototype_weight: float) -> Array:
    classes = (1 - prototype_weight) * _normalize_sums(prior[:, :-1] + 1e-12)
    return np.hstack([classes + prototype_weight * softmax(logits), prior[:, -1:]])


def _to_probabilities(beliefs: Array) -> Array:
    classes = _normalize_sums(np.maximum(beliefs[:, :-1], 0) + 0.05 / beliefs.shape[1])
    no_class = np.clip(beliefs[:, -1:], 0, MAX_NO_CLASS_PROBABILITY)
    return np.hstack([classes * (1 - no_class), no_class])


def _assign_unknown_mass(beliefs: Array, support: Array) -> Array:
    """Move the belief in no class to the new classes, in proportion to their ``support`` from labels.

    The prior's "no class" means none of the source's classes, which a label with a new class confirms.
    """
    support = support * NEW_CLASS_GAIN / np.maximum(NEW_CLASS_GAIN * support.sum(axis=1, keepdims=True), 1)
    no_class = np.clip(beliefs[:, -1:], 0, 1)
    moved = no_class * support.sum(axis=1, keepdims=True)
    change = (no_class * support - moved * beliefs[:, :-1]) / (1 - no_class + moved + 1e-6)
    return beliefs + np.hstack([change, -moved])


def fit_spread(
    graph: DiffusionGraph,
    prior: Array,
    labelled: LabelledNodes,
    prototype_weight: float,
    is_candidate: Array,
    is_new_class: Array,
) -> tuple[Spread, Array]:
    """Correct the beliefs B by the function f that minimizes, over the labelled nodes i,

    ``sum_i |one_hot(label_i) - B_i - f(i)|^2 / noise_i + |f|^2``

    in the graph kernel's norm. ``noise_i`` is large for an outlier.

    Parameters
    ----------
    graph : DiffusionGraph
    prior : array of shape (n_nodes, n_classes + 1)
    labelled : LabelledNodes
    prototype_weight : float
        The prototypes' weight in a belief, given many labels.
    is_candidate : boolean array of shape (n_classes,)
        The classes that have a prototype.
    is_new_class : boolean array of shape (n_classes,)
        The classes that only the labels name.

    Returns
    -------
    spread : Spread
    probabilities : array of shape (n_nodes, n_classes + 1)
    """
    indices, labels, kernel = labelled
    targets, label_kernel = encode_one_hot(labels, prior.shape[1]), kernel[:, indices]
    noise = RIDGE + (graph.outlier_factors[indices] ** 4 - 1)
    cholesky = cho_factor(label_kernel + np.diag(noise))

    def compute_corrections(beliefs: Array) -> Array:
        residuals = targets - beliefs[indices]
        residuals[:, :-1] *= 1 - targets[:, -1:]  # "no class" does not rank the classes
        corrections = kernel.T @ cho_solve(cholesky, residuals, check_finite=False)
        support = np.maximum(corrections[:, :-1], 0) * is_new_class
        return _assign_unknown_mass(beliefs + corrections, support) - beliefs

    bias = np.log(np.where(is_candidate, 1, np.float32(1e-6)))
    prototype_weight *= len(labels) / (len(labels) + HALF_WEIGHT_LABELS)

    beliefs = _mix_beliefs(prior, np.zeros_like(prior[:, :-1]), 0)
    corrections = compute_corrections(beliefs)
    for _ in range(N_ROUNDS):
        corrected = beliefs + corrections
        memberships = _normalize_sums(np.square(np.maximum(corrected[:, :-1], 1e-6)))
        memberships *= np.clip(1 - corrected[:, -1:], 0, 1)
        memberships[indices] = targets[:, :-1]
        class_sums = memberships.T @ graph.rows
        cosines = compute_left_out_cosines(graph.rows, class_sums, memberships)
        scale = LOGIT_DEVIATION / (np.sqrt(cosines.var(axis=1).mean()) + 1e-6)
        logits = scale * cosines + bias
        beliefs = _mix_beliefs(prior, logits, prototype_weight)
        corrections = compute_corrections(beliefs)
    weights = scale * normalize_rows(class_sums).T
    spread: Spread = {
        "weights": weights,
        "prototype_weight": np.array(prototype_weight),
        "logits": logits - graph.rows @ weights,
        "corrections": corrections,
    }
    return spread, _to_probabilities(beliefs + corrections)


def predict_spread(spread: Spread, rows: Array, links: Links, prior: Array) -> Array:
    """Correct the prior probabilities of new rows.

    Parameters
    ----------
    spread : Spread
    rows : array of shape (n_rows, n_axes)
        Whitened as the graph's nodes are.
    links : Links
        From ``rows`` to the nodes.
    prior : array of shape (n_rows, n_classes + 1)

    Returns
    -------
    array of shape (n_rows, n_classes + 1)
    """
    logits = rows @ spread["weights"] + average_neighbors(links, spread["logits"])
    beliefs = _mix_beliefs(prior, logits, float(spread["prototype_weight"]))
    return _to_probabilities(beliefs + average_neighbors(links, spread["corrections"]))
