"""Infers ``header``: whether the first row of a text table names its columns."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from domainpath.io.csv_dialect import (
    DelimitedText,
    Row,
    count_filled_cells,
    extract_numbers,
    find_standard_titles,
)
from domainpath.io.domain import AmbiguousInputError, Keys
from domainpath.io.listing import is_image
from domainpath.io.numeric_cells import NUMBER, get_vector_length
from domainpath.io.sheet import Sheet
from domainpath.io.tables import RECORD_SUFFIXES, parse_sheet, read_delimited_text, read_sheet


def _get_decimal_lengths(row: Row) -> set[int]:
    return {len(re.sub(r"^[^.,]*", "", cell.strip())) for cell in row if NUMBER.fullmatch(cell)}


def _is_increasing(values: list[float]) -> bool:
    return len(values) > 2 and all(a < b for a, b in pairwise(values))


def _is_numeric_header(path: Path, first: Row, below: list[Row]) -> bool:
    """Return whether a first row of numbers counts the columns, as pandas does, or has wavelengths."""
    values, other_rows = extract_numbers(first), [extract_numbers(row) for row in below]
    are_integers = _get_decimal_lengths(first) == {0}
    if values in other_rows:
        return False
    if are_integers and len(values) > 1 and values == list(range(len(values))):
        if len(values) > 4 or not first[0].strip() or any(_get_decimal_lengths(row) - {0} for row in below):
            return True
    elif not _is_increasing(values) or sum(map(_is_increasing, other_rows)) > len(other_rows) / 2:
        return False
    else:
        is_long = are_integers and len(values) > 4
        counts_from_one = is_long and values == list(range(1, len(values) + 1))
        if counts_from_one or values[0] > 2 * max((abs(v) for row in other_rows for v in row), default=0):
            return True
        is_evenly_spaced = is_long and len({b - a for a, b in pairwise(values)}) == 1
        has_same_format = any(_get_decimal_lengths(first) & _get_decimal_lengths(row) for row in below)
        if has_same_format and not is_evenly_spaced:
            return False
    raise AmbiguousInputError(
        f"{path}: the first row ({', '.join(first[:4])}) may be a sample, or may name the columns. "
        "Set header to false or true.",
        "header",
    )


def _is_header_row(path: Path, first: Row, below: list[Row]) -> bool:
    if any(is_image(cell.strip()) or get_vector_length(cell) > 2 for cell in first):
        return False
    below = [row for row in below if len(row) >= count_filled_cells(first) > 0]
    if not below:
        return len(extract_numbers(first)) < max(count_filled_cells(first) - 1, 1)
    columns = list(zip(first, *below, strict=False))
    if any(columns[i][0] not in columns[i][1:] for i in find_standard_titles(first[: len(columns)])):
        return True
    # The first cells of the columns that are mostly numbers.
    first_cells = [
        first_cell
        for first_cell, *cells in columns
        if len(extract_numbers(cells)) > count_filled_cells(cells) / 2
    ]
    is_text = len(extract_numbers(first_cells)) <= count_filled_cells(first_cells) / 2
    return is_text or _is_numeric_header(path, first, below)


def _infer_header(path: Path, text: DelimitedText) -> bool:
    """Return whether the first row of ``text``, or the comment above it, names the columns."""
    first, *below = text.sample_rows
    return bool(text.comment_titles) or _is_header_row(path, first, below)


def load_sheet(path: Path, header: bool | None = None, text_columns: Sequence[str] | None = None) -> Sheet:
    """Read a table as ``io.tables.read_sheet`` does, but infer whether it has a header.

    Parameters
    ----------
    path : Path
    header : bool, optional
        By default inferred. It is ignored for JSON and Parquet.
    text_columns : sequence of str, optional
        As in ``read_sheet``.

    Returns
    -------
    Sheet

    Raises
    ------
    AmbiguousInputError
        If a first row of numbers may be either a sample or a header.
    """
    if path.suffix.lower() in RECORD_SUFFIXES:
        return read_sheet(path, True, text_columns)
    text = read_delimited_text(path)
    return parse_sheet(path, text, _infer_header(path, text) if header is None else header, text_columns)


def get_header_key(sheet: Sheet) -> Keys:
    """Return the config key that reads a table again without inference.

    Parameters
    ----------
    sheet : Sheet

    Returns
    -------
    dict
        ``{"header": sheet.header}``; empty for JSON and Parquet, which need none.
    """
    return {} if sheet.path.suffix.lower() in RECORD_SUFFIXES else {"header": sheet.header}
