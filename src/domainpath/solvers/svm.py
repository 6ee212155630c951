"""A one-vs-rest linear SVM that solves all classes at once, by Newton-CG on matrix products.

It has liblinear's objective, and is faster with many classes or correlated columns (docs/solvers.md).
"""

from typing import TypedDict

import numpy as np
from scipy.linalg import eigh

from domainpath.errors import warn_unconverged
from domainpath.utils.arrays import iter_blocks
from domainpath.utils.pca import decompose_scatter
from domainpath.utils.types import Array

MAX_NEWTON_STEPS = 100
MAX_CG_STEPS = 30
TOLERANCE = 1e-4
# Margins are about +-1. This factor calibrates their softmax on the development pairs.
INVERSE_TEMPERATURE = 5.0
# Classes are solved in groups, so that memory does not grow as classes times rows.
MAX_MARGIN_COUNT = 2**23


class SVM(TypedDict):
    """``weights`` has a column for each of the ``classes``, and the biases in its last row."""

    classes: Array
    weights: Array


def _dot_columns(A: Array, B: Array) -> Array:
    return np.einsum("ij,ij->j", A, B, dtype=np.float64).astype(A.dtype)


def _divide_or_zero(a: Array, b: Array) -> Array:
    return np.divide(a, b, out=np.zeros_like(a), where=b > 0)


def _compute_newton_direction(
    Z: Array, active: Array, gradient: Array, eigenvalues: Array, C: float
) -> Array:
    """Conjugate gradients on every class's Hessian, preconditioned by its expected diagonal."""
    diagonal = 1 + 2 * C * eigenvalues[:, None] * active.mean(axis=0, dtype=Z.dtype)
    direction, residual = np.zeros_like(gradient), -gradient
    search = residual / diagonal
    residual_norm = _dot_columns(residual, search)
    tolerance = 0.02 * residual_norm
    for _ in range(MAX_CG_STEPS):
        product = search + 2 * C * (Z.T @ (active * (Z @ search)))
        step = _divide_or_zero(residual_norm, _dot_columns(search, product))
        direction += step * search
        residual -= step * product
        scaled = residual / diagonal
        residual_norm, previous_norm = _dot_columns(residual, scaled), residual_norm
        if (residual_norm <= tolerance).all():
            break
        search = scaled + _divide_or_zero(residual_norm, previous_norm) * search
    return direction


def _search_step_lengths(W: Array, direction: Array, slack: Array, change: Array, C: float) -> Array:
    """Newton's method on the piecewise quadratic objective along each class's direction."""
    step = np.ones(W.shape[1], W.dtype)
    for _ in range(4):
        hinge = np.maximum(slack - step * change, 0)
        slope = _dot_columns(W + step * direction, direction) - 2 * C * _dot_columns(hinge, change)
        curvature = _dot_columns(direction, direction) + 2 * C * _dot_columns(change * (hinge > 0), change)
        step = np.maximum(step - _divide_or_zero(slope, curvature), step / 10)
    return step


def _solve_classes(Z: Array, signs: Array, eigenvalues: Array, C: float) -> Array:
    W = np.zeros((Z.shape[1], signs.shape[1]), Z.dtype)
    # Gradients are measured against the Hessian's diagonal, so no column's scale sets the precision.
    hessian_diagonal = (1 + 2 * C * eigenvalues)[:, None]
    active_classes, tolerance = np.arange(signs.shape[1]), None
    for _ in range(MAX_NEWTON_STEPS):
        weights, y = W[:, active_classes], signs[:, active_classes]
        slack = 1 - y * (Z @ weights)
        gradient = weights - 2 * C * (Z.T @ (y * np.maximum(slack, 0)))
        gradient_norm = np.sqrt(_dot_columns(gradient, gradient / hessian_diagonal))
        # If the classes' terms cancel, the first gradient is rounding error, so the tolerance has a minimum.
        tolerance = (
            TOLERANCE * np.maximum(gradient_norm, 0.01 * (C * len(Z)) ** 0.5)
            if tolerance is None
            else tolerance
        )
        unconverged = gradient_norm > tolerance[active_classes]
        if not unconverged.any():
            return W
        active_classes, weights, y, slack = (
            active_classes[unconverged],
            weights[:, unconverged],
            y[:, unconverged],
            slack[:, unconverged],
        )
        direction = _compute_newton_direction(Z, slack > 0, gradient[:, unconverged], eigenvalues, C)
        step = _search_step_lengths(weights, direction, slack, y * (Z @ direction), C)
        W[:, active_classes] = weights + step * direction
    warn_unconverged(f"The SVM did not converge in {MAX_NEWTON_STEPS} steps; a smaller C would help.")
    return W


def fit_svm(X: Array, labels: Array, C: float) -> SVM:
    """For each class, minimize ``(|w|^2 + b^2) / 2 + C sum_i max(0, 1 - y_i (w.x_i + b))^2``.

    ``y_i`` is 1 for a row of the class and otherwise -1. The solver is a truncated Newton method (Keerthi and
    DeCoste 2005) on the principal axes of the rows.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    labels : array of shape (n_rows,)
    C : float

    Returns
    -------
    SVM
    """
    classes = np.unique(labels)
    X = np.column_stack([X, np.ones(len(X), X.dtype)])
    # Rotate to uncorrelated columns, of which there are no more than rows. A complete orthogonal basis
    # only preconditions the problem, so it needs no more than the precision of X.
    axes = decompose_scatter(X)[1] if len(X) < X.shape[1] else eigh(X.T @ X, driver="evd")[1]
    Z = X @ axes
    eigenvalues = _dot_columns(Z, Z)
    blocks = iter_blocks(len(classes), max(1, MAX_MARGIN_COUNT // len(X)))
    signs = (np.where(labels[:, None] == classes[block], 1, -1).astype(Z.dtype) for block in blocks)
    return {
        "classes": classes,
        "weights": axes @ np.hstack([_solve_classes(Z, y, eigenvalues, C) for y in signs]),
    }


def compute_svm_scores(svm: SVM, X: Array) -> Array:
    """Compute the one-vs-rest margins, times ``INVERSE_TEMPERATURE``.

    Parameters
    ----------
    svm : SVM
    X : array of shape (n_rows, n_features)

    Returns
    -------
    array of shape (n_rows, n_classes)
        Logits, in the order of ``svm["classes"]``.
    """
    return INVERSE_TEMPERATURE * (X @ svm["weights"][:-1] + svm["weights"][-1])
