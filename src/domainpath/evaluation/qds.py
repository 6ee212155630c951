"""Quantification of domain shift (Ni et al. 2013, section 3.3)."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from domainpath.solvers.sparse.dictionary import learn_dictionary
from domainpath.solvers.sparse.path import interpolate_path
from domainpath.utils.arrays import check_widths
from domainpath.utils.scaling import apply_scaling, fit_scaling
from domainpath.utils.types import Array

# Many small draws: nearly every domain can supply the full size, so its own size has no effect.
N_DRAWS = 200
MAX_DRAW_SIZE = 25
MIN_DRAW_SIZE = 4
N_ATOMS = 8


class QdsMatrices(TypedDict):
    """Matrices of shape (n_domains, n_domains).

    ``one_way`` is as from ``qds_matrix``, ``symmetric`` is its mean over both directions, and
    ``standard_error`` is that of ``symmetric`` over the draws.
    """

    one_way: Array
    symmetric: Array
    standard_error: Array


def qds(dictionaries: Array) -> float:
    """Compute the Frobenius norm of D_K D_0' for one path. Higher means less shift.

    The value grows with the number of atoms and with the domain sizes, so compare pairs by ``qds_matrix``.

    Parameters
    ----------
    dictionaries : array of shape (K + 1, n_atoms, n_features)

    Returns
    -------
    float

    Examples
    --------
    >>> qds(np.stack([np.eye(4), np.eye(4)]))
    2.0
    """
    return float(np.linalg.norm(dictionaries[-1].astype(np.float64) @ dictionaries[0].T))


def _draw_disjoint_samples(X: Array, size: int, power: float, seed: tuple[int, int]) -> list[Array]:
    """Draw two samples, each z-scored by its own moments so that the domain size has no effect."""
    rows = X[np.random.default_rng(seed).choice(len(X), 2 * size, replace=False)]
    return [
        apply_scaling(fit_scaling(half, half, "zscore", power), half, "source", "zscore", power, np.float32)
        for half in np.split(rows, 2)
    ]


def _compute_draw(domains: Sequence[Array], size: int, power: float, seed: tuple[int, int]) -> Array:
    """Compute ``qds`` from one sample of each domain to another sample of each domain."""
    sources, targets = zip(*(_draw_disjoint_samples(X, size, power, seed) for X in domains), strict=True)
    n_atoms = min(N_ATOMS, size)
    # Selecting a few of the atoms nearly doubles the standard error, so codes use all of them, unless
    # that would reproduce narrow rows exactly and stop the path.
    n_nonzero = min(n_atoms, max(1, sources[0].shape[1] // 2))
    values = []
    for source in sources:
        start = learn_dictionary(
            source, n_atoms=n_atoms, n_nonzero=n_nonzero, max_iter=200, random_state=sum(seed)
        )
        paths = (
            interpolate_path(target, start, ridge=None, threshold=None, max_steps=50) for target in targets
        )
        values.append([qds(each["dictionaries"]) for each in paths])
    return np.array(values)


def _normalize_by_diagonal(means: Array) -> Array:
    """Divide each entry of a matrix, or of a stack of them, by the geometric mean of its diagonal entries."""
    roots = np.sqrt(np.diagonal(means, axis1=-2, axis2=-1))
    return means / (roots[..., :, None] * roots[..., None, :])


def measure_qds(domains: Sequence[Array], power: float = 1.0, random_state: int = 0) -> QdsMatrices:
    """Compute QDS between all domains, with its jackknife standard error.

    Parameters
    ----------
    domains, power, random_state
        As for ``qds_matrix``.

    Returns
    -------
    QdsMatrices
    """
    for X in domains:
        check_widths(domains[0], X)
    one_way, standard_error = np.full((2, len(domains), len(domains)), np.nan)
    indices = [index for index, X in enumerate(domains) if len(X) >= 2 * MIN_DRAW_SIZE]
    if indices:
        usable = [np.asarray(domains[index]) for index in indices]
        size = min(MAX_DRAW_SIZE, min(map(len, usable)) // 2)
        draws = np.array(
            [_compute_draw(usable, size, power, (random_state, draw)) for draw in range(N_DRAWS)]
        )
        one_way[np.ix_(indices, indices)] = _normalize_by_diagonal(draws.mean(axis=0))
        leave_one_out = _normalize_by_diagonal(draws.sum(axis=0) - draws)
        deviation = ((leave_one_out + leave_one_out.mT) / 2).std(axis=0)
        standard_error[np.ix_(indices, indices)] = np.sqrt(N_DRAWS - 1) * deviation
    return {"one_way": one_way, "symmetric": (one_way + one_way.T) / 2, "standard_error": standard_error}


def qds_matrix(domains: Sequence[Array], power: float = 1.0, random_state: int = 0) -> Array:
    """Compute QDS from each domain to each other, on one scale for all pairs.

    Paths run between draws of 25 rows, or of half the smallest domain if that is less. Their mean ``qds``
    is divided by the geometric mean of the two domains' values with a second draw of themselves.

    Parameters
    ----------
    domains : sequence of arrays of shape (n_rows, n_features)
    power : float
        The exponent applied to the features, as for a method.
    random_state : int

    Returns
    -------
    array of shape (n_domains, n_domains)
        Sources are rows. 1 means no shift, and lower means more. NaN for a domain of fewer than 8 rows.
    """
    return measure_qds(domains, power, random_state)["one_way"]
