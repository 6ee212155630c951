"""What all files of precomputed features share: their formats, validation and normalization."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from domainpath.errors import InputError
from domainpath.io.array_files import ARRAY_SUFFIXES
from domainpath.io.domain import Domain
from domainpath.io.feature_tables import FeatureFile
from domainpath.io.tables import TABLE_SUFFIXES

FEATURE_SUFFIXES = (*TABLE_SUFFIXES, *ARRAY_SUFFIXES)


def list_input_files(path: Path, domain: Domain) -> list[Path]:
    """List the files that reading a feature file opens.

    Parameters
    ----------
    path : Path
        The feature file.
    domain : Domain
        Its ``label_file`` is relative to the directory of ``path``.

    Returns
    -------
    list of Path
        ``path``, followed by the label file if there is one and the domain is ``labelled``.

    Raises
    ------
    InputError
        If ``label_file`` is a list, or ``join_file`` is set.
    """
    if isinstance(domain.label_file, list) or domain.join_file:
        raise InputError(f"{path}: a feature file takes one label_file, and no join_file.")
    if not (domain.label_file and domain.labelled):
        return [path]
    return [path, path.parent / os.path.expanduser(domain.label_file)]


def complete_table(path: Path, file: FeatureFile) -> FeatureFile:
    """Validate a feature file's table, and add the columns "path" and "label" where they are missing.

    Parameters
    ----------
    path : Path
        The file, for messages.
    file : FeatureFile

    Returns
    -------
    FeatureFile
        The default paths count from 1, and the default labels are "".

    Raises
    ------
    InputError
        If there are no features, or a column's length is not the number of rows.
    """
    row_count = len(file.X)
    if not file.X.size:
        raise InputError(f"{path} holds no features: there is no column of numbers or of vectors.")
    for name, cells in file.table.items():
        if len(cells) != row_count:
            raise InputError(f"{path} has {row_count} samples but {len(cells)} {name}s.")
    defaults = {"path": [str(row + 1) for row in range(row_count)], "label": [""] * row_count}
    return replace(file, table=defaults | file.table)


def normalize_features(path: Path, file: FeatureFile, histogram: bool) -> FeatureFile:
    """Validate the features, and normalize histograms.

    Parameters
    ----------
    path : Path
        The file, for messages.
    file : FeatureFile
        It is not modified.
    histogram : bool
        Whether to divide each row by its sum. A row of zeros is unchanged.

    Returns
    -------
    FeatureFile

    Raises
    ------
    InputError
        If a value is not finite or, in a histogram, is negative.
    """
    X = file.X
    if not np.isfinite(X).all():
        row, column = np.argwhere(~np.isfinite(X))[0]
        raise InputError(
            f"{path}: sample {row + 1} is NaN, infinite or empty in column '{file.titles[column]}'."
        )
    if not histogram:
        return file
    if X.min() < 0:
        raise InputError(f"{path} has histogram: true, but negative values.")
    sums = X.sum(axis=1, keepdims=True)
    return replace(file, X=X / np.where(sums > 0, sums, 1))
