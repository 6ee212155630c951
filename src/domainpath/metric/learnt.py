"""Apply a learnt ``Metric`` to any rows.

In the kernel's feature space, a metric transforms the component of a row in the span of the anchors. The
orthogonal component is unchanged, except that ``asymm`` without the identity prior drops it for targets.
"""

from typing import NamedTuple

import numpy as np

from domainpath.solvers.metric.kernels import LINEAR, apply_kernel, compute_kernel, project_on_span
from domainpath.solvers.metric.record import Metric
from domainpath.utils.arrays import compute_squared_norms, normalize_rows
from domainpath.utils.types import Array, Side


class Moved(NamedTuple):
    """Unit rows, and their coordinates in the span ``before`` and ``after`` the metric.

    ``before`` is None if the orthogonal component is dropped.
    """

    rows: Array
    before: Array | None
    after: Array


def move(record: Metric, X: Array, side: Side) -> Moved:
    """Prepare rows for ``kernel`` and ``squared_distances``.

    Parameters
    ----------
    record : Metric
    X : array of shape (n_rows, n_features)
    side : {"source", "target"}

    Returns
    -------
    Moved
    """
    X, width = normalize_rows(np.asarray(X, np.float64)), float(record["width"])
    if side == "source" or not len(record["target_basis"]):
        before = project_on_span(X, record["anchors"], record["basis"], width)
        return Moved(X, before, before * np.sqrt(record["gains"]))
    added = project_on_span(X, record["target_anchors"], record["target_basis"], width)
    if not record["identity"]:
        return Moved(X, None, added)
    before = project_on_span(X, record["anchors"], record["basis"], width)
    return Moved(X, before, before + added)


def transform(record: Metric, X: Array, side: Side) -> Array:
    """Map rows to a space whose Euclidean distances are the metric's.

    Parameters
    ----------
    record : Metric
    X : array of shape (n_rows, n_features)
    side : {"source", "target"}

    Returns
    -------
    array of shape (n_rows, n_columns)
        Under an RBF kernel, only the component in the span of the anchors.
    """
    rows, before, after = move(record, X, side)
    if record["width"] != LINEAR:
        return after
    return after @ record["basis"].T if before is None else rows + (after - before) @ record["basis"].T


def kernel(record: Metric, a: Moved, b: Moved) -> Array:
    """Compute the inner products of two sets of rows under the metric.

    Parameters
    ----------
    record : Metric
    a, b : Moved
        From ``move``, for either domain.

    Returns
    -------
    array of shape (len(a.rows), len(b.rows))
    """
    if a.before is None or b.before is None:
        return a.after @ b.after.T
    base_kernel = compute_kernel(a.rows, b.rows, float(record["width"]))
    if len(record["target_basis"]):
        return base_kernel + a.after @ b.after.T - a.before @ b.before.T
    return base_kernel + a.before @ (b.before * (record["gains"] - 1)).T  # the same, in one product


def _compute_kernel_diagonal(record: Metric, a: Moved) -> Array:
    if a.before is None:
        return compute_squared_norms(a.after)
    base_diagonal = apply_kernel(compute_squared_norms(a.rows), float(record["width"]))
    return compute_squared_norms(a.after) + base_diagonal - compute_squared_norms(a.before)


def squared_distances(record: Metric, a: Moved, b: Moved) -> Array:
    """Compute the squared distances between two sets of rows under the metric.

    Parameters
    ----------
    record : Metric
    a, b : Moved
        From ``move``, for either domain.

    Returns
    -------
    array of shape (len(a.rows), len(b.rows))
    """
    return np.maximum(
        _compute_kernel_diagonal(record, a)[:, None]
        + _compute_kernel_diagonal(record, b)
        - 2 * kernel(record, a, b),
        0,
    )
