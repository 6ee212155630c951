"""Attaches labels from separate files to listed images: label tables, and one sidecar file per image."""

import json
import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from domainpath.errors import InputError
from domainpath.io.class_names import format_truncated_list
from domainpath.io.domain import AmbiguousInputError, Domain
from domainpath.io.fragments import parse_fragment, resolve_file, split_fragment
from domainpath.io.listing import Listing, take_rows
from domainpath.io.manifests import merge_duplicate_rows
from domainpath.io.path_resolution import is_existing_file
from domainpath.io.record_files import build_frame
from domainpath.io.sheet import Sheet
from domainpath.io.tables import build_sheet, read_lines

# A ``label_file`` such as "*.cls" names a sidecar file for each image.
SIDECAR_PREFIX = "*"
# Sidecars lie beside their images, or in a parallel directory.
IMAGE_DIRECTORY = re.compile(r"(?<![^/])(images?|imgs?)(?=/)")
LABEL_DIRECTORIES = ("labels", "annotations", "ann")


def find_sidecars(images: Listing, suffix: str) -> dict[str, str]:
    """Find each image's sidecar, such as ``a.cls`` or ``a.rgb.jpg.cls`` for ``a.rgb.jpg``.

    Parameters
    ----------
    images : Listing
        Its ``skipped_files`` are searched, beside each image and in parallel ``LABEL_DIRECTORIES``.
    suffix : str
        With its dot.

    Returns
    -------
    dict of str to str
        The sidecar of each image that has one. Both paths are relative to ``images.root``.
    """

    @cache
    def list_parents(directory: str) -> list[str]:
        return [directory, *(IMAGE_DIRECTORY.sub(name, directory) for name in LABEL_DIRECTORIES)]

    others, sidecars = {name for name in images.skipped_files if name.endswith(suffix)}, {}
    for path in images.table["path"] if others else ():
        directory, slash, name = path.rpartition("/")
        stems = (name, name.rpartition(".")[0], name.partition(".")[0])
        candidates = (
            f"{parent}{stem}{suffix}" for parent in list_parents(directory + slash) for stem in stems
        )
        if sidecar := next(filter(others.__contains__, candidates), None):
            sidecars[path] = sidecar
    return sidecars


def _read_sidecar(path: Path) -> dict[str, Any]:
    lines = [line.strip() for line in read_lines(path) if line.strip()]
    if path.suffix != ".json":
        return {"label": lines if lines[1:] else "".join(lines)}
    try:
        content = json.loads("".join(lines))
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
    return content if isinstance(content, dict) else {"label": content}


def read_sidecar_sheet(images: Listing, sidecars: dict[str, str], pattern: str) -> Sheet:
    """Read sidecar files into one table.

    Parameters
    ----------
    images : Listing
    sidecars : dict of str to str
        The result of ``find_sidecars``.
    pattern : str
        The ``label_file``, such as "*.cls", for messages.

    Returns
    -------
    Sheet
        The column "path", and the fields of each JSON object or the text of each file as "label".
    """
    if not sidecars:
        raise AmbiguousInputError(
            f"{images.root} has no {pattern} file with an image's name. Set label_file to an existing file.",
            "label_file",
        )
    records = [
        _read_sidecar(Path(resolve_file(images.root / name))) | {"path": path}
        for path, name in sidecars.items()
    ]
    return build_sheet(images.root / pattern, build_frame(records))


def _rebase_label_table(images: Listing, labels: Listing) -> tuple[Listing, list[bool]]:
    """Express the paths of ``labels`` as ``images`` does, and return which rows name a listed image."""
    listed = {os.path.abspath(os.path.join(images.root, path)): path for path in images.table["path"]}
    absolute = [os.path.abspath(os.path.join(labels.root, path)) for path in labels.table["path"]]
    paths = [listed.get(path) or os.path.relpath(path, images.root) for path in absolute]
    rebased = replace(labels, root=images.root, table=labels.table | {"path": paths})
    return rebased, [path in listed or split_fragment(path)[0] in listed for path in absolute]


def select_label_rows(images: Listing, labels: Listing, domain: Domain) -> Listing:
    """Select the rows of a label table that apply to listed images.

    Parameters
    ----------
    images : Listing
    labels : Listing
        The table, as ``read_manifest`` returns it.
    domain : Domain

    Returns
    -------
    Listing
        One row per image, with paths relative to ``images.root``. If the table lies among the images,
        the rows of a class whose files are all missing are kept, so that the class does not vanish.
    """
    labels, is_listed = _rebase_label_table(images, labels)
    if not any(is_listed):
        raise AmbiguousInputError(
            f"{labels.tables[0]} names no image of {images.root}; its first path is "
            f"'{labels.table['path'][0]}'. Set path_column to the column of the images' names.",
            "path_column",
        )
    names = labels.table["label"]
    present = {"", *(name for name, listed in zip(names, is_listed, strict=True) if listed)}
    is_inside = labels.tables[0].resolve().is_relative_to(images.root.resolve())
    rows = [
        row
        for row, path in enumerate(labels.table["path"])
        if is_listed[row]
        or (is_inside and names[row] not in present and not is_existing_file(images.root, path))
    ]
    labels = replace(labels, table=take_rows(labels.table, rows))
    return replace(labels, table=merge_duplicate_rows(labels, replace(domain, align=None)))


def has_boxes(listing: Listing) -> bool:
    """Test whether any sample is a box.

    Parameters
    ----------
    listing : Listing

    Returns
    -------
    bool
        Whether a path has an ``xywh`` fragment.
    """
    return any(parse_fragment(path).box for path in listing.table["path"])


def attach_label_tables(images: Listing, label_tables: list[Listing]) -> Listing:
    """Give images the labels and other columns of label tables.

    Parameters
    ----------
    images : Listing
    label_tables : list of Listing
        Results of ``select_label_rows``.

    Returns
    -------
    Listing
        An image that no table names has no label. If the tables list boxes, those are the samples.
    """
    named = dict.fromkeys(path for each in label_tables for path in each.table["path"])
    files_with_fragments = {file for file, fragment in map(split_fragment, named) if fragment}
    rows = [row for row, path in enumerate(images.table["path"]) if path not in files_with_fragments]
    images = replace(images, table=take_rows(images.table, [] if any(map(has_boxes, label_tables)) else rows))
    paths = list(dict.fromkeys([*images.table["path"], *named]))
    row_by_path = {path: row for row, path in enumerate(paths)}
    files = [file for each in label_tables for file in each.tables]
    table = {"path": paths, "label": [""] * len(paths)}
    for listing in (images, *label_tables):
        rows = [row_by_path[path] for path in listing.table["path"]]
        for name, cells in listing.table.items():
            if name == "label" and listing is images:
                continue
            column = table.setdefault(name, [""] * len(paths))
            for row, cell in zip(rows, cells, strict=True):
                if name == "label" and cell and column[row] not in ("", cell):
                    raise AmbiguousInputError(
                        f"{images.root}: {format_truncated_list(list(map(str, files)))} give "
                        f"{paths[row]} two labels. Set label_file to one of them.",
                        "label_file",
                    )
                column[row] = cell or column[row]
    consumed = set(files)
    others = [name for name in images.skipped_files if images.root / name not in consumed]
    return Listing(images.root, table, others, [*images.tables, *files])
