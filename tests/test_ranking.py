"""The label-free measures, on simulated domains whose order is known."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from domainpath.errors import InputError
from domainpath.evaluation import qds
from domainpath.evaluation.ranking import (
    compute_domain_distance,
    compute_source_score,
    correlate_with_accuracy,
    measure_shift,
    rank_sources,
)

CLASS_MEANS = np.random.default_rng(0).normal(size=(6, 30))


def make_domain(seed, row_count=360, mean_noise=0.0, offset=0.0):
    rng, labels = np.random.default_rng(seed), np.arange(row_count) % 6
    means = CLASS_MEANS + mean_noise * rng.normal(size=CLASS_MEANS.shape)
    return means[labels] + rng.normal(size=(row_count, 30)) + offset, labels


def test_source_score_prefers_a_near_source_to_a_large_one():
    target = make_domain(1)[0]
    near = compute_source_score(*make_domain(2, 60, mean_noise=0.3), target)
    far = compute_source_score(*make_domain(3, 900, mean_noise=5), target)
    assert np.log(6) >= near > far + 0.2


def test_source_score_falls_with_wrong_or_missing_labels():
    (source, labels), target = make_domain(2), make_domain(1)[0]
    full = compute_source_score(source, labels, target)
    assert compute_source_score(source, np.random.default_rng(0).permutation(labels), target) < full / 3
    assert compute_source_score(source, np.where(labels < 3, labels, -1), target) < full * 0.7
    assert compute_source_score(source, np.where(labels == 4, labels, -1), target) == 0


def test_domain_distance_rises_from_0_to_1_with_the_offset():
    source = make_domain(1)[0]
    near, between, far = (
        compute_domain_distance(source, make_domain(2, 1000, offset=offset)[0]) for offset in (0, 0.3, 3)
    )
    assert near < 0.1 < between < 0.95 < far <= 1
    assert compute_domain_distance(source, source) == 0


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("repeats", [1, 2], ids=["narrow", "wide"])
def test_measure_shift_is_invariant_to_the_unit(unit, repeats):
    (source, labels), target = make_domain(2, mean_noise=1), make_domain(1)[0]
    source, target = np.tile(source, repeats), np.tile(target, repeats)
    expected = measure_shift(source, labels, target)
    assert measure_shift(source * unit, labels, target * unit) == pytest.approx(expected, abs=0.01)


def test_measure_shift_returns_0_for_one_row_and_nan_without_source_rows():
    source, labels = make_domain(1)
    assert measure_shift(source, labels, source[:1]) == {"distance": 0, "score": 0}
    assert np.isnan([*measure_shift(source[:0], labels[:0], source).values()]).all()


def test_measures_reject_unequal_widths_and_an_unlabelled_source():
    source, labels = make_domain(1)
    with pytest.raises(InputError, match="30 features"):
        compute_domain_distance(source, source[:, :5])
    with pytest.raises(InputError, match="No source row"):
        compute_source_score(source, 0 * labels - 1, source)


def test_rank_sources_follows_the_majority_and_ignores_missing_criteria():
    expected, scores, missing = np.array([0.7, 0.9, 0.8]), np.array([3.0, 1.0, 2.0]), np.full(3, np.nan)
    assert rank_sources(expected, scores, np.array([0.1, 0.9, 0.5])).tolist() == [0, 2, 1]
    assert rank_sources(expected, scores, np.array([0.1, np.nan, 0.5])).tolist() == [1, 2, 0]
    assert rank_sources(missing, missing, missing).tolist() == [0, 1, 2]


def test_measure_qds_standard_error_matches_the_deviation_over_seeds(monkeypatch):
    monkeypatch.setattr(qds, "N_DRAWS", 8)
    domains = [make_domain(seed, mean_noise=1)[0] for seed in (1, 2)]
    results = [qds.measure_qds(domains, random_state=seed) for seed in range(16)]
    values, errors = np.array([(each["symmetric"][0, 1], each["standard_error"][0, 1]) for each in results]).T
    assert 0.6 < values.std(ddof=1) / np.sqrt(np.mean(errors**2)) < 1.5


def test_correlate_with_accuracy_widens_the_interval_with_noisy_trials():
    rng, values, errors = np.random.default_rng(0), np.arange(8.0), np.zeros(8)
    precise, noisy = (values[:, None] + scale * rng.normal(size=(8, 5)) for scale in (0.01, 5))
    assert correlate_with_accuracy(values, errors, precise) == pytest.approx((1, 1, 1))
    value, low, high = correlate_with_accuracy(values, errors, noisy)
    assert value == pytest.approx(spearmanr(values, noisy.mean(axis=1)).statistic) and high - low > 0.2
