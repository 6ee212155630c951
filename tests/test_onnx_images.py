"""The preprocessing and the blank test of the ONNX export, against Pillow and ``is_blank``."""

from functools import cache

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from onnx import helper
from PIL import Image

from domainpath.features.graph import Graph
from domainpath.features.onnx_network import create_session
from domainpath.features.preprocessing import Preprocessing
from domainpath.io.blank_frames import is_blank
from domainpath.serialization.onnx_images import detect_blank, preprocess_image
from domainpath.serialization.onnx_tensor import Tensor

PREPROCESSINGS = {
    "stretch": Preprocessing(224, None, Image.Resampling.BILINEAR, np.zeros(3), np.ones(3)),
    "crop": Preprocessing(224, 256, Image.Resampling.BICUBIC, np.zeros(3), np.ones(3)),
}


def compile_function(build):
    result = build(Tensor(Graph(), "x", np.uint8))
    x, y = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)
        for name, dtype in (("x", np.uint8), ("y", result.dtype))
    )
    session = create_session(result.graph.build_model([x], [(result.name, y)]).SerializeToString())
    return lambda pixels: session.run(None, {"x": pixels})[0]


@cache
def compile_preprocessing(name):
    return compile_function(lambda image: preprocess_image(image, PREPROCESSINGS[name]))


@pytest.mark.parametrize("name", PREPROCESSINGS)
@given(st.integers(8, 700), st.integers(8, 700))
@example(1, 1)
@example(224, 224)
@example(1080, 1920)
def test_preprocess_image_equals_pillow(name, height, width):
    pixels = 255 * np.random.default_rng(0).integers(2, size=(height, width, 3), dtype=np.uint8)
    expected = PREPROCESSINGS[name].resize_image(Image.fromarray(pixels))
    np.testing.assert_array_equal(compile_preprocessing(name)(pixels), expected)


def make_nearly_blank_frame(random):
    """Return a grey frame with random noise, colour cast and vignetting, and often an object or overlay."""
    height, width = random.integers(20, 200, 2)
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j][..., None]
    frame = random.uniform(0, 255) * (1 - random.uniform(0, 0.2) * (x**2 + y**2))
    frame = frame + random.normal(0, 8, 3) + random.normal(0, random.exponential(5), (height, width, 3))
    top, left = random.integers(height), random.integers(width)
    frame[top : top + random.integers(9), left : left + random.integers(30)] += random.normal(0, 40)
    frame[: height // 10, : width // 3] += random.choice([0, 200])
    return frame.clip(0, 255).astype(np.uint8)


def test_detect_blank_equals_is_blank():
    random, detect = np.random.default_rng(0), compile_function(detect_blank)
    frames = [make_nearly_blank_frame(random) for _ in range(300)]
    expected = [is_blank(Image.fromarray(frame)) for frame in frames]
    assert 50 < sum(expected) < 250
    assert [bool(detect(frame)) for frame in frames] == expected
