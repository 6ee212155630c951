"""Wasserstein-Procrustes (Grave et al. 2019): min over orthogonal R and plans P of sum P_ij |t_i R - s_j|^2.

The search alternates between entropic transport for P and the Procrustes solution for R.
"""

import numpy as np
from scipy.linalg import eigh

from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import Array

N_STEPS, N_AVERAGED_STEPS, N_SINKHORN_STEPS = 8, 4, 10
# Each step draws a new batch, which discards matches that only the current rotation supports.
MAX_BATCH_SIZE, BATCH_FRACTION = 1000, 0.7
# The entropic regularisation, relative to the mean cosine distance to the best match.
ENTROPY = 0.08
# 1 gives every source row the same mass; less lets the rows of absent classes go unused.
SOURCE_MARGINAL = 0.9
IDENTITY_REGULARIZATION = 0.2


def compute_match_temperature(best_similarities: Array) -> float:
    """Choose the temperature of soft matches, in proportion to the typical distance of a match.

    Parameters
    ----------
    best_similarities : array
        Each row's largest cosine with the other domain.

    Returns
    -------
    float
    """
    return ENTROPY * max(1 - float(best_similarities.mean()), 1e-3)


def _solve_transport(similarities: Array) -> Array:
    """Overwrite ``similarities`` with an unbalanced plan (Chizat et al. 2018) whose rows sum to 1."""
    best = similarities.max(axis=1, keepdims=True)
    plan = np.subtract(similarities, best, out=similarities)
    plan *= 1 / compute_match_temperature(best)
    np.exp(plan.clip(-40, 0, out=plan), out=plan)  # the bound avoids slow subnormal numbers
    scaling = np.ones(plan.shape[1], plan.dtype)
    for _ in range(N_SINKHORN_STEPS):
        scaling = ((1 / (plan @ scaling)) @ plan) ** -SOURCE_MARGINAL
        scaling /= scaling.sum()
    plan *= scaling
    plan *= 1 / (plan @ np.ones_like(scaling))[:, None]
    return plan


def _solve_procrustes(products: Array) -> Array:
    """Return the orthogonal polar factor, through M'M, which takes a third of the time of an SVD.

    Axes with a singular value that the dtype of ``products`` cannot resolve are shrunk instead.
    """
    M = len(products) * products + IDENTITY_REGULARIZATION * np.eye(len(products), dtype=products.dtype)
    values, vectors = eigh(M.T @ M, driver="evd", check_finite=False)
    return M @ vectors / np.sqrt(np.maximum(values, np.finfo(M.dtype).eps * values[-1])) @ vectors.T


def _search_matches(source: Array, target: Array, rotation: Array, rng: np.random.Generator) -> Array:
    """Return the cross-products of matched rows, averaged over the last steps from ``rotation``."""
    history: list[Array] = []
    for _ in range(N_STEPS):
        rotation = _solve_procrustes(history[-1]) if history else rotation
        source_batch, target_batch = (
            X[sample_indices(len(X), min(MAX_BATCH_SIZE, int(BATCH_FRACTION * len(X)) + 1), rng)]
            for X in (source, target)
        )
        plan = _solve_transport(target_batch @ rotation @ source_batch.T)
        weights = plan.max(axis=1, keepdims=True)
        history.append((target_batch * weights / weights.sum()).T @ (plan @ source_batch))
    return np.mean(history[-N_AVERAGED_STEPS:], axis=0)


def fit_rotation(source: Array, target: Array, n_restarts: int, rng: np.random.Generator) -> Array:
    """Find the orthogonal R that maps ``target @ R`` onto ``source``.

    Parameters
    ----------
    source, target : array of shape (n_rows, n_features)
        Unit rows, without correspondences.
    n_restarts : int
        Independent searches. With more than one, a final search starts from their average.
    rng : numpy.random.Generator

    Returns
    -------
    array of shape (n_features, n_features)
    """
    rotation = np.eye(source.shape[1], dtype=source.dtype)
    for n_searches in (n_restarts, 1) if n_restarts > 1 else (1,):
        products = [_search_matches(source, target, rotation, rng) for _ in range(n_searches)]
        rotation = _solve_procrustes(np.mean(products, axis=0, dtype=np.float64)).astype(source.dtype)
    return rotation
