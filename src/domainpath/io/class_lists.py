"""Reads the classes that a domain declares by name, with or without images."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from domainpath.errors import InputError
from domainpath.io.class_directories import parse_split_name
from domainpath.io.class_names import (
    find_placeholder_labels,
    map_class_names,
    normalize_class_name,
    sort_class_names,
)
from domainpath.io.csv_dialect import SEPARATORS, is_comment, normalize_column_name
from domainpath.io.domain import Domain
from domainpath.io.fragments import escape_file_name
from domainpath.io.listing import SYSTEM_FILE_NAMES, walk_directory
from domainpath.io.numeric_cells import NUMBER
from domainpath.io.tables import read_lines, unescape_formula

NAME_TITLES = (
    "name",
    "names",
    "class_name",
    "class_names",
    "class",
    "classes",
    "label",
    "labels",
    "category",
)
DESCRIPTION_TITLES = ("description", "descriptions", "desc", "prompt", "caption", "text")
MAX_TITLE_ROWS = 5
LIST_MARKER = re.compile(r"^\s*([-*•]|\d+[.)]) +")  # a list that was pasted from a document

Row = list[str]


def _find_column(row: Row, titles: tuple[str, ...]) -> int | None:
    """Return the index of the first of ``titles`` in ``row``, ignoring a suffix such as "(str)"."""
    names = [normalize_column_name(re.sub(r"\(.*\)", "", cell)) for cell in row]
    return next((names.index(title) for title in titles if title in names), None)


def _is_header(row: Row, index: int) -> bool:
    """Return whether a row has column titles. Below the first row, "text" or "label" alone is a class."""
    has_name, has_description = (_find_column(row, t) is not None for t in (NAME_TITLES, DESCRIPTION_TITLES))
    return (has_name and (has_description or index == 0)) or _find_column(
        row[1:], DESCRIPTION_TITLES
    ) is not None


def _split_rows(path: Path, lines: list[str]) -> tuple[list[Row], str]:
    """Return the non-empty rows and their separator, which is "" for a list of one name per line."""
    filled = [line for line in lines if line.strip(f"{SEPARATORS} ")]
    if len(filled) == 1 and path.suffix.lower() == ".txt":
        return [[name] for name in re.split("[,;]", filled[0]) if name.strip()], ""
    # The name comes first, so later separators may be punctuation in the description.
    first_marks = [match[0] for line in filled if (match := re.search(r"[\t;,|]", re.sub('".*?"', "", line)))]
    separator = max(SEPARATORS, key=first_marks.count)
    has_header = any(
        _find_column(line.split(separator), DESCRIPTION_TITLES) for line in filled[:MAX_TITLE_ROWS]
    )
    is_table = path.suffix.lower() in (".csv", ".tsv") or first_marks.count(separator) == len(filled)
    if not (is_table or has_header or separator == "\t"):
        return [[line] for line in filled], ""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator)
    rows = [row for row in reader if any(cell.strip() for cell in row)]
    for row in rows:
        if any(cell.endswith("\n") for cell in row[-1:] if row is rows[-1]) or "\n" in row[0].strip():
            raise InputError(f"{path}: the row '{row[0].splitlines()[0][:60]}' has an unclosed quote.")
    return rows, separator


def _list_entries(classes: list[str] | dict[str, str | None]) -> list[tuple[str, str]]:
    return [(name, (classes[name] if isinstance(classes, dict) else "") or "") for name in classes]


def _read_structured_list(path: Path) -> list[tuple[str, str]]:
    """Read a JSON or YAML list of names, or mapping of names to descriptions."""
    import yaml

    try:
        # JSON is YAML, and BaseLoader keeps names such as 007 and "no" as text.
        classes = yaml.load("\n".join(read_lines(path)).expandtabs(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} cannot be parsed: {' '.join(str(error).split())}.") from None
    values = classes.values() if isinstance(classes, dict) else classes
    if not (classes and isinstance(classes, list | dict) and all(isinstance(each, str) for each in values)):
        raise InputError(f"{path} must hold a list of class names, or map each name to its description.")
    return [
        (name, "" if text == "null" or text.isdecimal() else text) for name, text in _list_entries(classes)
    ]


def read_class_list(path: Path) -> list[tuple[str, str]]:
    """Read a file of one class name per line, or a table of names and descriptions.

    Parameters
    ----------
    path : Path
        A text, JSON or YAML file. A table's header is optional; with one, columns other than the name and the
        description are ignored.

    Returns
    -------
    list of (str, str)
        The name and the description ("" for none) of each row.
    """
    if path.suffix.lower() in (".json", ".yaml", ".yml"):
        return _read_structured_list(path)
    lines = [LIST_MARKER.sub("", line) for line in read_lines(path) if not is_comment(line)]
    try:
        rows, separator = _split_rows(path, lines)
    except csv.Error as error:
        raise InputError(f"{path}: {error}.") from None
    headers = [index for index, row in enumerate(rows[:MAX_TITLE_ROWS]) if _is_header(row, index)]
    name_index, description = 0, slice(1, None)  # a hand-typed description may contain unquoted separators
    if headers:
        header, rows = rows[headers[0]], rows[headers[0] + 1 :]
        name_index = _find_column(header, NAME_TITLES) or 0
        index = _find_column(header, DESCRIPTION_TITLES)
        if index is None and (len(header) > 2 or name_index):
            description = slice(0)
        elif index is not None:
            description = slice(index, index + 1 if any(header[index + 1 :]) else None)
    entries = []
    for row in rows:
        name = unescape_formula("".join(row[name_index : name_index + 1]).strip())
        text = " ".join(separator.join(row[description]).strip(f"{separator} ").split())
        entries.append((name, "" if NUMBER.fullmatch(text) else unescape_formula(text.strip('"'))))
    if not entries:
        raise InputError(f"{path} lists no classes. Give one name per line, or a CSV of name,description.")
    return entries


def _list_directories(parent: Path, level: int) -> Iterator[Path]:
    """Yield the directories at a depth from 1 or, for the level -1, those without subdirectories."""
    for name in os.listdir(parent):
        if name[0] != "." and name.lower() not in SYSTEM_FILE_NAMES and os.path.isdir(parent / name):
            is_leaf_search = level == -1 and not (parent / name).is_symlink()
            below = (
                list(_list_directories(parent / name, level - (level > 0)))
                if level > 1 or is_leaf_search
                else []
            )
            yield from below or [parent / name] * (abs(level) == 1)


def _list_empty_class_directories(path: Path, class_level: int | None, labels: set[str]) -> list[str]:
    """List the directories without files at the level of the class directories."""
    directories = list(_list_directories(path, class_level or 1))
    occupied = {each.name for each in directories if next(walk_directory(str(each)), None)}
    if labels and not map_class_names(occupied, labels):  # the labels are not this level's names
        return []
    names = sort_class_names(
        {escape_file_name(each.name) for each in directories if each.name not in occupied}
    )
    return [name for name in names if name != "results" and (class_level or not parse_split_name(name))]


def read_declared_classes(domain: Domain, path: Path | None, labels: Iterable[str] = ()) -> dict[str, str]:
    """Read the classes that ``domain.classes`` and the empty class directories of ``path`` declare.

    Parameters
    ----------
    domain : Domain
        A file named by ``classes`` is relative to the working directory.
    path : Path or None
        The resolved ``domain.path``. It is ignored if ``domain.path`` is empty.
    labels : iterable of str, optional
        The labels of the domain's samples. A declared name that differs from one only by case,
        spaces or underscores is returned in the label's spelling.

    Returns
    -------
    dict of str to str
        The description of each class, "" for none.
    """
    origin, labels = "classes", set(labels) - {""}
    if isinstance(domain.classes, str):
        origin, entries = domain.classes, read_class_list(Path(domain.classes).expanduser())
    else:
        entries = _list_entries(domain.classes or [])
    uses_directories = domain.labelled and not (
        domain.label_file or domain.pattern or "label" in domain.where
    )
    if domain.path and path and path.is_dir() and uses_directories:
        names = _list_empty_class_directories(path, domain.class_level, labels)
        excluded = {*domain.no_label, *find_placeholder_labels(names)}
        entries = [(name, "") for name in names if name not in excluded] + entries

    get_key = str if domain.exact_labels else normalize_class_name
    spellings: dict[str, str] = {}
    matches = map_class_names((name for name, _ in entries), labels, domain.exact_labels)
    classes: dict[str, str] = {}
    for raw_name, description in entries:
        name = unicodedata.normalize("NFC", raw_name.strip())
        if not name:
            raise InputError(f"{origin}: the class described as '{description[:60]}' has no name.")
        name = matches.get(raw_name) or spellings.setdefault(get_key(name), name)
        if description and classes.get(name) not in (None, "", description):
            raise InputError(f"{origin}: the class '{name}' is listed twice, with different descriptions.")
        classes[name] = description or classes.get(name, "")
    return classes
