"""Plots that show images."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

from domainpath.report.plots.canvas import create_panels
from domainpath.utils.types import Array

LABEL_WIDTH_INCHES = 2.2


def plot_keypoints(images: list[tuple[str, Array, Array]]) -> Figure:
    """Plot images with a circle for each keypoint.

    Parameters
    ----------
    images : list of (title, image, keypoints)
        Images are 8-bit gray, and each keypoint row starts with x, y and size.

    Returns
    -------
    Figure
    """
    figure, panels = create_panels([title for title, _, _ in images], size=(2.6, 2.7))
    for axes, (_, image, keypoints) in zip(panels, images, strict=True):
        axes.imshow(image, cmap="gray", vmin=0, vmax=255, interpolation_stage="data")
        sizes = keypoints[:, 2]
        circles = EllipseCollection(
            sizes, sizes, 0, units="xy", offsets=keypoints[:, :2], offset_transform=axes.transData
        )
        circles.set(facecolor="none", edgecolor="orangered", linewidth=0.6)
        axes.add_collection(circles, autolim=False)
        axes.set(xticks=[], yticks=[], frame_on=False)
    return figure


def to_tiles(rows: Array) -> list[Array]:
    """Reshape flat rows to square gray images, with one contrast stretch for all.

    Parameters
    ----------
    rows : array of shape (n_rows, side**2)

    Returns
    -------
    list of arrays of shape (side, side)
        From 0 to 1.
    """
    side, (low, high) = round(rows.shape[1] ** 0.5), np.percentile(rows, [0.5, 99.5])
    return list(((rows - low) / (high - low or 1)).clip(0, 1).reshape(-1, side, side))


def add_border(tile: Array, is_match: bool) -> Array:
    """Overwrite the outer 4 pixels of a copy of a tile.

    Parameters
    ----------
    tile : array of shape (side, side, 3)
        RGB, from 0 to 1.
    is_match : bool
        Green if true, and otherwise red.

    Returns
    -------
    array of shape (side, side, 3)
    """
    bordered = np.empty_like(tile)
    bordered[:] = (0.1, 0.65, 0.2) if is_match else (0.85, 0.1, 0.1)
    bordered[4:-4, 4:-4] = tile[4:-4, 4:-4]
    return bordered


def plot_strips(strips: Mapping[str, Sequence[Array]]) -> Figure:
    """Plot a labelled row of tiles for each strip.

    Parameters
    ----------
    strips : mapping of str to sequence of arrays
        Square gray or RGB tiles of one size, with values from 0 to 1.

    Returns
    -------
    Figure
    """
    side = next(iter(strips.values()))[0].shape[0]
    stride, column_count = side + max(1, side // 16), max(map(len, strips.values()))
    mosaic = np.ones((len(strips) * stride, column_count * stride, 3))
    for row, tiles in enumerate(strips.values()):
        for column, tile in enumerate(tiles):
            mosaic[row * stride :, column * stride :][:side, :side] = np.atleast_3d(tile)
    size = LABEL_WIDTH_INCHES + 0.7 * column_count, 0.3 + 0.7 * len(strips)
    figure, (axes,) = create_panels([""], size=size)
    axes.imshow(mosaic, interpolation="nearest")
    figure.set_layout_engine("none")  # Automatic margins cut off long labels.
    figure.subplots_adjust(left=LABEL_WIDTH_INCHES / size[0], right=1, bottom=0.02, top=0.98)
    axes.set_yticks(np.arange(len(strips)) * stride + side / 2, list(strips))
    axes.set(xticks=[], frame_on=False)
    axes.tick_params(length=0)
    return figure
