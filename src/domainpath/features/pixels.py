"""Raw grey values as a feature."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from annotated_types import Gt, Le

from domainpath.features.base import DRAFT_SIDE, Feature
from domainpath.utils.types import Array, Count

if TYPE_CHECKING:
    from PIL.Image import Image

Size = Annotated[int, Gt(0), Le(512)]


def resize_to_grey_square(image: Image, size: int) -> Array:
    """Convert an image to grey, and stretch it to a square.

    Parameters
    ----------
    image : Image
    size : int
        The side, in pixels.

    Returns
    -------
    float32 array of shape (size, size)
        From 0 to 1.
    """
    from PIL.Image import Resampling

    return np.asarray(image.convert("L").resize((size, size), Resampling.BILINEAR), np.float32) / 255


@dataclass(kw_only=True)
class Pixels(Feature):
    """Grey values of the image, resized to a square.

    size
        The side of the square, in pixels.
    draft_side
        A large JPEG is decoded at a reduced size, down to this shorter side. None decodes all pixels.
    """

    size: Size = 32
    draft_side: Count | None = DRAFT_SIDE

    def get_min_side(self) -> int | None:
        return self.draft_side and max(self.draft_side, 4 * self.size)

    def prepare_image(self, image: Image) -> Array:
        return resize_to_grey_square(image, self.size).reshape(1, -1)
