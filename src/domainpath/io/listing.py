"""Directory traversal, file types by name, and the table of a domain's samples."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from domainpath.errors import InputError
from domainpath.io.domain import Domain, Table
from domainpath.io.fragments import escape_file_name, resolve_file, split_fragment

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".avif", ".heic", ".heif", ".hif"),
)
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
SYSTEM_FILE_NAMES = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")
# A suffix that identifies a file type. "scan", "frame.001" and "a.jpg?w=200" have none.
FILE_TYPE_SUFFIX = re.compile(r"\.\d?[a-z][a-z0-9]{0,7}\Z", re.IGNORECASE)


@dataclass
class Listing:
    """The samples of a domain of images.

    Attributes
    ----------
    root : Path
        The directory that the paths are relative to.
    table : Table
        One row for each sample, with at least ``path`` and ``label`` ("" for none).
    skipped_files : list of str
        The files that are not samples.
    tables : list of Path
        The tables and annotation files that were read.
    inferred_keys : dict
        The inferred values of the keys that the domain left unset.
    """

    root: Path
    table: Table
    skipped_files: list[str]
    tables: list[Path] = field(default_factory=list)
    inferred_keys: dict[str, Any] = field(default_factory=dict)


def take_rows(table: Table, rows: Sequence[int]) -> Table:
    """Select rows of a table.

    Parameters
    ----------
    table : Table
    rows : sequence of int
        Indices in any order, which may repeat.

    Returns
    -------
    Table
        A new table with the same columns.
    """
    return {name: [values[row] for row in rows] for name, values in table.items()}


def walk_directory(directory: str, prefix: str = "", ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """Traverse a directory tree, skipping hidden files, system files and a run's ``results``.

    Parameters
    ----------
    directory : str
        Symbolic links are followed, except into a cycle; a broken link counts as a file.
    prefix, ancestors
        The recursion's state: the relative path of ``directory``, and the real paths above it.

    Yields
    ------
    str
        Each file's relative path, in no particular order, as ``escape_file_name`` encodes it.

    Raises
    ------
    InputError
        If a directory cannot be listed.
    """
    real_path = os.path.realpath(directory)
    if real_path in ancestors:
        return
    try:
        entries = list(os.scandir(directory))
    except OSError as error:
        raise InputError(f"{escape_file_name(directory)}: {error.strerror}.") from None
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in SYSTEM_FILE_NAMES:
            continue
        if entry.name == "results" and os.path.isdir(os.path.join(entry.path, "cache")):
            continue  # a run's own output
        path = prefix + escape_file_name(entry.name)
        # DirEntry.is_dir raises for a link to itself.
        if os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir():
            yield from walk_directory(entry.path, f"{path}/", (*ancestors, real_path))
        else:
            yield path


def is_video(name: str) -> bool:
    """Test whether a path names a whole video.

    Parameters
    ----------
    name : str

    Returns
    -------
    bool
        Whether it ends in one of ``VIDEO_SUFFIXES``, so False for a frame such as ``clip.mp4#t=3``.
    """
    return name.lower().endswith(VIDEO_SUFFIXES)


def is_image(name: str) -> bool:
    """Test by its suffix whether a path names an image or a video.

    Parameters
    ----------
    name : str
        With or without a fragment. The file need not exist.

    Returns
    -------
    bool
    """
    return split_fragment(name)[0].lower().endswith(IMAGE_SUFFIXES + VIDEO_SUFFIXES)


def is_image_file(directory: str | Path, name: str) -> bool:
    """Like ``is_image``, but a file without a type suffix is identified by its first bytes.

    Parameters
    ----------
    directory : str or Path
    name : str
        Relative to ``directory``.

    Returns
    -------
    bool
    """
    if is_image(name):
        return True
    if FILE_TYPE_SUFFIX.search(name):
        return False
    from domainpath.io.decoding import has_image_signature

    path = resolve_file(os.path.join(directory, name))
    return os.path.isfile(path) and has_image_signature(path)


def has_class_directories(path: Path, domain: Domain, listing: Listing | None) -> bool:
    """Test whether a domain's labels are directory names, which need not be classes.

    Parameters
    ----------
    path : Path
        The resolved ``domain.path``.
    domain : Domain
    listing : Listing or None
        None for a feature file.

    Returns
    -------
    bool
        True for a directory, unless its labels come from a ``{label}`` pattern, or from label files without a
        ``class_level``.
    """
    has_table = (
        listing and listing.tables and not (domain.class_level or listing.inferred_keys.get("class_level"))
    )
    return bool(domain.path) and path.is_dir() and not has_table and "{label}" not in (domain.pattern or "")
