"""Finds damaged cache files, so that a run can rebuild them."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from domainpath.errors import InputError, RetryableError
from domainpath.io import hdf5
from domainpath.workflow.home import STATE_DIRECTORY

# The size, mtime and ctime of each cache file when it was last known to be intact.
SIGNATURES_PATH = STATE_DIRECTORY / "verified.json"


def _get_signature(path: str) -> list[int]:
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _read_signatures() -> dict[str, list[int]]:
    try:
        return json.loads(SIGNATURES_PATH.read_bytes())
    except OSError, ValueError:
        return {}


def _is_damaged(path: str) -> bool:
    if os.path.isdir(path):  # figures
        return not all(image.read_bytes().endswith(b"IEND\xaeB`\x82") for image in Path(path).glob("*.png"))
    try:
        hdf5.read_metadata(path)
        hdf5.read_tree(path)
    except InputError as error:  # an impossible sweep variant raises a plain InputError
        return isinstance(error, RetryableError)
    return False


def mark_verified(paths: Iterable[str]) -> None:
    """Record that cache files are intact, so that they are not read again until they change.

    Parameters
    ----------
    paths : iterable of str
        Directories and missing files are ignored.
    """
    if signatures := {path: _get_signature(path) for path in paths if os.path.isfile(path)}:
        with suppress(OSError), hdf5.write_atomically(SIGNATURES_PATH) as temporary:
            temporary.write_text(json.dumps(_read_signatures() | signatures))


def reset_verification() -> None:
    """Make the next run verify every cache file, after a job found one damaged."""
    SIGNATURES_PATH.unlink(missing_ok=True)


def find_damaged_files(paths: Iterable[str]) -> list[str]:
    """Verify the checksums of the cache files that changed since they were written or last verified.

    Parameters
    ----------
    paths : iterable of str
        Cache files. Those that do not exist are ignored.

    Returns
    -------
    list of str
        The damaged ones.
    """
    signatures = _read_signatures()
    changed = [
        path for path in paths if os.path.exists(path) and signatures.get(path) != _get_signature(path)
    ]
    damaged = list(filter(_is_damaged, changed))
    mark_verified(set(changed) - set(damaged))
    return damaged


def is_intact(path: str) -> bool:
    """Test whether a cache file exists and is not damaged.

    Parameters
    ----------
    path : str
        It is read only if it changed since it was last verified.

    Returns
    -------
    bool
    """
    return os.path.exists(path) and not find_damaged_files([path])
