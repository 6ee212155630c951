"""Normalisation: learnt from each domain in ``fit``, then applied row by row."""

from typing import TypedDict

import numpy as np

from domainpath.utils.arrays import iter_blocks, normalize_rows
from domainpath.utils.types import Array, Normalize, Side

# With fewer distinct rows, the target's column statistics are less reliable than the source's.
MIN_TARGET_ROWS = 10
# With fewer columns, a single one affects the norm too much to divide by it.
MIN_WIDTH = 32


class Scaling(TypedDict, total=False):
    """Each domain's column means (first row) and factors (second row); empty without standardisation."""

    source: Array
    target: Array


def _apply_power(X: Array, power: float) -> Array:
    return X if power == 1 else np.copysign(np.abs(X) ** power, X)


def compute_column_moments(X: Array, power: float = 1, rounding: float = 1e-12) -> tuple[Array, Array]:
    """Compute the mean and the population variance of each column, in float64.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    power : float
        Magnitudes are raised to it first, and keep their sign.
    rounding : float
        A standard deviation of at most this fraction of the mean's magnitude counts as 0.

    Returns
    -------
    mean, variance : array of shape (n_features,)
    """
    parts = iter_blocks(len(X))

    def get_block(part: slice) -> Array:
        return _apply_power(X[part].astype(np.float64), power)

    mean = np.sum([get_block(part).sum(0) for part in parts], axis=0) / len(X)
    variance = np.sum([((get_block(part) - mean) ** 2).sum(0) for part in parts], axis=0) / len(X)
    return mean, np.where(variance > (rounding * mean) ** 2, variance, 0)


def _fit_standardization(X: Array, power: float) -> Array:
    """Return the column means, and the factors that give unit deviation (0 for a constant column)."""
    mean, variance = compute_column_moments(X, power)
    return np.stack([mean, (variance > 0) / np.sqrt(np.where(variance > 0, variance, 1))])


def _has_enough_rows(X: Array) -> bool:
    seen = set()
    for row in X:
        seen.add(row.tobytes())
        if len(seen) >= MIN_TARGET_ROWS:
            return True
    return False


def fit_scaling(source: Array, target: Array, normalize: Normalize, power: float) -> Scaling:
    """Compute the column statistics that ``normalize`` needs.

    Parameters
    ----------
    source, target : array of shape (n_rows, n_features)
        If the widths differ, each domain has its own statistics.
    normalize : {"by_width", "zscore", "source_zscore", "unit", "none"}
        "zscore" uses the target's own statistics if it has ``MIN_TARGET_ROWS`` distinct rows. "by_width" is
        "unit" from ``MIN_WIDTH`` features on, and otherwise "source_zscore".
    power : float
        As in ``compute_column_moments``.

    Returns
    -------
    Scaling
        Empty if no column is standardized.
    """
    if normalize in ("unit", "none") or (normalize == "by_width" and source.shape[1] >= MIN_WIDTH):
        return {}
    source_statistics = _fit_standardization(source, power)
    has_own_statistics = source.shape[1] != target.shape[1] or (
        normalize == "zscore" and _has_enough_rows(target)
    )
    return {
        "source": source_statistics,
        "target": _fit_standardization(target, power) if has_own_statistics else source_statistics,
    }


def apply_scaling(
    scaling: Scaling, X: Array, side: Side, normalize: Normalize, power: float, dtype: type
) -> Array:
    """Normalize the rows of one domain.

    Parameters
    ----------
    scaling : Scaling
        From ``fit_scaling``. If it is empty, rows get unit norm, unless ``normalize`` is "none".
    X : array of shape (n_rows, n_features)
        An object array of descriptor sets is returned as it is.
    side : {"source", "target"}
    normalize, power
        As given to ``fit_scaling``.
    dtype : type
        Of the result. The arithmetic is in float64.

    Returns
    -------
    array of shape (n_rows, n_features)
        A new array.
    """
    if X.dtype == object:  # descriptor sets
        return X
    scaled: Array = np.empty(X.shape, dtype)
    for part in iter_blocks(len(X)):
        rows = _apply_power(X[part].astype(np.float64), power)
        if scaling:
            mean, factor = scaling[side]
            rows = (rows - mean) * factor
        elif normalize != "none":
            rows = normalize_rows(rows)
        scaled[part] = rows
    return scaled
