"""Detection of blank frames, on simulated frames and on real images."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from domainpath.datasets.demo import write_demo
from domainpath.io.blank_frames import is_blank
from domainpath.io.images import open_image


def simulate_frame(level, noise=0, vignetting=0, size=(320, 240)):
    width, height = size
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    shading = level * (1 - vignetting * (x**2 + y**2) / 2)
    pixels = shading[..., None] + np.random.default_rng(0).normal(0, noise, (height, width, 3))
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def compress_as_jpeg(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=60)
    return open_image(buffer.getvalue())


@pytest.mark.parametrize("size", [(64, 64), (320, 240)])
@pytest.mark.parametrize(
    ("level", "noise", "vignetting"),
    [(0, 0, 0), (8, 4, 0), (20, 12, 0), (30, 5, 0.5), (128, 0, 0), (128, 3, 0.3), (255, 0, 0), (250, 3, 0.2)],
)
def test_is_blank_accepts_flat_frames(level, noise, vignetting, size):
    frame = simulate_frame(level, noise, vignetting, size)
    assert is_blank(frame) and is_blank(frame.convert("L")) and is_blank(compress_as_jpeg(frame))


def test_is_blank_ignores_a_timestamp_on_a_dark_frame():
    frame = simulate_frame(10, 4)
    ImageDraw.Draw(frame).text((8, 220), "2020-01-01 03:15:00", fill="white", font_size=14)
    assert is_blank(frame) and is_blank(compress_as_jpeg(frame))


@pytest.mark.parametrize(
    ("level", "noise", "shape", "color"),
    [
        (8, 4, (100, 100, 160, 140), (22, 22, 22)),  # a dim object at night
        (8, 4, (150, 60, 155, 65), "white"),  # a distant lamp
        (255, 0, (50, 5, 60, 5), "black"),  # a short stroke near the edge
        (255, 0, (100, 60, 220, 180), (243, 243, 243)),  # a white product on white
        (0, 0, (0, 0, 320, 240), (150, 30, 30)),  # a saturated colour
    ],
)
def test_is_blank_rejects_faint_content(level, noise, shape, color):
    frame = simulate_frame(level, noise)
    ImageDraw.Draw(frame).rectangle(shape, color)
    assert not is_blank(frame) and not is_blank(compress_as_jpeg(frame))


def test_is_blank_rejects_a_fine_texture():
    assert not is_blank(simulate_frame(128, 40))


@pytest.mark.parametrize("side", [150, 400])
def test_is_blank_rejects_a_dark_texture_with_a_coarse_grain(side):
    # As in an aerial image of a forest: the deviation is that of sensor noise, but it does not average out.
    grains = np.random.default_rng(0).normal(45, 12, (75, 75)).astype(np.uint8)
    assert not is_blank(Image.fromarray(grains).resize((side, side), Image.Resampling.NEAREST))


def test_is_blank_rejects_the_demo_images(tmp_path):
    write_demo(tmp_path)
    assert sum(not is_blank(open_image(path)) for path in tmp_path.rglob("*.png")) == 900


@pytest.mark.parametrize(
    "pattern", ["pie32/22/*", "pacs/sketch/house/*", "office31_images/amazon/images/paper_notebook/*"]
)
def test_is_blank_rejects_the_darkest_and_sparsest_real_images(data_dir, pattern):
    if not (paths := list(data_dir.glob(pattern))):
        pytest.skip(f"the data directory lacks {pattern}")
    assert [path for path in paths if is_blank(open_image(path))] == []
