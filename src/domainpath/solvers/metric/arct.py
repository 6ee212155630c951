"""The asymmetric transform of Kulis, Saenko and Darrell 2011 (ARC-t).

With the similarities S = prior + A M B' of source rows A and target rows B, the problem is

    minimise  |M|^2 / 2 + slack * (sum over similar pairs of max(0, high - S)^2
                                   + sum over dissimilar pairs of max(0, S - low)^2)

ADMM splits it into a ridge regression, which is diagonal on the two domains' principal axes, and the
hinges, which act on each pair alone.
"""

from typing import NamedTuple

import numpy as np

from domainpath.utils.pca import decompose_scatter
from domainpath.utils.types import Array

RELAXATION = 1.7
# The penalty is tuned at these iterations, by this factor at most.
TUNING_ITERATIONS, MAX_PENALTY_FACTOR = range(10, 101, 10), 5


class ArctSolution(NamedTuple):
    """``violations`` has each iteration's largest error, as a fraction of ``high - low``."""

    transform: Array
    violations: Array
    converged: bool


def solve_arct(
    A: Array,
    B: Array,
    prior: Array,
    signs: Array,
    low: float,
    high: float,
    slack: float,
    tolerance: float,
    max_iter: int,
) -> ArctSolution:
    """Minimize ``|M|^2 / 2 + slack * sum hinge^2`` over M by ADMM; the module defines the hinges.

    Parameters
    ----------
    A : float64 array of shape (n_source, source_rank)
    B : float64 array of shape (n_target, target_rank)
    prior : array of shape (n_source, n_target)
    signs : array of shape (n_source, n_target)
        1 for a similar pair, -1 for a dissimilar one, and otherwise 0.
    low, high : float
        The upper bound on the similarity of a dissimilar pair, and the lower bound for a similar one.
    slack : float
    tolerance : float
        On the last of ``violations``.
    max_iter : int

    Returns
    -------
    ArctSolution
        Its ``transform`` is M, of shape (source_rank, target_rank).
    """
    (left_eigenvalues, left), (right_eigenvalues, right) = decompose_scatter(A.T), decompose_scatter(B.T)
    eigenvalues = np.outer(left_eigenvalues, right_eigenvalues)
    # The geometric mean of the curvatures of the two terms.
    penalty = initial_penalty = np.sqrt(2 * slack / np.median(eigenvalues))
    required_change = np.where(signs > 0, high, low) - prior

    def compute_deficit(change: Array) -> Array:
        return signs * np.maximum(signs * (required_change - change), 0)

    state, hinged, change = np.zeros((3, *required_change.shape))
    violations: list[float] = []
    for iteration in range(max_iter):
        deficit, previous = compute_deficit(state), hinged
        hinged = state + deficit * (2 * slack / (2 * slack + penalty))
        if iteration in TUNING_ITERATIONS:
            # Residual balancing (Boyd et al. 2011), bounded below by the fraction of active hinges.
            balance = np.linalg.norm(change - hinged) / (np.linalg.norm(hinged - previous) or 1)
            factor = np.clip(np.sqrt(balance), 1 / MAX_PENALTY_FACTOR, MAX_PENALTY_FACTOR)
            new_penalty = max(
                penalty * factor, initial_penalty * np.count_nonzero(deficit) / np.count_nonzero(signs)
            )
            state, penalty = hinged - (hinged - state) * (penalty / new_penalty), new_penalty
        shrinkage = penalty * eigenvalues / (1 + penalty * eigenvalues)
        reflected = 2 * hinged - state
        change = left @ (shrinkage * (left.T @ reflected @ right)) @ right.T
        multipliers = penalty * (reflected - change)
        violations.append(np.abs(compute_deficit(change) - multipliers / (2 * slack)).max() / (high - low))
        if violations[-1] <= tolerance:
            break
        state += RELAXATION * (change - hinged)
    return ArctSolution(A.T @ multipliers @ B, np.array(violations), bool(violations[-1] <= tolerance))
