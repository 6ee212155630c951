"""Conversion of images of more than 8 bits to 8 bits, with one pixel range for a whole domain."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from domainpath.io.domain import Ranges
from domainpath.utils.types import Array

# Cameras store 8 to 16 bits in a 16-bit file, and programs save those ranges, or 0 to 1, as floats.
WHITE_LEVELS = (255, 1023, 4095, 16383, 65535)
OVERSHOOT_TOLERANCE = 1.05
# Magnitudes of no-data values: from -99 or 999, and always for the limits of a float type.
MAX_NEGATIVE_NODATA, MIN_POSITIVE_NODATA, FLOAT_NODATA_MAGNITUDE = -99, 999, 1e30


def get_value_kind(values: Array) -> Literal["integer", "float"]:
    """Return the key of ``pixel_range`` that applies to an image.

    Parameters
    ----------
    values : array
        Only its dtype is read.

    Returns
    -------
    {"integer", "float"}
    """
    return "float" if values.dtype.kind == "f" else "integer"


def _drop_alpha(values: Array) -> Array:
    return values[..., :3] if values.ndim == 3 else values


def _select_valid_values(values: Array) -> Array:
    """Return an image's colour values as a flat array, without NaN, infinities and no-data values.

    A no-data value, such as -9999 or 65535, is a minimum or maximum that lies far from all other
    values. A positive one needs a wider gap, because saturated pixels are legitimate.
    """
    valid = _drop_alpha(values).ravel()
    if valid.dtype.kind == "f":
        limit = np.float64(FLOAT_NODATA_MAGNITUDE)
        valid = valid[(valid > -limit) & (valid < limit)]
    if (minimum := float(valid.min(initial=0))) <= MAX_NEGATIVE_NODATA:
        others = valid[valid > minimum]
        if -minimum > 2 * max(float(others.max(initial=0)), -float(others.min(initial=0))):
            valid = others
    if (maximum := float(valid.max(initial=0))) >= MIN_POSITIVE_NODATA:
        others = valid[valid < maximum]
        if others.size and others.min() < others.max() and maximum > 10 * abs(float(others.max())):
            valid = others
    return valid


def _compute_robust_extrema(values: Array) -> tuple[float, float]:
    """Return the minimum and maximum without hot and dead pixels: 0.1% at each end, and at least two."""
    valid = _select_valid_values(values)
    if not valid.size:
        return 0, 0
    channel_count = 3 if values.ndim == 3 else 1
    trim_count = min(max(2 * channel_count, valid.size // 1000), (valid.size - 1) // 2)
    indices = [trim_count, -1 - trim_count]
    minimum, maximum = np.partition(valid, indices)[indices]
    return float(minimum), float(maximum)


def _round_up_white_level(maximum: float, kind: str) -> float:
    """Return the standard white level that covers ``maximum``, or else the next power of two."""
    if kind == "integer":
        maximum = max(maximum, WHITE_LEVELS[0])
    levels = (level for level in (1, *WHITE_LEVELS) if level / 5 < maximum <= level * OVERSHOOT_TOLERANCE)
    return float(next(levels, 2 ** np.ceil(np.log2(maximum)) if maximum > 0 else 1))


def estimate_pixel_ranges(images: Iterable[Array]) -> Ranges:
    """Estimate the black and white levels that images share, ignoring hot pixels and no-data values.

    Parameters
    ----------
    images : iterable of array of shape (height, width) or (height, width, n_channels)

    Returns
    -------
    dict of str to (float, float)
        (black, white) for each ``get_value_kind`` that occurs, rounded to one of ``WHITE_LEVELS``, 1
        or a power of two. Black is 0 unless the images have clearly negative values.
    """
    extrema: Ranges = {}
    for values in images:
        kind = get_value_kind(values)
        minimum, maximum = _compute_robust_extrema(values)
        previous_minimum, previous_maximum = extrema.get(kind, (0, 0))
        extrema[kind] = min(minimum, previous_minimum), max(maximum, previous_maximum)
    return {
        kind: (
            -_round_up_white_level(-minimum, kind) if -minimum > maximum * (OVERSHOOT_TOLERANCE - 1) else 0.0,
            _round_up_white_level(maximum, kind),
        )
        for kind, (minimum, maximum) in extrema.items()
    }


def estimate_image_range(values: Array) -> tuple[float, float]:
    """Estimate one image's range from its maximum, for ``pixel_range: each``.

    Parameters
    ----------
    values : array of shape (height, width) or (height, width, n_channels)

    Returns
    -------
    black, white : float
        0, and the first of 1 (for floats), 255, 4095 and 65535 that covers the maximum, or else the maximum.
    """
    maximum = float(np.nan_to_num(values).max())
    levels = (1, 255, 4095) if get_value_kind(values) == "float" else (255, 4095)
    return 0, next((level for level in levels if maximum <= level), max(65535, maximum))


def exceeds_range(values: Array, black: float, white: float) -> bool:
    """Test whether an image is too bright for a pixel range.

    Parameters
    ----------
    values : array of shape (height, width) or (height, width, n_channels)
    black, white : float

    Returns
    -------
    bool
        Whether over a quarter of its colour values are valid, and exceed ``white`` by over half the range.
    """
    threshold, max_count = white + (white - black) / 2, _drop_alpha(values).size / 4
    # The first test spares almost every image the search for no-data values.
    return bool(
        np.count_nonzero(_drop_alpha(values) > threshold) > max_count
        and np.count_nonzero(_select_valid_values(values) > threshold) > max_count
    )


def scale_to_uint8(values: Array, black: float, white: float) -> Array:
    """Map an image's values linearly to 8 bits, with clipping.

    Parameters
    ----------
    values : array of shape (height, width) or (height, width, n_channels)
        NaN is read as the value 0. A fourth channel is alpha, which is scaled by its own white level.
    black, white : float
        The values that map to 0 and 255.

    Returns
    -------
    uint8 array of the same shape
    """
    with np.errstate(over="ignore"):  # the no-data value of a float64 image
        levels = values.astype(np.float32)
    # In place, because each copy of a large image takes hundreds of megabytes.
    levels[np.isnan(levels)] = 0
    levels.clip(black, white, out=levels)
    levels -= black
    levels *= 255 / (white - black)
    if values.shape[2:] == (4,):  # alpha may have a range of its own
        alpha = values[..., 3]
        levels[..., 3] = alpha * (255 / _round_up_white_level(float(alpha.max()), get_value_kind(values)))
    return np.rint(levels, out=levels).clip(0, 255, out=levels).astype(np.uint8)
