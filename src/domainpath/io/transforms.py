"""The optional transforms of a domain's images: face alignment and blur."""

import numpy as np
from PIL import Image

from domainpath.io.decoding import UnreadableImageError
from domainpath.io.domain import Align, Blur, Domain
from domainpath.utils.types import Array

# Left eye x and y, then right eye x and y, in pixels of the upright image.
EyeCoordinates = tuple[float, ...]


def _align_eyes(image: Image.Image, eyes: EyeCoordinates, align: Align) -> Image.Image:
    """Rotate, scale and crop ``image`` so that the eyes are level, at the positions that ``align`` sets."""
    left, right = complex(*eyes[:2]), complex(*eyes[2:])
    # The similarity transform from crop to image. A complex factor holds both rotation and scale.
    step = (right - left) / (align.eye_distance * align.size)
    if not 0 < abs(step) < np.inf:
        raise UnreadableImageError("its eyes are not two distinct points")
    corner = left - step * align.size * complex((1 - align.eye_distance) / 2, align.eye_height)
    # Supersample and then average, so that a large face is not aliased.
    supersampling = min(int(np.ceil(abs(step))), max(1, 4096 // align.size))
    step /= supersampling
    matrix = (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag)
    side = align.size * supersampling
    crop = image.transform((side, side), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    return crop.reduce(supersampling)


def make_blur_kernel(blur: Blur) -> Array:
    """Build the convolution kernel of a blur.

    Parameters
    ----------
    blur : Blur
        A Gaussian is cut off at 3 ``sigma``. A motion blur is a line one pixel wide, at ``angle`` degrees
        anticlockwise.

    Returns
    -------
    array of shape (size, size)
        It sums to 1, and ``size`` is odd.
    """
    radius = int(np.ceil(3 * blur.sigma if blur.sigma else (blur.length or 0) / 2))
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    if blur.sigma:
        kernel = np.exp(-(y**2 + x**2) / (2 * blur.sigma**2))
    else:
        rotated = (x - 1j * y) * np.exp(-1j * np.radians(blur.angle))
        distance_past_end = np.maximum(np.abs(rotated.real) - max((blur.length or 0) - 1, 0) / 2, 0)
        kernel = np.maximum(1 - np.hypot(distance_past_end, rotated.imag), 0)
    return kernel / kernel.sum()


def apply_transforms(image: Image.Image, domain: Domain, eyes: EyeCoordinates | None) -> Image.Image:
    """Apply the domain's ``align`` and then its ``blur``.

    Parameters
    ----------
    image : PIL.Image.Image
        Upright, and at full resolution.
    domain : Domain
    eyes : tuple of float or None
        See ``EyeCoordinates``. With None, the image is not aligned.

    Returns
    -------
    PIL.Image.Image
        ``image`` itself if neither transform applies.

    Raises
    ------
    UnreadableImageError
        If the eyes are not two distinct finite points.
    """
    if domain.align and eyes:
        image = _align_eyes(image, eyes, domain.align)
    if domain.blur:
        import cv2

        kernel = make_blur_kernel(domain.blur)
        image = Image.fromarray(cv2.filter2D(np.asarray(image), -1, kernel, borderType=cv2.BORDER_REPLICATE))
    return image
