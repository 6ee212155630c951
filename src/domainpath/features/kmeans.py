"""k-means by Hartigan's method, with each row's moves restricted to a few candidate centres.

The cost of a move includes the shift of both centres, so the method escapes many local minima of Lloyd's
algorithm and needs fewer sweeps. Distances to all centres are computed only to update the candidates.
"""

import numpy as np

from domainpath.utils.jit import jit
from domainpath.utils.types import Array

SEED_ROWS_PER_CLUSTER = 10  # the size of the sample for initialization
SEED_TRIALS = 8
CANDIDATE_COUNT = 6
SWEEPS_PER_ROUND = 12  # between updates of the candidates
# Stop when a round reduces the distortion by less than this fraction. Every earlier round reduces it by
# more, so no iteration limit is needed.
TOLERANCE = 5e-4
BLOCK_SIZE = 256


def fit_kmeans(X: Array, n_clusters: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Minimize the distortion, sum_i ||x_i - c(i)||^2, over the centres c and the assignment of rows.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
    n_clusters : int
        Fewer clusters are returned if ``X`` has fewer distinct rows.
    rng : numpy.random.Generator

    Returns
    -------
    centres : ndarray of shape (n_clusters, n_features)
    sizes : ndarray of shape (n_clusters,)
        The number of rows in each cluster, which is at least 1.
    """
    X = np.array(X, np.float32, order="C")
    origin = X.mean(axis=0)
    X -= origin  # keeps float32 distances accurate
    centres = _initialize_centres(
        X[rng.permutation(len(X))[: SEED_ROWS_PER_CLUSTER * n_clusters]], n_clusters, rng
    )
    if len(centres) < n_clusters:  # the sample may have missed rare rows
        centres = _initialize_centres(np.unique(X, axis=0), n_clusters, rng)
    candidates = _find_candidates(X, centres)
    labels = candidates[:, 0].copy()
    sizes = np.bincount(labels, minlength=len(centres))
    sums = np.column_stack([np.bincount(labels, column, len(centres)) for column in X.T])
    centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    distortion = float(np.square(X - centres[labels]).sum(dtype=np.float64))
    rounding_error = 1e-6 * distortion
    while True:
        gain = sum(_move_rows(X, centres, sizes, labels, candidates) for _ in range(SWEEPS_PER_ROUND))
        distortion -= gain
        if gain <= max(TOLERANCE * distortion, rounding_error):
            return centres[sizes > 0] + origin, sizes[sizes > 0]
        candidates = _find_candidates(X, centres)


def _initialize_centres(X: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Greedy k-means++: sample a few rows by squared distance, and keep the one of least distortion."""
    norms, ones = np.einsum("ij,ij->i", X, X), np.ones(len(X), np.float32)
    # A row of `left` times a column of `right` is a squared distance.
    left, right = np.column_stack([-2 * X, norms, ones]), np.vstack([X.T, ones, norms])
    rounding_error = 1e-5 * norms
    nearest, cumulative_weights = np.full(len(X), np.inf, np.float32), np.arange(1.0, len(X) + 1)
    chosen: list[int] = []
    while len(chosen) < n_clusters and cumulative_weights[-1] > 0:
        trials = np.searchsorted(
            cumulative_weights, rng.random(SEED_TRIALS) * cumulative_weights[-1], side="right"
        )
        trial_distances = np.minimum(left[trials] @ right, nearest)
        best = trial_distances.sum(axis=1).argmin()
        chosen.append(trials[best])
        nearest = trial_distances[best] * (trial_distances[best] > rounding_error)
        cumulative_weights = nearest.cumsum(dtype=np.float64)
    return X[chosen]


def _find_candidates(X: Array, centres: Array) -> Array:
    """Return the indices of each row's nearest centres, in order of distance."""
    columns, half_norms = np.ascontiguousarray(centres.T), np.einsum("ij,ij->i", centres, centres) / 2
    candidates = np.zeros((len(X), min(CANDIDATE_COUNT, len(centres))), np.int64)
    for start in range(0, len(X), BLOCK_SIZE):
        _select_nearest(
            X[start : start + BLOCK_SIZE] @ columns, half_norms, candidates[start : start + BLOCK_SIZE]
        )
    return candidates


@jit(nogil=True)
def _select_nearest(products: Array, half_norms: Array, candidates: Array) -> None:
    distances = np.empty(candidates.shape[1], np.float32)
    for row in range(len(products)):
        distances.fill(np.inf)
        max_distance = distances[-1]
        for centre in range(len(half_norms)):
            distance = half_norms[centre] - products[row, centre]
            if distance < max_distance:
                position = len(distances) - 1
                while position > 0 and distances[position - 1] > distance:
                    distances[position], candidates[row, position] = (
                        distances[position - 1],
                        candidates[row, position - 1],
                    )
                    position -= 1
                distances[position], candidates[row, position] = distance, centre
                max_distance = distances[-1]


@jit(nogil=True, fastmath=True, inline="always")
def _compute_squared_distance(X: Array, row: int, centres: Array, centre: int) -> float:
    total = np.float32(0)
    for i in range(X.shape[1]):
        difference = X[row, i] - centres[centre, i]
        total += difference * difference
    return total  # type: ignore[return-value]


@jit(nogil=True, fastmath=True)
def _move_rows(X: Array, centres: Array, sizes: Array, labels: Array, candidates: Array) -> float:
    """Move each row to its candidate cluster of least cost, and return the decrease in distortion."""
    gain = 0.0
    for row in range(len(X)):
        current = best = labels[row]
        if sizes[current] == 1:
            continue
        removal_gain = min_cost = (
            _compute_squared_distance(X, row, centres, current) * sizes[current] / (sizes[current] - 1)
        )
        for index in range(candidates.shape[1]):
            other = candidates[row, index]
            if other != current:
                cost = _compute_squared_distance(X, row, centres, other) * sizes[other] / (sizes[other] + 1)
                if cost < min_cost:
                    best, min_cost = other, cost
        if best != current:
            gain += removal_gain - min_cost
            labels[row] = best
            sizes[current] -= 1
            sizes[best] += 1
            for centre, step in ((current, -1 / sizes[current]), (best, 1 / sizes[best])):
                for i in range(X.shape[1]):
                    centres[centre, i] += np.float32(step) * (X[row, i] - centres[centre, i])
    return gain
