"""The inner loops of OMP and K-SVD. Indices are unsigned where numba would test them for a sign."""

import numpy as np

from domainpath.solvers.sparse.simd import (
    WIDTH,
    find_argmax,
    load_vector,
    make_zero_vector,
    store_vector,
    subtract_product,
    update_maxima,
)
from domainpath.utils.jit import jit
from domainpath.utils.types import Array

compile_kernel = jit(nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")


@compile_kernel
def multiply_packed(X: Array, panels: Array, out: Array) -> None:
    """Compute ``X @ atoms.T``, six rows at a time.

    Parameters
    ----------
    X : C-ordered array of shape (n_rows, n_features)
    panels : array of shape (n_strips * n_features, WIDTH)
        The strips of ``WIDTH`` columns of ``-atoms.T``, stacked.
    out : array of shape (n_rows, n_strips * WIDTH)
        The output.
    """
    n_rows, n_features = X.shape
    for strip in range(len(panels) // n_features):
        for first in range(0, n_rows, 6):
            r0, r1, r2 = (
                np.uint64(first),
                np.uint64(min(first + 1, n_rows - 1)),
                np.uint64(min(first + 2, n_rows - 1)),
            )
            r3, r4 = np.uint64(min(first + 3, n_rows - 1)), np.uint64(min(first + 4, n_rows - 1))
            r5 = np.uint64(min(first + 5, n_rows - 1))
            s0 = s1 = s2 = s3 = s4 = s5 = make_zero_vector(X)
            for c in range(n_features):
                column = load_vector(panels, strip * n_features + c, 0)
                s0, s1 = subtract_product(s0, X[r0, c], column), subtract_product(s1, X[r1, c], column)
                s2, s3 = subtract_product(s2, X[r2, c], column), subtract_product(s3, X[r3, c], column)
                s4, s5 = subtract_product(s4, X[r4, c], column), subtract_product(s5, X[r5, c], column)
            for row, sums in ((r0, s0), (r1, s1), (r2, s2), (r3, s3), (r4, s4), (r5, s5)):
                store_vector(out, row, strip * WIDTH, sums)


@compile_kernel
def run_omp(
    products: Array,
    gram: Array,
    basis: Array,
    factor: Array,
    tolerance: float,
    support: Array,
    values: Array,
    explained: Array,
) -> None:
    """Greedily minimize each row's ``|x - code @ atoms|``, given only products with the unit atoms.

    Each selected atom is orthogonalized against the earlier ones (an LDL' factorization of their Gram
    matrix), and ``basis`` keeps its products with all atoms, so one pass updates ``products`` and finds the
    next atom.

    Parameters
    ----------
    products : array of shape (n_rows, n_strips * WIDTH)
        ``X @ atoms.T``, padded with zeros. It is overwritten.
    gram : array of shape (n_atoms, n_strips * WIDTH)
        ``atoms @ atoms.T``, padded likewise.
    basis, factor : arrays of shape (n_strips * n_nonzero, WIDTH) and (n_nonzero, n_nonzero)
        Work arrays.
    tolerance : float
        A row ends early at a pivot, or a relative product, of at most this.
    support, values, explained : arrays
        The outputs, which are the fields of ``Codes``. They must be zero on entry.
    """
    n_nonzero, n_strips = support.shape[1], gram.shape[1] // WIDTH
    for row in range(len(products)):
        maxima = starts = make_zero_vector(products)
        for strip in range(n_strips):
            maxima, starts = update_maxima(
                maxima, starts, load_vector(products, row, strip * WIDTH), strip * WIDTH
            )
        count, explained_norm = 0, 0.0
        for k in range(n_nonzero):
            atom = np.uint32(find_argmax(maxima, starts))
            pivot = gram[atom, atom]
            for i in range(k):
                overlap = basis[np.uint64(atom // WIDTH * n_nonzero + i), np.uint64(atom % WIDTH)]
                factor[k, i] = overlap * factor[i, i]
                pivot -= overlap * factor[k, i]
            product = np.float64(products[row, atom])
            if pivot <= tolerance or product * product <= tolerance * tolerance * explained_norm:
                break  # the atom is linearly dependent, or the residual is rounding error
            factor[k, k] = np.reciprocal(pivot)
            step = products[row, atom] * factor[k, k]
            support[row, k], values[row, k] = atom, step
            count, explained_norm = k + 1, explained_norm + step * product
            if count == n_nonzero:
                break
            maxima = starts = make_zero_vector(products)
            for strip_index in range(n_strips):
                strip = (
                    n_strips - 1 - strip_index if k % 2 else strip_index
                )  # start with what is still in the cache
                start, first = strip * WIDTH, strip * n_nonzero
                new_basis = load_vector(gram, atom, start)
                for i in range(k):
                    new_basis = subtract_product(new_basis, factor[k, i], load_vector(basis, first + i, 0))
                store_vector(basis, first + k, 0, new_basis)
                remaining = subtract_product(load_vector(products, row, start), step, new_basis)
                store_vector(products, row, start, remaining)
                maxima, starts = update_maxima(maxima, starts, remaining, start)
        explained[row] = explained_norm
        for back in range(count):
            last = np.uint64(count - 1 - back)
            value = values[row, last]
            for i in range(last):
                values[row, i] -= value * factor[last, i]


@compile_kernel
def _add_rows(total: Array, A: Array, rows: Array, weights: Array) -> None:
    """Add ``weights @ A[rows]`` to ``total``, four rows at a time, so that their loads overlap."""
    n_unrolled = len(rows) // 4 * 4
    for i in range(0, n_unrolled, 4):
        r0, r1, r2, r3 = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for c in range(len(total)):
            total[c] += w0 * A[r0, c] + w1 * A[r1, c] + w2 * A[r2, c] + w3 * A[r3, c]
    for i in range(n_unrolled, len(rows)):
        row, weight = rows[i], weights[i]
        for c in range(len(total)):
            total[c] += weight * A[row, c]


@compile_kernel
def _dot_rows(vector: Array, A: Array, rows: Array, out: Array) -> None:
    """Set ``out = A[rows] @ vector``, in reverse order: ``_add_rows`` left the last rows in the cache."""
    for i in range(len(rows) - 1, -1, -4):
        i1, i2, i3 = max(i - 1, 0), max(i - 2, 0), max(i - 3, 0)
        r0, r1, r2, r3 = rows[i], rows[i1], rows[i2], rows[i3]
        s0 = s1 = s2 = s3 = A.dtype.type(0)
        for c in range(len(vector)):
            s0, s1 = s0 + A[r0, c] * vector[c], s1 + A[r1, c] * vector[c]
            s2, s3 = s2 + A[r2, c] * vector[c], s3 + A[r3, c] * vector[c]
        out[i3], out[i2], out[i1], out[i] = s3, s2, s1, s0


@compile_kernel
def refit_atoms(X: Array, atoms: Array, support: Array, values: Array, order: Array, ends: Array) -> None:
    """Run one K-SVD sweep in place, which lowers ``|X - codes @ atoms|`` for a fixed support.

    Each atom and its weights get one power iteration on the residual of the other atoms. That residual is
    never formed: its products come from those of ``X`` and the other atoms.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
    atoms : array of shape (n_atoms, n_features)
        Unit rows, which are updated.
    support, values : arrays of shape (n_rows, n_nonzero)
        As in ``Codes``. ``values`` is updated.
    order, ends : arrays of int
        ``order[ends[j] : ends[j + 1]]`` are the flat indices of atom j's weights in ``values``.
    """
    (n_atoms, n_features), n_nonzero = atoms.shape, np.uint64(support.shape[1])
    new_atom, coefficients, flat_values = (
        np.empty(n_features, X.dtype),
        np.empty(n_atoms, X.dtype),
        values.reshape(-1),
    )
    atom_indices = np.arange(n_atoms).astype(np.uint64)
    for atom in range(n_atoms):
        indices = order[ends[atom] : ends[atom + 1]]
        rows, weights = indices // n_nonzero, flat_values[indices]
        norm = np.sqrt(np.sum(weights.astype(np.float64) ** 2))
        if norm == 0:
            continue
        weights /= norm
        new_atom.fill(0)
        coefficients.fill(0)
        for i, row in enumerate(rows):
            for k in range(n_nonzero):
                coefficients[np.uint32(support[row, k])] -= weights[i] * values[row, k]
        coefficients[atom] = 0
        _add_rows(new_atom, atoms, atom_indices, coefficients)
        _add_rows(new_atom, X, rows, weights)
        norm = 0.0
        for c in range(n_features):
            norm += np.float64(new_atom[c]) ** 2
        if norm == 0:
            continue
        for c in range(n_features):
            atoms[atom, c] = new_atom[c] * (1 / np.sqrt(norm))
        _dot_rows(atoms[atom], X, rows, weights)
        _dot_rows(atoms[atom], atoms, atom_indices, coefficients)
        coefficients[atom] = 0
        for i, row in enumerate(rows):
            product = weights[i]
            for k in range(n_nonzero):
                product -= coefficients[np.uint32(support[row, k])] * values[row, k]
            flat_values[indices[i]] = product
