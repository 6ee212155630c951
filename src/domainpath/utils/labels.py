"""Labels as methods receive them: integer class codes from 0, with -1 for an unlabelled row."""

from typing import NamedTuple

import numpy as np

from domainpath.utils.types import Array

# A target label: a person has seen the row, and it is of no class. Methods may treat it as unlabelled.
NO_CLASS = -2
NO_PAIRS = np.empty((0, 2), dtype=np.int64)


class CrossDomainSupervision(NamedTuple):
    """What is known to link the domains.

    The labels are the classifier's own, except in the new-category protocol, where they cover
    other classes. ``pairs`` holds corresponding (source row, target row) and may be empty.
    """

    source_labels: Array
    target_labels: Array
    pairs: Array

    def is_empty(self) -> bool:
        return not ((self.target_labels >= 0).any() or len(self.pairs))


class TrainingLabels(NamedTuple):
    """All that one trial reveals to a method.

    ``class_embeddings`` has a row for each class code, in the space of the raw features: the embedding
    of the class's name, or zeros for a class without one. A class with an embedding needs no labelled row.
    """

    source_labels: Array
    target_labels: Array
    supervision: CrossDomainSupervision
    class_embeddings: Array | None = None


def make_training_labels(
    source_labels: Array, target_labels: Array, pairs: Array = NO_PAIRS, class_embeddings: Array | None = None
) -> TrainingLabels:
    """Build the labels of a trial that adapts and classifies on the same classes.

    Parameters
    ----------
    source_labels, target_labels : integer array of shape (n_rows,)
        Class codes, with -1 for an unlabelled row. A target label may also be ``NO_CLASS``.
    pairs : integer array of shape (n_pairs, 2)
        Corresponding (source row, target row).
    class_embeddings : array of shape (n_classes, n_features), optional
        See ``TrainingLabels``.

    Returns
    -------
    TrainingLabels
    """
    supervision = CrossDomainSupervision(source_labels, target_labels, pairs)
    return TrainingLabels(source_labels, target_labels, supervision, class_embeddings)
