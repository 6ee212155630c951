"""Removes the intermediates that no configured experiment needs, and nothing that a run did not write."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from domainpath.errors import InputError
from domainpath.io import hdf5
from domainpath.report.captions import FIGURE_CAPTIONS

DIGEST_NAME_PATTERN = re.compile(r"(.+-)?[0-9a-f]{10}")


def _is_cache_file(path: Path) -> bool:
    if path.suffix == ".png":
        return path.stem in FIGURE_CAPTIONS and bool(DIGEST_NAME_PATTERN.fullmatch(path.parent.name))
    if path.suffix == ".h5" and DIGEST_NAME_PATTERN.fullmatch(path.stem):
        with suppress(InputError):
            return "notes" in hdf5.read_metadata(path)  # a model has none
    return any(re.fullmatch(r"\.[0-9a-f]{12}\.partial", part) for part in path.parts)  # left by a killed job


def prune_cache(cache: str, needed: Iterable[str]) -> int:
    """Remove the unneeded cache files, and the directories that this empties.

    Parameters
    ----------
    cache : str
        The cache directory. Symbolic links, and files that no run wrote, are kept.
    needed : iterable of str
        The files and figure directories to keep, as paths that start with ``cache``.

    Returns
    -------
    int
        The number of files removed.
    """
    needed_paths, removed_count = set(map(Path, needed)), 0
    for directory, _, names in os.walk(cache, topdown=False):
        files = [Path(directory, name) for name in names if Path(directory) not in needed_paths]
        unused_files = [
            file
            for file in files
            if file not in needed_paths and not file.is_symlink() and _is_cache_file(file)
        ]
        for file in unused_files:
            file.unlink()
        removed_count += len(unused_files)
        if unused_files:
            with suppress(OSError):  # it stops at a directory that is not empty
                os.removedirs(directory)
    return removed_count
