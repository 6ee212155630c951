"""Builds and filters a domain's table of samples: a path, a label ("" for none) and other columns."""

import re
from dataclasses import replace
from pathlib import Path

from domainpath.errors import InputError
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import Domain, Table, Where
from domainpath.io.fragments import split_fragment
from domainpath.io.listing import Listing, is_image_file, take_rows, walk_directory

EYE_COLUMNS = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
UNSUPPORTED_TABLE_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")


def check_file_type(path: Path) -> None:
    """Check that a domain's path exists, and needs no conversion.

    Parameters
    ----------
    path : Path
        A file or a directory. The file's content is not read.

    Raises
    ------
    InputError
        If it is missing, or has the suffix of an archive, a spreadsheet workbook or XML.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_file() and path.suffix.lower() in ARCHIVE_SUFFIXES:
        raise InputError(f"{path} is an archive. Unpack it, and give what it holds.")
    if path.is_file() and path.suffix.lower() in UNSUPPORTED_TABLE_SUFFIXES:
        raise InputError(f"{path} is in a format that is not read. Save or export it as CSV, and give that.")
    if path.is_file() and path.suffix.lower() == ".xml":
        raise InputError(
            f"{path} is XML. For Pascal VOC, give the directory of the images; export anything else as CSV."
        )


def list_directory(directory: Path) -> Listing:
    """List the images and videos below a directory.

    Parameters
    ----------
    directory : Path
        Traversed by ``walk_directory``.

    Returns
    -------
    Listing
        Sorted by path, without labels, and with one row for a whole video.
    """
    paths: list[str] = []
    skipped_files: list[str] = []
    for name in sorted(walk_directory(str(directory))):
        (paths if is_image_file(directory, name) else skipped_files).append(name)
    return Listing(directory, {"path": paths, "label": [""] * len(paths)}, skipped_files)


def apply_pattern(listing: Listing, pattern: str) -> Listing:
    """Fill columns from the samples' file paths.

    Parameters
    ----------
    listing : Listing
    pattern : str
        A path with column names in braces, such as ``{label}/{pose}_{light}.png``.

    Returns
    -------
    Listing
        The files that do not match are moved to ``skipped_files``.
    """
    parts = re.split(r"\{(\w+)\}", pattern)
    names = [normalize_column_name(name) for name in parts[1::2]]
    regex = re.compile("([^/]+?)".join(re.escape(text) for text in parts[::2]), re.IGNORECASE)
    paths = listing.table["path"]
    files = (split_fragment(path)[0] for path in paths)
    matches = {row: match for row, file in enumerate(files) if (match := regex.fullmatch(file))}
    if paths and not matches:
        raise InputError(f"{listing.root}: no file fits the pattern {pattern}; the first one is {paths[0]}.")
    table = take_rows(listing.table, list(matches))
    table.update({name: [match[group] for match in matches.values()] for group, name in enumerate(names, 1)})
    unmatched = [path for row, path in enumerate(paths) if row not in matches]
    return replace(listing, table=table, skipped_files=listing.skipped_files + unmatched)


def _normalize_value(value: str) -> str:
    return str(int(value)) if value.isdecimal() else value.casefold()


def match_rows(table: Table, where: Where) -> list[bool]:
    """Test each row of ``table`` against a filter.

    Parameters
    ----------
    table : Table
    where : dict
        The accepted values of each column, regardless of case and leading zeros. ``2..5`` stands for
        2, 3, 4 and 5.

    Returns
    -------
    list of bool
        Whether the row has an accepted value in every column of ``where``.
    """
    mask = [True] * len(table["path"])
    for name, values in where.items():
        if normalize_column_name(name) not in table:
            raise InputError(
                f"There is no column '{name}' to select by; there are: {', '.join(table)}. In a feature "
                "file, list it in other_columns."
            )
        accepted = set()
        for value in [values] if isinstance(values, str) else values:
            span = re.fullmatch(r"(\d{1,6})\.\.(\d{1,6})", value)
            accepted |= (
                set(map(str, range(int(span[1]), int(span[2]) + 1))) if span else {_normalize_value(value)}
            )
        column = table[normalize_column_name(name)]
        mask = [
            is_match and _normalize_value(cell) in accepted
            for is_match, cell in zip(mask, column, strict=True)
        ]
    return mask


def select_domain_rows(table: Table, domain: Domain) -> tuple[Table, list[int]]:
    """Select a domain's rows, and clear the labels that it does not use.

    Parameters
    ----------
    table : Table
        It is not modified.
    domain : Domain
        Supplies ``where``, ``labelled`` and ``no_label``.

    Returns
    -------
    table : Table
    rows : list of int
        The index of each of its rows in the original table.
    """
    rows = [row for row, is_match in enumerate(match_rows(table, domain.where)) if is_match]
    table = take_rows(table, rows)
    if not domain.labelled:
        table["label"] = [""] * len(rows)
    elif placeholders := set(map(_normalize_value, domain.no_label)):
        table["label"] = [
            "" if _normalize_value(label) in placeholders else label for label in table["label"]
        ]
    return table, rows


def get_eye_coordinates(table: Table, domain: Domain) -> list[tuple[float, ...] | None]:
    """Parse the eye coordinates that face alignment needs.

    Parameters
    ----------
    table : Table
    domain : Domain

    Returns
    -------
    list of (tuple of float or None)
        Each row's ``EYE_COLUMNS``, in pixels; all None unless the domain sets ``align``.

    Raises
    ------
    InputError
        If ``align`` is set, and one of these columns is missing or not numeric.
    """
    if domain.align is None:
        return [None] * len(table["path"])
    try:
        return [tuple(map(float, row)) for row in zip(*(table[name] for name in EYE_COLUMNS), strict=True)]
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{domain.path}: align needs numbers in the columns {', '.join(EYE_COLUMNS)} ({error})."
        ) from None
