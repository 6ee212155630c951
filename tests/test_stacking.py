import numpy as np
import pytest
from clusters import make_clusters
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from domainpath.adaptation.stacking import (
    HeldOut,
    apply_calibration,
    fit_calibration,
    mix_discriminant,
    select_discriminant,
)
from domainpath.solvers.discriminant import compute_discriminant_logits, fit_discriminants
from domainpath.utils.arrays import softmax


def test_fit_discriminants_matches_scikit_learn_without_shrinkage():
    X, y = make_clusters(200)
    ours = compute_discriminant_logits(fit_discriminants(X, y, 6, [1e-9])[0], X)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).decision_function(X)
    np.testing.assert_allclose(ours - ours[:, :1], theirs - theirs[:, :1], atol=0.01)


def test_fit_discriminants_agrees_between_wide_and_tall_solvers():
    X, y = make_clusters(24)
    wide, tall = (fit_discriminants(np.tile(X, (k, 1)), np.tile(y, k), 6, [0.1])[0] for k in (1, 2))
    np.testing.assert_allclose(wide["weights"], tall["weights"], atol=1e-3)


@pytest.mark.parametrize(("n_wins", "expected_accuracy"), [(3, 0.97), (30, 1)])
def test_select_discriminant_has_weight_only_if_significantly_better(n_wins, expected_accuracy):
    labels = np.arange(100) % 4
    graph = 0.8 * np.eye(4)[(labels + (np.arange(100) < n_wins)) % 4] + 0.05
    candidates = [np.zeros((100, 4)), np.eye(4)[labels]]
    best, inverse_temperature, weight = select_discriminant(HeldOut(labels, graph, candidates), 3)
    mixed = mix_discriminant(graph, candidates[best], inverse_temperature, weight)
    assert (best, weight > 0) == (1, expected_accuracy == 1)
    assert (mixed.argmax(axis=1) == labels).mean() == expected_accuracy


def test_fit_calibration_inverts_a_temperature():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 5))
    is_correct = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1) == logits.argmax(axis=1)
    underconfident = softmax(logits / 3)
    calibrated = apply_calibration(fit_calibration(underconfident, is_correct, np.ones(4000)), underconfident)
    assert np.abs(calibrated - softmax(logits)).mean() < 0.015
