from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from domainpath import surf
from domainpath.errors import InputError


def make_blobs():
    """Return overlapping light and dark blobs. opencv_surf.txt holds OpenCV's output for this image."""
    random = np.random.RandomState(3)  # its stream is frozen across versions of numpy
    y, x = np.mgrid[:211, :243]
    image = np.full(x.shape, 128.0)
    for radius in np.geomspace(3, 30, 36):
        left, top, stretch = random.uniform((0, 0, 0.7), (243, 211, 1.4))
        distance = ((x - left) * stretch) ** 2 + ((y - top) / stretch) ** 2
        image += random.choice([-110, 110]) * np.exp(-distance / radius**2)
    return image.clip(0, 255).round().astype(np.uint8)


def test_surf_matches_opencv():
    expected = np.loadtxt(Path(__file__).with_name("opencv_surf.txt"))
    keypoints, descriptors = surf(make_blobs(), threshold=300)
    assert keypoints.dtype == descriptors.dtype == np.float32
    np.testing.assert_allclose(keypoints, expected[:, :4], rtol=1e-4, atol=0.02)
    assert (descriptors * expected[:, 4:]).sum(axis=1).min() > 0.99


@pytest.mark.parametrize("sigma", [3, 6, 12])
def test_surf_finds_the_position_and_scale_of_a_blob(sigma):
    y, x = np.mgrid[:200, :220]
    image = 255 * np.exp(-((x - 120.3) ** 2 + (y - 90.6) ** 2) / (2 * sigma**2))
    keypoints, _ = surf(image.astype(np.uint8))
    np.testing.assert_allclose(keypoints[0, :2], [120.3, 90.6], atol=0.3)
    assert 4.5 < keypoints[0, 2] / sigma < 7.5


def test_surf_is_invariant_to_brightness_and_contrast():
    dim = make_blobs() // 2
    keypoints, descriptors = surf(dim, 100)
    for image, gain in (dim + 100, 1), (dim * 2, 4):
        actual_keypoints, actual_descriptors = surf(image, 100 * gain)
        np.testing.assert_allclose(actual_keypoints, keypoints * [1, 1, 1, gain], rtol=1e-3)
        np.testing.assert_allclose(actual_descriptors, descriptors, atol=1e-4)


def test_surf_is_translation_equivariant_when_sums_exceed_32_bits():
    scene = np.pad(make_blobs(), 256, constant_values=255)
    keypoints, descriptors = surf(scene)
    actual_keypoints, actual_descriptors = surf(np.pad(scene, ((2400, 0), (2400, 0)), constant_values=255))
    np.testing.assert_allclose(actual_keypoints, keypoints + [2400, 2400, 0, 0], atol=1e-3)
    np.testing.assert_allclose(actual_descriptors, descriptors, atol=1e-3)


def test_surf_threshold_keeps_the_strongest_keypoints():
    many, few = surf(make_blobs(), 10)[0], surf(make_blobs(), 1000)[0]
    assert 0 < len(few) < len(many)
    np.testing.assert_array_equal(few, many[many[:, 3] > 1000])


@given(st.integers(0, 70), st.integers(0, 70))
def test_surf_returns_unit_descriptors_for_any_shape(height, width):
    noise = np.random.default_rng(0).integers(256, size=(width, height), dtype=np.uint8).T
    keypoints, descriptors = surf(noise, 0)
    assert descriptors.shape == (len(keypoints), 64)
    assert ((keypoints[:, :2] > 0) & (keypoints[:, :2] < (width, height))).all()
    np.testing.assert_allclose(np.linalg.norm(descriptors, axis=1), 1, rtol=1e-5)


def test_surf_finds_no_keypoints_in_a_uniform_image():
    keypoints, descriptors = surf(np.full((100, 100), 200, np.uint8), 0)
    assert (keypoints.shape, descriptors.shape) == ((0, 4), (0, 64))


def test_surf_is_thread_safe():
    images = [np.roll(make_blobs(), shift) for shift in range(0, 80, 10)]
    with ThreadPoolExecutor(4) as pool:
        for image, (_, descriptors) in zip(images, pool.map(surf, images), strict=True):
            np.testing.assert_array_equal(descriptors, surf(image)[1])


@pytest.mark.parametrize(
    ("image", "threshold", "message"),
    [
        (np.zeros((40, 40)), 1, "float64"),
        (np.zeros((40, 40, 3), np.uint8), 1, "2-d"),
        (np.zeros((40, 40), np.uint8), np.nan, "threshold"),
    ],
)
def test_surf_rejects_invalid_input(image, threshold, message):
    with pytest.raises(InputError, match=message):
        surf(image, threshold)
