import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import orthogonal_mp
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from domainpath import ksvd, make_method, omp
from domainpath.errors import InputError
from domainpath.solvers.sparse.dictionary import estimate_signal_rank, learn_dictionary
from domainpath.solvers.sparse.ksvd import _update_atoms, run_ksvd
from domainpath.solvers.sparse.omp import encode_rows
from domainpath.utils.arrays import normalize_rows


def make_sparse_signals(seed, n_rows=1500, n_features=20, n_atoms=50, n_nonzero=3, noise=0.02):
    rng = np.random.default_rng(seed)
    atoms, codes = normalize_rows(rng.standard_normal((n_atoms, n_features))), np.zeros((n_rows, n_atoms))
    support = rng.random((n_rows, n_atoms)).argsort(axis=1)[:, :n_nonzero]
    np.put_along_axis(codes, support, rng.standard_normal((n_rows, n_nonzero)), axis=1)
    return codes @ atoms + noise * rng.standard_normal((n_rows, n_features)), atoms


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_ksvd_recovers_a_planted_dictionary(seed, dtype):
    X, atoms = make_sparse_signals(seed)
    learnt = ksvd(X.astype(dtype), 50, 3, random_state=seed)
    assert learnt.dtype == dtype
    assert (np.abs(atoms @ learnt.T).max(axis=1) > 0.99).mean() >= 0.9


def test_update_atoms_matches_power_iteration_on_the_explicit_residual():
    X, _ = make_sparse_signals(0, n_rows=200)
    atoms = normalize_rows(X[:15] + 0.1)
    codes = encode_rows(X, atoms, 4)
    expected, weights = atoms.copy(), codes.to_dense(15)
    for j in range(15):
        rows = np.flatnonzero(weights[:, j])
        residual = X[rows] - weights[rows] @ expected + np.outer(weights[rows, j], expected[j])
        expected[j] = normalize_rows(weights[None, rows, j] @ residual)
        weights[rows, j] = residual @ expected[j]
    _update_atoms(X, atoms, codes)
    np.testing.assert_allclose(atoms, expected, atol=1e-10)
    np.testing.assert_allclose(codes.to_dense(15), weights, atol=1e-10)


def test_run_ksvd_returns_the_dictionary_of_lowest_error():
    X, _ = make_sparse_signals(1, n_rows=400)
    atoms, errors = run_ksvd(X, 30, 3, 0, 200)
    assert errors.min() == pytest.approx(np.linalg.norm(X - omp(X, atoms, 3) @ atoms) / np.linalg.norm(X))
    assert errors.min() < 0.8 * errors[0]


def test_ksvd_depends_on_the_seed_but_not_on_threads_or_scale():
    X = make_sparse_signals(2)[0].astype(np.float32)
    X.flags.writeable = False
    with threadpool_limits(1):
        single_threaded = ksvd(X, 40, 3)
    with threadpool_limits(2):
        np.testing.assert_array_equal(ksvd(X, 40, 3), single_threaded)
    np.testing.assert_array_equal(ksvd(X * 2.0**70, 40, 3), single_threaded)
    assert not np.allclose(ksvd(X, 40, 3, random_state=1), single_threaded)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "X",
    [
        np.zeros((6, 4)),
        np.ones((30, 5)),
        np.arange(9)[:, None],
        np.eye(20)[:3],
        np.vstack([np.eye(5), np.zeros((40, 5))]),
    ],
    ids=["zeros", "one row repeated", "one column", "fewer rows than atoms", "mostly zeros"],
)
def test_ksvd_fits_degenerate_data_with_unit_atoms(X, dtype):
    atoms = ksvd(X.astype(dtype), 8, 2)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), np.ones(8), rtol=1e-5)
    # K-SVD computes its error as a difference of squares, which is accurate to the root of the epsilon.
    np.testing.assert_allclose(omp(X, atoms, 2) @ atoms, X, atol=max(1e-4, 3 * np.finfo(dtype).eps ** 0.5))


def test_ksvd_reports_non_convergence_and_invalid_arguments():
    X, _ = make_sparse_signals(0, n_rows=300)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        ksvd(X, 20, 3, max_iter=2)
    for rows, n_nonzero, message in (X, 21, "above n_atoms"), (X[:0], 3, "no rows"), (X * np.nan, 3, "NaN"):
        with pytest.raises(InputError, match=message):
            ksvd(rows, 20, n_nonzero)


@pytest.mark.parametrize("rank, noise, n_atoms", [(3, 1, 32), (45, 1, 45), (45, 0, 45)])
def test_default_atom_count_follows_the_signal_rank(rank, noise, n_atoms):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, rank)) @ rng.standard_normal((rank, 200))
    X = np.hstack([X + noise * rng.standard_normal(X.shape), np.zeros((400, 300))]).astype(np.float32)
    assert estimate_signal_rank(X) == rank
    state = learn_dictionary(X, n_atoms=None, n_nonzero=2, max_iter=200, random_state=0)
    assert state["atoms"].shape == (n_atoms, 500)


@pytest.mark.parametrize("compare", ["codes", "reconstructions"])
def test_ksvd_method_matches_nearest_neighbours_on_codes(compare):
    source, target = np.split(make_sparse_signals(3, n_rows=300)[0], 2)
    labels = np.arange(150) % 5
    clf = make_method("ksvd", n_atoms=20, n_nonzero=3, normalize="none", compare=compare)
    clf.fit_domains(source, labels, target)
    atoms = normalize_rows(clf.records_["dictionary"]["atoms"].astype(float))
    gallery, probes = (orthogonal_mp(atoms.T, X.T, n_nonzero_coefs=3).T for X in (source, target))
    if compare == "reconstructions":
        gallery, probes = gallery @ atoms, probes @ atoms
    expected = KNeighborsClassifier(1).fit(gallery, labels).predict(probes)
    np.testing.assert_array_equal(clf.predict(target), expected)
