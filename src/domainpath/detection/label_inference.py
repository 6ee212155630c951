"""Infers ``label_variable``: which columns of a table hold the labels.

``find_standard_label_column`` and ``infer_manifest_labels`` apply whenever the key is unset. The other
functions guess from less evidence, and serve ``infer_domain_config``, which reports its choice.
"""

import re
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from domainpath.errors import InputError
from domainpath.io.class_directories import parse_split_name
from domainpath.io.class_names import format_truncated_list, map_class_names
from domainpath.io.csv_dialect import LABEL_NAMES, normalize_column_name
from domainpath.io.domain import AmbiguousInputError, Domain, Table
from domainpath.io.feature_arrays import is_one_hot
from domainpath.io.feature_tables import FeatureFile
from domainpath.io.label_columns import LabelColumns, decode_labels, find_marked_classes, parse_class_scores
from domainpath.io.listing import is_image
from domainpath.io.numeric_cells import NUMBER
from domainpath.io.sheet import MAX_TITLES_SHOWN, Sheet

LABEL_TITLE = re.compile(
    r"label|class(?!ifi)|categor|target|choice|species|breed|diagnos|taxon|(scientific|common)_?name"
)
# Columns that record who made a row, when and where. Their values repeat as classes do.
METADATA_TITLE = re.compile(
    r"annotator|author|user|(^|_)by$|date|(^|_)time|_at$|folder|path|width|height|fold$|batch|^detection_"
)
ID_COLUMNS = ("path", "label", "id", "index", "instance", "split")
DATE = re.compile(r"\d{1,4}[-/.:]\d\d?[-/.:]\d")
# The fraction of labelled rows that must mark exactly one of a set of class columns.
MIN_SINGLE_CLASS_FRACTION = 0.9


def is_categorical(cells: Sequence[str], require_repeats: bool = True) -> bool:
    """Test whether a column's values can be class names.

    Parameters
    ----------
    cells : sequence of str
        Empty cells are ignored.
    require_repeats : bool
        Whether the values must on average occur at least twice.

    Returns
    -------
    bool
        False if all values are numbers and some have a fractional part.
    """
    names = set(cells) - {""}
    numbers = [float(name.replace(",", ".")) for name in names if NUMBER.fullmatch(name)]
    if len(numbers) == len(names) and any(number % 1 > 0 for number in numbers):
        return False
    return not require_repeats or len(names) <= sum(map(bool, cells)) / 2


def find_standard_label_column(sheet: Sheet, domain: Domain) -> str | None:
    """Find the first of ``LABEL_NAMES`` that is a column, and holds no measurements.

    Parameters
    ----------
    sheet : Sheet
    domain : Domain
        Its ``keep_columns`` and ``other_columns`` are excluded.

    Returns
    -------
    str or None
        The column's title as the file spells it.
    """
    excluded = set(map(sheet.find_column, (*domain.keep_columns, *domain.other_columns)))
    if "species" in sheet.frame and {"order", "family", "genus"} & set(sheet.frame):
        excluded.add("class")  # the taxonomic rank
    for name in LABEL_NAMES:
        if name not in sheet.frame or name in excluded:
            continue
        cells = sheet.get_cells(name)
        if name in ("label", "labels", "class_name") or not all(map(NUMBER.fullmatch, set(cells) - {""})):
            return sheet.titles[name]
        # "y" may be a coordinate, or luma beside Cb and Cr.
        if is_categorical(cells, name == "y") and not (name == "y" and "x" in sheet.frame):
            return sheet.titles[name]
    return None


def find_class_columns(table: Table, min_count: int = 2) -> list[str]:
    """Find the largest set of columns that encode one class each, as marks, counts or probabilities.

    Parameters
    ----------
    table : Table
        The candidate columns.
    min_count : int
        The minimum number of class columns.

    Returns
    -------
    list of str
        Their names; empty if there is no such set.
    """
    names = list(table)
    scores = {name: parse_class_scores(cells) for name, cells in table.items() if any(cells)}
    numeric = [name for name, values in scores.items() if not np.isnan(values).any()]
    binary = [name for name in numeric if np.isin(scores[name], (-1, 0, 1)).all()]
    sparse = [name for name in numeric if np.mean(scores[name] <= 0) > 0 and not LABEL_TITLE.fullmatch(name)]
    mostly_zero = [name for name in sparse if np.mean(scores[name] <= 0) >= 1 / 3]
    fractions = [name for name in numeric if scores[name].min() >= 0 and scores[name].max() <= 1]
    # Independent flags may nearly exclude each other, so beside a likely label column they must do so fully.
    has_label_title = any(LABEL_TITLE.search(name) for name in names if name not in numeric)
    min_fraction = 1 if has_label_title else MIN_SINGLE_CLASS_FRACTION
    for candidate in sorted([binary, sparse, mostly_zero, fractions, numeric], key=len, reverse=True):
        if len(candidate) < min_count:
            continue
        marked = find_marked_classes(np.column_stack([scores[name] for name in candidate]))
        single = marked[marked.sum(axis=1) == 1]
        is_exclusive = (
            len(single) > len(marked) / 2 and len(single) >= min_fraction * marked.any(axis=1).sum()
        )
        has_variety = single.any(axis=0).sum() > 1
        # If all columns are binary, the reader reports the rows with several classes.
        if (is_exclusive and has_variety) or candidate == binary == names:
            return candidate
    return []


def _find_list_label_column(sheet: Sheet, names: list[str]) -> str | None:
    """Return the label column of a table without a header: the first that is not a path or a split."""
    values = {
        name: set(sheet.get_cells(name)) - {""} for name in names if not is_image(sheet.get_cells(name)[0])
    }
    words = [
        name
        for name, cells in values.items()
        if not all(NUMBER.fullmatch(cell) or parse_split_name(cell) for cell in cells)
    ]
    if len(words) > 1 and words[0] == next(iter(values)):
        raise AmbiguousInputError(
            f"{sheet.path} has no header, and words in the columns {sheet.format_titles(words)}. Set "
            f"label_variable to the label's number, or to '{{{words[0]}}} {{{words[1]}}}' for names of "
            "two words.",
            "label_variable",
        )
    for name, cells in values.items():
        if len(set(map(parse_split_name, cells)) - {""}) < 2 and is_categorical(list(cells), False):
            return name
    return None


def infer_manifest_labels(sheet: Sheet, domain: Domain, excluded: Collection[str]) -> LabelColumns:
    """Find a table's labels by a standard title, as one column per class, or by position in a list.

    Parameters
    ----------
    sheet : Sheet
    domain : Domain
    excluded : collection of str
        The columns that hold paths or ids.

    Returns
    -------
    str, list of str or None
        The value for ``label_variable``.
    """
    names = [name for name in sheet.frame if name not in excluded]
    if title := find_standard_label_column(sheet, domain):
        return title
    if columns := find_class_columns(
        {name: sheet.get_cells(name) for name in names}, 2 if sheet.header else 3
    ):
        return [sheet.titles[name] for name in columns]
    return None if sheet.header else _find_list_label_column(sheet, names)


def _select_label_title(path: Path, titles: list[str]) -> str | None:
    """Return the only candidate, preferring those that are named like labels."""
    titles = [title for title in titles if LABEL_TITLE.search(title.casefold())] or titles
    if len(titles) > 1:
        raise AmbiguousInputError(
            f"{path}: several columns may hold the labels. Set label_variable to one of: "
            f"{format_truncated_list(titles, MAX_TITLES_SHOWN)}.",
            "label_variable",
        )
    return titles[0] if titles else None


def guess_text_label_column(
    path: Path, table: Table, classes: list[str], id_columns: list[str]
) -> str | None:
    """Guess the label among the columns that describe a domain's rows.

    Parameters
    ----------
    path : Path
        The file, for messages.
    table : Table
    classes : list of str
        For a target, the source's classes, which the column must contain. Empty for a source.
    id_columns : list of str
        The columns that are part of the path, or join two tables. They and Boolean columns rank last.

    Returns
    -------
    str or None
    """
    candidates: list[str] = []
    fallbacks: list[str] = []
    for name, cells in table.items():
        if name in ID_COLUMNS or METADATA_TITLE.search(name):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                labels = decode_labels(path, cells)
        except InputError:
            continue
        values, has_label_title = set(labels) - {""}, bool(LABEL_TITLE.search(name))
        if any(all(map(test, values)) for test in (DATE.match, parse_split_name, is_image)):
            continue
        if classes:
            matches = set(map_class_names(values, classes).values())
            is_numeric = all(map(NUMBER.fullmatch, values))
            if matches and (
                has_label_title or not is_numeric or len(matches) == len(values) == len(set(classes))
            ):
                candidates.append(name)
        elif len(values) > 1 and is_categorical(labels, require_repeats=not has_label_title):
            is_boolean = {value.lower() for value in values} == {"true", "false"}
            (fallbacks if is_boolean or name in id_columns else candidates).append(name)
    return _select_label_title(path, candidates or fallbacks)


def guess_numeric_label_columns(
    path: Path,
    file: FeatureFile,
    source: FeatureFile | None,
    source_columns: LabelColumns,
    classes: list[str],
) -> LabelColumns:
    """Guess the label among the features of a file.

    Parameters
    ----------
    path : Path
        The file, for messages.
    file : FeatureFile
    source, source_columns, classes
        For a target: the source's file, ``label_variable`` and classes. For a source: None, None and [].

    Returns
    -------
    str, list of str or None
        The value for ``label_variable``.
    """
    X, titles, width = file.X, file.titles, file.X.shape[1]
    integers = np.flatnonzero((np.round(X[:1000]) == X[:1000]).all(axis=0)).tolist()
    if source:
        if width <= source.X.shape[1]:
            return None
        integers = [index for index in integers if normalize_column_name(titles[index]) not in source.columns]
        if isinstance(source_columns, list) and set(source_columns) <= set(titles):
            return source_columns
    are_last = integers == list(range(width - len(integers), width))
    if (
        len(integers) < width
        and (file.columns or are_last)
        and is_one_hot(np.maximum(X[:, integers], 0).clip(0, 1))
    ):
        return [titles[index] for index in integers]

    def may_be_label(index: int) -> bool:
        cells = [str(value).removesuffix(".0") for value in (X[:, index] + 0.0).tolist()]
        return (
            bool(map_class_names(cells, classes)) if source else len(set(cells)) > 1 and is_categorical(cells)
        )

    candidates = [titles[i] for i in integers if (file.columns or i in (0, width - 1)) and may_be_label(i)]
    if source and source_columns in candidates:
        return source_columns
    if (
        candidates
        and not source
        and len(integers) > max(2, width / 2)
        and not LABEL_TITLE.search(str(candidates))
    ):
        raise AmbiguousInputError(
            f"{path} has no column named like a label, and most of its columns hold integers. If one is the "
            f"label, set label_variable to its name or number, such as '{candidates[-1]}'.",
            "label_variable",
        )
    return _select_label_title(path, candidates)
