"""Synthetic shop scenes from a product photo on a white background."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

SCENE_SIDE = 256
WHITE_THRESHOLD = 240
BACKGROUND_COLOUR = (60, 60, 60)


def extract_foreground(image: Image) -> Image | None:
    """Segment the object of a photo on a white background.

    Parameters
    ----------
    image : Image
        Of mode RGB.

    Returns
    -------
    Image or None
        An RGBA crop of at most ``SCENE_SIDE`` pixels a side. None if the border is mostly not white, or for
        an empty image or a line drawing.
    """
    from PIL import Image, ImageOps
    from scipy import ndimage

    image = ImageOps.contain(image, (SCENE_SIDE, SCENE_SIDE))
    is_white = np.asarray(image).min(axis=2) > WHITE_THRESHOLD
    if np.r_[is_white[0], is_white[-1], is_white[:, 0], is_white[:, -1]].mean() < 0.5:
        return None
    # Keep white regions inside the object, and erode its border, which is blended with the background.
    is_object = ndimage.binary_erosion(ndimage.binary_fill_holes(~is_white))
    mask = Image.fromarray(is_object)
    box = mask.getbbox()
    if box is None or is_object.sum() < 0.2 * (box[2] - box[0]) * (box[3] - box[1]):
        return None  # an empty image or a line drawing
    image = image.convert("RGBA")
    image.putalpha(mask)
    return image.crop(box)


def _resize_foreground(foreground: Image, fraction: float) -> Image:
    """Scale the longer side to ``fraction`` of ``SCENE_SIDE``."""
    longer_side = max(foreground.size)
    return foreground.resize(
        [max(1, round(fraction * SCENE_SIDE * s / longer_side)) for s in foreground.size]
    )


def _compose_scene(copies: list[tuple[Image, float, float]]) -> Image:
    """Paste each (image, x, y), where x and y are the offset of its centre from the centre of the scene."""
    from PIL import Image

    scene = Image.new("RGB", (SCENE_SIDE, SCENE_SIDE), BACKGROUND_COLOUR)
    for copy, x, y in copies:
        corner = int(x + (SCENE_SIDE - copy.width) / 2), int(y + (SCENE_SIDE - copy.height) / 2)
        scene.paste(copy, corner, copy)
    return scene


def _make_shelf(foreground: Image) -> Image:
    foreground = _resize_foreground(foreground, 0.8)
    xs, ys = (range(-(SCENE_SIDE // side) * side, SCENE_SIDE, side) for side in foreground.size)
    return _compose_scene([(foreground, x, y) for x in xs for y in ys])


def _make_heap(foreground: Image) -> Image:
    from PIL.Image import Resampling

    foreground = _resize_foreground(foreground, 0.7)
    rng = np.random.RandomState(0)  # NumPy never changes this generator's stream
    offsets = (np.mgrid[-1:2, -1:2].reshape(2, -1).T + rng.uniform(-0.3, 0.3, (9, 2))) * SCENE_SIDE / 2
    return _compose_scene(
        [
            (foreground.rotate(rng.uniform(-20, 20), Resampling.BICUBIC, expand=True), x, y)
            for x, y in rng.permutation(offsets)
        ]
    )


def make_scenes(image: Image) -> list[Image]:
    """Compose copies of a photo's object on a shelf and in a heap, deterministically.

    Parameters
    ----------
    image : Image
        Of mode RGB.

    Returns
    -------
    list of Image
        Two RGB squares of ``SCENE_SIDE`` pixels; none if ``extract_foreground`` finds no object.
    """
    foreground = extract_foreground(image)
    return [_make_shelf(foreground), _make_heap(foreground)] if foreground else []
