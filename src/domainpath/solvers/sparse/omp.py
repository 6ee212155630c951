"""Orthogonal matching pursuit."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from domainpath.errors import InputError
from domainpath.solvers.sparse.checks import check_finite, check_sparsity, validate_matrix
from domainpath.solvers.sparse.threads import BlockMap, borrow_blas_threads, split_rows
from domainpath.utils.types import Array

# Products and pivots below this multiple of the machine epsilon count as zero.
TOLERANCE_IN_EPS = 16


class Codes(NamedTuple):
    """Each row's atom indices (``support``), their weights (``values``), and its ``explained`` squared norm.

    A row that needs fewer atoms than allowed has trailing weights of zero.
    """

    support: Array
    values: Array
    explained: Array

    def to_dense(self, n_atoms: int) -> Array:
        """Scatter the weights into a dense matrix.

        Parameters
        ----------
        n_atoms : int
            The size of the dictionary.

        Returns
        -------
        array of shape (n_rows, n_atoms)
        """
        codes = np.zeros((len(self.values), n_atoms), self.values.dtype)
        rows = np.arange(len(codes))
        for k in reversed(range(self.values.shape[1])):  # trailing zeros first, so they overwrite nothing
            codes[rows, self.support[:, k]] = self.values[:, k]
        return codes

    def compute_squared_residuals(self, squared_norms: Array) -> Array:
        """Compute each row's ``|x - code @ atoms|^2``, without forming the residual.

        Parameters
        ----------
        squared_norms : array of shape (n_rows,)
            Of the rows that were encoded.

        Returns
        -------
        array of shape (n_rows,)
        """
        return np.maximum(squared_norms - self.explained, 0)


def encode_rows(X: Array, atoms: Array, n_nonzero: int, map_blocks: BlockMap = map) -> Codes:
    """Greedily minimize ``|X - codes @ atoms|`` as ``omp`` does, without validating the arguments.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    atoms : array of shape (n_atoms, n_features)
        Of norm 1 or 0.
    n_nonzero : int
        The maximum number of atoms in a code.
    map_blocks : callable
        From ``borrow_blas_threads``.

    Returns
    -------
    Codes
    """
    from domainpath.solvers.sparse.kernels import WIDTH, run_omp  # imports numba
    from domainpath.solvers.sparse.products import allocate_aligned, make_multiplier

    atoms = np.asarray(atoms, X.dtype)
    multiply_by_atoms, n_nonzero = make_multiplier(atoms), min(n_nonzero, X.shape[1])
    gram = multiply_by_atoms(atoms)
    tolerance = TOLERANCE_IN_EPS * float(np.finfo(X.dtype).eps)
    shape = len(X), n_nonzero
    codes = Codes(np.zeros(shape, np.int32), np.zeros(shape, X.dtype), np.zeros(len(X)))

    def encode_block(rows: slice) -> None:
        products = multiply_by_atoms(X[rows])
        check_finite("X", products[:, 0])  # one non-finite value affects all of its row's products
        basis = allocate_aligned(n_nonzero * gram.shape[1] // WIDTH, WIDTH, X.dtype)
        factor = np.empty((n_nonzero, n_nonzero), X.dtype)
        run_omp(products, gram, basis, factor, tolerance, *(output[rows] for output in codes))

    list(map_blocks(encode_block, split_rows(len(X))))
    return codes


def encode_dense(X: Array, atoms: Array, n_nonzero: int) -> Array:
    """Greedily minimize ``|X - codes @ atoms|`` by ``encode_rows``, on as many threads as BLAS has.

    Parameters
    ----------
    X, atoms, n_nonzero
        As in ``encode_rows``.

    Returns
    -------
    array of shape (n_rows, n_atoms)
        The codes.
    """
    with borrow_blas_threads() as map_blocks:
        return encode_rows(X, atoms, n_nonzero, map_blocks).to_dense(len(atoms))


def omp(X: Any, dictionary: Any, n_nonzero: int) -> csr_array:
    """Greedily minimize ``|x - code @ dictionary|`` with ``n_nonzero`` weights, for each row x.

    Orthogonal matching pursuit (Pati et al. 1993) selects the atom at the smallest angle to the residual and
    refits the weights by least squares, until the residual is zero or ``n_nonzero`` atoms are selected.
    It runs on as many threads as BLAS does, with the same result on any number.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
    dictionary : array-like of shape (n_atoms, n_features)
        Atoms may have any norm, be zero, or repeat.
    n_nonzero : int

    Returns
    -------
    csr_array of shape (n_rows, n_atoms)
        In float32 if ``X`` is, and otherwise in float64.

    Examples
    --------
    >>> omp([[3.0, 0.0, 1.0]], 2 * np.eye(3), 1).toarray()
    array([[1.5, 0. , 0. ]])
    """
    X, dictionary = validate_matrix("X", X), validate_matrix("dictionary", dictionary)
    if X.shape[1] != dictionary.shape[1]:
        raise InputError(
            f"X has {X.shape[1]} columns and the dictionary {dictionary.shape[1]}; atoms are rows"
        )
    check_sparsity(len(dictionary), n_nonzero)
    norms = np.sqrt(np.einsum("ij,ij->i", dictionary, dictionary))
    check_finite("dictionary", norms)
    norms[norms == 0] = 1
    with borrow_blas_threads() as map_blocks:
        support, values, _ = encode_rows(X, dictionary / norms[:, None], n_nonzero, map_blocks)
    values /= norms.take(support)
    index_dtype = np.int32 if support.size < 2**31 else np.int64
    starts = np.arange(0, support.size + 1, support.shape[1], dtype=index_dtype)
    codes = csr_array((values.ravel(), support.ravel(), starts), shape=(len(X), len(dictionary)))
    codes.eliminate_zeros()
    return codes
