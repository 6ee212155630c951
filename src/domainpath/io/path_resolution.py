"""Resolves the paths in a table to files on disk, whose names may be spelled differently."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from statistics import median_low
from urllib.parse import unquote, unquote_plus

from domainpath.errors import InputError
from domainpath.io.fragments import escape_file_name, resolve_file, split_fragment
from domainpath.io.listing import is_image, walk_directory
from domainpath.io.sheet import Sheet

# A path that starts with this is matched by its end against all files below the root.
RECURSIVE_PREFIX = "**/"
MAX_INDEXED_FILES = 1_000_000
# The start of a URL, or of a path whose leading directories belong to another machine.
FOREIGN_PREFIX = re.compile(r"/|\w+:/|~|\.\./")
UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]*$)")  # Label Studio adds it to an uploaded file


def _fold_name(name: str) -> str:
    """Return a key that ignores Unicode normalization, case, and the leading zeros of a number."""
    name = unicodedata.normalize("NFC", name).casefold().replace(" ", "_")
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _list_spellings(path: str) -> list[str]:
    """List the file paths that a cell may encode, from the most literal one."""
    without_query = re.sub(r"(\.\w+)\?[^/]*=.*", r"\1", re.sub(r"^file://", "", path))
    unwrapped = re.sub(r"\?\w+=", "/", without_query)  # Label Studio serves /data/local-files/?d=<path>
    decoded = unquote(unwrapped)
    return list(dict.fromkeys([path, decoded, unquote_plus(unwrapped), UPLOAD_PREFIX.sub("", decoded)]))


def _get_lookup_keys(name: str) -> set[str]:
    """Return the keys of a file name, with and without an image's suffix."""
    names = {name, unquote(name, "cp1252")}  # a listing percent-encodes the bytes that are not UTF-8
    return set(map(_fold_name, [*names, *(each.rpartition(".")[0] for each in names if is_image(each))]))


def is_existing_file(root: str | os.PathLike[str], path: str) -> bool:
    """Test whether a sample's file exists.

    Parameters
    ----------
    root : str or PathLike
    path : str
        A sample path, absolute or relative to ``root``. Its fragment is ignored.

    Returns
    -------
    bool
    """
    return os.path.isfile(resolve_file(os.path.join(root, path)))


class FileIndex:
    """Looks paths up on disk, and lists each directory at most once."""

    def __init__(self) -> None:
        self._get_entries = cache(self._index_directory)
        self._get_descendants = cache(self._index_tree)

    @staticmethod
    def _index_directory(directory: str) -> dict[str, list[str]]:
        names = defaultdict(list)
        with suppress(OSError, ValueError):
            for name in sorted(map(escape_file_name, os.listdir(resolve_file(directory)))):
                for key in _get_lookup_keys(name):
                    names[key].append(name)
        return names

    @staticmethod
    def _index_tree(root: str) -> dict[str, list[str]]:
        paths = defaultdict(list)
        with suppress(InputError):
            for path in filter(is_image, islice(walk_directory(root), MAX_INDEXED_FILES)):
                for key in _get_lookup_keys(path.rpartition("/")[2]):
                    paths[key].append(path)
        return paths

    def _match_components(self, root: str, path: str) -> list[str]:
        """Match each component of ``path`` to a directory entry. An image's suffix may be omitted."""
        *directories, name = path.split("/")
        prefix = ""
        for directory in directories:
            entries = self._get_entries(os.path.join(root, prefix)).get(_fold_name(directory), [])
            prefix += f"{entries[0] if len(entries) == 1 else directory}/"
        entries = self._get_entries(os.path.join(root, prefix)).get(_fold_name(name), [])
        images = list(filter(is_image, entries))
        exact = [entry for entry in images if name in (entry, entry.rpartition(".")[0])]
        return [
            prefix + entry for entry in exact or images or entries if is_existing_file(root, prefix + entry)
        ]

    def _match_suffix(self, root: str, path: str) -> tuple[int, list[str]]:
        """Return the files that share the most trailing directories with ``path``, and that count."""
        *directories, name = map(_fold_name, path.split("/"))
        depths = {}
        for file in self._get_descendants(root).get(name, ()):
            parents = list(map(_fold_name, file.split("/")[-2::-1]))
            depth = len(os.path.commonprefix([parents, directories[::-1]]))
            # Of relative paths, one must end in the other: test/cat/1.jpg is not train/cat/1.jpg.
            if FOREIGN_PREFIX.match(path) or depth == len(directories) or depth == len(parents) > 0:
                depths[file] = depth
        depth = max(depths.values(), default=0)
        files = sorted(file for file in depths if depths[file] == depth)
        return depth, [file for file in files if file.rpartition("/")[2] == path.rpartition("/")[2]] or files

    def _match_path(self, root: str, path: str) -> tuple[int | None, list[str]]:
        is_recursive, path = path.startswith(RECURSIVE_PREFIX), path.removeprefix(RECURSIVE_PREFIX)
        if is_image(path) and is_existing_file(root, path) and ("/" in path or not is_recursive):
            return path.count("/") * is_recursive, [path]
        file, fragment = split_fragment(path)
        for spelling in _list_spellings(file):
            if is_recursive:
                depth, matches = self._match_suffix(root, spelling)
            else:
                depth, matches = 0, self._match_components(root, spelling)
            if matches:
                return depth, [f"{match}#{fragment}" if fragment else match for match in matches]
        return None, []

    def resolve_paths(self, root: str, paths: Sequence[str]) -> list[list[str]]:
        """Find the files that each of a table's paths may refer to.

        Parameters
        ----------
        root : str
            The directory that relative paths start from.
        paths : sequence of str
            With "/" as the separator. A path that does not exist literally is matched regardless of
            Unicode normalization, percent-encoding, case and leading zeros, and may lack its suffix.

        Returns
        -------
        list of list of str
            For each path, the matching files relative to ``root``: none if it is missing, and several
            if it is ambiguous.
        """
        results = [self._match_path(root, path) if path else (None, []) for path in paths]
        # A match on fewer directories than the other paths is another file with a missing one's name.
        typical_depth = median_low([depth for depth, _ in results if depth is not None] or [0])
        return [
            [file for file in files if depth is None or depth >= min(typical_depth, max(file.count("/"), 1))]
            for depth, files in results
        ]


def fill_path_template(sheet: Sheet, template: str) -> list[str]:
    """Build each row's path, without looking it up on disk.

    Parameters
    ----------
    sheet : Sheet
    template : str
        A ``path_column``, as in ``Sheet.fill_template``. It may start with ``RECURSIVE_PREFIX``, which the
        paths keep.

    Returns
    -------
    list of str
        With "/" as the separator; "" for a row without a path.
    """
    prefix = RECURSIVE_PREFIX * template.startswith(RECURSIVE_PREFIX)
    template = template.removeprefix(prefix)
    paths = [
        re.sub("(?<!:)//+", "/", path.replace("\\", "/"))
        for path in sheet.fill_template(template, "path_column")
    ]
    if template.startswith("{"):  # an empty directory column must not make the path absolute
        first_cells = sheet.get_cells(sheet.get_template_columns(template, "path_column")[0])
        paths = [path if cell else path.lstrip("/") for path, cell in zip(paths, first_cells, strict=True)]
    return [path and prefix + path.removeprefix("./") for path in paths]
