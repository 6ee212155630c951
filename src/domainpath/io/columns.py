"""Aligns named feature columns, which two files may list in different orders."""

import warnings

from domainpath.errors import InputError
from domainpath.io.class_names import format_truncated_list
from domainpath.utils.types import Array


def order_columns(X: Array, columns: list[str], expected: list[str], path: str) -> Array:
    """Select the expected columns of a feature matrix, in their order.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    columns, expected : list of str
        The names of the columns of ``X``, and of the source's. If either is empty or they share no
        name, columns are matched by position.
    path : str
        The file, for messages.

    Returns
    -------
    ndarray
    """
    if columns == expected or not columns or not expected:
        return X
    if not set(columns) & set(expected):
        if len(columns) == len(expected):
            warnings.warn(
                f"{path} names none of the source's columns; they are matched by position.", stacklevel=2
            )
        return X
    indices = {name: index for index, name in enumerate(columns)}
    if missing := [name for name in expected if name not in indices]:
        raise InputError(
            f"{path} lacks the source's column {format_truncated_list(missing)}. If the file has it, list it "
            "in keep_columns; if it is not a feature, list it in the source's other_columns."
        )
    if extra := sorted(set(columns) - set(expected)):
        warnings.warn(
            f"{path}: {format_truncated_list(extra)} is not a feature of the source, and is not used.",
            stacklevel=2,
        )
    return X[:, [indices[name] for name in expected]]


def get_ordered_column_names(columns: list[str], expected: list[str]) -> list[str]:
    """Return the names of the columns that ``order_columns`` selects.

    Parameters
    ----------
    columns, expected : list of str
        As in ``order_columns``.

    Returns
    -------
    list of str
        ``expected`` if the columns are matched by name, and ``columns`` if by position.
    """
    return expected if expected and set(expected) <= set(columns) else columns
