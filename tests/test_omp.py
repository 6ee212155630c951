from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import orthogonal_mp
from threadpoolctl import threadpool_info, threadpool_limits

from domainpath import omp
from domainpath.errors import InputError
from domainpath.solvers.sparse import products
from domainpath.solvers.sparse.omp import encode_rows
from domainpath.utils.arrays import normalize_rows


@pytest.fixture(autouse=True, params=[True, False], ids=["packed", "BLAS"])
def select_product(request, monkeypatch):
    monkeypatch.setattr(products, "USE_PACKED_PRODUCT", request.param)


def make_problem(n_rows, n_features, n_atoms, dtype=np.float64):
    rng = np.random.default_rng(n_rows + n_features + n_atoms)
    return rng.standard_normal((n_rows, n_features)).astype(dtype), normalize_rows(
        rng.standard_normal((n_atoms, n_features))
    ).astype(dtype)


@pytest.mark.parametrize("dtype, atol", [(np.float64, 1e-10), (np.float32, 1e-3)])
@pytest.mark.parametrize(
    "n_rows, n_features, n_atoms, n_nonzero",
    [(40, 20, 50, 5), (7, 64, 32, 32), (30, 100, 257, 20), (1, 3, 1, 1), (1601, 8, 33, 2)],
)
def test_omp_matches_scikit_learn(n_rows, n_features, n_atoms, n_nonzero, dtype, atol):
    X, atoms = make_problem(n_rows, n_features, n_atoms, dtype)
    expected = orthogonal_mp(atoms.T.astype(float), X.T.astype(float), n_nonzero_coefs=n_nonzero)
    expected = np.reshape(expected, (n_atoms, n_rows)).T
    codes = omp(X, atoms, n_nonzero)
    assert sparse.issparse(codes) and codes.dtype == dtype
    np.testing.assert_array_equal(codes.toarray() != 0, expected != 0)
    np.testing.assert_allclose(codes.toarray(), expected, atol=atol)


def test_compute_squared_residuals_matches_the_explicit_residual():
    X, atoms = make_problem(30, 20, 40)
    codes = encode_rows(X, atoms, 6)
    residual = X - codes.to_dense(40) @ atoms
    np.testing.assert_allclose(codes.compute_squared_residuals((X**2).sum(axis=1)), (residual**2).sum(axis=1))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_omp_stops_at_a_zero_residual(dtype):
    _, atoms = make_problem(1, 60, 40, dtype)
    planted = np.zeros((3, 40), dtype)
    planted[1, 0], planted[2, [0, 39]] = 2, (-1, 3)
    codes = omp(planted @ atoms, atoms, 10)
    assert np.diff(codes.indptr).tolist() == [0, 1, 2]
    np.testing.assert_allclose(codes.toarray(), planted, atol=1e-5)
    np.testing.assert_allclose(encode_rows(planted @ atoms, atoms, 10).to_dense(40), planted, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_omp_is_invariant_to_duplicate_zero_and_scaled_atoms(dtype):
    X, atoms = make_problem(25, 30, 12, dtype)
    redundant_atoms = np.vstack([0 * atoms[:2], atoms * np.logspace(-3, 3, 12, dtype=dtype)[:, None], -atoms])
    for n_nonzero in 4, 20:
        codes = omp(X, redundant_atoms, n_nonzero)
        assert np.diff(codes.indptr).max() == min(n_nonzero, 12)
        np.testing.assert_allclose(
            codes @ redundant_atoms, omp(X, atoms, min(n_nonzero, 12)) @ atoms, atol=1e-4
        )
    assert omp(X, 0 * atoms, 3).nnz == 0


def test_omp_fits_exactly_when_n_nonzero_exceeds_the_features():
    X, atoms = make_problem(20, 5, 40)
    np.testing.assert_allclose(omp(X, atoms, 30) @ atoms, X, atol=1e-10)


@pytest.mark.parametrize("scale", [2.0**-80, 2.0**80])
def test_omp_is_scale_equivariant(scale):
    X, atoms = make_problem(20, 16, 24, np.float32)
    np.testing.assert_array_equal(omp(X * scale, atoms, 5).toarray(), omp(X, atoms, 5).toarray() * scale)


def test_omp_accepts_read_only_inputs_of_any_layout():
    X, atoms = make_problem(10, 6, 8)
    X = np.round(10 * X)
    X.flags.writeable = atoms.flags.writeable = False
    expected = omp(X, atoms, 3).toarray()
    for equivalent in X.astype(int), X.tolist(), np.asfortranarray(X), sparse.csr_array(X):
        np.testing.assert_allclose(omp(equivalent, np.asfortranarray(atoms), 3).toarray(), expected)
    assert omp(X[:0], atoms, 3).shape == (0, 8)


def test_omp_is_independent_of_threads_and_restores_their_limit():
    X, atoms = make_problem(2000, 70, 100, np.float32)
    with threadpool_limits(1):
        single_threaded = omp(X, atoms, 9).toarray()
    with threadpool_limits(2), ThreadPoolExecutor(3) as callers:
        before = threadpool_info()
        # Some builds of BLAS round differently once they have had more threads.
        tolerance = 0 if products.USE_PACKED_PRODUCT else 1e-4
        np.testing.assert_allclose(omp(X, atoms, 9).toarray(), single_threaded, rtol=0, atol=tolerance)
        assert all(codes.nnz == 18000 for codes in callers.map(lambda _: omp(X, atoms, 9), range(6)))
        assert threadpool_info() == before


@pytest.mark.parametrize(
    "X, atoms, n_nonzero, message",
    [
        (np.ones((2, 3)), np.eye(3), 4, r"n_nonzero \(4\) cannot be above n_atoms \(3\)"),
        (np.ones((2, 3)), np.eye(3), 0, "n_nonzero must be"),
        (np.ones((2, 3)), np.eye(3), 1.5, "n_nonzero must be"),
        (np.ones((2, 4)), np.eye(3), 1, "atoms are rows"),
        (np.ones(3), np.eye(3), 1, "X must be a matrix"),
        ([[0, 0, np.nan]], np.eye(3), 1, "X holds NaN"),
        ([[0, np.inf, 0]], np.eye(3), 1, "X holds NaN"),
        (np.ones((2, 3)), np.diag([1, np.inf, 1]), 1, "dictionary holds NaN"),
    ],
)
def test_omp_rejects_invalid_arguments(X, atoms, n_nonzero, message):
    with pytest.raises(InputError, match=message):
        omp(X, atoms, n_nonzero)
