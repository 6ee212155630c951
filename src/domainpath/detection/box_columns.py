"""Finds a table's box columns and their format, and turns its rows into box samples."""

import re
from dataclasses import replace
from itertools import product

from domainpath.errors import InputError
from domainpath.io.boxes import (
    Annotation,
    BoxFormat,
    build_box_table,
    convert_to_corners,
    parse_size,
    read_image_geometry,
)
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import AmbiguousInputError, Domain, Table
from domainpath.io.fragments import parse_fragment
from domainpath.io.listing import Listing

# Column names without separators or a prefix such as "bbox_", and the formats that they can stand for.
SIZE_NAMES = ("w h", "width height")
COLUMN_SETS: dict[str, tuple[BoxFormat, ...]] = {
    **dict.fromkeys(
        ("xmin ymin xmax ymax", "minx miny maxx maxy", "left top right bottom", "xtl ytl xbr ybr"), ("xyxy",)
    ),
    **dict.fromkeys(("x0 y0 x1 y1", "x1 y1 x2 y2"), ("xyxy",)),
    **{
        f"{center} {size}": ("cxcywh",)
        for center, size in product(
            ("cx cy", "xc yc", "xcenter ycenter", "centerx centery", "xcentre ycentre"), SIZE_NAMES
        )
    },
    **{
        f"{corner} {size}": ("xywh",)
        for corner, size in product(("xmin ymin", "left top", "x1 y1"), SIZE_NAMES)
    },
    **{f"x y {size}": ("xywh", "cxcywh") for size in SIZE_NAMES},
    **dict.fromkeys(("bbox", "box", "boundingbox"), ("xywh", "xyxy", "cxcywh")),
}
IMAGE_SIZE_COLUMNS = ("imagewidth imageheight", "imgwidth imgheight", "width height")
# Normalized coordinates may exceed 1 slightly.
MAX_NORMALIZED_VALUE = 1.05
MAX_INSPECTED_ROWS = 200
# A format is chosen if this share of boxes more fits the images than in any other format.
MIN_FORMAT_MARGIN = 0.1


def _index_columns(table: Table) -> dict[str, str]:
    """Map simplified names to column names. ``bbox_width`` takes precedence over ``width``."""
    names = {re.sub(r"[\W_]", "", name): name for name in table}
    return names | {
        match[1]: name for key, name in names.items() if (match := re.fullmatch("b?box(.+)", key))
    }


def _split_coordinates(cells: list[str]) -> list[str]:
    if len(cells) == 1:
        return re.findall(r"[^\s,;()\[\]]+", cells[0])
    return [cell.replace(",", ".") for cell in cells] if any(cells) else []


def _find_box_columns(listing: Listing, domain: Domain) -> tuple[list[str], tuple[BoxFormat, ...]]:
    """Return the box columns, or an empty list, and the formats that their names allow."""
    table, index = listing.table, _index_columns(listing.table)
    matches = {
        tuple(index[key] for key in keys.split()): formats
        for keys, formats in COLUMN_SETS.items()
        if set(keys.split()) <= index.keys()
    }
    if domain.box_columns:
        columns = [normalize_column_name(name) for name in domain.box_columns]
        if len(columns) not in (1, 4) or not set(columns) <= table.keys():
            raise InputError(
                f"{listing.tables[0]}: box_columns must name one or four of the columns {', '.join(table)}."
            )
        return columns, matches.get(tuple(columns), COLUMN_SETS["bbox"])
    for names, formats in matches.items():
        rows = (_split_coordinates(list(cells)) for cells in zip(*(table[n] for n in names), strict=True))
        # A column "box" may number storage boxes.
        if any(len(row) == 4 for row in rows) and not _describes_tiles(listing, names):
            return list(names), formats
    return [], ()


def _describes_tiles(listing: Listing, names: tuple[str, ...]) -> bool:
    """Test whether width and height are those of the image itself, as for tiles cut at x and y."""
    if names[2:] != ("width", "height"):
        return False
    rows = list(zip(*(listing.table[name] for name in ("path", *names[2:])), strict=True))
    return all(
        (geometry := read_image_geometry(listing.root / path)) and geometry[0] == parse_size(width, height)
        for path, width, height in rows[:MAX_INSPECTED_ROWS]
    )


def _choose_format(
    listing: Listing, rows: list[list[str]], formats: tuple[BoxFormat, ...], is_normalized: bool
) -> BoxFormat:
    """Choose the format in which clearly the most boxes lie inside their images."""
    # By convention, x and y are a centre only in normalized coordinates.
    formats = formats if is_normalized or len(formats) == 1 else tuple(f for f in formats if f != "cxcywh")
    if len(formats) == 1:
        return formats[0]
    boxes = [(path, row) for path, row in zip(listing.table["path"], rows, strict=True) if row]
    boxes = boxes[:: -(-len(boxes) // MAX_INSPECTED_ROWS)]
    counts = dict.fromkeys(formats, 0)
    for path, row in boxes:
        geometry = ((1, 1), 1) if is_normalized else read_image_geometry(listing.root / path)
        width, height = geometry[0] if geometry else (0, 0)
        for box_format in formats:
            left, top, right, bottom = convert_to_corners(row, box_format)
            counts[box_format] += (
                -0.01 * width <= left < right <= 1.01 * width
                and -0.01 * height <= top < bottom <= 1.01 * height
            )
    best, second, *_ = sorted(formats, key=lambda box_format: -counts[box_format])
    if counts[best] - counts[second] < MIN_FORMAT_MARGIN * len(boxes):
        raise AmbiguousInputError(
            f"{listing.tables[0]}: the boxes fit several formats. Set box_format to one of: "
            f"{', '.join(formats)}.",
            "box_format",
        )
    return best


def attach_boxes(listing: Listing, domain: Domain) -> Listing:
    """Turn each row of a table with box columns into the sample ``image#xywh=...``.

    Parameters
    ----------
    listing : Listing
        A table as it was read, before rows with the same path are merged.
    domain : Domain
        ``box_columns`` and ``box_format`` are inferred unless it sets them.

    Returns
    -------
    Listing
        ``listing`` itself if it has no box columns. A row with empty box cells stays a whole image.
    """
    table = listing.table
    if domain.boxes is False or domain.align or any(parse_fragment(path).box for path in table["path"]):
        return listing
    columns, formats = _find_box_columns(listing, domain)
    if not columns:
        return listing
    rows = [_split_coordinates(list(cells)) for cells in zip(*(table[name] for name in columns), strict=True)]
    for path, row in zip(table["path"], rows, strict=True):
        try:
            if row:
                convert_to_corners(row, "xyxy")
        except ValueError:
            raise InputError(
                f"{listing.tables[0]}: a box of {path} is {row}; expected four numbers in {columns}."
            ) from None
    if not any(rows):
        return listing
    is_normalized = max(float(value) for row in rows for value in row) <= MAX_NORMALIZED_VALUE
    # A saved model's box_format must not override the column names of a new table.
    if domain.box_format and (domain.box_columns or len(formats) > 1):
        formats = (domain.box_format,)
    box_format = _choose_format(listing, rows, formats, is_normalized)

    others = {name: cells for name, cells in table.items() if name not in columns}
    index = {re.sub(r"[\W_]", "", name): name for name in others}
    candidates = ([index[key] for key in keys.split() if key in index] for keys in IMAGE_SIZE_COLUMNS)
    size_cells = [others.pop(name) for name in next((pair for pair in candidates if len(pair) == 2), [])]
    annotations = [
        Annotation(
            table["path"][number],
            convert_to_corners(row, box_format) if row else None,
            table["label"][number],
            is_normalized,
            parse_size(*(cells[number] for cells in size_cells)) if size_cells else None,
            {name: cells[number] for name, cells in others.items()},
        )
        for number, row in enumerate(rows)
    ]
    return replace(listing, table=build_box_table(listing.root, annotations))
