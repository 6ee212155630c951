"""Dictionary learning by K-SVD."""

from collections.abc import Iterator
from itertools import count
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from domainpath.errors import InputError, warn_unconverged
from domainpath.solvers.sparse.checks import check_finite, check_sparsity, validate_matrix
from domainpath.solvers.sparse.omp import Codes, encode_rows
from domainpath.solvers.sparse.threads import BlockMap, borrow_blas_threads
from domainpath.utils.arrays import compute_squared_norms
from domainpath.utils.sampling import sample_indices
from domainpath.utils.types import Array

TOLERANCE = 2e-3
MAX_ITER = 200
# OMP is greedy, so the error may rise briefly: progress is measured over this many iterations.
N_ITER_NO_CHANGE = 3
# Atoms whose cosine is above this are duplicates.
DUPLICATE_COSINE = 0.99
REPLACEMENT_INTERVAL = 3
N_WORST_ROWS = 64
N_POWER_ITERATIONS = 3
# Each atom is extrapolated by these fractions of its update, and of its change since the last update.
RELAXATION, MOMENTUM = 0.2, 0.5
# A fit with less error than this counts as nearly exact.
EXACT_FIT_ERROR = 0.02
# The first iterations use these fractions of n_nonzero, which is cheaper and separates the atoms sooner.
SPARSITY_WARMUP = (0.3, 0.7)


class Iterate(NamedTuple):
    """A dictionary, and |X - codes @ atoms| / |X| for its OMP codes."""

    atoms: Array
    error: float


def _make_unit_atoms(rows: Array, n_atoms: int, rng: np.random.Generator) -> Array:
    """Normalize ``rows`` to ``n_atoms`` unit vectors, drawing random ones where rows are zero or too few."""
    vectors = np.zeros((n_atoms, rows.shape[1]))
    vectors[: len(rows)] = rows
    is_zero = compute_squared_norms(vectors) == 0
    vectors[is_zero] = rng.standard_normal((is_zero.sum(), rows.shape[1]))
    return (vectors / np.sqrt(compute_squared_norms(vectors))[:, None]).astype(rows.dtype)


def _update_atoms(X: Array, atoms: Array, codes: Codes) -> None:
    """Refit the atoms and the weights, in place."""
    from domainpath.solvers.sparse.kernels import refit_atoms  # imports numba

    n_atoms = len(atoms)
    # Short integers sort in linear time; weights of zero go last.
    atom_indices = (
        np.where(codes.values != 0, codes.support, n_atoms).astype(np.min_scalar_type(n_atoms)).ravel()
    )
    order = np.argsort(atom_indices, kind="stable").view(np.uintp)
    ends = np.concatenate([[0], np.bincount(atom_indices, minlength=n_atoms).cumsum()])
    refit_atoms(X, atoms, codes.support, codes.values, order, ends)


def _replace_redundant_atoms(
    X: Array, atoms: Array, codes: Codes, squared_residuals: Array, rng: np.random.Generator
) -> Array:
    """Replace unused and duplicate atoms by the largest residuals, and return their indices.

    This escapes most local minima.
    """
    n_atoms = len(atoms)
    usage = np.bincount(codes.support.ravel(), np.square(codes.values.ravel(), dtype=np.float64), n_atoms)
    cosines = np.abs(atoms @ atoms.T - np.eye(n_atoms, dtype=atoms.dtype))
    redundant = np.flatnonzero((usage == 0) | (np.tril(cosines) > DUPLICATE_COSINE).any(axis=1))
    worst = np.argsort(-squared_residuals, kind="stable")[: len(redundant) or N_WORST_ROWS]
    residuals = X[worst] - Codes(*(part[worst] for part in codes)).to_dense(n_atoms) @ atoms
    if len(redundant):
        atoms[redundant] = _make_unit_atoms(residuals, len(redundant), rng)
        return redundant
    # A used atom is replaced too, if the residuals' main direction would explain more than it alone does.
    direction = residuals[0].astype(np.float64)
    for _ in range(N_POWER_ITERATIONS):
        direction = (residuals @ direction) @ residuals
        direction /= np.linalg.norm(direction) or 1
    importance = usage * (1 - cosines.max(axis=1) ** 2)
    if direction.any() and 2 * np.square(residuals @ direction).sum() > importance.min():
        redundant = importance.argmin(keepdims=True)
        atoms[redundant] = direction
    return redundant


def _initialize_atoms(X: Array, n_atoms: int, n_nonzero: int, rng: np.random.Generator) -> Array:
    """Sample rows. OMP is poor on coherent atoms, so a mostly explained row is replaced by its residual."""
    atoms, n_done = _make_unit_atoms(X[sample_indices(len(X), n_atoms, rng)], n_atoms, rng), 1
    while n_done < n_atoms:
        earlier, new = atoms[:n_done], atoms[n_done : 2 * n_done]
        codes = encode_rows(new, earlier, max(1, min(n_done, n_nonzero) // 2))
        is_explained = codes.explained > 0.5
        new[is_explained] = _make_unit_atoms(
            new[is_explained] - codes.to_dense(n_done)[is_explained] @ earlier, int(is_explained.sum()), rng
        )
        n_done *= 2
    return atoms


def iter_ksvd(
    X: Array, n_atoms: int, n_nonzero: int, rng: np.random.Generator, map_blocks: BlockMap = map
) -> Iterator[Iterate]:
    """Iterate K-SVD on ``|X - codes @ atoms|`` indefinitely; see ``ksvd``.

    Parameters
    ----------
    X : float32 or float64 array of shape (n_rows, n_features)
    n_atoms, n_nonzero : int
    rng : Generator
    map_blocks : callable
        From ``borrow_blas_threads``.

    Yields
    ------
    Iterate
        The initial dictionary, then the one after each iteration. The error need not fall monotonically.

    Raises
    ------
    InputError
        If ``X`` is not finite.
    """
    squared_norms = compute_squared_norms(X)
    check_finite("X", squared_norms)
    atoms, warmup = _initialize_atoms(X, n_atoms, n_nonzero, rng), iter(SPARSITY_WARMUP)
    refit, error = atoms, 0.0
    for iteration in count(1):
        codes = encode_rows(X, atoms, ceil(next(warmup, 1) * n_nonzero), map_blocks)
        squared_residuals, last_error = codes.compute_squared_residuals(squared_norms), error
        error = float(np.sqrt(squared_residuals.sum() / (squared_norms.sum() or 1)))
        yield Iterate(atoms, error)
        last_refit, refit = refit, atoms.copy()
        _update_atoms(X, refit, codes)
        # A rise in the error resets the momentum, and near an exact fit extrapolation would overshoot.
        extrapolation = RELAXATION * (refit - atoms) + MOMENTUM * (error < last_error) * (refit - last_refit)
        extrapolation *= error > EXACT_FIT_ERROR
        if iteration % REPLACEMENT_INTERVAL == 0:
            extrapolation[_replace_redundant_atoms(X, refit, codes, squared_residuals, rng)] = 0
        atoms = refit + extrapolation
        atoms /= np.sqrt(np.einsum("ij,ij->i", atoms, atoms))[:, None]


def run_ksvd(
    X: Array, n_atoms: int, n_nonzero: int, random_state: int, max_iter: int, tolerance: float = TOLERANCE
) -> tuple[Array, Array]:
    """Minimize ``|X - codes @ atoms|`` as ``ksvd`` does, without validating the arguments.

    Parameters
    ----------
    X : float32 or float64 array of shape (n_rows, n_features)
    n_atoms, n_nonzero, random_state, max_iter, tolerance
        As in ``ksvd``. Reaching ``max_iter`` gives a warning.

    Returns
    -------
    atoms : array of shape (n_atoms, n_features)
        The iterate of least error.
    errors : 1-d array
        The relative error of every iterate, the initial one included.
    """
    with borrow_blas_threads() as map_blocks:
        iterates = iter_ksvd(X, n_atoms, n_nonzero, np.random.default_rng(random_state), map_blocks)
        best = next(iterates)
        errors = [best.error]
        for _ in range(max_iter):
            latest = next(iterates)
            errors.append(latest.error)
            best = min(best, latest, key=lambda candidate: candidate.error)
            earlier_error = min(errors[:-N_ITER_NO_CHANGE], default=np.inf)
            if earlier_error - best.error <= N_ITER_NO_CHANGE * tolerance * max(best.error, EXACT_FIT_ERROR):
                break
        else:
            warn_unconverged(f"K-SVD was still improving after {max_iter} iterations; raise max_iter.")
    return best.atoms, np.array(errors)


def ksvd(
    X: Any,
    n_atoms: int,
    n_nonzero: int,
    random_state: int = 0,
    *,
    tolerance: float = TOLERANCE,
    max_iter: int = MAX_ITER,
) -> Array:
    """Minimize ``|X - codes @ dictionary|`` over unit atoms, with ``n_nonzero`` nonzero weights in each code.

    K-SVD (Aharon et al. 2006) alternates OMP with a refit of each atom and its weights, here by one power
    iteration (Rubinstein et al. 2008). It starts from random rows and sparser codes, and uses momentum.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
    n_atoms, n_nonzero, random_state : int
    tolerance : float
        It stops once the error falls by less than this fraction per iteration.
    max_iter : int

    Returns
    -------
    array of shape (n_atoms, n_features)
        In float32 if ``X`` is, and otherwise in float64.

    Examples
    --------
    >>> np.abs(ksvd([[0, 2], [0, -3], [0, 1]], 1, 1))
    array([[0., 1.]])
    """
    X = validate_matrix("X", X)
    check_sparsity(n_atoms, n_nonzero)
    if not len(X):
        raise InputError("X has no rows")
    if not 0 <= tolerance < 1 / N_ITER_NO_CHANGE:
        raise InputError(f"tolerance must be a small fraction of the error, not {tolerance}")
    return run_ksvd(X, n_atoms, n_nonzero, random_state, max_iter, tolerance)[0]
