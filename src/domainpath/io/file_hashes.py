"""Content hashes, which identify a sample regardless of its path."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import batched, chain
from pathlib import Path

from domainpath.io.fragments import resolve_file, split_fragment
from domainpath.io.hdf5 import write_atomically
from domainpath.utils.types import Array

HASH_LENGTH = 32
# A file modified more recently may change again without a new timestamp, so its hash is not reused.
MIN_CACHED_AGE_NS = 2 * 10**9

FileSignature = tuple[int, int, int]


def get_file_signature(path: str | Path) -> FileSignature:
    """Read the metadata that changes whenever a file does.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    mtime_ns, ctime_ns, size : int
        Zeros if the file is missing. The status change time reveals a replacement that keeps the other two.
    """
    try:
        status = os.stat(path)
    except OSError:
        return (0, 0, 0)
    return (status.st_mtime_ns, status.st_ctime_ns, status.st_size)


def _hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:HASH_LENGTH]


def _hash_whole_file(file: str) -> str:
    if not os.path.isfile(file):  # opening a pipe would block
        return ""
    try:
        with open(file, "rb") as stream:
            digest = hashlib.file_digest(stream, "sha256")
            if stream.tell() == 0:  # empty files must not share a hash, and with it a label
                digest.update(b"empty file " + os.fsencode(os.path.abspath(file)))
    except OSError:
        return ""
    return digest.hexdigest()[:HASH_LENGTH]


@lru_cache(maxsize=64)
def _hash_whole_file_once(file: str, signature: FileSignature) -> str:
    return _hash_whole_file(file)


def _add_fragment(file_hash: str, path: str | Path) -> str:
    fragment = split_fragment(path)[1]
    return _hash_bytes(f"{file_hash}#{fragment}".encode()) if file_hash and fragment else file_hash


def hash_file(sample: str | Path | bytes) -> str:
    """Hash the content of one file or sample.

    Parameters
    ----------
    sample : str, Path or bytes
        A path, or a file's content. The hash of a frame or a box covers its file and its fragment.

    Returns
    -------
    str
        32 hexadecimal digits, or "" if the file cannot be opened. An empty file's hash is unique to
        its path.
    """
    if isinstance(sample, bytes):
        return _hash_bytes(sample) if sample else ""
    file = resolve_file(sample)
    if not split_fragment(sample)[1]:
        return _hash_whole_file(file)
    return _add_fragment(_hash_whole_file_once(file, get_file_signature(file)), sample)


def hash_rows(paths: Sequence[str], X: Array) -> list[str] | None:
    """Hash a feature file's rows if they are identified by row numbers, which sorting the file would change.

    Parameters
    ----------
    paths : sequence of str
        The rows' names. Ascending integers without leading zeros are row numbers.
    X : array of shape (len(paths), n_features)
        Hashed as float32.

    Returns
    -------
    list of str or None
        None if the rows have names of their own.
    """
    numbers = [int(path) for path in paths if path.isdecimal() and path[0] != "0"]
    if len(numbers) < len(paths) or numbers != sorted(numbers):
        return None
    return [_hash_bytes(row.astype("<f4").tobytes()) for row in X]


def _read_hash_cache(cache_file: Path | None) -> dict[str, list]:
    """Map each file to its hash followed by its signature. A damaged cache counts as empty."""
    try:
        return json.loads(cache_file.read_bytes()) if cache_file else {}
    except FileNotFoundError, ValueError:
        return {}


def hash_files(paths: Sequence[str], cache_file: Path | None = None) -> list[str]:
    """Compute ``hash_file`` of many paths, reading each file once.

    Parameters
    ----------
    paths : sequence of str
    cache_file : Path, optional
        Stores the hashes, so that a later call reads only the files that changed.

    Returns
    -------
    list of str
    """
    from tqdm import tqdm

    cache = _read_hash_cache(cache_file)
    max_cached_mtime = time.time_ns() - MIN_CACHED_AGE_NS
    files = list(map(resolve_file, paths))
    signatures = {file: list(get_file_signature(file)) for file in dict.fromkeys(files)}
    changed = [file for file in signatures if cache.get(file, [""])[1:] != signatures[file]]
    with ThreadPoolExecutor(4) as pool:
        batches = pool.map(lambda batch: [*map(_hash_whole_file, batch)], batched(changed, 64, strict=False))
        progress = tqdm(chain.from_iterable(batches), "reading", len(changed), unit="file", delay=3)
        hashes = dict(zip(changed, progress, strict=True))
    updates = {
        file: [file_hash, *(signatures[file] if signatures[file][1] < max_cached_mtime else ())]
        for file, file_hash in hashes.items()
        if file_hash
    }
    if cache_file and updates:
        with write_atomically(cache_file) as temporary:
            temporary.write_text(json.dumps(cache | updates))
    return [
        _add_fragment(hashes[file] if file in hashes else cache[file][0], path)
        for file, path in zip(files, paths, strict=True)
    ]
