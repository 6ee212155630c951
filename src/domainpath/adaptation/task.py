"""The input of an adaptation: both domains' rows, the source's labels and the class embeddings."""

from typing import NamedTuple

import numpy as np

from domainpath.utils.arrays import normalize_rows
from domainpath.utils.sampling import MAX_FIT_SAMPLES, sample_labelled_indices
from domainpath.utils.types import Array


class Task(NamedTuple):
    """An adaptation problem without target labels.

    Attributes
    ----------
    source : array of shape (n_labelled, n_features)
        A shuffled sample of the labelled source rows. It may be empty.
    labels : array of shape (n_labelled,)
        Indices into ``classes``.
    target : array of shape (n_target, n_features)
    classes : array of shape (n_classes,)
        The codes of the classes that have a labelled source row or an embedding.
    class_embeddings : array of shape (n_classes, n_features)
        Unit rows, or zeros for a class without an embedding.
    """

    source: Array
    labels: Array
    target: Array
    classes: Array
    class_embeddings: Array

    def count_source_rows(self) -> Array:
        """Return the number of source rows of each class."""
        return np.bincount(self.labels, minlength=len(self.classes))


def make_task(
    source: Array,
    source_labels: Array,
    target: Array,
    class_embeddings: Array | None,
    rng: np.random.Generator,
) -> Task:
    """Build a ``Task`` from class codes.

    Parameters
    ----------
    source, target : array of shape (n_rows, n_features)
    source_labels : array of shape (n_source,)
        Class codes; negative for an unlabelled row.
    class_embeddings : array of shape (n_codes, n_features) or None
        One row for each class code; zeros for a class without an embedding.
    rng : numpy.random.Generator

    Returns
    -------
    Task
    """
    indices = rng.permutation(sample_labelled_indices(source_labels, MAX_FIT_SAMPLES, rng))
    codes = source_labels[indices].astype(np.int64)
    if class_embeddings is None:
        classes = np.unique(codes)
        embeddings = np.zeros((len(classes), target.shape[1]), np.float32)
    else:
        classes = np.union1d(codes, np.flatnonzero(class_embeddings.any(axis=1)))
        embeddings = normalize_rows(class_embeddings[classes]).astype(np.float32)
    rows = source[indices] if len(indices) else target[:0]
    return Task(rows, np.searchsorted(classes, codes), target, classes, embeddings)


def sum_by_class(rows: Array, labels: Array, n_classes: int) -> Array:
    """Sum the rows that have each label.

    Parameters
    ----------
    rows : array of shape (n_rows, n_features)
    labels : array of shape (n_rows,)
        From 0 to ``n_classes - 1``.
    n_classes : int

    Returns
    -------
    array of shape (n_classes, n_features)
        Zeros for a class without rows.
    """
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    sums = np.zeros((n_classes, rows.shape[1]), rows.dtype)
    sums[present] = np.add.reduceat(rows[order], starts)
    return sums
