"""Scaling images of more than 8 bits to one range."""

import json

import cv2
import numpy as np
import pytest
from images import GREY, load_directory, load_grey
from PIL import Image

from domainpath.io.domain import Domain
from domainpath.io.images import (
    UnreadableImageError,
    load_image,
    resolve_pixel_range,
)


@pytest.mark.parametrize(
    ("name", "values", "hot"),
    [
        ("png", GREY.astype(np.uint16) * 16, 4096),
        ("png", GREY.astype(np.uint16) * 16, 65535),
        ("png", GREY.astype(np.uint16) * 4, 5000),
        ("tif", GREY.astype(np.float32) / 255, 1.02),
        ("tif", GREY.astype(np.float32) / 255, np.inf),
        ("tif", GREY.astype(np.float64), 1e6),
        ("tif", GREY.astype(np.float32) / 127.5 - 1, 9),
        ("png", np.dstack([GREY.astype(np.uint16) * 16] * 3), 4096),
        ("tif", np.dstack([GREY.astype(np.uint16) * 16] * 3), 4096),
        ("ppm", np.dstack([GREY.astype(np.uint16) * 16] * 3), 4096),
        ("tif", np.dstack([GREY.astype(np.float32) / 255] * 3), 1.02),
    ],
)
def test_resolve_pixel_range_ignores_a_hot_pixel(tmp_path, name, values, hot):
    with_hot_pixel = values.copy()
    with_hot_pixel[5, 5] = hot
    for stem, pixels in (("a", values), ("b", with_hot_pixel)):
        cv2.imwrite(
            str(tmp_path / f"{stem}.{name}"), pixels, [cv2.IMWRITE_TIFF_COMPRESSION, 1] * (name == "tif")
        )
    for grey in (*load_directory(tmp_path)[1], load_grey(tmp_path / f"b.{name}")):
        assert (np.abs(grey - GREY) > 1).sum() <= 1


def test_resolve_pixel_range_shares_one_range_that_a_model_stores(tmp_path):
    for name, gain in (("a.png", 257), ("b.png", 16)):
        Image.fromarray(GREY.astype(np.uint16) * gain).save(tmp_path / name)
    domain, (bright, dim) = load_directory(tmp_path)
    assert (bright == GREY).all() and np.abs(dim - GREY / 16).max() <= 0.6
    restored = Domain.for_new_samples(json.loads(json.dumps(domain.get_reading_settings())))
    assert np.array_equal(
        load_image(tmp_path / "b.png", 8, resolve_pixel_range(restored, [tmp_path / "b.png"]), None), dim
    )
    with pytest.raises(UnreadableImageError, match="far brighter than 4095"):
        load_image(tmp_path / "a.png", 8, Domain(path="", pixel_range={"integer": (0, 4095)}), None)


def test_load_image_scales_each_image_for_a_format_1_model(tmp_path):
    values = GREY.astype(np.uint16) * 16
    values[0, 0] = 4096
    cv2.imwrite(str(tmp_path / "a.png"), values)
    cv2.imwrite(str(tmp_path / "b.png"), np.dstack([values] * 3))
    domain = resolve_pixel_range(Domain.for_new_samples({"blur": None, "align": None}), [tmp_path / "a.png"])
    assert np.array_equal(load_image(tmp_path / "a.png", 8, domain, None), np.rint(values / 257))
    assert (np.asarray(load_image(tmp_path / "b.png", 8, domain, None))[..., 0] == values >> 8).all()


@pytest.mark.parametrize(
    ("values", "nodata"),
    [
        (GREY.astype(np.float32) / 255, -9999),
        (GREY.astype(np.float32) / 255, np.finfo(np.float32).min),
        (GREY.astype(np.float32) / 255, 9.96921e36),
        (GREY.astype(np.float32) / 255, 9999),
        (GREY.astype(np.float32) / 255, np.nan),
        (GREY.astype(np.float32) * 16, -9999),
        (GREY.astype(np.int16) * 16, -32768),
        (GREY.astype(np.uint16) * 16, 65535),
    ],
)
def test_resolve_pixel_range_ignores_nodata_values(tmp_path, values, nodata):
    for name, row_count in (("a.tif", 1), ("b.tif", 30), ("c.tif", len(values) * (nodata < 0))):
        masked = values.copy()
        masked[:row_count] = nodata
        cv2.imwrite(str(tmp_path / name), masked, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    for grey in load_directory(tmp_path)[1][:2]:
        assert np.abs(grey - GREY)[30:].max() <= 1


def test_resolve_pixel_range_keeps_the_white_of_a_binary_mask():
    mask = (GREY > 100).astype(np.uint16) * 65535
    assert resolve_pixel_range(Domain(path=""), [mask]).pixel_range == {"integer": (0, 65535)}
