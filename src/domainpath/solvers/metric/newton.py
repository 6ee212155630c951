"""Newton's method on ITML's objective, for constraints that are far from feasible.

There, projections oscillate for many thousands of rounds. With the slack variables eliminated, the objective
is smooth: ``tr W - log det W + slack * sum D(v'Wv / b)``, summed over the pairs that violate their bound b.

The optimum is then nearly singular, where additive steps in W become very short. So the slack weight is
raised in stages, and a step multiplies a square root of W, ordered by descending eigenvalue, by ``I + T`` for
a lower-triangular T. Such a step can rotate the dominant axes, and keeps W positive definite.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import LinearOperator, cg

from domainpath.solvers.metric.pairs import compute_pair_distances, compute_pair_scatter
from domainpath.utils.types import Array

MAX_STEPS = 300
MAX_CG_STEPS = 100
CG_TOLERANCE = 0.1
MAX_SHRINK = 0.5  # of any axis in one step
SLACK_GROWTH = 5
CENTRING_DECREMENT = 10.0  # below this Newton decrement, the slack weight grows


def _find_violated(distances: Array, bounds: Array) -> Array:
    return (distances - np.abs(bounds)) * bounds > 0


def _compute_slack_loss(distances: Array, bounds: Array) -> float:
    ratios = (distances / np.abs(bounds))[_find_violated(distances, bounds)]
    return np.sum(ratios - np.log(ratios) - 1) if (ratios > 0).all() else np.inf


def _compute_direction(Y: Array, pairs: Array, distances: Array, weight: float, gradient: Array) -> Array:
    """Conjugate gradients, preconditioned by the diagonal that independent coordinates would give."""
    eigenvalues, eigenvectors = np.linalg.eigh(gradient)
    curvature = (
        eigenvectors * (1 + np.maximum(eigenvalues, 0)) @ eigenvectors.T
    )  # without its negative curvature

    def multiply_by_hessian(flat: Array) -> Array:
        T = flat.reshape(gradient.shape)
        changes = compute_pair_distances(Y @ (T + T.T) @ Y.T, pairs)
        pair_term = compute_pair_scatter(Y, pairs, weight * changes / distances**2)
        return np.tril(curvature @ T + np.diag(T.diagonal()) + pair_term).ravel()

    scatter_diagonal = compute_pair_scatter(Y, pairs, 1 / distances).diagonal()
    diagonal = curvature.diagonal()[:, None] + 2 * weight * np.outer(
        scatter_diagonal, scatter_diagonal
    ) / max(len(pairs), 1)
    hessian = LinearOperator((gradient.size,) * 2, multiply_by_hessian, dtype=np.float64)
    scaling = diags_array(1 / diagonal.ravel())
    T = cg(hessian, -np.tril(gradient).ravel(), rtol=CG_TOLERANCE, maxiter=MAX_CG_STEPS, M=scaling)[0]
    return T.reshape(gradient.shape)


def iter_newton_steps(
    Z: Array, pairs: Array, bounds: Array, slack: float
) -> Iterator[tuple[Array, Array, float]]:
    """Minimize ``tr W - log det W + slack * sum D(v'Wv / b)`` over the violated pairs, from ``W = I``.

    It ends early if rounding error prevents a descent.

    Parameters
    ----------
    Z : array of shape (n_rows, rank)
    pairs : array of shape (n_pairs, 2)
    bounds : array of shape (n_pairs,)
        Positive for a similar pair, and negated for a dissimilar one.
    slack : float

    Yields
    ------
    axes, gains : arrays
        The eigenvectors and eigenvalues of W.
    error : float
        A bound on the relative error of its distances.
    """
    identity = np.eye(Z.shape[1])
    axes, gains, weight = identity, np.ones(len(identity)), min(slack, len(identity) / len(pairs))
    for step_index in range(MAX_STEPS):
        root = axes * np.sqrt(gains)
        Y = Z @ root
        distances = compute_pair_distances(Y @ Y.T, pairs)
        violated = _find_violated(distances, bounds)
        pair_term = compute_pair_scatter(
            Y, pairs[violated], 1 / np.abs(bounds[violated]) - 1 / distances[violated]
        )
        if step_index:
            yield axes, gains, np.abs(np.linalg.eigvalsh(np.diag(gains - 1) + slack * pair_term)).max()
        gradient = np.diag(gains - 1) + weight * pair_term
        T = _compute_direction(Y, pairs[violated], distances[violated], weight, gradient)
        objective, slope = (
            gains.sum() + weight * _compute_slack_loss(distances, bounds),
            2 * np.sum(gradient * T),
        )
        for step in MAX_SHRINK / max(-T.diagonal().min(), MAX_SHRINK) * 0.5 ** np.arange(30):
            factor = identity + step * T
            rows = Y @ factor
            regularizer = np.sum((root @ factor) ** 2) - 2 * np.log(factor.diagonal()).sum()
            if (
                regularizer
                + weight * _compute_slack_loss(compute_pair_distances(rows @ rows.T, pairs), bounds)
                < objective + 1e-4 * step * slope
            ):
                break
        else:
            if step_index and weight == slack:
                return
        axes, singular_values, _ = np.linalg.svd(root @ factor)
        gains = singular_values**2
        if -slope < CENTRING_DECREMENT:
            weight = min(slack, SLACK_GROWTH * weight)
