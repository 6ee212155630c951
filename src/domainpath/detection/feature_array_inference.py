"""Infers the keys of a file of arrays: ``variable``, ``label_variable`` and ``samples_in``."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from domainpath.detection.feature_table_inference import MATRIX_NAMES
from domainpath.errors import InputError
from domainpath.io.array_files import Arrays, is_oversized, read_arrays
from domainpath.io.class_names import format_truncated_list
from domainpath.io.csv_dialect import PATH_NAMES
from domainpath.io.domain import AmbiguousInputError, Domain, Keys
from domainpath.io.feature_arrays import (
    convert_to_dense,
    decode_label_array,
    is_one_hot,
    is_vector,
    orient_label_array,
    read_feature_arrays,
)
from domainpath.io.feature_tables import FeatureFile
from domainpath.io.sheet import MAX_TITLES_SHOWN, parse_column_index

LABEL_ARRAY_NAMES = ("y", "label", "labels", "gnd", "target", "targets", "class")
PATH_ARRAY_NAMES = tuple(name + plural for name in PATH_NAMES for plural in ("", "s"))
METADATA_WORDS = {"fold", "folds", "split", "domain", "group", "groups", "batch", "mask", "index", "idx"}


def _split_words(name: str) -> list[str]:
    return re.split(r"[./_]", name.casefold())


def _format_shapes(arrays: Arrays) -> str:
    return ", ".join(f"'{name}' is {a.shape}" for name, a in list(arrays.items())[:8]) or "it has no arrays"


def _select_array(
    path: Path, candidates: Collection[str], requested: str | None, standard_names: Sequence[str], key: str
) -> str:
    """Return the requested candidate, the one with a standard name, or the only one."""
    exact = [name for name in candidates if re.split(r"[./]", name.casefold())[-1] in standard_names]
    partial = [name for name in candidates if set(_split_words(name)) & set(standard_names)]
    names = [requested] if requested else exact or partial or list(candidates)
    if len(names) == 1 and names[0] in candidates:
        return names[0]
    problem = f"has no fitting variable '{requested}'" if requested else "has several fitting variables"
    if not candidates:
        raise InputError(f"{path} {problem}.")
    options = format_truncated_list(list(candidates), MAX_TITLES_SHOWN)
    raise AmbiguousInputError(f"{path} {problem}. Set {key} to one of: {options}.", key)


def _is_one_hot_matrix(matrix: Any) -> bool:
    if is_oversized(matrix.shape) or not 0 < (matrix != 0).sum() <= max(matrix.shape):
        return False
    return is_one_hot(convert_to_dense(matrix)) or is_one_hot(convert_to_dense(matrix).T)


def _infer_matrix_name(path: Path, arrays: Arrays, domain: Domain, width: int | None) -> str:
    numeric = {
        name: a for name, a in arrays.items() if a.dtype.kind in "biuf" and name != domain.label_variable
    }
    names = [name for name, array in numeric.items() if array.ndim == 2]
    if domain.variable not in names:
        names = [name for name in names if min(numeric[name].shape) > 1] or names
        has_images = any(array.ndim > 2 for array in numeric.values())
        names = [name for name in names if not _is_one_hot_matrix(numeric[name])] or (
            [] if has_images else names
        )
    names = names or [name for name, array in numeric.items() if array.shape == (width,)]  # a single sample
    if not names:
        raise InputError(f"{path} holds no matrix of samples by features: {_format_shapes(arrays)}.")
    # New samples need not use the name that the model's target did.
    requested = domain.variable if domain.variable in names or not width else None
    return _select_array(path, names, requested, MATRIX_NAMES, "variable")


def _infer_label_name(
    path: Path, arrays: Arrays, domain: Domain, sample_counts: Sequence[int], matrix_name: str = ""
) -> str | None:
    """Return the array that has a label for each of one of ``sample_counts`` samples."""
    requested, candidates = domain.label_variable, []
    if isinstance(requested, list):
        raise InputError(f"{path}: label_variable names one array. Save one-hot labels as a single matrix.")
    for name, array in arrays.items():
        is_named = name == requested or _split_words(name)[-1] in LABEL_ARRAY_NAMES
        if not is_named and METADATA_WORDS & set(_split_words(name)):
            continue
        if (values := orient_label_array(array, sample_counts)) is None:
            if is_named and set(array.shape) & set(sample_counts):
                raise InputError(f"{path}: '{name}' has the shape {array.shape}, not one label per sample.")
        # A vector without repeats is an index of the samples or of the features.
        elif is_named or (
            len(values) in sample_counts
            and (is_one_hot(values) or len(np.unique(values)) < len(values) == values.size)
        ):
            candidates.append(name)
    tags = set(_split_words(matrix_name)) - {*MATRIX_NAMES, ""}
    if tags and not requested:  # y_train goes with X_train
        candidates = [name for name in candidates if tags <= set(_split_words(name))] or candidates
    if not (candidates or requested):
        return None
    return _select_array(path, candidates, requested, LABEL_ARRAY_NAMES, "label_variable")


def infer_feature_array_keys(path: Path, arrays: Arrays, domain: Domain, width: int | None) -> Keys:
    """Infer the keys with which ``read_feature_arrays`` reads a file.

    Parameters
    ----------
    path : Path
        The file, for messages.
    arrays : dict of str to array
    domain : Domain
    width : int or None
        The feature count of a saved model. It, or else the number of labels, orients the matrix.

    Returns
    -------
    dict
    """
    matrix_name = _infer_matrix_name(path, arrays, domain, width)
    shape = (1, *arrays[matrix_name].shape)[-2:]
    vectors = [name for name, array in arrays.items() if is_vector(array) and name != matrix_name]
    path_column = next((name for name in (domain.path_column, *PATH_ARRAY_NAMES) if name in vectors), None)
    reserved_names = {
        matrix_name,
        path_column,
        "instance",
        *PATH_ARRAY_NAMES,
        *domain.where,
        *domain.other_columns,
    }
    others = {name: array for name, array in arrays.items() if name not in reserved_names - {"label"}}
    reference = str(domain.label_variable)
    is_column = reference not in arrays and parse_column_index(reference, shape[1]) is not None
    label_name = None
    if domain.labelled and not is_column:
        label_name = _infer_label_name(path, others, domain, shape, matrix_name)
    lengths = {max(arrays[name].shape) for name in vectors if name in others} & set(shape)
    if label_name and (labels := orient_label_array(arrays[label_name], shape)) is not None:
        lengths = {len(labels)}
    is_transposed = shape[0] == width != shape[1] if width else lengths == {shape[1]} != {shape[0]}
    if domain.samples_in and shape.count(width) != 1:  # new samples need not be oriented as the target was
        is_transposed = domain.samples_in == "columns"
    has_label_column = is_column and shape[0 if is_transposed else 1] != width
    return {
        "variable": None if path.suffix.lower() == ".npy" and matrix_name == "X" else matrix_name,
        "label_variable": reference if has_label_column else label_name,
        "path_column": path_column,
        "samples_in": "columns" if is_transposed else "rows",
    }


def load_feature_arrays(path: Path, domain: Domain, width: int | None) -> FeatureFile:
    """Read a file of arrays, with the keys that ``infer_feature_array_keys`` infers.

    Parameters
    ----------
    path : Path
        A file with one of ``ARRAY_SUFFIXES``.
    domain : Domain
    width : int or None
        The feature count of a saved model; None for a domain to fit.

    Returns
    -------
    FeatureFile
        ``inferred_keys`` has those keys. The table may lack "path" and "label".
    """
    arrays = read_arrays(path)
    keys = infer_feature_array_keys(path, arrays, domain, width)
    return replace(read_feature_arrays(path, arrays, replace(domain, **keys)), inferred_keys=keys)


def load_label_array(path: Path, domain: Domain, sample_counts: Sequence[int]) -> list[str]:
    """Read a file of arrays that holds the labels of a feature file.

    Parameters
    ----------
    path : Path
    domain : Domain
        ``label_variable`` names the array; by default it is inferred.
    sample_counts : sequence of int
        The possible numbers of samples: the shape of a feature matrix that may be transposed.

    Returns
    -------
    list of str
        "" for no label.

    Raises
    ------
    InputError
        If no array holds labels, or several may.
    """
    arrays = read_arrays(path)
    if len(arrays) == 1 and not domain.label_variable:
        arrays = {"y": next(iter(arrays.values()))}
    name = _infer_label_name(path, arrays, domain, sample_counts)
    if not name or (values := orient_label_array(arrays[name], sample_counts)) is None:
        raise InputError(f"{path} holds no labels for {sample_counts[0]} samples: {_format_shapes(arrays)}.")
    return decode_label_array(path, values, domain.exact_labels)
