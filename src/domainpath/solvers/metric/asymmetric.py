"""Learn a map of target rows into the source's space, for ``asymm``."""

from typing import Literal

import numpy as np

from domainpath.errors import InputError
from domainpath.solvers.metric import arct
from domainpath.solvers.metric.constraints import sample_cross_domain_pairs
from domainpath.solvers.metric.kernels import LINEAR, Kernel, compute_kernel, fit_span
from domainpath.solvers.metric.record import Metric, report_convergence
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.labels import CrossDomainSupervision
from domainpath.utils.types import Array

Prior = Literal["identity", "zero"]


def _compute_bounds(kernels: list[Array], percentile: float) -> Array:
    values = np.concatenate([K.ravel() for K in kernels])
    for tail in (percentile, 0):  # the extremes, if nearly all values are equal
        # Centred rows have negative products, but no linear map makes those of all classes negative.
        bounds = np.maximum(np.percentile(values, [tail, 100 - tail]), 0)
        if bounds[1] - bounds[0] > 1e-6:
            return bounds
    raise InputError("The rows that link the domains are all one point after normalisation.")


def learn_asymmetric_metric(
    source: Array,
    target: Array,
    supervision: CrossDomainSupervision,
    *,
    kernel: Kernel,
    width: float,
    prior: Prior | None,
    percentile: float,
    slack: float,
    max_rows: int,
    max_pairs: int,
    tolerance: float,
    max_iter: int,
    random_state: int,
) -> Metric:
    """Sample pair constraints and solve ARC-t (see ``arct``) in the span of their rows.

    The map W minimizes ``|W - prior|^2 / 2``, plus ``slack`` times the squared hinge losses of the pairs.

    Parameters
    ----------
    source, target : arrays of shape (n_rows, n_features)
        The widths may differ.
    supervision : CrossDomainSupervision
    kernel : {"rbf", "linear"}
    width : float
        Of the RBF kernel.
    prior : {"identity", "zero"} or None
        The map that the solution is regularized towards. By default the identity, if the widths are equal.
    percentile : float
        The similarity bounds are this percentile of the kernel values, from below and from above.
    slack : float
    max_rows, max_pairs : int
        Limits on the training rows of each domain, and on the pairs.
    tolerance : float
    max_iter, random_state : int

    Returns
    -------
    Metric
    """
    equal_widths, width = source.shape[1] == target.shape[1], width if kernel == "rbf" else LINEAR
    if prior == "identity" and not equal_widths:
        raise InputError("prior identity needs domains of equal width; leave it out, or set it to zero.")
    identity = equal_widths and prior != "zero"
    constraints = sample_cross_domain_pairs(
        supervision, max_rows, max_pairs, np.random.default_rng(random_state)
    )
    X, Y = normalize_rows(source[constraints.source_rows]), normalize_rows(target[constraints.target_rows])
    within = [compute_kernel(X, X, width), compute_kernel(Y, Y, width)]
    across = compute_kernel(X, Y, width) if identity else np.zeros((len(X), len(Y)))
    A, anchors, basis = fit_span(X, within[0], width)
    B, target_anchors, target_basis = fit_span(Y, within[1], width)
    low, high = bounds = _compute_bounds([*within, across, across] if identity else within, percentile)
    signs = np.zeros(across.shape)
    signs[constraints.pairs[:, 0], constraints.pairs[:, 1] - len(X)] = np.where(constraints.similar, 1, -1)
    solution = arct.solve_arct(A, B, across, signs, low, high, slack, tolerance, max_iter)
    return {
        "width": np.array(width),
        "anchors": anchors,
        "basis": basis.astype(np.float32),
        "gains": np.ones(basis.shape[1]),
        "target_anchors": target_anchors,
        "target_basis": (target_basis @ solution.transform.T).astype(np.float32),
        "identity": np.array(identity),
        "bounds": bounds,
        **report_convergence("ARC-t", solution.violations, solution.converged),
    }
