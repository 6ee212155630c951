"""Infers ``join_file`` and ``join_on``, for exports with one table of images and one of annotations."""

import re
from contextlib import suppress
from pathlib import Path

from domainpath.detection.header_inference import load_sheet
from domainpath.detection.label_inference import LABEL_TITLE, is_categorical
from domainpath.detection.path_inference import find_image_columns
from domainpath.errors import InputError
from domainpath.io.class_names import format_truncated_list
from domainpath.io.domain import AmbiguousInputError, Domain
from domainpath.io.sheet import Sheet
from domainpath.io.tables import TABLE_SUFFIXES

ID_TITLE = re.compile(r"(id|key|^1)$")
IMAGE_TITLE = re.compile(r"ima?g|media|photo|picture|file|frame|asset|capture|subject")
MAX_SIBLING_TABLES = 12


def infer_join_columns(left: Sheet, right: Sheet) -> list[str] | None:
    """Find the id by which a table of annotations refers to a table of images.

    Parameters
    ----------
    left, right : Sheet
        The two tables, in either order.

    Returns
    -------
    list of str or None
        The id's title in ``left`` and in ``right``, or None if there is no such id.
    """
    is_left_images = bool(find_image_columns(left))
    images, annotations = (left, right) if is_left_images else (right, left)
    scores = {}
    for key in filter(ID_TITLE.search, images.frame):
        ids = set(images.get_ids(key))
        if len(ids) < len(images.frame) and not IMAGE_TITLE.search(key):  # a capture has several images
            continue
        for reference in filter(ID_TITLE.search, annotations.frame):
            # Ids that count from 1 overlap by chance, so the titles must agree too.
            is_image_reference = bool(IMAGE_TITLE.search(reference))
            references = set(annotations.get_ids(reference)) - {""}
            shares_most_ids = len(ids & references) > min(len(ids), len(references)) / 2
            if (is_image_reference or key == reference) and shares_most_ids:
                score = is_image_reference, len(ids), key == reference
                scores[images.titles[key], annotations.titles[reference]] = score
    titles = list(max(scores, key=scores.__getitem__, default=()))
    return (titles if is_left_images else titles[::-1]) or None


def _has_labels(sheet: Sheet, domain: Domain) -> bool:
    if isinstance(domain.label_variable, str):
        return bool(sheet.find_column(domain.label_variable))
    if not sheet.header:
        return bool(LABEL_TITLE.search(sheet.path.stem.casefold()))
    return any(map(LABEL_TITLE.search, sheet.frame))


def _refers_to_images(sheet: Sheet) -> bool:
    return any(IMAGE_TITLE.search(name) and ID_TITLE.search(name) for name in sheet.frame)


def _may_have_labels(sheet: Sheet) -> bool:
    """Return whether a table about images has a column of repeated words, whatever its title."""
    names = (
        name for name in sheet.frame.select_dtypes(exclude=["number", "bool"]) if not ID_TITLE.search(name)
    )
    return _refers_to_images(sheet) and any(is_categorical(sheet.get_cells(name)) for name in names)


def find_join_file(path: Path, domain: Domain) -> Path | None:
    """Find the table beside ``path`` that has the labels, or the image paths, which ``path`` lacks.

    Parameters
    ----------
    path : Path
        A table.
    domain : Domain

    Returns
    -------
    Path or None
    """
    siblings = [file for file in sorted(path.parent.iterdir()) if file.suffix.lower() in TABLE_SUFFIXES]
    if not 1 < len(siblings) <= MAX_SIBLING_TABLES:
        return None
    sheet = load_sheet(path, domain.header, text_columns=())
    has_images = bool(find_image_columns(sheet))
    # A table with labels and numbers is a feature file, unless it has the id of an image.
    has_numbers = not all(map(ID_TITLE.search, sheet.frame.select_dtypes("number")))
    if has_images == _has_labels(sheet, domain) or (
        has_numbers and not (has_images or _refers_to_images(sheet))
    ):
        return None
    candidates = {}
    for file in siblings:
        with suppress(InputError):
            other = load_sheet(file, text_columns=())
            if bool(find_image_columns(other)) != has_images and infer_join_columns(sheet, other):
                candidates[file] = other if has_images else sheet
    join_files = [file for file, annotations in candidates.items() if _has_labels(annotations, domain)]
    if not (join_files or domain.label_variable):
        join_files = [file for file, annotations in candidates.items() if _may_have_labels(annotations)]
    if join_files[1:]:
        names = format_truncated_list([file.name for file in join_files])
        raise AmbiguousInputError(
            f"{path} shares ids with several tables. Set join_file to one of: {names}.", "join_file"
        )
    return join_files[0] if join_files else None
