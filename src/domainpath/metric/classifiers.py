"""Nearest neighbours and an SVM under a learnt metric."""

from typing import Literal

import numpy as np

from domainpath.metric import learnt
from domainpath.solvers.metric.constraints import sample_balanced_indices
from domainpath.solvers.metric.record import Metric
from domainpath.solvers.neighbors import Gallery, compute_vote_logits, fit_gallery
from domainpath.solvers.svm import SVM, fit_svm
from domainpath.utils.arrays import iter_blocks
from domainpath.utils.types import SIDES, Array, Side

ClassifierKind = Literal["knn", "svm"]
# The default limit on the gallery: this many rows, or this many for each class if that is more.
MAX_GALLERY_ROWS, MAX_ROWS_PER_CLASS = 2000, 50
MAX_DISTANCE_COUNT = 2**20  # in one block, so that they stay in the CPU cache


class MetricGallery(Gallery):
    """The domains may differ in width, so their rows are stored apart, and ``gallery`` holds indices."""

    source: Array
    target: Array


def _subsample_labels(labels: Array, max_rows: int | None, rng: np.random.Generator) -> Array:
    """Replace labels by -1 so that at most ``max_rows`` remain, with every class represented."""
    n_classes = len(np.unique(labels[labels >= 0]))
    max_rows = max(max_rows, n_classes) if max_rows else max(MAX_GALLERY_ROWS, MAX_ROWS_PER_CLASS * n_classes)
    return np.where(
        np.isin(np.arange(len(labels)), sample_balanced_indices(labels, max_rows, rng)), labels, -1
    )


def fit_metric_classifier(
    source: Array,
    target: Array,
    source_labels: Array,
    target_labels: Array,
    metric: Metric,
    *,
    classifier: ClassifierKind,
    gallery: str,
    max_gallery: int | None,
    C: float,
    random_state: int,
) -> MetricGallery | SVM:
    """Fit a classifier on the labelled rows, in the space of a learnt metric.

    Parameters
    ----------
    source, target : arrays of shape (n_rows, n_features)
    source_labels, target_labels : arrays of shape (n_rows,)
        Class codes, negative for unlabelled rows.
    metric : Metric
    classifier : {"knn", "svm"}
    gallery : str
        ``source`` or ``target`` to train on that domain alone; any other value uses both.
    max_gallery : int or None
        For ``knn``, the maximum number of rows of each domain.
    C : float
        For ``svm``.
    random_state : int

    Returns
    -------
    MetricGallery or SVM
    """
    if classifier == "knn":
        rng = np.random.default_rng(random_state)
        source_labels, target_labels = (
            _subsample_labels(y, max_gallery, rng) for y in (source_labels, target_labels)
        )
    in_source = (source_labels >= 0) & (gallery != "target")
    in_target = (target_labels >= 0) & (gallery != "source")
    rows = {"source": source[in_source], "target": target[in_target]}
    labels = np.concatenate([source_labels[in_source], target_labels[in_target]])
    if classifier == "knn":
        order = fit_gallery(np.arange(len(labels)), labels)
        return MetricGallery(**order, source=rows["source"], target=rows["target"])
    blocks = [
        learnt.transform(metric, rows[side][block], side).astype(np.float32)
        for side in SIDES
        for block in iter_blocks(len(rows[side]))
    ]
    return fit_svm(np.concatenate(blocks), labels, C)


def compute_neighbor_scores(
    metric: Metric, record: MetricGallery, X: Array, side: Side, n_neighbors: int
) -> Array:
    """Compute the logits of a k-nearest-neighbour vote under a learnt metric.

    Parameters
    ----------
    metric : Metric
    record : MetricGallery
        From ``fit_metric_classifier``.
    X : array of shape (n_rows, n_features)
    side : {"source", "target"}
        The domain of ``X``.
    n_neighbors : int

    Returns
    -------
    array of shape (n_rows, n_classes)
    """
    galleries = [
        learnt.move(metric, record[s][block], s) for s in SIDES for block in iter_blocks(len(record[s]))
    ]
    logits = []
    for block in iter_blocks(len(X), max(64, MAX_DISTANCE_COUNT // len(record["gallery"]))):
        rows = learnt.move(metric, X[block], side)
        distances = np.hstack(
            [learnt.squared_distances(metric, rows, gallery_rows) for gallery_rows in galleries]
        )
        logits.append(compute_vote_logits(distances[:, record["gallery"]], record["starts"], n_neighbors))
    return np.concatenate(logits)
