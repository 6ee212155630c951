"""A kernel ridge classifier, with a term for the distance to each class's nearest row.

The regression is the more accurate on most features, and the distance after a large shift of pixels.
"""

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from domainpath.solvers.neighbors import Gallery, compute_squared_distances, fit_gallery
from domainpath.utils.arrays import compute_squared_norms, iter_blocks
from domainpath.utils.sampling import encode_one_hot
from domainpath.utils.types import Array

ROW_BLOCK_SIZE = 512
NEARNESS_WEIGHT = 0.4


class Ridge(Gallery):
    """The gallery holds ``(X - centre) / unit``, on which the kernel is ``exp(-squared distance)``.

    ``weights`` are the dual coefficients, of shape (n_gallery, n_classes).
    """

    centre: Array
    unit: Array
    weights: Array


def fit_ridge(X: Array, labels: Array, gamma: float, penalty: float) -> Ridge:
    """Minimize ``|Y - K A|^2 + penalty tr(A' K A)`` for a Gaussian kernel K and centred one-hot labels Y.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    labels : array of shape (n_rows,)
        Non-negative class codes.
    gamma : float
        The kernel is ``exp(-gamma)`` at the mean squared distance between rows.
    penalty : float

    Returns
    -------
    Ridge
    """
    centre = X.mean(axis=0)
    unit = float(np.sqrt(2 * compute_squared_norms(X - centre).mean() / gamma)) or 1.0
    gallery = fit_gallery((X - centre) / unit, labels)
    targets = encode_one_hot(np.searchsorted(gallery["classes"], np.sort(labels)), len(gallery["classes"]))
    regressor = KernelRidge(alpha=penalty, kernel="rbf", gamma=1)
    regressor.fit(gallery["gallery"], targets - targets.mean(axis=0))
    return {**gallery, "centre": centre, "unit": np.array(unit), "weights": regressor.dual_coef_}


def compute_ridge_terms(model: Ridge, X: Array) -> tuple[Array, Array]:
    """Compute the two terms of the classifier's scores.

    Parameters
    ----------
    model : Ridge
    X : array of shape (n_rows, n_features)

    Returns
    -------
    regression : array of shape (n_rows, n_classes)
        Near 1 for the class of a typical row, and 0 far from all training rows.
    nearness : array of shape (n_rows, n_classes)
        Minus the squared distance to each class's nearest row, centred over the classes.
    """
    regression, nearness = np.empty((2, len(X), len(model["classes"])), X.dtype)
    gallery = model["gallery"].astype(X.dtype, copy=False)
    for block in iter_blocks(len(X), ROW_BLOCK_SIZE):
        rows = (X[block] - model["centre"]) / float(model["unit"])
        log_kernel = -compute_squared_distances(rows, gallery, X.dtype)
        log_kernel.clip(-60, 0, out=log_kernel)  # the lower bound avoids subnormal numbers, which are slow
        nearness[block] = np.maximum.reduceat(log_kernel, model["starts"], axis=1)
        regression[block] = np.exp(log_kernel, out=log_kernel) @ model["weights"]
    return regression, nearness - nearness.mean(axis=1, keepdims=True)


def compute_ridge_scores(model: Ridge, X: Array) -> Array:
    """Compute ``regression + NEARNESS_WEIGHT * nearness``, from ``compute_ridge_terms``.

    Parameters
    ----------
    model : Ridge
    X : array of shape (n_rows, n_features)

    Returns
    -------
    array of shape (n_rows, n_classes)
        Class scores, which need a temperature to become logits.
    """
    regression, nearness = compute_ridge_terms(model, X)
    return regression + NEARNESS_WEIGHT * nearness
