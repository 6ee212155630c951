"""Information-theoretic metric learning with slack (Davis et al. 2007).

With v the difference of a pair's rows, b its bound and D(r) = r - log r - 1, the problem is

    minimise  tr W - log det W - dim + slack * sum D(x / b)
    where     v'Wv <= x for similar pairs, and v'Wv >= x for dissimilar ones.

Bregman projections solve it one pair at a time. They act on the rows' kernel matrix, so the number of
features does not matter; a round visits only the pairs with the largest errors; and the rank-one updates
are batched and applied to one triangle. If the constraints are far from feasible, projections converge
slowly, and ``newton`` solves the problem instead.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dsyrk

from domainpath.errors import InputError
from domainpath.solvers.metric import newton
from domainpath.solvers.metric.pairs import compute_pair_distances, compute_pair_scatter
from domainpath.utils.types import Array

UPDATE_BATCH_SIZE = 32
# A round queues pairs whose error is above this fraction of the largest. The queue is short and
# shuffled, because a long run of dissimilar pairs inflates the metric until precision is lost.
QUEUE_ERROR_FRACTION = 0.4
MAX_QUEUE_LENGTH = 512
# Newton's method takes over after this many rounds for each row of W, or once there are more active
# pairs than this fraction of its entries.
ROUNDS_PER_AXIS = 20
MAX_ACTIVE_FRACTION = 0.25
# Rows closer than this fraction of the dissimilar bound are duplicates, which no metric separates.
MIN_RELATIVE_DISTANCE = 1e-6


class ItmlSolution(NamedTuple):
    """W = axes diag(gains) axes'. ``violations`` has the largest error before each round, and at the end."""

    axes: Array
    gains: Array
    violations: Array
    converged: bool


def _decompose_metric(Z: Array, pairs: Array, multipliers: Array) -> tuple[Array, Array]:
    """Return the eigenvectors and eigenvalues of ``W = (I + sum multiplier v v')^-1``."""
    eigenvalues, axes = np.linalg.eigh(np.eye(Z.shape[1]) + compute_pair_scatter(Z, pairs, multipliers))
    if not eigenvalues[0] > 0:
        raise InputError(
            "ITML ran out of precision: the constraints are too far from feasible. Lower slack or far."
        )
    return axes, 1 / eigenvalues


def _project_queue(
    K: Array, pairs: Array, bounds: Array, multipliers: Array, slack: float, queue: Array, min_error: float
) -> None:
    from domainpath.solvers.metric.projections import project_pairs  # imports numba

    U, weights = np.empty((UPDATE_BATCH_SIZE, len(K))), np.empty(UPDATE_BATCH_SIZE)
    while len(queue):
        n_visited, n_updates = project_pairs(
            K, pairs, bounds, multipliers, slack, queue, min_error, U, weights
        )
        for sign in np.unique(np.sign(weights[:n_updates])):
            rows = np.flatnonzero(np.sign(weights[:n_updates]) == sign)
            roots = U[rows] * np.sqrt(np.abs(weights[rows, None]))
            dsyrk(sign, roots.T, 1.0, K.T, lower=True, overwrite_c=True)  # K.T is in BLAS's order
        queue = queue[n_visited:]


def solve_itml(
    Z: Array,
    pairs: Array,
    similar: Array,
    near: float,
    far: float,
    slack: float,
    tolerance: float,
    max_iter: int,
    rng: np.random.Generator,
) -> ItmlSolution:
    """Minimize ``tr W - log det W + slack * sum D(x / b)`` over W; the module states the constraints.

    Parameters
    ----------
    Z : float64 array of shape (n_rows, rank)
    pairs : array of shape (n_pairs, 2)
        Row indices.
    similar : boolean array of shape (n_pairs,)
    near, far : float
        The bounds b on the squared distances of similar and dissimilar pairs.
    slack : float
    tolerance : float
        On the largest relative error of a pair.
    max_iter : int
    rng : Generator

    Returns
    -------
    ItmlSolution
    """
    from domainpath.solvers.metric.projections import compute_errors  # imports numba

    K = Z @ Z.T
    is_distinct = compute_pair_distances(K, pairs) > MIN_RELATIVE_DISTANCE * far
    pairs, bounds, slack = (
        np.sort(pairs[is_distinct]),
        np.where(similar[is_distinct], near, -far),
        float(slack),
    )
    multipliers, errors = np.zeros(len(pairs)), np.zeros(len(pairs))
    violations: list[float] = []
    rank = Z.shape[1]
    while (
        len(violations) < ROUNDS_PER_AXIS * rank
        and np.count_nonzero(multipliers) <= MAX_ACTIVE_FRACTION * rank**2
    ):
        compute_errors(K, pairs, bounds, multipliers, slack, errors)
        is_last = len(violations) == max_iter
        if is_last or errors.max(initial=0) <= tolerance:
            # Evaluate the metric that is returned, not K, which has accumulated rounding error.
            axes, gains = _decompose_metric(Z, pairs, multipliers)
            rows = Z @ (axes * np.sqrt(gains))
            K = rows @ rows.T
            compute_errors(K, pairs, bounds, multipliers, slack, errors)
        violations.append(max_error := float(errors.max(initial=0)))
        if is_last or max_error <= tolerance:
            return ItmlSolution(axes, gains, np.array(violations), bool(max_error <= tolerance))
        min_error = QUEUE_ERROR_FRACTION * min(max_error, 1)
        queue = rng.permutation(np.flatnonzero(errors > min_error))[:MAX_QUEUE_LENGTH]
        _project_queue(K, pairs, bounds, multipliers, slack, queue, min_error)
    for axes, gains, max_error in newton.iter_newton_steps(Z, pairs, bounds, slack):  # noqa: B007 (the last are returned)
        violations.append(max_error)
        if max_error <= tolerance or len(violations) > max_iter:
            break
    return ItmlSolution(axes, gains, np.array(violations), bool(max_error <= tolerance))
