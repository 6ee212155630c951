"""Linear discriminant analysis with a shrunk covariance (Friedman 1989), for any number of classes."""

from typing import TypedDict

import numpy as np
from scipy.sparse import csr_array

from domainpath.utils.types import Array


class Discriminant(TypedDict):
    """Logits are ``(X - centre) @ weights + bias``. A class without rows has a ``bias`` of minus infinity."""

    centre: Array
    weights: Array
    bias: Array


def fit_discriminants(X: Array, labels: Array, n_classes: int, shrinkages: list[float]) -> list[Discriminant]:
    """Fit ``w_c = (S + shrinkage I)^-1 m_c`` and ``b_c = log n_c - m_c.w_c / 2`` for several shrinkages.

    S is the within-class covariance of the standardized columns, and class c has mean m_c and n_c rows.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    labels : array of shape (n_rows,)
        Class codes from 0 to ``n_classes - 1``.
    n_classes : int
    shrinkages : list of float

    Returns
    -------
    list of Discriminant
        One for each shrinkage.
    """
    n_rows, centre = len(X), X.mean(axis=0)
    deviation = X.std(axis=0)
    # A column that is nearly constant in these few rows may vary in others.
    deviation += 0.1 * np.median(deviation[deviation > 0]) if deviation.any() else 1
    rows, counts = (X - centre) / deviation, np.bincount(labels, minlength=n_classes)
    means = (
        csr_array(((1 / counts[labels]).astype(rows.dtype), (labels, np.arange(n_rows))), (n_classes, n_rows))
        @ rows
    )
    rows -= means[labels]
    is_wide = n_rows < X.shape[1]
    covariance = (rows @ rows.T if is_wide else rows.T @ rows).astype(np.float64) / n_rows
    discriminants: list[Discriminant] = []
    for shrinkage in shrinkages:
        shrunk = covariance + shrinkage * np.eye(len(covariance))
        if is_wide:  # Woodbury's identity
            weights = (means.T - rows.T @ np.linalg.solve(shrunk, rows @ means.T) / n_rows) / shrinkage
        else:
            weights = np.linalg.solve(shrunk, means.T)
        bias = np.log(np.maximum(counts, 1)) - np.einsum("cd,dc->c", means, weights) / 2
        weights = (weights / deviation[:, None]).astype(np.float32)
        discriminants.append(
            {"centre": centre, "weights": weights, "bias": np.where(counts > 0, bias, -np.inf)}
        )
    return discriminants


def compute_discriminant_logits(discriminant: Discriminant, X: Array) -> Array:
    """Compute the log posterior of each class, up to a constant for each row.

    Parameters
    ----------
    discriminant : Discriminant
    X : array of shape (n_rows, n_features)

    Returns
    -------
    array of shape (n_rows, n_classes)
        Minus infinity for a class without training rows.
    """
    return (X - discriminant["centre"]) @ discriminant["weights"] + discriminant["bias"]
