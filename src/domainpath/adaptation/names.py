"""Class names as evidence: how far each can be trusted, and the zero-shot scores."""

import numpy as np

from domainpath.adaptation.task import Task, sum_by_class
from domainpath.utils.arrays import normalize_rows
from domainpath.utils.types import Array

# The alignment of a meaningful name with its images is about 0.3 to 0.6; that of a code is under 0.1.
MIN_ALIGNMENT = 0.3
# A name's weight rises from 0 to 1 between these ratios of its alignment to the best competing one.
ALIGNMENT_RATIOS = (0.5, 0.8)


def centre_directions(rows: Array) -> Array:
    """Remove the mean of embeddings, and with it the gap between those of texts and of images.

    Parameters
    ----------
    rows : array of shape (n_rows, n_features)
        A single row is not centred.

    Returns
    -------
    array of shape (n_rows, n_features)
        Unit rows.
    """
    return normalize_rows(rows - rows.mean(axis=0) if len(rows) > 1 else rows)


def compute_name_weights(task: Task) -> Array:
    """Test each class's name on the labelled source.

    The alignment of a name and a class is the cosine between the centred text embedding and the centred
    mean image embedding. A name is trusted if it aligns with its own class nearly as well as with any
    other class, and as any other name does. Codes, swapped names and unknown languages fail this test.

    Parameters
    ----------
    task : Task

    Returns
    -------
    array of shape (n_classes,)
        From 0 to 1. It is 0 without an embedding, and 1 for a name that the source cannot test.
    """
    has_name = task.class_embeddings.any(axis=1)
    weights, testable = has_name.astype(np.float32), has_name & (task.count_source_rows() > 0)
    if testable.sum() > 1:
        means = normalize_rows(sum_by_class(normalize_rows(task.source), task.labels, len(weights)))
        alignments = centre_directions(means[testable]) @ centre_directions(task.class_embeddings[testable]).T
        best = np.maximum(alignments.max(axis=0), alignments.max(axis=1)).clip(MIN_ALIGNMENT)
        weights[testable] = np.interp(alignments.diagonal() / best, ALIGNMENT_RATIOS, [0, 1])
    return weights
