"""Decodes labels from table columns: names, lists of names, and one column per class."""

import ast
import json
import os
import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from domainpath.errors import InputError
from domainpath.io.class_names import format_truncated_list
from domainpath.io.csv_dialect import LABEL_NAMES
from domainpath.io.domain import AmbiguousInputError
from domainpath.io.numeric_cells import NUMBER, get_vector_length, parse_vectors
from domainpath.io.sheet import Sheet
from domainpath.utils.types import Array

# A column's title or a template; several titles for one column per class; None for no labels.
LabelColumns = str | list[str] | None

# The keys under which annotation tools nest a label.
NESTED_LABEL_KEYS = (*LABEL_NAMES[:5], "choices", "classifications", "result", "value", "name")
BOX_FIELDS = {"bbox", "bounding_box", "coordinates", "detections", "points", "rectanglelabels"}
MARK_VALUES = dict.fromkeys(("", "false", "no", "n", "-"), 0.0) | dict.fromkeys(
    ("true", "yes", "y", "x", "✓"), 1.0
)


def _extract_names(value: Any) -> list[str]:
    """Return the class names in a parsed cell. Raises ``LookupError`` for an unknown structure."""
    if isinstance(value, list | tuple | set):
        return [name for item in value for name in _extract_names(item)]
    if isinstance(value, dict):
        keys = [key for key in NESTED_LABEL_KEYS if key in value and not BOX_FIELDS & value.keys()]
        return _extract_names(value[keys[0]]) if value else []
    text = value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)
    return [text.strip()] if text.strip() else []


def _parse_label_cell(cell: str) -> list[str]:
    """Return the distinct names in a cell of JSON or of a Python literal; any other text is one name."""
    if match := re.fullmatch(r"(?:tensor|np\.\w+)\((.+)\)", cell):
        cell = match[1]
    if re.fullmatch(r"""[\[{].*[\]}]|\(['"].*\)|b?'.*'""", cell, re.DOTALL):
        # NumPy prints no commas between strings, which Python would concatenate.
        for parse in (json.loads, lambda text: ast.literal_eval(re.sub(r"'\s+'", "', '", text))):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return list(dict.fromkeys(_extract_names(parse(cell))))
    return [cell] if cell else []


def _select_single_labels(path: Path, names_by_row: Sequence[Sequence[str]]) -> list[str]:
    """Return each row's only name. Rows with several are reported, and get no label."""
    rows = [row for row, names in enumerate(names_by_row) if len(names) > 1]
    if rows:
        example = f"row {rows[0] + 1} has several labels ({format_truncated_list(names_by_row[rows[0]])})"
        if len(rows) >= sum(map(bool, names_by_row)) / 2:
            raise InputError(f"{path}: {example}, as {len(rows)} rows have in all. A sample has one class.")
        warnings.warn(f"{path}: {example}. Such rows, {len(rows)} in all, count as unlabelled.", stacklevel=2)
    return [names[0] if len(names) == 1 else "" for names in names_by_row]


def find_marked_classes(scores: Array) -> Array:
    """Determine which classes each row of a matrix with a column per class marks.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_classes)
        A positive value marks a class. If all marked rows have the same sum, the values are
        probabilities or votes, and only the largest marks a class.

    Returns
    -------
    ndarray of bool, of the same shape
    """
    positive = np.where(scores > 0, scores, 0)
    sums = positive.sum(axis=1)
    is_distribution = sums.any() and np.allclose(sums[sums > 0], sums.max(), rtol=0.03)
    return (positive > 0) & ((positive == positive.max(axis=1, keepdims=True)) | (not is_distribution))


def decode_class_scores(path: Path, scores: Array, class_names: Sequence[str]) -> list[str]:
    """Decode a matrix with a column for each class.

    Parameters
    ----------
    path : Path
        The file, for messages.
    scores : array of shape (n_samples, n_classes)
        As in ``find_marked_classes``.
    class_names : sequence of str
        One for each column.

    Returns
    -------
    list of str
        "" for a row that marks no class or, with a warning, several.

    Raises
    ------
    InputError
        If at least half of the marked rows mark several classes.
    """
    marked = find_marked_classes(scores)
    return _select_single_labels(
        path, [[class_names[i] for i in np.flatnonzero(row).tolist()] for row in marked]
    )


def parse_class_scores(cells: Sequence[str]) -> Array:
    """Parse the cells of one class's column.

    Parameters
    ----------
    cells : sequence of str
        Numbers, or keys of ``MARK_VALUES`` such as "x", "no" and "".

    Returns
    -------
    array of shape (len(cells),)
        NaN for any other text.
    """
    values = {
        cell: float(cell.replace(",", "."))
        if NUMBER.fullmatch(cell)
        else MARK_VALUES.get(cell.lower(), np.nan)
        for cell in set(cells)
    }
    return np.array([values[cell] for cell in cells])


def decode_labels(path: Path, cells: Sequence[str], exact: bool = False) -> list[str]:
    """Decode a column of labels.

    Parameters
    ----------
    path : Path
        The file, for messages.
    cells : sequence of str
        Names, lists of names, or one-hot vectors. "a|b" is a list if "a" and "b" also occur alone.
    exact : bool, default False
        Whether each cell is a name, whatever its syntax.

    Returns
    -------
    list of str
        Names in Unicode NFC, and "" for no label. Whole numbers that were saved as floats lose ".0".
    """
    cells = [unicodedata.normalize("NFC", cell) for cell in cells]
    distinct = sorted(set(cells) - {""})
    if all(re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?|nan", cell) for cell in distinct):
        numbers = {cell: str(float(cell)).removesuffix(".0") for cell in distinct if cell != "nan"}
        return [numbers.get(cell, "") for cell in cells]
    if exact:
        return cells
    if len(lengths := set(map(get_vector_length, distinct))) == 1 and min(lengths) > 1:
        scores = parse_vectors(distinct)
        if scores.min() >= 0 and scores.max() <= 1:
            marked = zip(distinct, find_marked_classes(scores), strict=True)
            indices = {cell: np.flatnonzero(row).astype(str).tolist() for cell, row in marked}
            return _select_single_labels(path, [indices.get(cell, []) for cell in cells])
    if all(re.fullmatch(r"""[\[{][^'"\[{:]*[\]}]""", cell) for cell in distinct):
        # Spark and PostgreSQL print the items of a list without quotes.
        items = [dict.fromkeys(map(str.strip, cell[1:-1].split(","))) for cell in cells]
        return _select_single_labels(
            path, [[i for i in row if i not in ("", "null", "None")] for row in items]
        )
    names: dict[str, list[str]] = {"": []}
    known = set(distinct)
    for cell in distinct:
        parts = list(dict.fromkeys(re.split(r"\s*[|;,]\s*", cell)))
        try:
            names[cell] = parts if parts[1:] and known.issuperset(parts) else _parse_label_cell(cell)
        except LookupError:
            raise AmbiguousInputError(
                f"{path}: the label in row {cells.index(cell) + 1} is a structure that does not name one "
                f"class for the whole image: {cell[:80]}. Set label_variable to a column of class names.",
                "label_variable",
            ) from None
    return _select_single_labels(path, [names[cell] for cell in cells])


def get_label_column_names(sheet: Sheet, columns: LabelColumns) -> list[str]:
    """Resolve a ``label_variable`` to the columns that it refers to.

    Parameters
    ----------
    sheet : Sheet
    columns : str, list of str or None
        Titles, numbers or templates.

    Returns
    -------
    list of str
        Column names; empty for None.

    Raises
    ------
    AmbiguousInputError
        If a column does not exist.
    """
    templates = [columns] if isinstance(columns, str) else columns or []
    return [name for each in templates for name in sheet.get_template_columns(each, "label_variable")]


def read_labels(sheet: Sheet, columns: LabelColumns, exact: bool = False) -> list[str]:
    """Read the label of each row of a table.

    Parameters
    ----------
    sheet : Sheet
    columns : str, list of str or None
        The domain's ``label_variable``.
    exact : bool, default False
        See ``decode_labels``.

    Returns
    -------
    list of str
        "" for no label.
    """
    if not columns:
        return [""] * len(sheet.frame)
    if isinstance(columns, str) or len(columns) == 1:
        template = columns if isinstance(columns, str) else columns[0]
        return decode_labels(sheet.path, sheet.fill_template(template, "label_variable"), exact)
    names = get_label_column_names(sheet, columns)
    scores = np.column_stack([parse_class_scores(sheet.get_cells(name)) for name in names])
    for row, column in np.argwhere(np.isnan(scores))[:1]:
        raise InputError(
            f"{sheet.path}: the class column '{sheet.titles[names[column]]}' holds "
            f"'{sheet.get_cells(names[column])[row]}' in row {row + 1}, which is not a number or yes/no."
        )
    titles = [sheet.titles[name] if sheet.header else str(index) for index, name in enumerate(names)]
    # pandas.get_dummies names the columns label_cat and label_dog.
    prefix = os.path.commonprefix(titles).rpartition("_")[0]
    start = len(prefix) + 1 if prefix.casefold() in LABEL_NAMES else 0
    return decode_class_scores(sheet.path, scores, [unicodedata.normalize("NFC", t[start:]) for t in titles])
