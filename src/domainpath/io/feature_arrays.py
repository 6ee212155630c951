"""Reads precomputed features and their labels from named arrays."""

import math
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from domainpath.errors import InputError
from domainpath.io.array_files import MAX_VALUE_COUNT, Arrays, is_oversized
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import Domain, Table
from domainpath.io.feature_tables import FeatureFile
from domainpath.io.label_columns import decode_class_scores
from domainpath.io.sheet import parse_column_index
from domainpath.utils.types import Array


def convert_to_dense(array: Any) -> Array:
    """Convert an array to a dense one.

    Parameters
    ----------
    array : array or sparse matrix

    Returns
    -------
    array
        ``array`` itself if it is dense.
    """
    return array.toarray() if hasattr(array, "toarray") else array


def _convert_to_text(values: Array) -> list[str]:
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values.tolist()]


def is_vector(array: Any) -> bool:
    """Test whether at most one axis of an array is longer than 1.

    Parameters
    ----------
    array : array or sparse matrix
        With at least one axis.

    Returns
    -------
    bool
        False for an oversized array, whose values were not loaded.
    """
    return math.prod(array.shape) == max(array.shape) and not is_oversized(array.shape)


def is_one_hot(matrix: Array) -> bool:
    """Test whether a matrix can be one-hot labels, with a row for each sample.

    Parameters
    ----------
    matrix : array
        Dense, of any shape.

    Returns
    -------
    bool
        Whether it is binary with two columns or more, at most one 1 in each row, and one in most rows.
    """
    if (
        matrix.ndim != 2
        or matrix.shape[1] < 2
        or not matrix.size
        or not ((matrix == 0) | (matrix == 1)).all()
    ):
        return False
    return bool(matrix.sum(axis=1).max() == 1 and matrix.any(axis=1).mean() > 1 / 2)


def orient_label_array(array: Any, sample_counts: Sequence[int]) -> Array | None:
    """Arrange an array of labels so that its first axis is the samples.

    Parameters
    ----------
    array : array or sparse matrix
    sample_counts : sequence of int
        The possible numbers of samples. A vector's length is not checked against them.

    Returns
    -------
    array of shape (n_samples,) or (n_samples, n_classes), or None
        None unless ``array`` is a vector, or a binary matrix with an axis of such a length. If both axes have
        one, the one-hot orientation is preferred.
    """
    if is_vector(array):
        return array.ravel()
    if array.ndim != 2 or array.dtype.kind in "US" or is_oversized(array.shape):
        return None
    dense = convert_to_dense(array)
    binary = [each for each in (dense, dense.T) if len(each) in sample_counts and np.isin(each, (0, 1)).all()]
    return next(filter(is_one_hot, binary), binary[0] if binary else None)


def decode_label_array(path: Path, values: Array, exact: bool) -> list[str]:
    """Convert a vector of labels, or a one-hot matrix, to class names.

    Parameters
    ----------
    path : Path
        The file, for messages.
    values : ndarray
        NaN marks an unlabelled row. So does -1, unless the labels are just -1 and +1.
    exact : bool
        Whether -1 is always a class.

    Returns
    -------
    list of str
        "" for no label.
    """
    if values.ndim == 2:
        return decode_class_scores(path, values, [str(index) for index in range(values.shape[1])])
    if values.dtype.kind in "US":
        return [unicodedata.normalize("NFC", text.strip()) for text in _convert_to_text(values)]
    missing = np.isnan(values.astype(np.float64))
    if not exact and set(np.unique(values[~missing]).tolist()) != {-1, 1} and (values == -1).any():
        missing |= values == -1
        warnings.warn(f"{path}: {(values == -1).sum()} rows labelled -1 count as unlabelled.", stacklevel=2)
    cells = zip(values.tolist(), missing, strict=True)
    return ["" if is_missing else str(value).removesuffix(".0") for value, is_missing in cells]


def read_feature_arrays(path: Path, arrays: Arrays, domain: Domain) -> FeatureFile:
    """Select the features, labels and other columns among a file's arrays.

    Parameters
    ----------
    path : Path
        The file, for messages.
    arrays : dict of str to array
        The result of ``read_arrays``.
    domain : Domain
        ``variable`` (by default "X") names the matrix, and ``samples_in`` gives its orientation.
        ``label_variable`` names an array, or is the number of a column of the matrix. The vectors that
        ``path_column``, ``where`` and ``other_columns`` name, and "instance", become columns.

    Returns
    -------
    FeatureFile
    """
    matrix = arrays[domain.variable or "X"]
    if is_oversized(matrix.shape):
        shape = " x ".join(map(str, matrix.shape))
        raise InputError(f"{path}: {shape} features are past the limit of {MAX_VALUE_COUNT:,} values.")
    X = np.atleast_2d(convert_to_dense(matrix))
    X = X.T if domain.samples_in == "columns" else X
    columns = {key: normalize_column_name(key) for key in ("instance", *domain.where, *domain.other_columns)}
    columns = {key: name for key, name in columns.items() if name not in ("label", "path")}
    columns |= {domain.path_column: "path"} if domain.path_column else {}
    table: Table = {
        name: _convert_to_text(arrays[key].ravel())
        for key, name in columns.items()
        if key in arrays and is_vector(arrays[key])
    }
    titles = [str(index + 1) for index in range(X.shape[1])]
    label_name, labels = str(domain.label_variable), None
    if label_name in arrays:
        labels = orient_label_array(arrays[label_name], X.shape[:1])
    elif (index := parse_column_index(label_name, X.shape[1])) is not None:
        labels, X = X[:, index], np.delete(X, index, axis=1)
        del titles[index]
    if labels is not None:
        table["label"] = decode_label_array(path, labels, domain.exact_labels)
    return FeatureFile(
        table, np.ascontiguousarray(X, np.float32 if X.dtype == np.float32 else np.float64), [], titles
    )
