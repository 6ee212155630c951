"""Loads a manifest: infers the table keys that a domain leaves unset, then calls the reader."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

from domainpath.detection.box_columns import attach_boxes
from domainpath.detection.header_inference import get_header_key, load_sheet
from domainpath.detection.join_inference import infer_join_columns
from domainpath.detection.label_inference import infer_manifest_labels
from domainpath.detection.path_inference import get_default_path_keys, infer_path_keys
from domainpath.io.domain import AmbiguousInputError, Domain, Keys
from domainpath.io.listing import Listing
from domainpath.io.manifests import read_manifest
from domainpath.io.path_resolution import RECURSIVE_PREFIX, FileIndex
from domainpath.io.sheet import Sheet, join_sheets


def _join_table(sheet: Sheet, path: Path, join_on: str | list[str] | None) -> tuple[Sheet, list[str]]:
    """Return ``sheet`` joined with the table at ``path``, and the id's title in each."""
    other = load_sheet(path)
    if not (join_on := join_on or infer_join_columns(sheet, other)):
        raise AmbiguousInputError(
            f"{sheet.path} and {path} share no obvious id. Set join_on to one of {sheet.format_titles()}, "
            f"followed by one of {other.format_titles()}.",
            "join_on",
        )
    titles = [join_on] * 2 if isinstance(join_on, str) else join_on
    return join_sheets(sheet, other, titles), titles


def load_manifest(
    path: Path, domain: Domain, domain_directory: Path, base_directory: Path | None = None
) -> Listing:
    """List the images of a table.

    Parameters
    ----------
    path : Path
        The table.
    domain : Domain
    domain_directory : Path
        The directory that ``join_file`` is relative to.
    base_directory : Path, optional
        The directory that ``root`` is relative to; by default the table's.

    Returns
    -------
    Listing
        ``inferred_keys`` has the table keys with which it was read.
    """
    sheet, index = load_sheet(path, domain.header), FileIndex()
    base_directory = base_directory or path.parent
    inferred_keys: Keys = get_header_key(sheet)
    tables, id_columns = [path], []
    if domain.join_file:
        tables.append(domain_directory / os.path.expanduser(domain.join_file))
        sheet, inferred_keys["join_on"] = _join_table(sheet, tables[1], domain.join_on)
        id_columns = [sheet.require_column(inferred_keys["join_on"][0], "join_on")]
    path_keys = infer_path_keys(sheet, domain, base_directory, index) or get_default_path_keys(sheet, domain)
    root = base_directory / os.path.expanduser(path_keys.root)
    if sheet.header and domain.header is None and not domain.path_column and "header" in inferred_keys:
        # A list of ids and words appears to have a header, unless its first row names a file.
        first_path = path_keys.path_column.replace("{", "").replace("}", "")
        if index.resolve_paths(str(root), [first_path])[0]:
            return load_manifest(path, replace(domain, header=False), domain_directory, base_directory)
    is_recursive = RECURSIVE_PREFIX in path_keys.path_column and path_keys.path_column != domain.path_column
    if is_recursive or path_keys.root != (domain.root or "."):
        warnings.warn(f"{path}: its images were found under '{root}'. Set root to choose.", stacklevel=2)
    inferred_keys |= path_keys._asdict()
    if domain.labelled:
        excluded = [*id_columns, *sheet.get_template_columns(path_keys.path_column, "path_column")]
        excluded += filter(None, map(sheet.find_column, domain.box_columns))
        if columns := domain.label_variable or infer_manifest_labels(
            sheet, replace(domain, other_columns=id_columns), excluded
        ):
            inferred_keys["label_variable"] = columns
    listing = read_manifest(sheet, replace(domain, **inferred_keys), base_directory, index)
    return attach_boxes(replace(listing, tables=tables, inferred_keys=inferred_keys), domain)
