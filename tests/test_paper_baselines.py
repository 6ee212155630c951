"""gfk, sgf, light_field and nbnn against literal implementations."""

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist, pdist
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA

from domainpath import make_method
from domainpath.errors import InputError
from domainpath.methods.gfk import GFK
from domainpath.methods.light_field import LightField
from domainpath.solvers.metric.constraints import sample_balanced_indices
from domainpath.solvers.subspaces import fit_pls
from domainpath.utils.labels import NO_PAIRS, CrossDomainSupervision, TrainingLabels, make_training_labels
from domainpath.utils.pca import compute_principal_axes


def simulate_domains(n_rows=40, width=12, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 4
    source, target = (rng.normal(size=(n_rows, width)) @ rng.normal(size=(width, width)) for _ in range(2))
    return (source + 3 * np.eye(4, width)[y]).astype(np.float32), target.astype(np.float32), y


def interpolate_geodesic(start, end, t):
    """By the Grassmann manifold's logarithm and exponential."""
    tangent = (end - start @ (start.T @ end)) @ np.linalg.inv(start.T @ end)
    U, tangents, Vt = np.linalg.svd(tangent, full_matrices=False)
    return start @ Vt.T * np.cos(t * np.arctan(tangents)) + U * np.sin(t * np.arctan(tangents))


def compute_pca_basis(X, size):
    return PCA(size, svd_solver="full").fit(X.astype(np.float64)).components_.T


def fit_reference_pls(X, y, size):
    return PLSRegression(size, scale=False, tol=1e-20, max_iter=10**4).fit(X.astype(np.float64), np.eye(4)[y])


@pytest.mark.parametrize("shape", [(40, 12), (12, 40)])
def test_compute_principal_axes_matches_the_reference(shape):
    X = simulate_domains(*shape)[0]
    np.testing.assert_allclose(
        np.abs(compute_principal_axes(X, 5).T @ compute_pca_basis(X, 5)), np.eye(5), atol=1e-6
    )
    assert compute_principal_axes(np.hstack([X[:, :3]] * 2), 5).shape[1] == 3


def test_pls_matches_scikit_learn():
    X, _, y = simulate_domains()
    reference = fit_reference_pls(X, y, 6)
    for ours, theirs in zip(fit_pls(X, y, 6), (reference.x_weights_, reference.x_rotations_), strict=True):
        np.testing.assert_allclose(ours * np.sign(np.sum(ours * theirs, axis=0)), theirs, atol=1e-5)


@pytest.mark.parametrize("size", [3, 8])  # two subspaces of 8 in 12 dimensions must share axes
@pytest.mark.parametrize("source_subspace", ["pca", "pls"])
def test_gfk_equals_the_integral_along_the_geodesic(source_subspace, size):
    source, target, y = simulate_domains()
    model = make_method("gfk", normalize="none", n_components=size, source_subspace=source_subspace)
    projection = model.fit_domains(source, y, target).transform(np.eye(12))
    start = (
        compute_pca_basis(source, size)
        if source_subspace == "pca"
        else fit_reference_pls(source, y, size).x_weights_
    )
    end = compute_pca_basis(target, size)
    assert subspace_angles(interpolate_geodesic(start, end, 1), end).max() < 1e-6
    bases = [interpolate_geodesic(start, end, t) for t in (np.arange(400) + 0.5) / 400]
    np.testing.assert_allclose(
        projection @ projection.T, np.mean([B @ B.T for B in bases], axis=0), atol=1e-4
    )


def test_sgf_equals_pls_on_the_concatenated_projections():
    source, target, y = simulate_domains()
    model = make_method("sgf", normalize="none", n_components=3, n_subspaces=5, n_latent=4)
    joined = np.hstack(
        [
            interpolate_geodesic(compute_pca_basis(source, 3), compute_pca_basis(target, 3), t)
            for t in np.linspace(0, 1, 5)
        ]
    )
    expected = fit_reference_pls(source @ joined, y, 4).transform(target @ joined)
    result = model.fit_domains(source, y, target).transform(target)
    np.testing.assert_allclose(pdist(result) * np.sqrt(5), pdist(expected), rtol=1e-4)


@pytest.mark.parametrize("name", ["gfk", "sgf"])
def test_geodesic_flow_accepts_identical_domains_and_rejects_oversized_subspaces(name):
    source, target, y = simulate_domains()
    model = make_method(name, n_components=4).fit_domains(source, y, source)
    assert model.records_["classifier"]["angles"].max() < 1e-6
    assert model.score(source, y) == 1
    assert np.isfinite(make_method(name).fit_domains(source, y, target[:3]).predict_proba(target)).all()
    with pytest.raises(InputError, match="target rows allow 2 at most"):
        model.fit_domains(source, y, target[:3])
    with pytest.raises(InputError, match="target rows span no subspace"):
        make_method(name).fit_domains(source, y, np.ones_like(target))


def test_gfk_matches_gong_et_al(data_dir):
    data = {}
    for key, name in zip("ACDW", ["amazon", "caltech10", "dslr", "webcam"], strict=True):
        file = loadmat(data_dir / "office_caltech_surf" / f"{name}.mat")
        data[key] = file["fts"] / file["fts"].sum(axis=1, keepdims=True), file["labels"].ravel().astype(int)
    rng, accuracies = np.random.default_rng(0), []
    for pair in ["CA", "CD", "AC", "AW", "WC", "WA", "DA", "DW"]:
        (source, y), (target, truth) = data[pair[0]], data[pair[1]]
        draws = (sample_balanced_indices(y, 200 if pair[0] in "AC" else 80, rng) for _ in range(10))
        hidden = np.full(len(truth), -1)
        trials = [
            make_training_labels(np.where(np.isin(range(len(y)), rows), y, -1), hidden) for rows in draws
        ]
        method = GFK(n_components=10 if pair in ("WA", "CD", "DW") else 20)
        for fitted in method.fit_trials(source, target, trials):
            accuracies.append(np.mean(fitted.predict_codes(target) == truth))
    assert np.mean(accuracies) == pytest.approx(0.385, abs=0.015)


@pytest.mark.parametrize("paired", [False, True])
def test_light_field_recovers_new_subjects_of_a_linear_model(paired):
    rng = np.random.default_rng(0)
    subjects, y, none = rng.normal(size=(30, 5)), np.arange(30), np.full(30, -1)
    source, target = (subjects @ rng.normal(size=(5, 20)) + rng.normal(size=20) for _ in range(2))
    generic = np.where(y < 15, y, -1)
    supervision = (
        CrossDomainSupervision(none, none, np.c_[y[:15], y[:15]])
        if paired
        else CrossDomainSupervision(generic, generic, NO_PAIRS)
    )
    method = LightField(n_components=5)
    fitted = method.fit_trial(source, target, TrainingLabels(np.where(y < 15, -1, y), none, supervision))
    coefficients = (
        fitted.compute_embedding(target),
        fitted.compute_embedding(source, "source"),
    )
    np.testing.assert_allclose(*coefficients, atol=1e-4)
    assert (fitted.compute_probabilities(target[15:]).argmax(axis=1) == np.arange(15)).all()


def test_light_field_rejects_too_few_shared_classes():
    source, target, y = simulate_domains()
    with pytest.raises(InputError, match="two different classes"):
        make_method("light_field").fit_domains(source, y, target, np.where(y == 0, 0, -1))
    with pytest.raises(InputError, match="allows 3 at most"):
        make_method("light_field", n_components=4).fit_domains(source, y, target, y)


def simulate_descriptor_sets(seed):
    rng, y = np.random.default_rng(seed), np.arange(60) % 3
    arguments = np.random.default_rng(0).normal(size=(3, 12, 6))
    sets = [arguments[c, rng.integers(12, size=n)] + 0.5 * rng.normal(size=(n, 6)) for n, c in enumerate(y)]
    return sets, y  # the first image has no descriptor


def test_nbnn_matches_the_exhaustive_search():
    (source, y), (target, _) = simulate_descriptor_sets(1), simulate_descriptor_sets(2)
    pools = [np.concatenate(source[c::3]) for c in range(3)]
    totals = np.array(
        [[cdist(X, pool, "sqeuclidean").min(axis=1).sum() for pool in pools] for X in target[1:]]
    )
    exact = make_method("nbnn", n_cells=4, n_candidates=1000).fit_domains(source, y, target)
    probabilities = exact.predict_proba(target)
    np.testing.assert_allclose(probabilities[0], 1 / 3)
    assert (np.argsort(-probabilities[1:]) == np.argsort(totals)).all()
    quick = make_method("nbnn", n_cells=16, n_candidates=40).fit_domains(source, y, target)
    assert np.mean(quick.predict(target[1:]) == totals.argmin(axis=1)) > 0.95
    np.testing.assert_allclose(quick.predict_proba(target[2:3]), quick.predict_proba(target)[2:3], atol=1e-4)
    assert quick.predict_proba(target[:1]).shape == (1, 3)


def test_nbnn_handles_images_without_descriptors():
    source, y = simulate_descriptor_sets(1)
    blank = [X[:0] for X in source]
    with pytest.raises(InputError, match="No source image has a descriptor"):
        make_method("nbnn").fit_domains(blank, y, source)
    source[::3] = blank[::3]
    assert set(make_method("nbnn").fit_domains(source, y, source).predict(source)) == {1, 2}
