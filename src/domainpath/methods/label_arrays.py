"""Converts the labels that ``fit`` takes, of any type, to class codes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from domainpath.errors import InputError
from domainpath.utils.labels import NO_CLASS
from domainpath.utils.types import Array


def find_unlabelled(y: Array) -> Array:
    """Find the labels that are -1, None, NaN or "".

    Parameters
    ----------
    y : array of shape (n_rows,)
        Labels of any dtype.

    Returns
    -------
    bool array of shape (n_rows,)
    """
    # Among strings, numpy turns -1 and NaN into text.
    return np.asarray(pd.isna(y) | pd.Series(y, dtype=object).isin([-1, "-1", "-1.0", "nan", ""]).to_numpy())


def _find_no_class(y: Array) -> Array:
    return pd.Series(y, dtype=object).isin([NO_CLASS, str(NO_CLASS), str(float(NO_CLASS))]).to_numpy()


def encode_arrays(y_source: Array, y_target: Array, other_classes: list[Any]) -> tuple[Array, Array, Array]:
    """Return the sorted classes, and each domain's codes.

    Parameters
    ----------
    y_source, y_target : ndarray
        Labels; see ``find_unlabelled``. A target label may also be ``NO_CLASS``.
    other_classes : list
        Classes to include even if no row has them.

    Returns
    -------
    classes : ndarray of shape (n_classes,)
    source_codes, target_codes : ndarray of int
        Indices into ``classes``; -1 for no label, and ``NO_CLASS`` where the target has it.
    """
    in_source, is_no_class = ~find_unlabelled(y_source), _find_no_class(y_target)
    in_target = ~find_unlabelled(y_target) & ~is_no_class
    if not in_source.any() and not other_classes:
        raise InputError("No source row has a label.")
    parts = (y_source[in_source], y_target[in_target], np.array(other_classes))
    labels = np.concatenate([part for part in parts if len(part)])
    if labels.dtype == object and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())  # numbers that shared an array with None
    # Repeated, or scikit-learn warns about a source that has only one row per class.
    check_classification_targets(np.tile(labels, 2))
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError("The labelled rows are all of one class; at least two are needed.")
    source_codes, target_codes = np.full(len(y_source), -1), np.where(is_no_class, NO_CLASS, -1)
    ends = np.cumsum([in_source.sum(), in_target.sum()])
    source_codes[in_source], target_codes[in_target], _ = np.split(codes, ends)
    return classes, source_codes, target_codes


def stack_class_embeddings(embeddings: Any, classes: Array, n_features: int) -> Array:
    """Convert the ``class_embeddings`` argument of ``fit`` to a matrix.

    Parameters
    ----------
    embeddings : mapping of label to vector, or array-like of shape (n_classes, n_features)
    classes : array of shape (n_classes,)
        The sorted labels.
    n_features : int

    Returns
    -------
    float32 array of shape (n_classes, n_features)
        With zeros for a class that a mapping omits.

    Raises
    ------
    InputError
        If a vector or the array has another shape.
    """
    if isinstance(embeddings, Mapping):
        if wrong := [key for key, row in embeddings.items() if np.shape(row) != (n_features,)]:
            raise InputError(f"class_embeddings[{wrong[0]!r}] must be a vector of {n_features} numbers.")
        embeddings = [embeddings.get(name, np.zeros(n_features)) for name in classes.tolist()]
    stacked = check_array(embeddings, dtype=np.float32, input_name="class_embeddings")
    if stacked.shape != (len(classes), n_features):
        raise InputError(
            f"class_embeddings has the shape {stacked.shape}; expected {(len(classes), n_features)}, "
            "a row for each class in sorted order."
        )
    return stacked
