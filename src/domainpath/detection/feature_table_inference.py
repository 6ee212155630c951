"""Infers the keys of a feature table: its labels, its ids, and which columns are features."""

import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

from domainpath.detection.header_inference import get_header_key, load_sheet
from domainpath.detection.label_inference import (
    find_class_columns,
    find_standard_label_column,
    infer_manifest_labels,
)
from domainpath.io.csv_dialect import PATH_NAMES, normalize_column_name
from domainpath.io.domain import AmbiguousInputError, Domain, Keys
from domainpath.io.feature_tables import FeatureFile, read_feature_table, read_label_table
from domainpath.io.label_columns import LabelColumns, get_label_column_names
from domainpath.io.numeric_cells import QUANTITY, get_vector_length
from domainpath.io.sheet import Sheet

# Columns that identify a row instead of measuring it.
ID_COLUMNS = ("path", "label", "id", "index", "instance", "unnamed_0", "unnamed:_0")
MATRIX_NAMES = (
    *("x", "features", "feature", "feats", "fts", "fea", "feas", "data"),
    *("embeddings", "embedding", "emb", "vector", "vectors"),
)
MAX_METADATA_VECTOR_LENGTH = 4  # a box or a position, unless it is named like features
SAMPLE_ROW_COUNT = 20


class DroppedColumnWarning(UserWarning):
    """A column was found not to be a feature."""


def find_vector_columns(sheet: Sheet) -> dict[str, int]:
    """Find the columns in which most cells hold equally many numbers.

    Parameters
    ----------
    sheet : Sheet
        The first ``SAMPLE_ROW_COUNT`` filled cells of each column are inspected.

    Returns
    -------
    dict of str to int
        The vector length, at least 2, by column name.
    """
    lengths = {}
    for name in sheet.frame.select_dtypes(exclude=["number", "bool"]):
        cells = sheet.frame[name].dropna().head(SAMPLE_ROW_COUNT).tolist()
        for length, count in Counter(map(get_vector_length, cells)).most_common(1):
            if length > 1 and count > len(cells) / 2:
                lengths[name] = length
    return lengths


def _is_numeric_column(sheet: Sheet, name: str) -> bool:
    """Return whether most cells are meant as numbers. The reader reports those that are not."""
    if sheet.frame[name].dtype.kind in "biuf":
        return bool(sheet.frame[name].notna().any())
    cells = [cell.strip() for cell in sheet.get_cells(name) if cell.strip()]
    return sum(bool(QUANTITY.fullmatch(cell)) for cell in cells) > len(cells) / 2


def _infer_label_columns(sheet: Sheet, domain: Domain, width: int | None) -> LabelColumns:
    columns = domain.label_variable
    if columns and not domain.labelled:  # new samples need not have the columns
        references = [columns] if isinstance(columns, str) else columns
        if not all(map(sheet.find_column, references)) or sheet.frame.shape[1] == width:
            return None
    if columns := columns or find_standard_label_column(sheet, domain):
        return columns
    # Columns of marks such as "x" or "yes" are not features, so they may as well be classes.
    excluded = {*ID_COLUMNS, *map(sheet.find_column, domain.other_columns)}
    marks = {
        name: sheet.get_cells(name)
        for name in sheet.frame.select_dtypes(exclude=["number", "bool"])
        if domain.labelled and sheet.header and name not in excluded and not _is_numeric_column(sheet, name)
    }
    return [sheet.titles[name] for name in find_class_columns(marks, min_count=3)] or None


def _infer_vector_column(sheet: Sheet, domain: Domain, names: list[str]) -> str | None:
    """Return the column among ``names`` whose vectors are the features, if there is one."""
    lengths = {name: length for name, length in find_vector_columns(sheet).items() if name in names}
    if domain.variable and lengths and (domain.labelled or sheet.find_column(domain.variable)):
        return sheet.require_column(domain.variable, "variable")
    candidates = [name for name in lengths if set(name.replace(".", "_").split("_")) & set(MATRIX_NAMES)]
    candidates = candidates or [name for name in lengths if lengths[name] > MAX_METADATA_VECTOR_LENGTH]
    if not candidates and not any(_is_numeric_column(sheet, name) for name in names if name not in lengths):
        candidates = list(lengths)
    if candidates[1:]:
        raise AmbiguousInputError(
            f"{sheet.path}: several columns hold vectors. Set variable to one of: "
            f"{sheet.format_titles(candidates)}.",
            "variable",
        )
    return candidates[0] if candidates else None


def infer_feature_table_keys(sheet: Sheet, domain: Domain, width: int | None) -> Keys:
    """Infer the keys with which ``read_feature_table`` reads a table, and warn about dropped columns.

    Parameters
    ----------
    sheet : Sheet
    domain : Domain
        If it is not ``labelled``, the columns that it names may be absent.
    width : int or None
        The feature count of a saved model. A table of that width has features alone.

    Returns
    -------
    dict
    """
    kept = set(map(sheet.find_column, domain.keep_columns))
    label_columns = _infer_label_columns(sheet, domain, width)
    path_column = (
        domain.path_column if domain.labelled or sheet.find_column(domain.path_column or "") else None
    )
    id_titles = (sheet.titles[name] for name in PATH_NAMES if name in sheet.frame and name not in kept)
    path_column = path_column or next(id_titles, None)
    has_only_features = sheet.frame.shape[1] == width
    others = [] if has_only_features else list(domain.other_columns)
    where = {} if has_only_features else domain.where
    consumed = {
        *get_label_column_names(sheet, label_columns),
        *(sheet.get_template_columns(path_column, "path_column") if path_column else ()),
        *map(sheet.find_column, [*others, *where]),
    }
    ids = [name for name in sheet.frame if name in ID_COLUMNS and name not in consumed and name not in kept]
    names = [name for name in sheet.frame if name not in consumed and name not in ids]
    if vector_name := _infer_vector_column(sheet, domain, names):
        dropped = [name for name in names if name != vector_name and name not in kept]
        reason = f"the features are the vectors in '{sheet.titles[vector_name]}'"
    else:
        vectors = find_vector_columns(sheet)
        dropped = [name for name in names if name in vectors or not _is_numeric_column(sheet, name)]
        reason = "features must be numbers"
    if dropped:
        message = f"{sheet.path}: {reason}, so {sheet.format_titles(dropped)} is not used."
        warnings.warn(message, DroppedColumnWarning, stacklevel=2)
    return get_header_key(sheet) | {
        "label_variable": label_columns,
        "path_column": path_column,
        "variable": vector_name and sheet.titles[vector_name],
        "other_columns": others + [sheet.titles[name] for name in ids + dropped],
        "where": where,
    }


def load_feature_table(path: Path, domain: Domain, width: int | None) -> FeatureFile:
    """Read a feature table, with the keys that ``infer_feature_table_keys`` infers.

    Parameters
    ----------
    path : Path
        A file with one of ``TABLE_SUFFIXES``.
    domain : Domain
    width : int or None
        The feature count of a saved model; None for a domain to fit.

    Returns
    -------
    FeatureFile
        ``inferred_keys`` has those keys. The table may lack "path".
    """
    references = [each for each in (domain.path_column, domain.label_variable) if isinstance(each, str)]
    text_columns = list(map(normalize_column_name, [*references, *domain.where, *domain.other_columns]))
    sheet = load_sheet(path, domain.header, text_columns)
    keys = infer_feature_table_keys(sheet, domain, width)
    return replace(read_feature_table(sheet, replace(domain, **keys)), inferred_keys=keys)


def _find_shared_id(sheet: Sheet, file: FeatureFile) -> tuple[str, list[str]] | None:
    """Return a label table's id column, and the ids of the samples in ``file``, if both have them."""
    for name in sheet.frame:
        if name in ("path", "label") or len(set(sheet.get_cells(name))) < len(sheet.frame):
            continue
        if name in file.table:
            return name, file.table[name]
        if name in file.columns:
            return name, [
                str(value).removesuffix(".0") for value in file.X[:, file.columns.index(name)].tolist()
            ]
    path_column = normalize_column_name(file.inferred_keys.get("path_column") or "")
    names = [name for name in (path_column, *PATH_NAMES) if name in sheet.frame]
    return (names[0], file.table["path"]) if names and "path" in file.table else None


def load_label_table(path: Path, domain: Domain, file: FeatureFile) -> list[str]:
    """Read the labels of a feature file from a second table.

    Parameters
    ----------
    path : Path
        The table of labels.
    domain : Domain
        ``label_variable`` names the column; by default it is inferred.
    file : FeatureFile
        Its rows are matched by id if both files have one, and otherwise by position.

    Returns
    -------
    list of str
        "" for no label. Without ids, there is one for each row of the table.

    Raises
    ------
    AmbiguousInputError
        If the label column cannot be inferred.
    """
    sheet = load_sheet(path, header=False)
    row_count, first_row = len(sheet.frame), set(map(normalize_column_name, sheet.frame.iloc[0]))
    if row_count != len(file.X) or first_row & {"label", *PATH_NAMES, *file.table, *file.columns}:
        sheet = load_sheet(path, header=True if row_count == len(file.X) + 1 else None)
    shared_id = _find_shared_id(sheet, file)
    ids = (
        [shared_id[0]]
        if shared_id
        else [name for name in (*PATH_NAMES, "unnamed_0") if name in sheet.frame][:1]
    )
    names = [name for name in sheet.frame if name not in ids]
    columns = domain.label_variable or (
        names[0] if len(names) == 1 else infer_manifest_labels(sheet, domain, ids)
    )
    is_guess = not domain.label_variable and len(names) > 1 and not sheet.header and columns == names[0]
    if not columns or is_guess:
        raise AmbiguousInputError(
            f"{path}: set label_variable to one of: {sheet.format_titles(names)}.", "label_variable"
        )
    return read_label_table(sheet, replace(domain, label_variable=columns), shared_id)
