"""LPQ against Fourier transforms of windows, and albedo on simulated Lambertian faces."""

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from domainpath.errors import InputError
from domainpath.features.albedo import Albedo
from domainpath.features.lpq import LPQ, compute_phase_codes, make_filters
from domainpath.utils.settings import build_validated


def make_texture(seed, size=32):
    grey = gaussian_filter(np.random.default_rng(seed).normal(size=(size, size)), 1)
    return (grey - grey.min()) / np.ptp(grey)


def to_image(grey):
    return Image.fromarray(np.uint8(255 * grey))


def test_compute_phase_codes_matches_the_signs_of_the_fft():
    grey = make_texture(0, 12)
    for (top, left), code in np.ndenumerate(compute_phase_codes(grey, 5, 0)):
        spectrum = np.fft.fft2(np.fft.ifftshift(grey[top : top + 5, left : left + 5]))
        terms = spectrum[[0, 1, 1, -1], [1, 0, 1, 1]]
        assert code == np.packbits(np.r_[terms.real, terms.imag] > 0)[0]


def test_make_filters_decorrelates_the_responses():
    positions = np.argwhere(np.ones((5, 5)))
    covariance = 0.9 ** np.linalg.norm(positions[:, None] - positions, axis=2)
    windows = np.random.default_rng(0).multivariate_normal(np.zeros(25), covariance, 20_000)
    before, after = (
        np.abs(np.corrcoef((windows @ make_filters(5, rho)).T) - np.eye(8)).max() for rho in (0, 0.9)
    )
    assert after < 0.03 and before > 0.2


def test_lpq_tolerates_blur_and_exposure():
    feature = LPQ()
    sharp = np.concatenate([feature.prepare_image(to_image(make_texture(seed))) for seed in range(8)])
    blurred = feature.prepare_image(to_image(0.2 + 0.6 * gaussian_filter(make_texture(3), 1)))
    np.testing.assert_allclose(sharp.sum(axis=1), 1, rtol=1e-5)
    distances = np.abs(sharp - blurred).sum(axis=1)
    assert distances[3] < 0.6 * np.delete(distances, 3).min()
    assert not compute_phase_codes(np.full((9, 9), 0.7), 7, 0.9).any()  # rounding errors set no bits


@pytest.mark.parametrize("settings", [{"window": 4}, {"size": 8}])
def test_lpq_rejects_invalid_windows(settings):
    with pytest.raises(InputError, match="window"):
        build_validated(LPQ, settings)


def test_albedo_removes_the_shading():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[-0.6:0.6:32j, -0.6:0.6:32j]
    normals = np.dstack([x, y, np.sqrt(1 - x**2 - y**2)])
    albedos = np.array([0.4 + 0.3 * make_texture(seed) for seed in range(120)])
    lights = np.column_stack([rng.uniform(-0.6, 0.6, (120, 2)), np.ones(120)])
    images = albedos * np.maximum(np.moveaxis(normals @ lights.T, 2, 0), 0)
    feature = Albedo()
    items = [feature.prepare_image(to_image(grey)) for grey in images]
    state = feature.fit_state(items[:100])
    actual = feature.encode_items(items[100:], state)

    def compute_mean_correlation(rows):
        return np.mean(
            [np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(rows, albedos[100:], strict=True)]
        )

    assert compute_mean_correlation(actual) > 0.9 and compute_mean_correlation(items[100:]) < 0.5
    np.testing.assert_allclose(feature.encode_items([items[100] / 2], state), actual[:1], atol=1e-5)


def test_albedo_handles_black_images_and_rejects_too_few():
    black = [np.zeros((1, 16), np.float32)] * 5
    np.testing.assert_array_equal(Albedo().encode_items(black, Albedo().fit_state(black)), 1)
    with pytest.raises(InputError, match="at least 4"):
        Albedo().fit_state(black[:3])
