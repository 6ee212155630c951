"""Reads manifests: tables with a row for each image."""

import os
import warnings
from pathlib import Path

from domainpath.errors import InputError
from domainpath.io.class_names import format_truncated_list
from domainpath.io.domain import AmbiguousInputError, Domain, Table
from domainpath.io.label_columns import get_label_column_names, read_labels
from domainpath.io.listing import Listing, take_rows
from domainpath.io.path_resolution import RECURSIVE_PREFIX, FileIndex, fill_path_template
from domainpath.io.sheet import Sheet


def _read_paths(sheet: Sheet, template: str, root: Path, index: FileIndex) -> list[str]:
    """Return each row's file. A missing file keeps the table's spelling."""
    cells = fill_path_template(sheet, template)
    if "" in cells:
        raise InputError(
            f"{sheet.path}: row {cells.index('') + 1}{' below the header' * sheet.header} has no path. "
            "Give it one, or delete it if it holds units or notes."
        )
    matches = index.resolve_paths(str(root), cells)
    for row, files in enumerate(matches):
        if len(files) > 1:
            directory, _, name = files[0].rpartition("/")
            field = sheet.titles[sheet.get_template_columns(template, "path_column")[-1]]
            suffix = "" if cells[row].endswith(name) else os.path.splitext(name)[1]
            example = f"{directory}/{{{field}}}{suffix}".lstrip("/")
            raise AmbiguousInputError(
                f"{sheet.path}: row {row + 1} matches {format_truncated_list(files, 3)} in {root}. Set "
                f"path_column to a template that selects one, such as '{example}'.",
                "path_column",
            )
    return [
        files[0] if files else cell.removeprefix(RECURSIVE_PREFIX)
        for files, cell in zip(matches, cells, strict=True)
    ]


def read_manifest(sheet: Sheet, domain: Domain, base_directory: Path, index: FileIndex) -> Listing:
    """List the images of a table.

    Parameters
    ----------
    sheet : Sheet
    domain : Domain
        Gives ``path_column`` (by default "path"), ``root`` and ``label_variable``.
    base_directory : Path
        The directory that ``root`` is relative to.
    index : FileIndex

    Returns
    -------
    Listing
        A row for each row of the table, including missing files and duplicates.
    """
    template, root = domain.path_column or "path", base_directory / os.path.expanduser(domain.root or ".")
    label_columns = domain.label_variable if domain.labelled else None
    consumed = {
        *("path", "label", sheet.get_template_columns(template, "path_column")[-1]),
        *get_label_column_names(sheet, label_columns),
    }
    table = {
        "path": _read_paths(sheet, template, root, index),
        "label": read_labels(sheet, label_columns, domain.exact_labels),
        **{name: sheet.get_cells(name) for name in sheet.frame if name not in consumed},
    }
    return Listing(root, table, [], [sheet.path])


def merge_duplicate_rows(listing: Listing, domain: Domain) -> Table:
    """Keep one row for each image that a table lists several times, as for two annotators.

    Parameters
    ----------
    listing : Listing
    domain : Domain
        With ``align``, rows that differ are different faces. With ``join_file``, an image may have
        annotations of several classes: it is reported, and gets no label. Otherwise that is an error.

    Returns
    -------
    Table
    """
    table = listing.table
    paths, labels = table["path"], table["label"]
    if len(set(paths)) == len(paths):
        return table
    rows: dict[object, int] = {}
    conflicts: dict[str, list[str]] = {}
    for row, key in enumerate(zip(*table.values(), strict=True) if domain.align else paths):
        first = rows.setdefault(key, row)
        if labels[row] and labels[first] not in ("", labels[row]):
            conflicts.setdefault(paths[row], [labels[first], labels[row]])
        rows[key] = row if labels[row] and not labels[first] else first
    table = take_rows(table, list(rows.values()))
    if conflicts:
        path, names = next(iter(conflicts.items()))
        message = f"{listing.tables[0]} gives two labels to {path}: {format_truncated_list(names)}."
        if not domain.join_file:
            raise InputError(message)
        warnings.warn(f"{message} Such images, {len(conflicts)} in all, count as unlabelled.", stacklevel=2)
        table["label"] = ["" if paths[row] in conflicts else labels[row] for row in rows.values()]
    return table
