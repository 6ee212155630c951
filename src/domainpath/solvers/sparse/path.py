"""The path of dictionaries from the source to the target (Ni et al. 2013, Algorithm 1)."""

from typing import TypedDict

import numpy as np

from domainpath.errors import warn_unconverged
from domainpath.solvers.sparse.dictionary import Dictionary
from domainpath.solvers.sparse.omp import encode_dense, encode_rows
from domainpath.solvers.sparse.threads import borrow_blas_threads, multiply_transposed
from domainpath.utils.arrays import compute_squared_norms, normalize_rows
from domainpath.utils.types import Array, Side

# The default ridge, as a fraction of the mean diagonal of the codes' Gram matrix.
RIDGE_FRACTION = 0.2
# The default threshold, as the root mean square of the atoms' changes.
CONVERGED_STEP_RMS = 0.07


class Path(TypedDict):
    """K + 1 ``dictionaries``, and the settings that were used.

    ``residues`` has the mean residual norm of a target row under each dictionary, and ``steps`` the Frobenius
    norms of the K changes.
    """

    dictionaries: Array
    residues: Array
    steps: Array
    converged: Array
    n_nonzero: Array
    ridge: Array
    threshold: Array


def compute_atom_update(code_gram: Array, products: Array, atoms: Array, ridge: float) -> Array:
    """Find the change that minimizes ``|X - codes @ (atoms + change)|^2 + ridge |change|^2`` (equation 4).

    Parameters
    ----------
    code_gram : array of shape (n_atoms, n_atoms)
        ``codes.T @ codes``.
    products : array of shape (n_atoms, n_features)
        ``codes.T @ X``.
    atoms : array of shape (n_atoms, n_features)
    ridge : float

    Returns
    -------
    array of shape (n_atoms, n_features)
    """
    # A ridge below the rounding error of the products would amplify that error.
    ridge = max(ridge, float(np.finfo(atoms.dtype).eps * np.trace(code_gram)))
    return np.linalg.solve(code_gram + ridge * np.eye(len(code_gram)), products - code_gram @ atoms)


def interpolate_path(
    target: Array, dictionary: Dictionary, *, ridge: float | None, threshold: float | None, max_steps: int
) -> Path:
    """Alternate between sparse coding of the target and a ridge update of the atoms, from the source's atoms.

    Each step minimizes ``|target - codes @ (atoms + change)|^2 + ridge |change|^2``, and renormalizes.

    Parameters
    ----------
    target : array of shape (n_rows, n_features)
    dictionary : Dictionary
    ridge : float or None
        The penalty on each update. By default it is proportional to the squared codes.
    threshold : float or None
        The path ends after an update of at most this norm. By default it grows with the number of atoms.
    max_steps : int

    Returns
    -------
    Path
    """
    atoms, n_nonzero, squared_norms = (
        dictionary["atoms"],
        int(dictionary["n_nonzero"]),
        compute_squared_norms(target),
    )
    threshold = threshold or CONVERGED_STEP_RMS * len(atoms) ** 0.5
    dictionaries, residual_norms, step_norms = [atoms], [], list[float]()
    with borrow_blas_threads() as map_blocks:
        while True:
            codes = encode_rows(target, atoms, n_nonzero, map_blocks)
            residual_norms.append(np.sqrt(codes.compute_squared_residuals(squared_norms)).mean())
            converged = step_norms[-1] <= threshold if step_norms else max_steps == 0
            if converged or len(step_norms) == max_steps:
                break
            dense = codes.to_dense(len(atoms))
            code_gram = multiply_transposed(dense, dense, map_blocks)
            ridge = ridge or RIDGE_FRACTION * float(code_gram.diagonal().mean()) or 1.0
            change = compute_atom_update(
                code_gram, multiply_transposed(dense, target, map_blocks), atoms, ridge
            )
            atoms = normalize_rows(atoms + change).astype(atoms.dtype)
            dictionaries.append(atoms)
            step_norms.append(float(np.linalg.norm(change)))
    if not converged:
        warn_unconverged(
            f"The path stopped at its limit of {max_steps} steps, with a step of {step_norms[-1]:.3g} still "
            f"above the threshold of {threshold:.3g}; raise max_steps or threshold."
        )
    return {
        "dictionaries": np.stack(dictionaries),
        "residues": np.array(residual_norms),
        "steps": np.array(step_norms),
        "converged": np.array(converged),
        "n_nonzero": np.array(n_nonzero),
        "ridge": np.array(ridge or 0.0),
        "threshold": np.array(threshold),
    }


def encode_on_path(dictionaries: Array, X: Array, n_nonzero: int, side: Side) -> Array:
    """Compute the OMP codes of rows on their domain's end of a path.

    Parameters
    ----------
    dictionaries : array of shape (K + 1, n_atoms, n_features)
    X : array of shape (n_rows, n_features)
    n_nonzero : int
    side : {"source", "target"}
        Source rows use the first dictionary, and target rows the last.

    Returns
    -------
    array of shape (n_rows, n_atoms)
    """
    return encode_dense(X, dictionaries[{"source": 0, "target": -1}[side]], int(n_nonzero))
