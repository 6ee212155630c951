"""A histogram of an image's colours, to which many pretrained networks are trained to be invariant."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from domainpath.features.base import Feature
from domainpath.utils.types import Array

if TYPE_CHECKING:
    from PIL.Image import Image

SIDE = 48
HUE_BINS, LEVEL_BINS = 16, 3
CENTRE_DEVIATION = 0.4  # of the pixels' Gaussian weights, as a fraction of half the side
# A constant extra bin, so that the faint colour cast of a grey image does not dominate its histogram.
ACHROMATIC_WEIGHT = 0.01


def _assign_to_bins(positions: Array, bin_count: int) -> Array:
    """Split each position, in units of bins, linearly between its two nearest bins. Bins wrap around."""
    distances = np.abs(positions[:, None] - np.arange(bin_count))
    return np.maximum(1 - np.minimum(distances, bin_count - distances), 0)


@dataclass(kw_only=True)
class Colour(Feature):
    """Square roots of a histogram over hue, saturation and brightness (Swain and Ballard 1991).

    Saturated pixels near the centre have the largest weights, and white, grey and black ones have none, so
    a product on white matches the same product in a shop. It is inaccurate alone: join it to a network.
    """

    joined_weight: ClassVar[float] = 0.4

    def get_min_side(self) -> int:
        return 2 * SIDE

    def prepare_image(self, image: Image) -> Array:
        from PIL.Image import Resampling

        small = image.resize((SIDE, SIDE), Resampling.BOX).convert("RGB").convert("HSV")
        hue, saturation, brightness = np.asarray(small).reshape(-1, 3).T / 255
        gaussian = np.exp(-0.5 * (np.linspace(-1, 1, SIDE) / CENTRE_DEVIATION) ** 2)
        weights = (saturation * brightness) ** 2 * np.outer(gaussian, gaussian).ravel() / gaussian.sum() ** 2
        saturation_bins, brightness_bins = (
            _assign_to_bins(level * (LEVEL_BINS - 1), LEVEL_BINS) for level in (saturation, brightness)
        )
        tones = (saturation_bins[:, :, None] * brightness_bins[:, None]).reshape(SIDE**2, -1)
        counts = np.append(
            _assign_to_bins(hue * HUE_BINS, HUE_BINS).T @ (tones * weights[:, None]), ACHROMATIC_WEIGHT
        )
        return np.sqrt(counts / counts.sum()).astype(np.float32)[None]
