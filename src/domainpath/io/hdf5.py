"""Atomic file writes, and trees of arrays in HDF5 with checksums. No other module writes HDF5."""

import errno
import io
import json
import os
import shutil
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from domainpath import __version__
from domainpath.errors import InputError, RetryableError
from domainpath.utils.types import Array

FORMAT_VERSION = 3


def remove_path(path: Path) -> None:
    """Remove a file or a directory tree.

    Parameters
    ----------
    path : Path
        It need not exist.
    """
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Provide a temporary path, which replaces ``path`` unless the block raises.

    Parameters
    ----------
    path : str or Path
        Missing parents are created. An existing directory is removed just before the rename.

    Yields
    ------
    Path
        A hidden sibling of ``path``, at which the block must create a file or a directory.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        yield temporary
        if temporary.is_dir():
            remove_path(path)
        else:
            with temporary.open("rb") as file:
                os.fsync(file.fileno())  # a full network disk may report the error only here
        os.replace(temporary, path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = str(path)
        raise
    finally:
        remove_path(temporary)


class _DeferredErrorFile(io.FileIO):
    """A file that raises its first write error when it is closed.

    An error inside HDF5's callbacks, as on a full disk, would end in a SystemError or a crash.
    """

    error: OSError | None = None

    def write(self, data: Any) -> int:
        remaining = view = memoryview(data).cast("B")
        try:
            while remaining and not self.error:
                remaining = remaining[super().write(remaining) :]
        except OSError as error:
            self.error = error.with_traceback(None)
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self.error:
            raise self.error from None


def _compute_checksum(values: Array, initial: int = 0) -> int:
    return zlib.crc32(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data, initial)


def _write_blocks(group: h5py.Group, name: str, blocks: Iterator[Array]) -> None:
    checksum = 0
    for block in blocks:
        if name not in group:
            row = block.shape[1:]
            chunk = (max(1, 2**16 // block.shape[1]), *row)
            dataset = group.create_dataset(name, (0, *row), block.dtype, maxshape=(None, *row), chunks=chunk)
        start = len(dataset)
        dataset.resize(start + len(block), axis=0)
        dataset[start:] = block
        checksum = _compute_checksum(block, checksum)
    if name not in group:
        group.create_dataset(name, (0, 0), "f4")
    group[name].attrs["crc32"] = checksum


def _write_group(group: h5py.Group, tree: Mapping[str, Any]) -> None:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            _write_group(group.create_group(name), value)
        elif isinstance(value, Iterator):
            _write_blocks(group, name, value)
        else:
            values = np.asarray(value)
            if values.dtype.kind == "U":
                values = np.asarray(np.strings.encode(values, "utf-8", "surrogateescape"), dtype="S")
            group.create_dataset(name, data=values).attrs["crc32"] = _compute_checksum(values)


def write_tree(path: str | Path, tree: Mapping[str, Any], **metadata: Any) -> None:
    """Write nested dicts of arrays to an HDF5 file, atomically and with a checksum for each array.

    Parameters
    ----------
    path : str or Path
    tree : mapping
        Written in order. A value is a mapping, an array-like, or an iterator of 2-d blocks of equal width,
        which is streamed into one array.
    **metadata
        Stored as JSON in the file's attributes, with ``versions`` and ``format_version``.
    """
    with (
        write_atomically(path) as temporary,
        _DeferredErrorFile(temporary, "w+") as raw,
        h5py.File(raw, "w", libver="v110") as file,
    ):
        _write_group(file, tree)
        file.attrs["format_version"] = FORMAT_VERSION
        for name, value in {"versions": _get_versions(), **metadata}.items():
            # Fixed-length text lies in the header, under HDF5's own checksum.
            file.attrs[name] = np.bytes_(json.dumps(value, sort_keys=True, default=list))


def _get_versions() -> dict[str, str]:
    """Return the versions of this package and of the libraries that the process has imported."""
    libraries = (
        "numpy",
        "scipy",
        "numba",
        "sklearn",
        "cv2",
        "PIL",
        "h5py",
        "onnxruntime",
        "torch",
        "transformers",
    )
    used = {name: str(sys.modules[name].__version__) for name in libraries if name in sys.modules}
    return {"domainpath": __version__, "python": sys.version.split()[0], **used}


@contextmanager
def _open_file(path: str | Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            version = file.attrs["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}: upgrade domainpath to read it.")
            yield file
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise RetryableError(
            f"{path} is damaged or was not written by domainpath ({error}). "
            "If it is in results/cache, the next run rebuilds it."
        ) from error


def _read_node(node: h5py.Group | h5py.Dataset) -> Any:
    if isinstance(node, h5py.Group):
        return {name: _read_node(node[name]) for name in node}
    values = node[...]
    if _compute_checksum(values) != node.attrs["crc32"]:
        raise ValueError(f"wrong checksum in {node.name}")
    if values.dtype.kind == "S":
        return np.asarray(np.strings.decode(values, "utf-8", "surrogateescape"), dtype=str)
    return values


def read_tree(path: str | Path, name: str = "/") -> Any:
    """Read what ``write_tree`` wrote, and verify its checksums.

    Parameters
    ----------
    path : str or Path
    name : str
        A group or an array, such as "trials/0"; by default the whole tree.

    Returns
    -------
    dict or array
        A scalar is a 0-d array.

    Raises
    ------
    RetryableError
        If the file is missing or damaged, or lacks ``name``.
    InputError
        If it has a newer format, or records a sweep variant that could not be fitted.
    """
    with _open_file(path) as file:
        if "impossible" in file.attrs:  # a sweep variant that could not be fitted
            raise InputError(json.loads(file.attrs["impossible"]))
        return _read_node(file[name])


def read_metadata(path: str | Path) -> dict[str, Any]:
    """Read the metadata that ``write_tree`` stored, without any array.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    dict
        It includes ``versions`` and ``format_version``.

    Raises
    ------
    RetryableError
        If the file is missing or damaged.
    """
    with _open_file(path) as file:
        return {name: json.loads(str(v) if name == "format_version" else v) for name, v in file.attrs.items()}
