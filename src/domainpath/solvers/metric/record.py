"""The fitted state of the metric learners."""

from typing import TypedDict

import numpy as np

from domainpath.errors import warn_unconverged
from domainpath.utils.types import Array


class Convergence(TypedDict):
    """Each iteration's largest error beyond the slack, and whether the last is within tolerance."""

    violations: Array
    converged: Array


class Metric(Convergence):
    """A learnt metric or map, in the span of its training rows.

    A row's coordinates are its kernel values with the ``anchors``, times ``basis``. A linear kernel
    (``width`` 0) has no anchors, and the row itself is multiplied. ITML multiplies squared distances along
    each coordinate by its ``gains``, and has an empty ``target_basis``. ARC-t has gains of 1, and adds to a
    target row what ``target_anchors`` and ``target_basis`` give; without ``identity`` that replaces the
    row. ``bounds`` are the lower and the upper bound of the constraints.
    """

    width: Array
    anchors: Array
    basis: Array
    gains: Array
    target_anchors: Array
    target_basis: Array
    identity: Array
    bounds: Array


def report_convergence(solver: str, violations: Array, converged: bool) -> Convergence:
    """Warn if a solver did not converge, and convert its history for storage.

    Parameters
    ----------
    solver : str
        Its name in the warning.
    violations : array of shape (n_iterations,)
        Each iteration's largest error.
    converged : bool

    Returns
    -------
    Convergence
    """
    if not converged:
        warn_unconverged(
            f"{solver} did not converge in {len(violations)} iterations: a constraint is still violated by "
            f"{violations[-1]:.2g}. Lower slack, or raise tolerance or max_iter."
        )
    return {"violations": violations.astype(np.float32), "converged": np.array(converged)}
