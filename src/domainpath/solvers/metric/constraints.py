"""Pairs of rows that a metric must make similar or dissimilar."""

from typing import NamedTuple

import numpy as np

from domainpath.errors import InputError
from domainpath.utils.labels import CrossDomainSupervision
from domainpath.utils.sampling import rank_within_class, sample_indices
from domainpath.utils.types import Array


class PairConstraints(NamedTuple):
    """``pairs`` index the concatenation of ``source_rows`` and ``target_rows``; ``similar`` marks pairs."""

    source_rows: Array
    target_rows: Array
    pairs: Array
    similar: Array


def inherit_labels(labels: Array, partner_labels: Array, pairs: Array) -> Array:
    """Give each unlabelled row the label of its corresponding row in the other domain.

    Parameters
    ----------
    labels, partner_labels : 1-d arrays
        The class codes of this domain and of the other; negative for no label.
    pairs : array of shape (n_pairs, 2)
        An index into ``partner_labels``, then one into ``labels``.

    Returns
    -------
    int64 array
        A copy of ``labels``, completed.
    """
    labels = labels.astype(np.int64)
    partners, rows = pairs[(labels[pairs[:, 1]] < 0) & (partner_labels[pairs[:, 0]] >= 0)].T
    labels[rows] = partner_labels[partners]
    return labels


def _complete_labels(supervision: CrossDomainSupervision) -> tuple[Array, Array]:
    """Return the labels of both domains, copied along the correspondences."""
    source, target, pairs = supervision
    source = inherit_labels(source, target, pairs[:, ::-1])
    if not (target >= 0).any() and not (source[pairs[:, 0]] >= 0).any():
        # No label reaches the target, so each correspondence is its own class.
        source = np.full(len(source), -1)
        source[pairs[:, 0]] = pairs[:, 0]
    return source, inherit_labels(target, source, pairs)


def sample_balanced_indices(labels: Array, max_count: int, rng: np.random.Generator) -> Array:
    """Sample labelled rows round-robin over the classes.

    Parameters
    ----------
    labels : array of shape (n_rows,)
        Class codes. Rows with a negative code are never sampled.
    max_count : int
    rng : Generator

    Returns
    -------
    array of int
        At most ``max_count`` sorted row indices.
    """
    rows = rng.permutation(np.flatnonzero(labels >= 0))
    return np.sort(rows[np.argsort(rank_within_class(labels[rows], rng), kind="stable")[:max_count]])


def _subsample(items: Array, max_count: int, rng: np.random.Generator) -> Array:
    return items[np.sort(sample_indices(len(items), max_count, rng))]


def _select_rows(labels: Array, paired: Array, max_count: int, rng: np.random.Generator) -> Array:
    """Select the ``paired`` rows, and other labelled rows up to a total of ``max_count``."""
    paired, labels = np.unique(paired), labels.copy()
    labels[paired] = -1
    return np.union1d(paired, sample_balanced_indices(labels, max_count - len(paired), rng))


def sample_cross_domain_pairs(
    supervision: CrossDomainSupervision, max_rows: int, max_pairs: int, rng: np.random.Generator
) -> PairConstraints:
    """Sample pairs of a source and a target row. Correspondences, if any, are the only similar pairs.

    Parameters
    ----------
    supervision : CrossDomainSupervision
    max_rows : int
        For each domain.
    max_pairs : int
    rng : Generator

    Returns
    -------
    PairConstraints
    """
    source, target = _complete_labels(supervision)
    correspondences = _subsample(supervision.pairs, max_rows, rng)
    source_rows = _select_rows(source, correspondences[:, 0], max_rows, rng)
    target_rows = _select_rows(target, correspondences[:, 1], max_rows, rng)
    similar = source[source_rows, None] == target[target_rows]
    dissimilar = ~similar & (source[source_rows, None] >= 0) & (target[target_rows] >= 0)
    if len(correspondences):
        similar[:] = False
        similar[
            np.searchsorted(source_rows, correspondences[:, 0]),
            np.searchsorted(target_rows, correspondences[:, 1]),
        ] = True
    if not similar.any():
        raise InputError("No class has labelled rows in both domains, so nothing links them.")
    # Similar pairs are scarce, so up to half of max_pairs is reserved for them.
    similar_pairs, dissimilar_pairs = np.argwhere(similar), np.argwhere(dissimilar & ~similar)
    similar_pairs = _subsample(
        similar_pairs, max(max_pairs - len(dissimilar_pairs), (max_pairs + 1) // 2), rng
    )
    pairs = np.concatenate(
        [similar_pairs, _subsample(dissimilar_pairs, max_pairs - len(similar_pairs), rng)]
    ) + (0, len(source_rows))
    return PairConstraints(source_rows, target_rows, pairs, np.arange(len(pairs)) < len(similar_pairs))


def sample_random_pairs(
    supervision: CrossDomainSupervision,
    with_source: bool,
    max_rows: int,
    max_pairs: int,
    rng: np.random.Generator,
) -> PairConstraints:
    """Sample pairs of labelled rows of any domain, as many as the square of the labelled target rows.

    Parameters
    ----------
    supervision : CrossDomainSupervision
    with_source : bool
        Whether source rows are included.
    max_rows : int
        For each domain.
    max_pairs : int
    rng : Generator

    Returns
    -------
    PairConstraints
    """
    source, target = _complete_labels(supervision)
    source_rows = sample_balanced_indices(source, max_rows if with_source else 0, rng)
    target_rows = sample_balanced_indices(target, max_rows, rng)
    labels = np.concatenate([source[source_rows], target[target_rows]])
    pairs = _subsample(
        np.column_stack(np.triu_indices(len(labels), 1)), min(len(target_rows) ** 2, max_pairs), rng
    )
    if not len(pairs):
        raise InputError("A metric cannot be learnt from one labelled target row.")
    return PairConstraints(source_rows, target_rows, pairs, labels[pairs[:, 0]] == labels[pairs[:, 1]])
