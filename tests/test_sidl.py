import numpy as np
import pytest
from scipy.io import loadmat
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from domainpath import make_method, omp
from domainpath.errors import InputError
from domainpath.evaluation.qds import qds, qds_matrix
from domainpath.methods import path as sidl
from domainpath.methods.path import synthesize
from domainpath.methods.staged import TrainingData
from domainpath.solvers.sparse.path import compute_atom_update, interpolate_path
from domainpath.solvers.svm import INVERSE_TEMPERATURE
from domainpath.utils.arrays import normalize_rows, softmax
from domainpath.utils.labels import make_training_labels

DEFAULTS = {"ridge": None, "threshold": None, "max_steps": 50}


@pytest.fixture(scope="module")
def digits():
    """Source, its labels, target and its labels; the target's digits are smeared sideways."""
    X, y = load_digits(return_X_y=True)
    return X[:600:2], y[:600:2], X[1:600:2] + np.roll(X[1:600:2], 1, axis=1), y[1:600:2]


@pytest.fixture(scope="module")
def fitted(digits):
    return make_method("sidl", n_atoms=24, n_nonzero=6).fit_domains(*digits[:3])


@pytest.fixture(scope="module")
def start():
    rng = np.random.default_rng(0)
    target = rng.standard_normal((150, 10)) @ rng.standard_normal((10, 30))
    return target, {"atoms": normalize_rows(rng.standard_normal((12, 30))), "n_nonzero": np.array(4)}


def test_path_step_equals_the_ridge_solution(start):
    target, dictionary = start
    record = interpolate_path(target, dictionary, **{**DEFAULTS, "ridge": 40.0})
    along = record["dictionaries"]
    assert len(along) == len(record["residues"]) == len(record["steps"]) + 1 > 3
    for k, step in enumerate(record["steps"]):
        codes = omp(target, along[k], 4).toarray()
        residual = target - codes @ along[k]
        change = Ridge(alpha=40.0, fit_intercept=False).fit(codes, residual).coef_.T
        np.testing.assert_allclose(along[k + 1], normalize_rows(along[k] + change), atol=1e-9)
        assert step == pytest.approx(np.linalg.norm(change))
        assert record["residues"][k] == pytest.approx(np.linalg.norm(residual, axis=1).mean())
    assert record["converged"] and record["steps"][-1] <= record["threshold"] < record["steps"][:-1].min()


@pytest.mark.parametrize("ridge", [1e-9, 1.0, 1e4])
def test_path_step_never_increases_the_residual(start, ridge):
    target, dictionary = start
    for atoms in interpolate_path(target, dictionary, **DEFAULTS)["dictionaries"]:
        codes = omp(target, atoms, 4).toarray()
        change = compute_atom_update(codes.T @ codes, codes.T @ target, atoms, ridge)
        assert np.linalg.norm(target - codes @ (atoms + change)) < np.linalg.norm(target - codes @ atoms)


def test_interpolate_path_is_invariant_to_target_size_and_unit(start):
    target, dictionary = start
    once = interpolate_path(target, dictionary, **DEFAULTS)["dictionaries"]
    for other in np.tile(target, (7, 1)), 1000 * target:
        np.testing.assert_allclose(
            interpolate_path(other, dictionary, **DEFAULTS)["dictionaries"], once, atol=1e-9
        )


def test_repeating_the_target_changes_no_prediction(digits, fitted):
    source, labels, target, _ = digits
    repeated = make_method("sidl", **fitted.get_params()).fit_domains(source, labels, np.tile(target, (3, 1)))
    np.testing.assert_allclose(repeated.predict_proba(target), fitted.predict_proba(target), atol=0.01)


def test_path_uses_an_explicit_ridge_unscaled(start):
    target, dictionary = start
    thrice = interpolate_path(np.tile(target, (3, 1)), dictionary, **{**DEFAULTS, "ridge": 300.0})
    once = interpolate_path(target, dictionary, **{**DEFAULTS, "ridge": 100.0})
    np.testing.assert_allclose(thrice["dictionaries"], once["dictionaries"], atol=1e-9)


def test_path_warns_at_max_steps(start):
    with pytest.warns(ConvergenceWarning, match="limit of 2 steps"):
        record = interpolate_path(*start, ridge=None, threshold=1e-9, max_steps=2)
    assert not record["converged"] and len(record["dictionaries"]) == 3


@pytest.mark.parametrize("energy", [0.8, 0.98])
def test_compact_pca_equals_that_of_the_augmented_rows(start, energy):
    target, dictionary = start
    source, record = np.random.default_rng(1).standard_normal((150, 30)), interpolate_path(*start, **DEFAULTS)
    along = record["dictionaries"]
    codes = np.vstack([omp(source, along[0], 4).toarray(), omp(target, along[-1], 4).toarray()])
    expected = PCA(energy, svd_solver="full").fit_transform(codes @ np.hstack(along))
    data = TrainingData(source, target, *make_training_labels(np.full(150, -1), np.full(len(target), -1)))

    def fit_pca(**parameters):
        return sidl.SIDL(**parameters).set_records({"path": record}).fit_pca(data)

    compact = fit_pca(energy=energy, max_share=1)
    np.testing.assert_allclose(
        np.abs((codes - compact["mean"]) @ compact["axes"]), np.abs(expected), atol=1e-8
    )
    whitened = (codes @ fit_pca(energy=0.98, max_share=0.12)["axes"]).var(axis=0)
    assert 0.115 < whitened.max() / whitened.sum() <= 0.12 < expected[:, 0].var() / expected.var(axis=0).sum()


def test_rbf_svm_matches_liblinear_in_the_kernel_space(digits, fitted):
    source, labels, target, _ = digits
    rows, probes = fitted.transform(source, np.ones(len(source))), fitted.transform(target)
    space = Nystroem(gamma=0.5 / fitted.width**2, n_components=len(rows)).fit(rows)
    svm = LinearSVC(tol=1e-8, dual=False).fit(space.transform(rows), labels)
    expected = softmax(INVERSE_TEMPERATURE * svm.decision_function(space.transform(probes)))
    np.testing.assert_allclose(fitted.predict_proba(target), expected, atol=0.01)


def test_sidl_stays_accurate_with_sampled_anchors(digits, fitted, monkeypatch):
    monkeypatch.setattr(sidl, "MAX_ANCHORS", 100)
    sampled = make_method("sidl", **fitted.get_params()).fit_domains(*digits[:3])
    assert len(sampled.records_["classifier"]["anchors"]) == 100
    assert sampled.score(*digits[2:]) > fitted.score(*digits[2:]) - 0.04


def test_path_moves_each_atom_to_its_rotated_counterpart():
    rng = np.random.default_rng(0)
    atoms, away = np.split(np.linalg.qr(rng.standard_normal((24, 24)))[0], 2)
    turned = 0.6 * atoms + 0.8 * away
    codes = rng.standard_normal((400, 12)) * (rng.random((400, 12)).argsort(axis=1) < 3)
    record = interpolate_path(codes @ turned, {"atoms": atoms, "n_nonzero": np.array(3)}, **DEFAULTS)
    assert np.diag(record["dictionaries"][-1] @ turned.T).min() > 0.999
    assert (np.diff(record["residues"]) < 0).all()
    assert qds(record["dictionaries"]) == pytest.approx(0.6 * 12**0.5, rel=0.05)


def test_sidl_uses_target_labels_only_on_request(digits, fitted):
    source, labels, target, truth = digits
    ignoring = make_method("sidl", **fitted.get_params()).fit_domains(source, labels, target, truth[::-1])
    np.testing.assert_array_equal(ignoring.predict_proba(target), fitted.predict_proba(target))
    using = make_method("sidl", **{**fitted.get_params(), "use_target_labels": True})
    using.fit_domains(source, labels, target, np.where(np.arange(300) < 100, truth, -1))
    assert using.score(target[100:], truth[100:]) > fitted.score(target[100:], truth[100:])


def test_ksvd_shares_the_dictionary_and_threads_change_nothing(digits):
    records = []
    for name, threads, settings in (
        ("sidl", 1, {}),
        ("sidl", 2, {}),
        ("sidl", 1, {"ridge": 500}),
        ("ksvd", 1, {}),
    ):
        with threadpool_limits(threads):
            records.append(make_method(name, **settings).fit_domains(*digits[:3]).records_)
    for other in records[1:]:
        np.testing.assert_equal(other["dictionary"], records[0]["dictionary"])
    np.testing.assert_equal(records[1]["path"], records[0]["path"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name, settings", [("ksvd", {}), ("sidl", {}), ("sidl", {"kernel": "linear"})])
@pytest.mark.parametrize("case", ["same", "zero target", "all zero", "one row", "many atoms", "one column"])
def test_fit_on_degenerate_input_gives_finite_state(digits, name, settings, case):
    X, y = digits[0][:40], digits[1][:40]  # some of the columns are constant
    source, target, more = {
        "same": (X, X, {}),
        "zero target": (X, 0 * X, {"normalize": "none"}),
        "all zero": (0 * X, 0 * X, {}),
        "one row": (X, X[:1], {}),
        "many atoms": (X, X, {"n_atoms": 100}),
        "one column": (X[:, 20:21], X[:, 21:22], {}),
    }[case]
    clf = make_method(name, **settings, **more).fit_domains(source, y, target)
    assert np.isfinite(clf.predict_proba(target)).all()
    records = (clf.records_[stage.name] for stage in clf.get_stages())
    assert all(np.isfinite(value).all() for record in records for value in record.values())
    if case in ("same", "many atoms"):
        assert clf.score(target, y) > 0.95


def test_fit_rejects_n_nonzero_above_n_atoms(digits):
    with pytest.raises(InputError, match=r"n_nonzero \(9\) cannot be above n_atoms \(8\)"):
        make_method("sidl", n_atoms=8, n_nonzero=9).fit_domains(*digits[:3])


def test_synthesize_reconstructs_one_code_with_every_dictionary(start):
    along = interpolate_path(*start, **DEFAULTS)["dictionaries"]
    for side, end in ("source", 0), ("target", -1):
        np.testing.assert_allclose(synthesize(along, 3 * along[end, 5], 4, side), 3 * along[:, 5], atol=1e-9)


@pytest.mark.parametrize("settings", [{}, {"power": 0.5}, {"normalize": "unit"}, {"normalize": "none"}])
def test_synthesize_returns_raw_feature_units(digits, settings):
    source, labels, target, _ = digits
    clf = make_method("sidl", n_atoms=64, n_nonzero=48, **settings).fit_domains(source, labels, 5 * target)
    for side, x, end in ("source", source[0], 0), ("target", 5 * target[0], -1):
        rows = clf.method_.synthesize(clf.records_, x, side)
        assert rows.shape == (len(clf.records_["path"]["dictionaries"]), 64)
        assert np.linalg.norm(rows[end] - x) < 0.1 * np.linalg.norm(x)


def test_qds_decreases_with_the_target_rotation():
    atoms = np.eye(8)[:4]
    for angle in 0, 0.5, np.pi / 2:
        turned = np.cos(angle) * atoms + np.sin(angle) * np.eye(8)[4:]
        assert qds(np.stack([atoms, -atoms, turned])) == pytest.approx(2 * np.cos(angle))


@pytest.mark.filterwarnings("error")
def test_max_steps_zero_keeps_the_source_dictionary(digits):
    still, stiff = (
        make_method("sidl", n_atoms=24, n_nonzero=6, **settings).fit_domains(*digits[:3])
        for settings in ({"max_steps": 0}, {"ridge": 1e15})
    )
    np.testing.assert_array_equal(
        still.records_["path"]["dictionaries"], [still.records_["dictionary"]["atoms"]]
    )
    np.testing.assert_allclose(still.predict_proba(digits[2]), stiff.predict_proba(digits[2]), atol=0.01)


def test_measure_qds_depends_on_the_shift_and_not_the_sizes():
    rng = np.random.default_rng(0)
    axes, away = np.split(np.linalg.qr(rng.standard_normal((80, 80)))[0][:12], 2)

    def simulate_domain(n, angle):
        signal = rng.standard_normal((n, 6)) @ (np.cos(angle) * axes + np.sin(angle) * away)
        return signal + 0.1 * rng.standard_normal((n, 80))

    domains = [
        simulate_domain(2000, 0),
        simulate_domain(60, 0),
        simulate_domain(60, 0.6),
        simulate_domain(2000, 0.6),
        simulate_domain(300, 1.2),
        simulate_domain(7, 0),
    ]
    matrix = qds_matrix(domains)
    _, same, small, large, far, _ = (matrix + matrix.T)[0] / 2
    assert same == pytest.approx(1, abs=0.04) and small == pytest.approx(large, abs=0.04)
    assert same - 0.1 > large > far + 0.1
    assert np.isnan(matrix[-1]).all() and np.isnan(matrix[:, -1]).all()
    np.testing.assert_allclose(qds_matrix(domains[2:4]), matrix[2:4, 2:4])  # whatever else is compared


def test_sidl_beats_the_plain_svm_on_office_caltech(data_dir):
    files = [loadmat(data_dir / "office_caltech_surf" / f"{name}.mat") for name in ("webcam", "amazon")]
    source, target = (file["fts"] / file["fts"].sum(axis=1, keepdims=True) for file in files)
    labels, truth = (file["labels"].ravel() for file in files)
    ours, plain = (
        make_method(name, power=0.5, normalize="zscore")
        .fit_domains(source, labels, target)
        .score(target, truth)
        for name in ("sidl", "source_svm")
    )
    assert ours > max(plain, 0.38)
