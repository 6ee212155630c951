"""Detection of frames without content: black, white or grey, apart from sensor noise and vignetting.

The test has a fixed size and no data-dependent loop, so that the ONNX export can reproduce it.
"""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from domainpath.utils.types import Array

if TYPE_CHECKING:
    from PIL.Image import Image

# The problem string that `extract_items` yields for a blank frame.
BLANK = "blank frame"

GRID_SIZE = 32
# Cameras draw timestamps into the top or bottom eighth. In a dark frame, those grid rows are ignored.
OVERLAY_ROWS = 4
# Thresholds, in 8-bit levels.
MAX_DARK_LEVEL = 64
MAX_COLOR_CAST = 24
MAX_PIXEL_DEVIATION = 20
MAX_STROKE_DEPTH = 64
MAX_CONTRAST = 3
# A cell of n pixels may deviate by this many times 1 / sqrt(n), for each level of the pixels' noise.
NOISE_FACTOR = 3
# The mean absolute second difference along both axes, of white noise with a standard deviation of 1.
NOISE_GAIN = 4.8


@cache
def get_shading_basis(margin: int) -> Array:
    """Return an orthonormal basis of smooth shading: a linear gradient and fourth-order vignetting.

    Parameters
    ----------
    margin : int
        The number of grid rows to omit at the top, and at the bottom.

    Returns
    -------
    array of shape ((GRID_SIZE - 2 * margin) * GRID_SIZE, 8)
        A row for each cell, in row-major order. It is cached, and must not be modified.
    """
    coordinates = np.linspace(-1, 1, GRID_SIZE)
    y, x = np.meshgrid(coordinates[margin : GRID_SIZE - margin], coordinates, indexing="ij")
    terms = [x**0, x, y, x**2, y**2, x**4, x**2 * y**2, y**4]
    return np.linalg.qr(np.stack([term.ravel() for term in terms], axis=1))[0]


def _resize_to_grid(image: Image, resampling: int) -> Array:
    resized = image.resize((GRID_SIZE, GRID_SIZE), resampling)
    return np.asarray(resized, np.float32).reshape(GRID_SIZE, GRID_SIZE, -1)


def is_blank(image: Image) -> bool:
    """Test whether an image is colourless and has no structure above its noise.

    Parameters
    ----------
    image : PIL.Image.Image
        An upright 8-bit image of mode L or RGB.

    Returns
    -------
    bool
        False for a saturated flat colour, which can be content.
    """
    from PIL.Image import Resampling

    # Single pixels reveal fine texture that averaging would hide, and reject most images at little cost.
    pixels = _resize_to_grid(image, Resampling.NEAREST)
    margin = OVERLAY_ROWS if pixels.mean() <= MAX_DARK_LEVEL else 0
    rows = slice(margin, GRID_SIZE - margin)
    if pixels[rows].std() > MAX_PIXEL_DEVIATION or np.ptp(pixels[rows].mean(axis=(0, 1))) > MAX_COLOR_CAST:
        return False
    # A thin dark stroke on a light background would disappear in the grid.
    if pixels.mean() - np.min(image.getextrema()) > MAX_STROKE_DEPTH:
        return False

    grid = _resize_to_grid(image, Resampling.BOX)[rows].mean(axis=2)
    basis = get_shading_basis(margin)
    residual = grid.ravel() - basis @ (basis.T @ grid.ravel())
    contrast = np.abs(residual.reshape(-1, 2, GRID_SIZE // 2, 2).mean(axis=(1, 3))).max()
    # Second differences along both axes cancel smooth content and keep noise (Immerkær 1996).
    noise = np.abs(np.diff(np.diff(pixels[rows].mean(axis=2), 2, axis=0), 2, axis=1)).mean() / NOISE_GAIN
    # Sensor noise averages out in a cell, and a texture does not. One level allows for quantisation.
    cell_side = np.sqrt(image.width * image.height) / (GRID_SIZE // 2)
    return bool(contrast <= MAX_CONTRAST + NOISE_FACTOR * (noise + 1) / cell_side)
