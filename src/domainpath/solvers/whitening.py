"""Regularized PCA whitening of one domain's rows, without labels."""

from typing import TypedDict

import numpy as np

from domainpath.utils.arrays import normalize_rows
from domainpath.utils.pca import compute_principal_axes
from domainpath.utils.types import Array

N_COMPONENTS = 256
# This fraction of the mean variance is added to each variance, so that noise axes are not amplified.
SHRINKAGE = 0.7


class Whitening(TypedDict):
    """Rows are raised to ``power``, normalized, centred on ``centre`` and projected on scaled ``axes``."""

    power: Array
    centre: Array
    axes: Array


def choose_power(X: Array) -> Array:
    """Choose the exponent for ``compute_directions``.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        Raw rows.

    Returns
    -------
    0-d array
        0.5 for non-negative features such as histograms (the Hellinger kernel), and otherwise 1.
    """
    return np.array(0.5 if X.min() >= 0 else 1.0)


def compute_directions(X: Array, power: Array) -> Array:
    """Raise each value to a power, and scale the rows to unit norm.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    power : 0-d array
        1 or 0.5, from ``choose_power``. With 0.5, negative values become 0.

    Returns
    -------
    array of shape (n_rows, n_features)
    """
    X = np.asarray(X, np.result_type(X, np.float32))
    return normalize_rows(X if power == 1 else np.sqrt(np.maximum(X, 0)))


def fit_whitening(X: Array) -> Whitening:
    """Scale each principal axis of the rows' directions by ``(variance + SHRINKAGE * mean variance)^-1/2``.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)

    Returns
    -------
    Whitening
        With at most ``N_COMPONENTS`` axes.
    """
    power = choose_power(X)
    rows = compute_directions(X, power)
    centre, axes = rows.mean(axis=0), compute_principal_axes(rows, N_COMPONENTS).astype(np.float32)
    variances = np.square((rows - centre) @ axes).mean(axis=0)
    axes /= np.sqrt(variances + SHRINKAGE * variances.sum() / max(len(variances), 1) + 1e-12)
    return {"power": power, "centre": centre, "axes": axes}


def compute_centred_directions(whitening: Whitening, X: Array) -> Array:
    """Apply the steps before the projection, where the cosines of near-duplicates are highest.

    Parameters
    ----------
    whitening : Whitening
    X : array of shape (n_rows, n_features)
        Raw rows.

    Returns
    -------
    array of shape (n_rows, n_features)
        Not of unit norm.
    """
    return compute_directions(X, whitening["power"]) - whitening["centre"]


def apply_whitening(whitening: Whitening, X: Array) -> Array:
    """Whiten rows and scale them to unit norm.

    Parameters
    ----------
    whitening : Whitening
    X : array of shape (n_rows, n_features)

    Returns
    -------
    array of shape (n_rows, n_axes + 1)
        The last column is 1 before normalization. It preserves the norm, which matters with few axes.
    """
    projected = compute_centred_directions(whitening, X) @ whitening["axes"]
    return normalize_rows(np.pad(projected, ((0, 0), (0, 1)), constant_values=1))
