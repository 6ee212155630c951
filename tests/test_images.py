"""Decoding of image files."""

import struct
import threading
import time
import warnings
import zlib

import cv2
import numpy as np
import pytest
from images import GREY, IMAGE, load_directory, load_grey
from PIL import Image, ImageCms, ImageOps

from domainpath.features.extract import extract_items
from domainpath.features.pixels import Pixels
from domainpath.io import decoding
from domainpath.io.domain import Domain
from domainpath.io.images import (
    UnreadableImageError,
    load_image,
    open_image,
    resolve_pixel_range,
)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "L"),
        ("a.jpeg", "CMYK"),
        ("a.png", "P"),
        ("a.png", "RGBA"),
        ("a.png", "LA"),
        ("a.bmp", "RGB"),
        ("a.tif", "CMYK"),
        ("a.webp", "RGB"),
        ("a.pgm", "L"),
        ("a.HEIC", "RGB"),
        ("a.avif", "RGB"),
    ],
)
def test_open_image_reads_each_format_and_mode(tmp_path, name, mode):
    IMAGE.convert(mode).save(tmp_path / name)
    assert np.abs(load_grey(tmp_path / name) - GREY).mean() < 2


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
def test_open_image_scales_16_bits(tmp_path, name):
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / name)
    assert (load_grey(tmp_path / name) == GREY).all()


def test_open_image_scales_12_bits_in_a_16_bit_file(tmp_path):
    Image.fromarray(GREY.astype(np.uint16) * 16).save(tmp_path / "a.png")
    assert np.abs(load_grey(tmp_path / "a.png") - GREY).max() <= 1


def test_open_image_keeps_channel_order_and_orientation_of_16_bit_color(tmp_path):
    colour = np.dstack([GREY, GREY // 2, GREY * 0])
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = np.rot90(colour)[..., ::-1].astype(np.uint16) * 16
    png, data = cv2.imencode(".png", stored)[1].tobytes(), b"eXIf" + exif.tobytes()[6:]
    chunk = (len(data) - 4).to_bytes(4) + data + zlib.crc32(data).to_bytes(4)
    (tmp_path / "a.png").write_bytes(png[:33] + chunk + png[33:])
    assert np.abs(np.asarray(open_image(tmp_path / "a.png"), float) - colour).max() <= 1


@pytest.mark.parametrize("name", ["a.tif", "a.gif"])
def test_open_image_requires_page_for_a_multi_page_file(tmp_path, name):
    IMAGE.save(tmp_path / name, save_all=True, append_images=[Image.fromarray(255 - GREY)])
    with pytest.raises(UnreadableImageError, match="2 page"):
        open_image(tmp_path / name)
    assert (load_directory(tmp_path, page=2)[1][0] == 255 - GREY).all()


def test_load_image_reads_arrays_and_pil_images():
    domain = Domain(path="")
    for sample in (IMAGE, GREY, GREY[..., None], GREY / 255, GREY.astype(int), np.dstack([GREY] * 3)):
        assert np.array_equal(
            load_image(sample, 8, resolve_pixel_range(domain, [sample]), None).convert("L"), GREY
        )
    with pytest.raises(UnreadableImageError, match="shape"):
        load_image(np.zeros((3, 9, 9)), 8, domain, None)


def test_open_image_composites_transparency_on_white(tmp_path):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 200, 4), np.uint8))
    image.save(tmp_path / "a.png")
    expected = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    assert np.array_equal(open_image(tmp_path / "a.png"), expected)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "a.webp", "a.png"])
def test_open_image_applies_exif_rotation(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    IMAGE.transpose(Image.Transpose.ROTATE_90).save(tmp_path / name, exif=exif)
    assert np.abs(load_grey(tmp_path / name) - GREY).mean() < 2


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif", "webp", "pgm"])
def test_open_image_rejects_a_truncated_file(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (99, 99), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(UnreadableImageError):
        open_image(path, min_side=16)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 30_000])
def test_open_image_rejects_too_many_pixels(tmp_path, side):
    (tmp_path / "a.pgm").write_bytes(f"P5 {side} {side} 255\n".encode())
    with pytest.raises(UnreadableImageError, match="limit"):
        open_image(tmp_path / "a.pgm")


def test_open_image_applies_the_pixel_limit_to_a_float_color_tiff(tmp_path, monkeypatch):
    cv2.imwrite(str(tmp_path / "a.tif"), np.ones((20, 20, 3), np.float32), [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    monkeypatch.setattr(decoding, "MAX_PIXELS", 399)
    with pytest.raises(UnreadableImageError, match="limit"):
        open_image(tmp_path / "a.tif")


@pytest.mark.parametrize("orientation", range(2, 9))
def test_open_image_transposes_like_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.arange(12, dtype=np.uint8).reshape(3, 4)).save(tmp_path / "a.png", exif=exif)
    image = open_image(tmp_path / "a.png")
    assert np.array_equal(image, ImageOps.exif_transpose(Image.open(tmp_path / "a.png")))
    assert np.array_equal(open_image(image), image)


def build_display_p3_profile():
    """Replace the primaries of an sRGB profile with those of Display P3, adapted to D50."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.51512, 0.24120, -0.00105),
        b"gXYZ": (0.29198, 0.69225, 0.04189),
        b"bXYZ": (0.15710, 0.06657, 0.78407),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile).replace("sRGB".encode("utf-16-be"), "P3  ".encode("utf-16-be"))


@pytest.mark.parametrize(
    ("name", "mode"), [("a.jpg", "RGB"), ("a.png", "RGBA"), ("a.webp", "RGB"), ("a.tif", "RGB")]
)
def test_open_image_converts_to_srgb_except_for_earlier_models(tmp_path, name, mode):
    path, p3_red = tmp_path / name, (234, 51, 35)  # sRGB's pure red, by CSS Color 4's conversion
    Image.new(mode, (16, 16), p3_red).save(path, icc_profile=build_display_p3_profile(), quality=100)
    red, green, blue = open_image(path).getpixel((8, 8))
    assert red >= 253 and max(green, blue) <= 10
    assert open_image(open_image(path)).getpixel((8, 8)) == (red, green, blue)
    stored_domain = Domain.for_new_samples({"blur": None, "align": None})
    assert open_image(path, domain=stored_domain).getpixel((8, 8)) == pytest.approx(p3_red, abs=2)


def test_open_image_ignores_an_invalid_icc_profile(tmp_path):
    Image.new("RGB", (4, 4), (200, 50, 30)).save(tmp_path / "a.png", icc_profile=b"invalid")
    assert open_image(tmp_path / "a.png").getpixel((0, 0)) == (200, 50, 30)


def test_read_image_header_does_not_warn_below_the_pixel_limit(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 11900 10000 255\n")
    with warnings.catch_warnings(action="error"):
        assert decoding.read_image_header(tmp_path / "a.pgm") == (11900, 10000, 1)


def test_extract_items_prepares_large_images_one_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_CONCURRENT_PIXELS", 100)
    semaphore = threading.Semaphore()

    class ExclusivePixels(Pixels):
        def prepare_image(self, image):
            assert semaphore.acquire(blocking=False)
            time.sleep(0.02)
            semaphore.release()
            return super().prepare_image(image)

    for number in range(4):
        IMAGE.save(tmp_path / f"{number}.png")
    items = list(extract_items(ExclusivePixels(), sorted(tmp_path.iterdir()), threads=4))
    assert np.array_equal(items, [Pixels().prepare_image(IMAGE)] * 4)
