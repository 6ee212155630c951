import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits

from domainpath.diagnostics.drift import check_drift, fit_reference
from domainpath.io import hdf5

IMAGES, CLASSES = load_digits(return_X_y=True)
TARGET, HELD_OUT = np.array_split(np.random.default_rng(0).permutation(len(IMAGES)), 2)
BATCH = IMAGES[HELD_OUT[:40]]
CORRUPTED = {
    "inverted": 16 - BATCH,
    "dark": BATCH / 5,
    "blurred": gaussian_filter(BATCH.reshape(-1, 8, 8), (0, 1.5, 1.5)).reshape(-1, 64),
    "noisy": np.clip(BATCH + np.random.default_rng(0).normal(0, 8, BATCH.shape), 0, 16),
    "moved": np.roll(BATCH, 1, axis=1),
    "black": 0 * BATCH,
}


@pytest.fixture(scope="module")
def reference():
    return fit_reference(IMAGES[TARGET])


def make_bursts(rows, length, seed):
    frames = np.repeat(rows, length, axis=0)
    return frames * np.random.default_rng(seed).normal(1, 0.05, frames.shape)


@pytest.mark.parametrize("corruption", CORRUPTED)
def test_check_drift_alarms_on_corrupted_frames(reference, corruption):
    drift = check_drift(reference, CORRUPTED[corruption])
    assert drift.alarm is True
    assert f"{drift.share:.0%} of these 40" in drift.message and "fit again" in drift.message


@pytest.mark.parametrize("size", [1, 2, 5, 40])
def test_check_drift_rarely_alarms_on_held_out_batches(reference, size):
    batches = IMAGES[HELD_OUT[: 20 * size]].reshape(20, size, -1)
    assert sum(check_drift(reference, batch).alarm for batch in batches) <= 1


@pytest.mark.parametrize("digit", range(10))
def test_check_drift_accepts_a_single_class_batch(reference, digit):
    assert not check_drift(reference, IMAGES[HELD_OUT[CLASSES[HELD_OUT] == digit]]).alarm


def test_check_drift_reports_the_corrupted_fraction(reference):
    drift = check_drift(reference, np.vstack([CORRUPTED["inverted"], IMAGES[HELD_OUT[100:160]]]))
    assert drift.alarm and drift.share == pytest.approx(0.4, abs=0.05)


def test_check_drift_alarms_on_one_black_frame_only_if_alone(reference):
    assert check_drift(reference, CORRUPTED["black"][:1]).alarm
    assert not check_drift(reference, np.vstack([CORRUPTED["black"][:1], BATCH])).alarm


def test_check_drift_accepts_a_large_batch_with_a_trivial_difference(reference):
    drift = check_drift(reference, 1.03 * IMAGES[np.resize(HELD_OUT, 100_000)])
    assert not drift.alarm and drift.n_rows == 100_000


def test_fit_reference_ignores_bursts_when_setting_limits():
    reference = fit_reference(make_bursts(IMAGES[TARGET[:100]], 30, seed=0))
    assert not check_drift(reference, BATCH).alarm
    assert not check_drift(reference, make_bursts(BATCH[:4], 10, seed=1)).alarm
    assert check_drift(reference, CORRUPTED["inverted"]).alarm


def test_fit_reference_keeps_a_rare_class():
    rng = np.random.default_rng(0)
    centres = 2 * rng.normal(size=(4, 100))
    target = centres[np.where(np.arange(2400) < 6, 3, np.arange(2400) % 3)] + rng.normal(size=(2400, 100))
    reference = fit_reference(target)
    assert not check_drift(reference, centres[3] + rng.normal(size=(40, 100))).alarm
    assert check_drift(reference, -centres[3] + rng.normal(size=(40, 100))).alarm


def test_check_drift_is_unchanged_by_an_hdf5_round_trip(reference, tmp_path):
    hdf5.write_tree(tmp_path / "reference.h5", reference)
    for batch in (BATCH, CORRUPTED["moved"]):
        assert check_drift(hdf5.read_tree(tmp_path / "reference.h5"), batch) == check_drift(reference, batch)


@pytest.mark.parametrize("reference", [None, fit_reference(IMAGES[:5])])
def test_check_drift_is_untested_without_a_reference(reference):
    drift = check_drift(reference, CORRUPTED["black"])
    assert not drift.alarm and not drift.tested and "not tested" in drift.message


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row", [BATCH[0], 0 * BATCH[0]])
def test_check_drift_accepts_the_frame_of_a_constant_target(row):
    reference = fit_reference(np.tile(row, (30, 1)))
    assert not check_drift(reference, np.tile(row, (40, 1))).alarm
    assert check_drift(reference, BATCH).alarm


def test_check_drift_uses_the_means_of_descriptor_sets():
    def make_descriptor_sets(rows):
        return np.fromiter((np.tile(row, (1 + i % 3, 1)) for i, row in enumerate(rows)), dtype=object)

    reference = fit_reference(make_descriptor_sets(IMAGES[TARGET[:300]]))
    assert not check_drift(reference, make_descriptor_sets(BATCH)).alarm
    assert check_drift(reference, np.fromiter([np.empty((0, 64))] * 5, dtype=object)).alarm


@pytest.mark.parametrize(
    ("n_rows", "n_blank", "alarm"), [(0, 1, True), (0, 500, True), (20, 20, True), (38, 2, False)]
)
def test_check_drift_counts_blank_frames(reference, n_rows, n_blank, alarm):
    drift = check_drift(reference, BATCH[:n_rows], n_blank=n_blank)
    assert drift.alarm is alarm and drift.tested and drift.n_rows == n_rows + n_blank
    assert drift.share == pytest.approx(n_blank / drift.n_rows, abs=0.06)
    assert f"blank frames: {n_blank}" in drift.message


def test_check_drift_alarms_on_blank_frames_without_a_reference():
    assert "Drift:" in check_drift(None, BATCH[:5], n_blank=35).message
    assert not check_drift(None, BATCH, n_blank=1).tested
