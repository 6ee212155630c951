"""ITML's inner loops. ``K`` holds the rows' inner products under the current metric.

Only its upper triangle is kept up to date, so each pair lists its lower row index first.
"""

import numpy as np

from domainpath.utils.jit import jit
from domainpath.utils.types import Array

# Over-relaxation saves a fifth of the rounds. It keeps the metric definite only close to the bound.
RELAXATION, MAX_RELAXED_EXCESS = 1.4, 0.3


@jit(nogil=True, inline="always")
def _compute_excess(distance: float, bound: float, multiplier: float, slack: float) -> float:
    """Return the relative excess of a distance over its relaxed bound, positive for a similar pair."""
    return distance * (1 / abs(bound) - multiplier / slack) - 1


@jit(nogil=True)
def compute_errors(
    K: Array, pairs: Array, bounds: Array, multipliers: Array, slack: float, errors: Array
) -> None:
    """Compute each pair's deviation from the optimality conditions of ``itml``'s problem.

    Parameters
    ----------
    K : array of shape (n_rows, n_rows)
    pairs : array of shape (n_pairs, 2)
    bounds : array of shape (n_pairs,)
        On the squared distance: positive for a similar pair, and negated for a dissimilar one.
    multipliers : array of shape (n_pairs,)
        The dual variables: 0, or of the sign of ``bounds``.
    slack : float
    errors : array of shape (n_pairs,)
        The output: the relative violation or, if the multiplier is nonzero, the relative margin too.
    """
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        excess = _compute_excess(K[i, i] + K[j, j] - 2 * K[i, j], bounds[pair], multipliers[pair], slack)
        errors[pair] = abs(excess) if multipliers[pair] != 0 or excess * bounds[pair] > 0 else 0.0


@jit(nogil=True, fastmath=True)
def project_pairs(
    K: Array,
    pairs: Array,
    bounds: Array,
    multipliers: Array,
    slack: float,
    queue: Array,
    min_error: float,
    U: Array,
    weights: Array,
) -> tuple[int, int]:
    """Apply the Bregman projection of each queued pair, until ``U`` is full.

    Parameters
    ----------
    K, pairs, bounds, multipliers, slack
        As in ``compute_errors``. ``multipliers`` is updated in place, and ``K`` is not modified.
    queue : array of int
        Indices into ``pairs``.
    min_error : float
        A pair whose error has fallen to this is skipped.
    U : array of shape (batch_size, n_rows)
    weights : array of shape (batch_size,)
        Outputs. Each projection fills a row u and its weight; the caller applies ``K += weight u u'``.

    Returns
    -------
    n_visited, n_updates : int
        The number of entries of ``queue`` consumed, and of rows of ``U`` filled.
    """
    n_updates, coefficients = 0, np.empty(len(U))
    for position in range(len(queue)):
        pair = queue[position]
        i, j = pairs[pair, 0], pairs[pair, 1]
        distance = K[i, i] + K[j, j] - 2 * K[i, j]
        for row in range(n_updates):
            difference = U[row, i] - U[row, j]
            coefficients[row] = weights[row] * difference
            distance += coefficients[row] * difference
        excess = _compute_excess(distance, bounds[pair], multipliers[pair], slack)
        step = excess / distance * slack / (slack + 1)
        if abs(excess) < MAX_RELAXED_EXCESS:
            step *= RELAXATION
        if (multipliers[pair] + step) * bounds[pair] < 0:  # a multiplier stops at zero
            step = -multipliers[pair]
        if abs(excess) <= min_error or step == 0:
            continue
        multipliers[pair] += step
        weights[n_updates] = -step / (1 + step * distance)
        u = U[n_updates]
        for k in range(len(u)):
            u[k] = K[min(i, k), max(i, k)] - K[min(j, k), max(j, k)]
        for row in range(n_updates):
            coefficient, earlier = coefficients[row], U[row]
            for k in range(len(u)):
                u[k] += coefficient * earlier[k]
        n_updates += 1
        if n_updates == len(U):
            return position + 1, n_updates
    return len(queue), n_updates
