"""One row of numbers for each sample, whatever the feature."""

import numpy as np

from domainpath.utils.types import Array


def to_dense_rows(X: Array) -> Array:
    """Convert a method's input to a matrix.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        Or an object array of descriptor sets, as ``nbnn`` takes. A set gives its mean, or zeros if empty.

    Returns
    -------
    float32 array of shape (n_rows, n_features)
        ``X`` itself if it is one already.
    """
    if X.dtype == object:
        X = np.stack([rows.sum(axis=0) / max(len(rows), 1) for rows in X])
    return np.asarray(X, np.float32)
