"""Label-free score of a labelling: a good one follows the cluster structure of the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from domainpath.utils.arrays import normalize_rows
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import Array

MAX_ROWS = 3000
N_NEIGHBORS = 5


class Neighborhood(NamedTuple):
    """Indices of sampled ``rows``, and for each the indices into ``rows`` of its nearest ``neighbors``."""

    rows: Array
    neighbors: Array


def build_neighborhood(X: Array) -> Neighborhood:
    """Find nearest neighbours by the cosine of the centred rows, in a seeded sample of ``MAX_ROWS``.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)

    Returns
    -------
    Neighborhood
        A single row is its own neighbour.
    """
    rows = sample_indices(len(X), MAX_ROWS, np.random.default_rng(0))
    if len(rows) == 1:
        return Neighborhood(rows, np.zeros((1, 1), np.int64))
    unit_rows = normalize_rows(X[rows].astype(np.float32) - X[rows].mean(axis=0, dtype=np.float32))
    index = NearestNeighbors(n_neighbors=min(N_NEIGHBORS, len(rows) - 1), algorithm="brute").fit(unit_rows)
    return Neighborhood(rows, index.kneighbors(return_distance=False))


def compute_agreement_score(labels: Array, neighbors: Array) -> float:
    """Compute Cohen's kappa between the labels of neighbours, times the entropy of the labels.

    Parameters
    ----------
    labels : array of shape (n_samples,)
    neighbors : array of shape (n_samples, n_neighbors)
        Indices into ``labels``.

    Returns
    -------
    float
        From 0 to the logarithm of the number of classes, so merging classes does not raise it.

    Examples
    --------
    >>> round(compute_agreement_score(np.array([0, 0, 1, 1]), np.array([[1], [0], [3], [2]])), 3)
    0.693
    """
    frequencies = np.unique(labels, return_counts=True)[1] / len(labels)
    if len(frequencies) == 1:
        return 0.0
    observed, expected = np.mean(labels[neighbors] == labels[:, None]), frequencies @ frequencies
    kappa = float((observed - expected) / (1 - expected))
    return max(kappa, 0) * float(-frequencies @ np.log(frequencies))


def compute_label_free_score(labels: Array, neighborhoods: Sequence[Neighborhood]) -> float:
    """Average the agreement score over the neighbourhoods of several features.

    Predictions agree best with the features that they were computed from, so a sweep over features
    scores each variant under all of them.

    Parameters
    ----------
    labels : array of shape (n_samples,)
        The predicted class of each target row.
    neighborhoods : sequence of Neighborhood

    Returns
    -------
    float
    """
    return float(np.mean([compute_agreement_score(labels[rows], indices) for rows, indices in neighborhoods]))
