"""The resizing and normalization that a pretrained model's image processor specifies."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from domainpath.features.weights import read_processor_config
from domainpath.utils.types import Array

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow exports an image to Arrow only from one memory block, which `io.decoding` sets to 64 MiB.
MAX_ARROW_PIXELS = 16_000_000


class UnsupportedProcessorError(ValueError):
    """The image processor has steps that ``Preprocessing`` cannot express."""


class Preprocessing(NamedTuple):
    """How an image becomes the square input of a network.

    Attributes
    ----------
    side : int
        The side of the square, in pixels.
    shortest_edge : int or None
        The image is scaled to this shorter side and its centre is cropped. With None, it is stretched.
    resample : int
        Pillow's resampling filter.
    mean, std : ndarray of shape (3,)
        The normalization of each channel, for values from 0 to 255.
    """

    side: int
    shortest_edge: int | None
    resample: int
    mean: Array
    std: Array

    def resize_image(self, image: Image) -> Array:
        """Resize an image to the network's input. Only the region that is kept is resampled.

        Parameters
        ----------
        image : Image
            Of mode RGB.

        Returns
        -------
        uint8 array of shape (side, side, 3)
            Not normalized.
        """
        box = None
        if self.shortest_edge:
            size = np.array(image.size)
            resized = self.shortest_edge * size // size.min()
            start = (resized - self.side) // 2
            box = tuple(np.r_[start * size / resized, (start + self.side) * size / resized])
        return np.asarray(image.resize((self.side, self.side), self.resample, box))

    def resize_with_torch(self, image: Image) -> Array:
        """Resize with torch's faster SIMD kernel where it applies, and otherwise call ``resize_image``.

        Parameters
        ----------
        image : Image
            Of mode RGB.

        Returns
        -------
        uint8 array of shape (side, side, 3)
            The result of ``resize_image``, to within rounding.
        """
        import pyarrow
        import torch
        from PIL.Image import Resampling

        # torch has no subpixel crop, and its other filters deviate further from Pillow's.
        is_bilinear_stretch = self.resample == Resampling.BILINEAR and not self.shortest_edge
        if not is_bilinear_stretch or image.width * image.height > MAX_ARROW_PIXELS:
            return self.resize_image(image)
        # Arrow shares Pillow's RGBX memory. np.asarray would copy it while holding the GIL.
        rgbx = torch.from_dlpack(pyarrow.array(image).values).view(1, image.height, image.width, 4)
        size = (self.side, self.side)
        square = torch.nn.functional.interpolate(
            rgbx.permute(0, 3, 1, 2), size, mode="bilinear", antialias=True
        )
        return np.dstack(square.numpy()[0, :3])


def read_preprocessing(directory: Path) -> Preprocessing:
    """Read the image processor's settings.

    Parameters
    ----------
    directory : Path
        The model's files.

    Returns
    -------
    Preprocessing

    Raises
    ------
    UnsupportedProcessorError
        Unless the processor rescales, normalizes, and either stretches or crops the image to a square.
    """
    processor = read_processor_config(directory)
    try:
        crops = processor.get("do_center_crop")
        size = processor["crop_size" if crops else "size"]
        side, shortest_edge = size["height"], processor["size"]["shortest_edge"] if crops else None
        has_all_steps = all(processor[step] for step in ("do_resize", "do_rescale", "do_normalize"))
        if has_all_steps and size["width"] == side <= (shortest_edge or side):
            mean, std = (
                np.divide(processor[k], processor["rescale_factor"]) for k in ("image_mean", "image_std")
            )
            return Preprocessing(side, shortest_edge, processor["resample"], mean, std)
    except (KeyError, TypeError) as error:
        raise UnsupportedProcessorError(f"unsupported image processor setting: {error}") from error
    raise UnsupportedProcessorError("the image processor does not produce a normalized square")
