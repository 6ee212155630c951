"""The ONNX nodes from a batch of images to their rows of features and their blank flags.

Resizing reproduces Pillow's fixed-point arithmetic exactly. ONNX's own Resize differs by one level in a few
pixels, which is enough to change the rounding throughout an int8 network, and with it borderline labels.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper
from PIL.Image import Resampling

from domainpath.errors import InputError
from domainpath.features.base import Feature
from domainpath.features.deep import Deep
from domainpath.features.graph import Graph
from domainpath.features.pixels import Pixels
from domainpath.features.preprocessing import Preprocessing
from domainpath.io import blank_frames
from domainpath.serialization.onnx_tensor import Tensor

# The half-width of each of Pillow's filters, in pixels.
FILTER_SUPPORTS: dict[int, float] = {Resampling.BOX: 0.5, Resampling.BILINEAR: 1, Resampling.BICUBIC: 2}
PRECISION_BITS = 22  # of Pillow's filter coefficients
LUMA_WEIGHTS = np.array([[19595, 38470, 7471]]) / 2**16  # Pillow's conversion to mode L


class Span(NamedTuple):
    """The part ``start`` to ``stop`` of an image axis of ``size`` pixels, as float64 scalars."""

    size: Tensor
    start: Tensor
    stop: Tensor


def _get_spans(image: Tensor) -> list[Span]:
    """Return the whole height and the whole width of an image."""
    shape = image.apply("Shape", dtype=np.int64).astype(np.float64)
    sizes = [shape.apply("Gather", axis) for axis in (0, 1)]
    return [Span(size, 0 * size, size) for size in sizes]


def _crop_spans(spans: list[Span], side: int, shortest_edge: int) -> list[Span]:
    """Return the central square, as ``Preprocessing.resize_image`` computes it."""
    cropped = []
    for size, _, _ in spans:
        resized = (shortest_edge * size / spans[0].size.minimum(spans[1].size)).apply("Floor")
        start = ((resized - side) / 2).apply("Floor")
        # Pillow receives the box as float32.
        edges = [
            (edge * size / resized).astype(np.float32).astype(np.float64) for edge in (start, start + side)
        ]
        cropped.append(Span(size, *edges))
    return cropped


def _evaluate_filter(x: Tensor, resample: int) -> Tensor:
    if resample == Resampling.BOX:
        return ((x > -0.5) & (x <= 0.5)).astype(np.float64)
    x = abs(x)
    if resample == Resampling.BILINEAR:
        return (1 - x).maximum(0)
    outer = (((x - 5) * x + 8) * x - 4) * -0.5
    return ((1.5 * x - 2.5) * x * x + 1).where(x <= 1, outer.where(x <= 2, 0))


def _resample_rows(matrix: Tensor, span: Span, side: int, resample: int) -> Tensor:
    """Resample the first axis of a uint8 matrix to ``side`` rows."""
    scale = (span.stop - span.start).astype(np.float32).astype(np.float64) / side
    filter_scale = scale.maximum(1)
    support = FILTER_SUPPORTS[resample] * filter_scale
    centres = span.start + (np.arange(side)[:, None] + 0.5) * scale
    taps = scale.to_tensor(0).apply("Range", (2 * support).apply("Ceil") + 1, scale.to_tensor(1))
    positions = (centres - support + 0.5).apply("Floor").maximum(0) + taps
    weights = _evaluate_filter((positions - centres + 0.5) * (scale.to_tensor(1) / filter_scale), resample)
    weights = weights.where(span.size.minimum((centres + support + 0.5).apply("Floor")) > positions, 0)
    weights = weights / weights.reduce("Sum", 1) * 2**PRECISION_BITS
    coefficients = (weights + 0.5 * weights.apply("Sign")).astype(np.int32)

    # The integer matrix product takes bytes, so each coefficient is split into three signed base-256 digits.
    place_values = 256 ** np.arange(3)[:, None]
    digits = ((coefficients.reshape(side, 1, -1) + 0x808080) / place_values).apply("Mod", np.int32(256))
    rows = matrix.apply("Gather", positions.minimum(span.size - 1).astype(np.int64))
    products = digits.astype(np.uint8).apply("MatMulInteger", rows, np.uint8(128), dtype=np.int32)
    low, middle, high = (products.apply("Gather", index, axis=1) for index in range(3))
    sums = low + 2 ** (PRECISION_BITS - 1) + 256 * (middle + 256 * high)
    return (sums.maximum(0) / 2**PRECISION_BITS).minimum(255).astype(np.uint8)


def _resize_image(image: Tensor, spans: list[Span], side: int, resample: int, channels: int = 3) -> Tensor:
    """Resize a uint8 image to (side, side, channels). Each pass rounds, so the order is Pillow 13's."""

    def resample_axis(pixels: Tensor, axis: int) -> Tensor:
        span = Span(*(replace(value, graph=pixels.graph) for value in spans[axis]))
        if axis == 0:
            return _resample_rows(pixels, span, side, resample)
        # The matrix of shape (height, width * channels) is transposed, so that each column is one row.
        columns = pixels.apply("Transpose")
        shape = span.size.astype(np.int64).reshape(1).apply("Concat", [-1], axis=0)
        resampled = _resample_rows(columns.apply("Reshape", shape), span, side, resample)
        return resampled.reshape(side * channels, -1).apply("Transpose")

    height_excess, width_excess = (span.size - side for span in spans)
    resized = image.reshape(0, -1).branch(
        height_excess > (2 * width_excess).maximum(0),
        lambda pixels: resample_axis(resample_axis(pixels, 0), 1),
        lambda pixels: resample_axis(resample_axis(pixels, 1), 0),
    )
    return resized.reshape(side, side, channels)


def preprocess_image(image: Tensor, preprocessing: Preprocessing) -> Tensor:
    """Append ``preprocessing.resize_image``.

    Parameters
    ----------
    image : Tensor
        uint8, of shape (height, width, 3).
    preprocessing : Preprocessing

    Returns
    -------
    Tensor
        uint8, of shape (side, side, 3).

    Raises
    ------
    InputError
        If the resampling filter is not in ``FILTER_SUPPORTS``.
    """
    if preprocessing.resample not in FILTER_SUPPORTS:
        raise InputError(f"The ONNX export lacks the model's resampling filter {preprocessing.resample}.")
    spans = _get_spans(image)
    if preprocessing.shortest_edge:
        spans = _crop_spans(spans, preprocessing.side, preprocessing.shortest_edge)
    return _resize_image(image, spans, preprocessing.side, preprocessing.resample)


def _add_feature(image: Tensor, feature: Feature) -> Tensor:
    """Append the row of ``feature``, which is ``pixels`` or a network."""
    if isinstance(feature, Pixels):
        # With the channels first, the product is several times as fast.
        channels = image.reshape(-1, 3).apply("Transpose").astype(np.float32)
        grey = (channels.to_tensor(LUMA_WEIGHTS) @ channels + 0.5).astype(np.uint8)
        grey = grey.apply("Reshape", image.apply("Shape", end=2))
        grey = _resize_image(grey, _get_spans(image), feature.size, Resampling.BILINEAR, channels=1)
        return grey.astype(np.float32).reshape(-1) / 255
    assert isinstance(feature, Deep)
    preprocessing, network = feature.load_onnx_graph()
    embedding = image.graph.add_subgraph(network, preprocess_image(image, preprocessing).name)
    return Tensor(image.graph, embedding).reshape(-1)


def _get_grid_rows(margin: int) -> tuple[int, int, int]:
    return margin, blank_frames.GRID_SIZE - margin, 0


def _has_uniform_pixels(pixels: Tensor, margin: int) -> Tensor:
    pixels = pixels.slice(*_get_grid_rows(margin))
    deviations, channel_means = pixels - pixels.reduce("Mean"), pixels.reduce("Mean", 0, 1)
    is_flat = (deviations * deviations).reduce("Mean") <= blank_frames.MAX_PIXEL_DEVIATION**2
    return is_flat & (
        channel_means.reduce("Max") - channel_means.reduce("Min") <= blank_frames.MAX_COLOR_CAST
    )


def _has_no_structure(grid: Tensor, pixels: Tensor, cell_side: Tensor, margin: int) -> Tensor:
    grid, basis = grid.slice(*_get_grid_rows(margin)), blank_frames.get_shading_basis(margin)
    residual = grid.reshape(1, -1) - grid.reshape(1, -1) @ basis @ basis.T
    blocks = residual.reshape(-1, 2, blank_frames.GRID_SIZE // 2, 2).reduce("Mean", 1, 3)
    differences = pixels.slice(*_get_grid_rows(margin)).reduce("Mean", 2)
    for axis in 0, 0, 1, 1:
        differences = differences.slice(1, None, axis) - differences.slice(0, -1, axis)
    noise = abs(differences).reduce("Mean") / blank_frames.NOISE_GAIN
    allowance = blank_frames.NOISE_FACTOR * (noise + 1) / cell_side
    return abs(blocks).reduce("Max") <= blank_frames.MAX_CONTRAST + allowance


def _select_flag(condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    """Choose between two boolean tensors, for which ONNX Runtime has no Where."""
    return if_true.astype(np.float32).where(condition, if_false.astype(np.float32)) > 0


def detect_blank(image: Tensor) -> Tensor:
    """Append ``io.blank_frames.is_blank``.

    Parameters
    ----------
    image : Tensor
        uint8, of shape (height, width, 3).

    Returns
    -------
    Tensor
        A boolean scalar.
    """
    size, margins, pixels = blank_frames.GRID_SIZE, (blank_frames.OVERLAY_ROWS, 0), image
    for axis, span in enumerate(_get_spans(image)):
        pixels = pixels.apply(
            "Gather", ((np.arange(size) + 0.5) / size * span.size).astype(np.int64), axis=axis
        )
    pixels = pixels.astype(np.float32)
    mean = pixels.reduce("Mean")
    is_dark = mean <= blank_frames.MAX_DARK_LEVEL
    is_uniform = _select_flag(is_dark, *(_has_uniform_pixels(pixels, margin) for margin in margins))

    def test_all_pixels(image: Tensor) -> Tensor:
        height, width = spans = _get_spans(image)
        grid = _resize_image(image, spans, size, Resampling.BOX).astype(np.float32).reduce("Mean", 2)
        cell_side = (height.size * width.size).apply("Sqrt").astype(np.float32) / (size // 2)
        samples = replace(pixels, graph=image.graph)
        has_no_stroke = image.reduce("Min").astype(np.float32) + blank_frames.MAX_STROKE_DEPTH >= mean
        flags = (_has_no_structure(grid, samples, cell_side, margin) for margin in margins)
        return has_no_stroke & _select_flag(is_dark, *flags)

    return image.branch(is_uniform, test_all_pixels, lambda image: replace(is_uniform, graph=image.graph))


def extract_rows(images: Tensor, feature: Feature, width: int) -> tuple[Tensor, Tensor]:
    """Append a loop over a batch, which computes each image as ``extract_items`` does.

    Parameters
    ----------
    images : Tensor
        uint8, of shape (n_images, height, width, 3).
    feature : Feature
        ``pixels``, or a network that runs on ONNX Runtime.
    width : int
        The number of columns of the feature.

    Returns
    -------
    rows : Tensor of shape (n_images, width)
    is_blank : Tensor of shape (n_images,)
    """
    describe = helper.make_tensor_value_info
    image = Tensor(Graph("image/"), "image/input", np.uint8)
    outputs = [
        (_add_feature(image, feature).name, describe("image/row", TensorProto.FLOAT, [width])),
        (detect_blank(image).name, describe("image/is_blank", TensorProto.BOOL, [])),
    ]
    body = image.graph.build_graph([describe(image.name, TensorProto.UINT8, [None, None, 3])], outputs)
    rows, is_blank = images.graph.add_node("Scan", 2, images.name, body=body, num_scan_inputs=1)
    return Tensor(images.graph, rows), Tensor(images.graph, is_blank, np.bool)
