"""Learn one metric for both domains, for ``symm``, ``itml_pooled`` and ``itml_target``."""

from typing import Literal

import numpy as np

from domainpath.errors import InputError
from domainpath.solvers.metric import itml
from domainpath.solvers.metric.constraints import sample_cross_domain_pairs, sample_random_pairs
from domainpath.solvers.metric.kernels import LINEAR, Kernel, compute_kernel, fit_span
from domainpath.solvers.metric.record import Metric, report_convergence
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.labels import CrossDomainSupervision
from domainpath.utils.types import Array

Pairing = Literal["cross_domain", "pooled", "target"]


def learn_symmetric_metric(
    source: Array,
    target: Array,
    supervision: CrossDomainSupervision,
    *,
    pairing: Pairing,
    kernel: Kernel,
    width: float,
    near: float,
    far: float,
    slack: float,
    max_rows: int,
    max_pairs: int,
    tolerance: float,
    max_iter: int,
    random_state: int,
) -> Metric:
    """Sample pair constraints and solve ITML (see ``itml``) in the span of their rows.

    The metric W minimizes ``tr W - log det W``, plus ``slack`` times the loss of the violated bounds.

    Parameters
    ----------
    source, target : arrays of shape (n_rows, n_features)
    supervision : CrossDomainSupervision
    pairing : {"cross_domain", "pooled", "target"}
        Pairs of a source and a target row, of any labelled rows, or of labelled target rows.
    kernel : {"rbf", "linear"}
    width : float
        Of the RBF kernel.
    near, far : float
        The bounds for similar and dissimilar pairs, as fractions of the largest squared distance.
    slack : float
    max_rows, max_pairs : int
        Limits on the training rows of each domain, and on the pairs.
    tolerance : float
    max_iter, random_state : int

    Returns
    -------
    Metric
    """
    rng, width = np.random.default_rng(random_state), width if kernel == "rbf" else LINEAR
    if pairing == "cross_domain":
        constraints = sample_cross_domain_pairs(supervision, max_rows, max_pairs, rng)
    else:
        constraints = sample_random_pairs(supervision, pairing == "pooled", max_rows, max_pairs, rng)
    X = normalize_rows(np.concatenate([source[constraints.source_rows], target[constraints.target_rows]]))
    K = compute_kernel(X, X, width)
    Z, anchors, basis = fit_span(X, K, width)
    max_distance = (K.diagonal()[:, None] + K.diagonal() - 2 * K).max()
    if max_distance <= itml.MIN_RELATIVE_DISTANCE * K.max():
        raise InputError("The rows that link the domains are all one point after normalisation.")
    near, far = bounds = max_distance * np.array([near, far])
    solution = itml.solve_itml(
        Z, constraints.pairs, constraints.similar, near, far, slack, tolerance, max_iter, rng
    )
    return {
        "width": np.array(width),
        "anchors": anchors,
        "basis": (basis @ solution.axes).astype(np.float32),
        "gains": solution.gains,
        "target_anchors": anchors[:0],
        "target_basis": basis[:0],
        "identity": np.array(True),
        "bounds": bounds,
        **report_convergence("ITML", solution.violations, solution.converged),
    }
