"""Reads the named arrays of a .npy, .npz, .h5 or .mat file."""

import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from domainpath.errors import InputError
from domainpath.utils.types import Array

ARRAY_SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".mat")
MAX_VALUE_COUNT = 10**9

# Maps a name to a dense or sparse array.
Arrays = dict[str, Any]
Shape = tuple[int, ...]


def is_oversized(shape: Shape) -> bool:
    """Test whether an array is too large to load.

    Parameters
    ----------
    shape : tuple of int

    Returns
    -------
    bool
        Whether it has more than ``MAX_VALUE_COUNT`` values.
    """
    return math.prod(shape) > MAX_VALUE_COUNT


def _make_placeholder(shape: Shape) -> Array:
    """Return an array of ``shape`` that occupies no memory."""
    return np.broadcast_to(np.float32(0), shape)


def _read_npy(file: IO[bytes]) -> Array:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape = read_header(file)[0]
    file.seek(0)
    return _make_placeholder(shape) if is_oversized(shape) else npy.read_array(file)


def _read_npz(path: Path) -> Arrays:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        if {"indptr.npy", "indices.npy", "format.npy"} <= set(archive.namelist()):
            from scipy.sparse import load_npz

            with archive.open("shape.npy") as file:
                shape = tuple(_read_npy(file).tolist())
            return {"X": _make_placeholder(shape) if is_oversized(shape) else load_npz(path)}
        for name in filter(lambda name: name.endswith(".npy"), archive.namelist()):
            with archive.open(name) as file:
                arrays[name.removesuffix(".npy")] = _read_npy(file)
    return arrays


def _list_hdf5_shapes(path: Path) -> dict[str, Shape]:
    import h5py

    shapes: dict[str, Shape] = {}
    with h5py.File(path, "r", locking=False) as file:
        file.visititems(
            lambda name, node: shapes.update({name: node.shape} if hasattr(node, "shape") else {})
        )
    return {name: shape for name, shape in shapes.items() if shape}


def _read_hdf5(path: Path) -> Arrays:
    import h5py

    def read_dataset(dataset: h5py.Dataset) -> Array:
        if is_oversized(dataset.shape):
            return _make_placeholder(dataset.shape)
        is_text = h5py.check_string_dtype(dataset.dtype)
        return dataset.asstr("utf-8")[...].astype(str) if is_text else dataset[...]

    names = _list_hdf5_shapes(path)
    with h5py.File(path, "r", locking=False) as file:
        return {name: read_dataset(file[name]) for name in names}


def _read_mat(path: Path) -> Arrays:
    import h5py
    from pymatreader import read_mat
    from scipy.io import whosmat

    if h5py.is_hdf5(path):  # MATLAB 7.3 stores arrays transposed
        shapes = {name: shape[::-1] for name, shape in _list_hdf5_shapes(path).items()}
    else:
        shapes = {name: shape for name, shape, _ in whosmat(path)}
    oversized = {name: _make_placeholder(shape) for name, shape in shapes.items() if is_oversized(shape)}
    names = {name.partition("/")[0] for name in shapes} - {name.partition("/")[0] for name in oversized}
    if not oversized:
        return dict(read_mat(path))
    return (read_mat(path, variable_names=list(names)) if names else {}) | oversized


def _flatten_arrays(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the arrays in ``value`` with their names. A struct's fields are named ``struct.field``."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, Mapping):
        for field, inner in value.items():
            if not field.startswith("__"):
                yield from _flatten_arrays(inner, f"{name}.{field}" if name else field)
    elif isinstance(value, list):  # a cell array, or a field of an array of structs
        if len({np.shape(cell) for cell in value if not isinstance(cell, list)}) == 1:
            yield from _flatten_arrays(np.array(value), name)
    elif hasattr(value, "toarray"):
        yield name, value.toarray() if min(value.shape) == 1 else value
    elif isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biufUS":
        yield name or "X", value


def _squeeze_array(array: Any) -> Any:
    """Remove the axes of length 1 that a network's output has, as far as a matrix remains."""
    if array.ndim <= 2:
        return array
    array = array.reshape(len(array), *(length for length in array.shape[1:] if length != 1))
    return array[0] if array.ndim == 3 and len(array) == 1 else array


def read_arrays(path: Path) -> Arrays:
    """Read the arrays of numbers and of text in a file.

    Parameters
    ----------
    path : Path
        A file with one of ``ARRAY_SUFFIXES``. The single array of a .npy file is named "X".

    Returns
    -------
    dict of str to array
        An array for which ``is_oversized`` holds is not loaded: only its shape is meaningful.
    """
    content: Any
    try:
        match path.suffix.lower():
            case ".npy":
                with path.open("rb") as file:
                    content = _read_npy(file)
            case ".npz":
                content = _read_npz(path)
            case ".mat":
                content = _read_mat(path)
            case _:
                content = _read_hdf5(path)
        return {name: _squeeze_array(array) for name, array in _flatten_arrays(content)}
    except Exception as error:  # each library raises its own exceptions for a damaged file
        advice = " Save plain arrays of numbers or text, not Python objects." * ("pickle" in str(error))
        raise InputError(f"{path} cannot be read: {str(error).rstrip('.')}.{advice}") from None
