"""Reads precomputed features from a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from domainpath.errors import InputError
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import AmbiguousInputError, Domain, Keys, Table
from domainpath.io.label_columns import get_label_column_names, read_labels
from domainpath.io.numeric_cells import CellError, parse_numbers, parse_vectors
from domainpath.io.sheet import Sheet, normalize_id
from domainpath.utils.types import Array


@dataclass
class FeatureFile:
    """The feature matrix ``X``, and a ``table`` with each row's path, label and other columns.

    ``columns`` has the features' normalized names, and is empty if the file does not name them.
    ``titles`` has what config keys call each feature: its name as the file spells it, or its number.
    ``inferred_keys`` has the domain's keys that were inferred.
    """

    table: Table
    X: Array
    columns: list[str]
    titles: list[str] = field(default_factory=list)
    inferred_keys: Keys = field(default_factory=dict)


def move_columns_to_table(file: FeatureFile, indices: Sequence[int]) -> FeatureFile:
    """Turn features into text columns of the table.

    Parameters
    ----------
    file : FeatureFile
        It is not modified.
    indices : sequence of int
        Columns of ``file.X``.

    Returns
    -------
    FeatureFile
        Without those features. A column that the table already has under the same name is kept.
    """
    if not indices:
        return file
    moved = {
        normalize_column_name(file.titles[index]): [
            str(v).removesuffix(".0") for v in file.X[:, index].tolist()
        ]
        for index in indices
    }
    kept = [index for index in range(file.X.shape[1]) if index not in indices]
    return replace(
        file,
        table=moved | file.table,
        X=file.X[:, kept],
        columns=[file.columns[index] for index in kept] if file.columns else [],
        titles=[file.titles[index] for index in kept],
    )


def _parse_column(sheet: Sheet, name: str, parse: Callable[[], Array]) -> Array:
    try:
        return parse()
    except CellError as error:
        cell = " ".join(sheet.get_cells(name)[error.index].split())
        advice = "Delete the row if it holds units, correct" if error.index == 0 else "Correct"
        raise AmbiguousInputError(
            f"{sheet.path}: column '{sheet.titles[name]}' holds '{cell[:40]}{'...' * (len(cell) > 40)}' in "
            f"sample {error.index + 1}, which {error}. {advice} the cell or, if the column is not a "
            "feature, list it in other_columns.",
            "other_columns",
        ) from None


def _read_numeric_column(sheet: Sheet, name: str) -> Array:
    if sheet.frame[name].dtype.kind in "biuf":
        return sheet.frame[name].to_numpy(np.float64)
    return _parse_column(sheet, name, lambda: parse_numbers(sheet.get_cells(name), sheet.decimal_mark))


def read_feature_table(sheet: Sheet, domain: Domain) -> FeatureFile:
    """Split a table into features and the columns that describe its rows.

    Parameters
    ----------
    sheet : Sheet
    domain : Domain
        Every column is a feature, except those of ``label_variable``, ``path_column``, ``where`` and
        ``other_columns``. ``variable`` names a column with a vector in each cell.

    Returns
    -------
    FeatureFile
    """
    label_columns = domain.label_variable if domain.labelled or domain.where else None
    table = {"label": read_labels(sheet, label_columns, domain.exact_labels)}
    consumed = set(get_label_column_names(sheet, domain.label_variable))
    if domain.path_column:
        table["path"] = sheet.fill_template(domain.path_column, "path_column")
        consumed.update(sheet.get_template_columns(domain.path_column, "path_column"))
    vector_name = domain.variable and sheet.require_column(domain.variable, "variable")
    others = set(map(sheet.find_column, [*domain.where, *domain.other_columns])) - consumed
    table = {name: sheet.get_cells(name) for name in sheet.frame if name in others} | table
    names = [
        name for name in sheet.frame if name not in consumed and name not in others and name != vector_name
    ]
    titles = [sheet.titles[name] for name in names]
    blocks = [_read_numeric_column(sheet, name) for name in names]
    is_numbered = not sheet.header or any(
        titles == [str(i + start) for i in range(len(titles))] for start in (0, 1)
    )
    if vector_name:
        blocks.append(
            _parse_column(sheet, vector_name, lambda: parse_vectors(sheet.frame[vector_name].tolist()))
        )
        titles += [f"{sheet.titles[vector_name]}[{index}]" for index in range(blocks[-1].shape[1])]
    X = np.column_stack(blocks) if blocks else np.empty((len(sheet.frame), 0))
    X = X if X.dtype == np.float32 else X.astype(np.float64, copy=False)
    return FeatureFile(table, X, [] if is_numbered else list(map(normalize_column_name, titles)), titles)


def read_label_table(sheet: Sheet, domain: Domain, ids: tuple[str, list[str]] | None) -> list[str]:
    """Read the labels of a feature file from a second table.

    Parameters
    ----------
    sheet : Sheet
    domain : Domain
        Gives ``label_variable``.
    ids : (str, list of str) or None
        The table's id column, and the id of each sample. If None, the rows are in the samples' order.

    Returns
    -------
    list of str
        "" for a sample that the table does not name.
    """
    labels = read_labels(sheet, domain.label_variable, domain.exact_labels)
    if ids is None:
        return labels
    id_column, sample_ids = ids[0], list(map(normalize_id, ids[1]))
    label_by_id = dict(zip(sheet.get_ids(id_column), labels, strict=True))
    if label_by_id.keys().isdisjoint(sample_ids):
        raise InputError(f"{sheet.path} names none of the samples, such as '{sample_ids[0]}'.")
    return [label_by_id.get(sample_id, "") for sample_id in sample_ids]
