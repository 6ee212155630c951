"""Cluster the rows that fit no known class, so that a person can see and name a new class at once.

Average linkage on the diffusion over the rows' neighbour graph finds pure clusters, but often several for
one class. Clusters whose centroids are close are then merged.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from domainpath.solvers.diffusion import fit_diffusion_graph
from domainpath.solvers.neighbors import compute_squared_distances
from domainpath.solvers.whitening import choose_power, compute_directions
from domainpath.utils.arrays import compute_squared_norms, iter_blocks, normalize_rows
from domainpath.utils.dense_rows import to_dense_rows
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import Array

# Of more rows than this, a sample is clustered, and the others join their nearest row in it.
MAX_ROWS = 2000
MAX_NEIGHBORS = 20
MIN_AFFINITY = 0.2
# Two clusters merge if their centroids have this cosine, or are nearer than this fraction of their variance.
MERGE_COSINE, MERGE_VARIANCE_FRACTION = 0.6, 0.25
NO_GROUP = -1


class Groups(NamedTuple):
    """Each row's ``group``, from 0 for the largest, or -1 for an outlier.

    ``order`` lists the row indices group by group, the most typical of each first and the outliers last.
    """

    group: Array
    order: Array


def _cluster_by_average_linkage(distances: Array, max_distance: float) -> Array:
    if len(distances) < 2:
        return np.zeros(len(distances), np.int64)
    condensed = np.maximum(distances[np.triu_indices(len(distances), 1)], 0)
    return fcluster(linkage(condensed, "average"), max_distance, "distance") - 1


def _compute_centroids(rows: Array, clusters: Array) -> Array:
    return np.stack([rows[clusters == k].mean(axis=0) for k in range(clusters.max() + 1)])


def _cluster_rows(rows: Array) -> Array:
    # With few rows, few neighbours let a class of three rows form its own component.
    n_neighbors = min(MAX_NEIGHBORS, round(0.7 * np.sqrt(len(rows))))
    profiles = fit_diffusion_graph(normalize_rows(rows - rows.mean(axis=0)), n_neighbors).profiles
    clusters = _cluster_by_average_linkage(1 - profiles @ profiles.T, 1 - MIN_AFFINITY)
    centroids, sizes = _compute_centroids(rows, clusters), np.bincount(clusters)
    variances = np.bincount(clusters, compute_squared_norms(rows - centroids[clusters])) / np.maximum(
        sizes - 1, 1
    )
    # The centroids of small clusters differ by sampling error alone.
    sampling_errors = variances / sizes
    distances = compute_squared_distances(centroids, centroids) - sampling_errors - sampling_errors[:, None]
    by_variance = distances / (MERGE_VARIANCE_FRACTION * (variances + variances[:, None]) / 2 + 1e-9)
    by_angle = (1 - normalize_rows(centroids) @ normalize_rows(centroids).T) / (1 - MERGE_COSINE)
    return _cluster_by_average_linkage(np.minimum(by_variance, by_angle), 1)[clusters]


def group_rows(X: Array, target: Array | None = None, seed: int = 0) -> Groups:
    """Cluster rows into candidate classes.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        Raw feature rows, or sets of descriptors.
    target : array of shape (n_target_rows, n_features), optional
        The whole target. Angles are measured from its mean, or by default from that of ``X``.
    seed : int

    Returns
    -------
    Groups
    """
    if len(X) < 2:
        return Groups(np.full(len(X), NO_GROUP), np.arange(len(X)))
    rng, X = np.random.default_rng(seed), to_dense_rows(X)
    context = X if target is None else target
    context = to_dense_rows(context[sample_indices(len(context), MAX_ROWS, rng)])
    power = choose_power(context)
    rows = compute_directions(X, power) - compute_directions(context, power).mean(axis=0)
    sample = rows[sample_indices(len(rows), MAX_ROWS, rng)]
    sample_clusters = _cluster_rows(sample)
    nearest = [compute_squared_distances(rows[block], sample).argmin(axis=1) for block in iter_blocks(len(X))]
    clusters = sample_clusters[np.concatenate(nearest)]
    distances = compute_squared_norms(rows - _compute_centroids(sample, sample_clusters)[clusters])
    # Every row has nearest neighbours, however far. One that its centroid does not explain is an outlier.
    mean_distances = np.bincount(clusters, distances)[clusters] / np.bincount(clusters)[clusters]
    is_member = distances <= np.maximum(compute_squared_norms(rows), 2 * mean_distances)
    sizes = np.bincount(clusters, is_member)
    is_member &= sizes[clusters] > 1
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))[clusters]
    return Groups(np.where(is_member, ranks, NO_GROUP), np.lexsort((distances, ranks, ~is_member)))
