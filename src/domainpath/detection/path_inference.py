"""Infers ``path_column`` and ``root``: which columns of a table name images, and below which directory."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from domainpath.io.class_names import format_truncated_list
from domainpath.io.csv_dialect import PATH_NAMES
from domainpath.io.domain import AmbiguousInputError, Domain
from domainpath.io.listing import is_image
from domainpath.io.numeric_cells import NUMBER
from domainpath.io.path_resolution import FOREIGN_PREFIX, RECURSIVE_PREFIX, FileIndex, fill_path_template
from domainpath.io.sheet import TEMPLATE_FIELD, Sheet

SAMPLE_ROW_COUNT = 24
MAX_DIRECTORIES = 200
MAX_COLUMNS = 12
ID_TITLE = re.compile(r"id|name|file|im(a?g)|photo|frame|^1$")
DIRECTORY_TITLE = re.compile(r"dir|folder|path")
IMAGE_DIRECTORY_NAME = re.compile(r"(jpeg)?(images?|imgs?|photos|pictures|frames|media)", re.IGNORECASE)


class PathKeys(NamedTuple):
    """The keys of a domain that locate a table's files."""

    path_column: str
    root: str


def find_image_columns(sheet: Sheet) -> list[str]:
    """Find the columns that hold names of images or videos, by their suffixes.

    Parameters
    ----------
    sheet : Sheet
        Only its first rows are inspected, and one such name is enough.

    Returns
    -------
    list of str
        Column names, with those in ``PATH_NAMES`` first.
    """
    head = sheet.frame.head(SAMPLE_ROW_COUNT * 10)
    names = dict.fromkeys([*(name for name in PATH_NAMES if name in head), *head])
    return [name for name in names if any(isinstance(cell, str) and is_image(cell) for cell in head[name])]


def _find_id_columns(sheet: Sheet) -> list[str]:
    """Return the columns that may name files without a suffix. Numbers must have a title like an id's."""
    head = replace(sheet, frame=sheet.frame.head(SAMPLE_ROW_COUNT * 10))

    def may_be_id(name: str) -> bool:
        cells = set(head.get_cells(name))
        is_numeric = all(map(NUMBER.fullmatch, cells))
        return len(cells) > len(head.frame) / 2 and (not is_numeric or bool(ID_TITLE.search(name)))

    names = list(dict.fromkeys([*(name for name in PATH_NAMES if name in head.frame), *head.frame]))
    return [name for name in names[:MAX_COLUMNS] if name in PATH_NAMES or may_be_id(name)]


def _list_templates(sheet: Sheet, path_column: str | None) -> list[str]:
    """List each candidate column alone, and then after each other column as its directory."""
    if path_column and (TEMPLATE_FIELD.search(path_column) or not sheet.find_column(path_column)):
        return [path_column]
    given = [sheet.require_column(path_column, "path_column")] if path_column else []
    columns = given or find_image_columns(sheet) or _find_id_columns(sheet)
    parents = [name for i, name in enumerate(sheet.frame) if i < MAX_COLUMNS or DIRECTORY_TITLE.search(name)]
    titles = sheet.titles
    pairs = [
        f"{{{titles[parent]}}}/{{{titles[name]}}}" for name in columns for parent in parents if parent != name
    ]
    return [titles[name] for name in columns] + pairs


def _make_recursive(template: str) -> str:
    template = template.removeprefix(RECURSIVE_PREFIX)
    return RECURSIVE_PREFIX + (template if TEMPLATE_FIELD.search(template) else f"{{{template}}}")


def _list_subdirectories(base_directory: Path, parents: list[str]) -> list[str]:
    paths = []
    for parent in parents:
        with suppress(OSError), os.scandir(base_directory / parent) as entries:
            # DirEntry.is_dir raises for a link to itself.
            names = (e.name for e in entries if (os.path.isdir(e) if e.is_symlink() else e.is_dir()))
            visible = islice((name for name in names if not name.startswith(".")), MAX_DIRECTORIES)
            paths += [os.path.normpath(os.path.join(parent, name)) for name in visible]
    return sorted(paths)[:MAX_DIRECTORIES]


def _iter_candidate_groups(
    sheet: Sheet, domain: Domain, base_directory: Path, templates: list[str]
) -> Iterator[list[PathKeys]]:
    """Yield groups of equally likely candidates, from the most likely group on."""

    def list_candidates(roots: list[str], recursive: bool = False) -> list[PathKeys]:
        return [PathKeys(_make_recursive(t) if recursive else t, root) for root in roots for t in templates]

    yield list_candidates([domain.root or "."])
    # Another machine's directories tell apart files of the same name, so they precede a search by name.
    head = replace(sheet, frame=sheet.frame.head(SAMPLE_ROW_COUNT))
    foreign = [t for t in templates if any(map(FOREIGN_PREFIX.match, fill_path_template(head, t)))]
    yield [PathKeys(_make_recursive(template), domain.root or ".") for template in foreign]
    if domain.root:
        yield list_candidates([domain.root], recursive=True)
        return
    yield list_candidates(children := _list_subdirectories(base_directory, ["."]))
    yield list_candidates(list(dict.fromkeys(["..", os.path.relpath(Path.cwd(), base_directory.resolve())])))
    yield list_candidates(_list_subdirectories(base_directory, children))
    siblings = [
        path
        for path in _list_subdirectories(base_directory, [".."])
        if IMAGE_DIRECTORY_NAME.fullmatch(path[3:]) or path[3:] == sheet.path.stem
    ]
    yield list_candidates(siblings)
    yield list_candidates(_list_subdirectories(base_directory, siblings))
    yield list_candidates(["."], recursive=True)
    yield list_candidates(siblings, recursive=True)


def _extract_words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold())) - {"images", "labels", "list", "data"}


def _break_tie(sheet: Sheet, files: dict[PathKeys, list[str]]) -> PathKeys:
    """Choose among candidates that find equally many files: by a standard title, or the table's name."""
    tied = [keys for keys in files if sheet.find_column(keys.path_column) in PATH_NAMES] or list(files)
    tied = [keys for keys in tied if _extract_words(keys.root) & _extract_words(sheet.path.stem)] or tied
    if all(files[keys] == files[tied[0]] for keys in tied):
        return tied[0]
    templates, roots = (list(dict.fromkeys(values)) for values in zip(*tied, strict=True))
    key, options = ("root", roots) if len(roots) > 1 else ("path_column", templates)
    raise AmbiguousInputError(
        f"{sheet.path} matches several sets of files. Set {key} to one of: {format_truncated_list(options)}.",
        key,
    )


def infer_path_keys(sheet: Sheet, domain: Domain, base_directory: Path, index: FileIndex) -> PathKeys | None:
    """Find the most likely keys with which a table's files exist.

    Parameters
    ----------
    sheet : Sheet
    domain : Domain
        Its ``root`` is kept. Its ``path_column`` may gain a directory column, or the prefix "**/".
    base_directory : Path
        The directory that ``root`` is relative to.
    index : FileIndex

    Returns
    -------
    PathKeys or None
        None if no candidate finds a file.
    """
    templates = _list_templates(sheet, domain.path_column)
    sample = replace(sheet, frame=sheet.frame.iloc[:: max(1, len(sheet.frame) // SAMPLE_ROW_COUNT)])
    get_paths = cache(lambda template: fill_path_template(sample, template))
    best: dict[PathKeys, list[str]] = {}
    best_score = (0, 0)
    for rank, group in enumerate(_iter_candidate_groups(sheet, domain, base_directory, templates)):
        tied: dict[PathKeys, list[str]] = {}
        for keys in group:
            root = os.path.join(base_directory, os.path.expanduser(keys.root))
            matches = list(filter(None, index.resolve_paths(root, get_paths(keys.path_column))))
            files = [os.path.realpath(os.path.join(root, each[0])) for each in matches]
            score = (len(set(files)), sum(len(each) == 1 for each in matches))
            if score > best_score:
                best_score, best = score, (tied := {})
            if score == best_score:
                tied[keys] = files
        for keys, files in best.items():
            # Files beside the table are the intended ones even if many are missing, unless the missing
            # ones may be another machine's paths.
            has_foreign_paths = any(map(FOREIGN_PREFIX.match, get_paths(keys.path_column)))
            if len(files) >= len(sample.frame) * (1 if has_foreign_paths else 0.9 if rank else 0.5):
                return _break_tie(sheet, best)
    return _break_tie(sheet, best) if best else None


def get_default_path_keys(sheet: Sheet, domain: Domain) -> PathKeys:
    """Choose the keys that a table's titles and cells suggest, for when none of its files exists.

    Parameters
    ----------
    sheet : Sheet
    domain : Domain
        Its ``path_column`` and ``root`` are kept.

    Returns
    -------
    PathKeys

    Raises
    ------
    AmbiguousInputError
        If ``path_column`` is unset, and no column has image names or a standard title.
    """
    names = find_image_columns(sheet) or [name for name in PATH_NAMES if name in sheet.frame]
    if not (domain.path_column or names):
        raise AmbiguousInputError(
            f"{sheet.path}: no column names images that exist. Set path_column to one of: "
            f"{sheet.format_titles()}, and root to the images' directory. If another table has the paths, "
            "set join_file to it.",
            *("path_column", "root", "join_file"),
        )
    return PathKeys(domain.path_column or sheet.titles[names[0]], domain.root or ".")
