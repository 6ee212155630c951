"""Converts box annotations of any format to samples, in pixels of the upright image."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from domainpath.errors import InputError
from domainpath.io.class_names import format_truncated_list
from domainpath.io.domain import Table
from domainpath.io.fragments import Box, format_fragment, parse_fragment
from domainpath.io.listing import is_video

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
# Left, top, right and bottom.
Corners = tuple[float, float, float, float]
Size = tuple[int, int]

MAX_COORDINATE = 10**8
ASPECT_TOLERANCE = 0.01
# For each EXIF orientation that swaps the axes: whether x and y are then mirrored.
MIRRORED_AXES = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


@dataclass
class Annotation:
    """One box as an annotation file states it.

    Attributes
    ----------
    image : str
        The path of the image.
    corners : Corners or None
        None for a label of the whole image.
    label : str
    is_normalized : bool
        Whether ``corners`` are fractions of the upright image instead of pixels.
    declared_size : Size or None
        The width and height that the annotation tool saw.
    columns : dict of str
        Further cells of the sample's row.
    """

    image: str
    corners: Corners | None
    label: str = ""
    is_normalized: bool = False
    declared_size: Size | None = None
    columns: dict[str, str] = field(default_factory=dict)


def convert_to_corners(values: Iterable[float | str], box_format: BoxFormat) -> Corners:
    """Convert a box to its corners.

    Parameters
    ----------
    values : iterable of float or str
    box_format : {"xyxy", "xywh", "cxcywh"}
        Two corners; the top left corner and the size; or the centre and the size.

    Returns
    -------
    left, top, right, bottom : float
        In the unit of ``values``.

    Raises
    ------
    ValueError
        Unless ``values`` are four numbers of a magnitude below ``MAX_COORDINATE``.
    """
    numbers = [float(value) for value in values]
    if len(numbers) != 4 or not all(abs(number) < MAX_COORDINATE for number in numbers):
        raise ValueError(f"a box needs four finite coordinates, not {numbers}")
    x, y, third, fourth = numbers
    if box_format == "xyxy":
        return x, y, third, fourth
    if box_format == "cxcywh":
        x, y = x - third / 2, y - fourth / 2
    return x, y, x + third, y + fourth


def parse_size(width: object, height: object) -> Size | None:
    """Parse the image size that an annotation declares.

    Parameters
    ----------
    width, height : object
        Numbers or their text. Tools write 0 or nothing where they do not know the size.

    Returns
    -------
    (int, int) or None
        Truncated to whole pixels; None unless both are at least 1.
    """
    try:
        size = int(float(str(width))), int(float(str(height)))
    except ValueError, OverflowError:
        return None
    return size if min(size) > 0 else None


def read_image_geometry(path: str | Path) -> tuple[Size, int] | None:
    """Read the size and orientation of an image from its header, or of a video frame by decoding it.

    Parameters
    ----------
    path : str or Path
        A sample path without a box.

    Returns
    -------
    ((int, int), int) or None
        The upright width and height, and the EXIF orientation (1 to 8). None if the image is unreadable.
    """
    from domainpath.io.decoding import UnreadableImageError, read_image_header
    from domainpath.io.images import open_image

    if is_video(parse_fragment(path).file):
        try:
            return open_image(path).size, 1
        except UnreadableImageError:
            return None
    if (header := read_image_header(path)) is None:
        return None
    width, height, orientation = header
    return ((height, width) if orientation in MIRRORED_AXES else (width, height)), orientation


def _has_same_aspect(size: Size, other: Size) -> bool:
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) <= ASPECT_TOLERANCE


def _map_to_upright_pixels(corners: Corners, declared: Size, size: Size, orientation: int) -> Corners:
    """Map pixel coordinates on an image of the ``declared`` size to the upright image of ``size``."""
    left, top, right, bottom = (value / declared[axis % 2] for axis, value in enumerate(corners))
    if not _has_same_aspect(declared, size):
        if orientation not in MIRRORED_AXES or not _has_same_aspect(declared[::-1], size):
            return corners
        # The tool ignored the EXIF orientation, so the box is rotated as the image is.
        mirror_x, mirror_y = MIRRORED_AXES[orientation]
        (left, right), (top, bottom) = (
            (1 - bottom, 1 - top) if mirror_x else (top, bottom),
            (1 - right, 1 - left) if mirror_y else (left, right),
        )
    return left * size[0], top * size[1], right * size[0], bottom * size[1]


def _round_to_box(corners: Corners) -> Box:
    left, top, right, bottom = map(round, corners)
    # A fragment has no negative offsets. A box that is wholly outside keeps them, to be reported.
    if right > 0 and bottom > 0:
        left, top = max(left, 0), max(top, 0)
    return Box(left, top, right - left, bottom - top)


def build_box_table(root: Path, annotations: Iterable[Annotation]) -> Table:
    """Build a table with one sample for each annotation.

    Parameters
    ----------
    root : Path
        The directory that the image paths are relative to. Only the images' headers are read.
    annotations : iterable of Annotation

    Returns
    -------
    Table
        The boxes of one image are consecutive, so that it is decoded once. An unreadable image whose
        boxes are normalized has a row without a box, which reports it.
    """
    by_image: dict[str, list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        by_image[annotation.image].append(annotation)
    rows, mismatches = [], {}
    for image, group in by_image.items():
        needs_size = any(each.is_normalized or each.declared_size for each in group)
        geometry = read_image_geometry(root / image) if needs_size else None
        file, time, _ = parse_fragment(image)
        for annotation in group:
            corners, declared, label = annotation.corners, annotation.declared_size, annotation.label
            if corners and is_video(image):
                raise InputError(f"{root / image}: a box needs a frame, as in {image}#t=12.5.")
            if corners and annotation.is_normalized:
                if geometry:
                    width, height = geometry[0]
                    corners = corners[0] * width, corners[1] * height, corners[2] * width, corners[3] * height
                else:
                    corners, label = None, ""
            elif corners and geometry and declared and declared != geometry[0]:
                corners = _map_to_upright_pixels(corners, declared, *geometry)
                if not (geometry[1] in MIRRORED_AXES and declared[::-1] == geometry[0]):
                    mismatches[image] = "{} ({} x {}, not {} x {})".format(image, *geometry[0], *declared)
            path = format_fragment(file, time, _round_to_box(corners)) if corners else image
            rows.append(annotation.columns | {"path": path, "label": label})
    if mismatches:
        warnings.warn(
            f"{root}: {len(mismatches)} image(s) differ from their annotated size: "
            f"{format_truncated_list(list(mismatches.values()), 3)}. Boxes are scaled where the aspect "
            "ratio is the same, and otherwise taken as they are.",
            stacklevel=2,
        )
    names = dict.fromkeys(["path", "label", *(name for row in rows for name in row)])
    return {name: [row.get(name, "") for row in rows] for name in names}
