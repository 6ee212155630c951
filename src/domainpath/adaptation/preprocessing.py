"""Per-domain standardisation, and projection on the principal axes of both domains."""

from typing import TypedDict

import numpy as np

from domainpath.utils.arrays import iter_blocks, normalize_rows
from domainpath.utils.pca import decompose_scatter_randomized
from domainpath.utils.scaling import MIN_TARGET_ROWS, MIN_WIDTH, compute_column_moments
from domainpath.utils.types import SIDES, Array, Side

# The rounding error of float32, relative to a column's mean or to the largest variance.
ROUNDING = 1e-6
# This fraction of the median variance is added to each column's, so that rare features are not amplified.
VARIANCE_FLOOR = 0.5


class Hellinger(TypedDict):
    """Rows are divided by ``unit``, then square-rooted if ``root``, and normalised if ``equal_lengths``."""

    unit: Array
    root: Array
    equal_lengths: Array


class Projection(Hellinger):
    """The source's and the target's ``centres`` and ``axes``, and the variance ``energy`` of each axis."""

    centres: Array
    axes: Array
    energy: Array


def _apply_hellinger(hellinger: Hellinger, X: Array) -> Array:
    X = X / X.dtype.type(hellinger["unit"])
    if hellinger["root"]:
        X = np.sqrt(np.maximum(X, 0))
    return normalize_rows(X) if hellinger["equal_lengths"] else X


def _compute_column_factors(variances: Array) -> Array:
    """Return each domain's inverse column deviations; 0 for a column that is constant in both."""
    scales = variances.mean(axis=1, keepdims=True)  # the domains may have different units
    scales = scales if scales.all() else np.ones_like(scales)
    variances = variances / scales
    varies = variances.any(axis=0)
    floor = VARIANCE_FLOOR * np.median(variances[variances > 0]) if varies.any() else 1
    return varies / np.sqrt((variances + floor) * scales)


def fit_projection(source: Array, target: Array, n_components: int, rng: np.random.Generator) -> Projection:
    """Learn each domain's standardisation, and their common principal axes.

    Parameters
    ----------
    source, target : float32 array of shape (n_rows, n_features)
    n_components : int
        The maximum number of axes.
    rng : numpy.random.Generator

    Returns
    -------
    Projection
    """
    non_negative = min(source.min(), target.min()) >= 0
    hellinger: Hellinger = {
        "unit": np.array(np.abs(source).max() or 1),  # keeps squares within the range of float32
        "root": np.array(non_negative),
        "equal_lengths": np.array(non_negative and source.shape[1] >= MIN_WIDTH),
    }
    target = target if len(target) >= MIN_TARGET_ROWS else source
    domains = [_apply_hellinger(hellinger, X) for X in (source, target)]
    moments = [compute_column_moments(X, rounding=ROUNDING) for X in domains]
    centres, variances = np.stack(moments, 1, dtype=np.float32)
    factors = _compute_column_factors(variances).astype(np.float32)
    pooled = np.concatenate(
        [
            normalize_rows((X - centre) * scale)
            for X, centre, scale in zip(domains, centres, factors, strict=True)
        ]
    )
    energy, axes = decompose_scatter_randomized(pooled, n_components, rng)
    if not len(energy):  # all rows are equal
        energy, axes = np.ones(1, np.float32), np.zeros((source.shape[1], 1), np.float32)
    kept = energy > ROUNDING * energy[0]
    axes = factors[:, :, None] * axes[:, kept]
    return {**hellinger, "centres": centres, "axes": axes, "energy": energy[kept] / len(pooled)}


def project_rows(projection: Projection, X: Array, side: Side) -> Array:
    """Compute the coordinates of one domain's rows.

    Parameters
    ----------
    projection : Projection
    X : array of shape (n_rows, n_features)
    side : {"source", "target"}

    Returns
    -------
    array of shape (n_rows, n_components)
        In the dtype of ``X``.
    """
    centre, axes = projection["centres"][SIDES.index(side)], projection["axes"][SIDES.index(side)]
    blocks = iter_blocks(len(X) or 1)
    return np.concatenate([(_apply_hellinger(projection, X[block]) - centre) @ axes for block in blocks])


def fit_shrunk_whitening(residuals: Array) -> Array:
    """Whiten a scatter matrix to which its mean variance is added, so that noise axes are not amplified.

    Parameters
    ----------
    residuals : array of shape (n_rows, n_components)
        The scatter is ``residuals.T @ residuals``.

    Returns
    -------
    array of shape (n_components, n_components)
        It multiplies rows from the right.
    """
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    return axes / np.sqrt(variances / (variances.mean() + 1e-12) + 1)
