"""A domain's blur and eye alignment."""

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from domainpath.io.domain import Align, Blur, Domain
from domainpath.io.images import (
    load_image,
)
from domainpath.io.transforms import make_blur_kernel


def test_load_image_blurs_like_scipy(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (32, 32), np.uint8)
    Image.fromarray(noise).save(tmp_path / "a.png")
    blurred = load_image(tmp_path / "a.png", 8, Domain(path="", blur=Blur(sigma=2)), None)
    assert np.abs(blurred - gaussian_filter(noise.astype(float), 2, mode="nearest", truncate=3)).max() <= 0.51


def test_make_blur_kernel_draws_a_line_at_the_angle():
    horizontal = make_blur_kernel(Blur(length=9))
    assert horizontal[horizontal > 0] == pytest.approx([1 / 9] * 9)
    assert horizontal[len(horizontal) // 2].sum() == pytest.approx(1)
    diagonal = make_blur_kernel(Blur(length=9, angle=135))
    assert np.trace(diagonal) > 3 * np.trace(diagonal[::-1])


def test_load_image_aligns_the_eyes(tmp_path):
    face = np.zeros((300, 400), np.uint8)
    face[115:126, 145:156], face[145:156, 245:256] = 255, 128
    Image.fromarray(face).save(tmp_path / "a.png")
    crop = np.asarray(
        load_image(
            tmp_path / "a.png", 8, Domain(path="", align=Align(size=40)), (150.5, 120.5, 250.5, 150.5)
        ),
        float,
    )
    for half, x in ((np.s_[:, :20], 10), (np.s_[:, 20:], 10)):
        rows, columns = np.indices(crop[half].shape) + 0.5
        assert (
            np.average(columns, weights=crop[half]),
            np.average(rows, weights=crop[half]),
        ) == pytest.approx((x, 12), abs=0.2)
    assert crop[:, :20].sum() > crop[:, 20:].sum()
