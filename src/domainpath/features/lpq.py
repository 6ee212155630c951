"""Local phase quantisation: a texture code that a centrally symmetric blur leaves nearly unchanged."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated

import numpy as np
from annotated_types import Ge, Le, Lt
from numpy.lib.stride_tricks import sliding_window_view

from domainpath.errors import InputError
from domainpath.features.pixels import Pixels, resize_to_grey_square
from domainpath.utils.types import Array, Count

if TYPE_CHECKING:
    from PIL.Image import Image

CODE_COUNT = 256
ZERO_TOLERANCE = 1e-9


@cache
def make_filters(window: int, correlation: float) -> Array:
    """Build the filters for the real and imaginary parts of four low-frequency Fourier terms.

    Parameters
    ----------
    window : int
        The side of the neighbourhood, an odd number of pixels.
    correlation : float
        The assumed correlation of adjacent pixels, by which the filters are decorrelated; 0 for none.

    Returns
    -------
    array of shape (window**2, 8)
        It is cached, and must not be modified.
    """
    y, x = (np.indices((window, window)) - window // 2).reshape(2, -1)
    waves = np.exp(-2j * np.pi / window * np.column_stack([x, y, x + y, x - y]))
    parts = np.hstack([waves.real, waves.imag])
    if correlation == 0:
        return parts
    # Symmetry makes some eigenvalues equal. A small perturbation makes the eigenvectors unique.
    parts *= 1 + 1e-6 * np.arange(8)
    covariance = correlation ** np.hypot(x[:, None] - x, y[:, None] - y)
    axes = np.linalg.eigh(parts.T @ covariance @ parts)[1]
    return parts @ (axes * np.sign(np.sqrt(np.arange(2, 10)) @ axes))


def compute_phase_codes(grey: Array, window: int, correlation: float) -> Array:
    """Return the signs of the 8 filter responses as one byte, at each position where the window fits.

    Parameters
    ----------
    grey : array of shape (height, width)
    window, correlation
        As in ``make_filters``.

    Returns
    -------
    uint8 array of shape (height - window + 1, width - window + 1)
    """
    windows = sliding_window_view(grey.astype(np.float64), (window, window))
    responses = np.tensordot(windows, make_filters(window, correlation).reshape(window, window, 8))
    return np.packbits(responses > ZERO_TOLERANCE, axis=-1)[..., 0]


@dataclass(kw_only=True)
class LPQ(Pixels):
    """Regional histograms of local phase codes (Ojansivu and Heikkila 2008; Ahonen et al. 2008).

    Compare them with ``source_knn``, ``distance: chi2`` and ``normalize: none``.

    size
        The image is first resized to this many pixels along each side.
    window
        Side of the neighbourhood, an odd number. A larger one tolerates more blur and keeps less detail.
    regions
        The image is divided into this many regions along each axis, with a histogram of 256 codes in each.
    correlation
        The correlation of adjacent pixels that decorrelation assumes; 0 for no decorrelation.
    """

    window: Annotated[int, Ge(3), Le(31)] = 7
    regions: Count = 4
    correlation: Annotated[float, Ge(0), Lt(1)] = 0.9

    def check_settings(self) -> None:
        if self.window % 2 == 0:
            raise InputError(f"window must be odd, not {self.window}")
        if self.size < (min_size := self.window + self.regions - 1):
            raise InputError(f"size must be at least {min_size} to hold the window and the regions")

    def prepare_image(self, image: Image) -> Array:
        codes = compute_phase_codes(resize_to_grey_square(image, self.size), self.window, self.correlation)
        region_index = np.arange(len(codes)) * self.regions // len(codes)
        bins = (region_index[:, None] * self.regions + region_index) * CODE_COUNT + codes
        counts = np.bincount(bins.ravel(), minlength=self.regions**2 * CODE_COUNT)
        return (counts / codes.size).astype(np.float32)[None]
