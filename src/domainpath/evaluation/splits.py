"""Evaluation protocols: the labels that each trial reveals to the methods, and the rows it is scored on."""

from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np

from domainpath.errors import InputError
from domainpath.utils.labels import CrossDomainSupervision, TrainingLabels
from domainpath.utils.types import Array

# Every label, none, a count per class, or a fraction of each class.
LabelAmount = Literal["all", "none"] | int | float
TEST_OBJECT_FRACTION = 0.4


@dataclass
class LabelPool:
    """The rows of a domain from which a trial samples its labels.

    Attributes
    ----------
    labels : array of shape (n_rows,)
        Class codes, -1 for no label.
    eligible : bool array of shape (n_rows,)
        The rows whose label may be revealed.
    amount : LabelAmount
        How many labels to reveal.
    object_ids : array of shape (n_rows,), optional
        The physical object in each row, if training and test rows must show different objects.
    sample_ids : array of shape (n_rows,), optional
        Identifiers that are equal for rows of the same sample, in either domain.
    reviewed : array of shape (n_rows,) or -1
        Codes from the reviewed table, -1 for none. Every trial reveals them.
    audited : bool array of shape (n_rows,) or False
        Rows whose label is never revealed.
    """

    labels: Array
    eligible: Array
    amount: LabelAmount
    object_ids: Array | None = None
    sample_ids: Array | None = None
    reviewed: Array | int = -1
    audited: Array | bool = False


class Trial(TypedDict):
    """The labels that one trial reveals, and ``test``, the mask of the target rows that are scored.

    ``supervision_source``, ``supervision_target`` and ``pairs`` are those of ``CrossDomainSupervision``.
    """

    source_labels: Array
    target_labels: Array
    supervision_source: Array
    supervision_target: Array
    pairs: Array
    test: Array


def _sample_labels(pool: LabelPool, allowed: Array, rng: np.random.Generator) -> Array:
    """Return the labels with -1 in every row that is not sampled. A small class is sampled whole."""
    labels = np.where(pool.eligible & allowed & (pool.amount != "none"), pool.labels, -1)
    for code in np.unique(labels[labels >= 0]) if not isinstance(pool.amount, str) else ():
        rows = rng.permutation(np.flatnonzero(labels == code))
        count = pool.amount if isinstance(pool.amount, int) else max(1, round(float(pool.amount) * len(rows)))
        labels[rows[count:]] = -1
    return np.where(pool.audited, -1, np.where(pool.reviewed != -1, pool.reviewed, labels))


def _hold_out_objects(source: LabelPool, target: LabelPool, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return each domain's mask of the rows that show an object reserved for testing."""
    in_source, in_target = np.zeros(len(source.labels), bool), np.zeros(len(target.labels), bool)
    assert target.object_ids is not None
    for code in np.unique(target.labels[target.labels >= 0]):
        objects = rng.permutation(np.unique(target.object_ids[target.labels == code]))
        test_objects = objects[: round(TEST_OBJECT_FRACTION * len(objects))]
        in_target |= (target.labels == code) & np.isin(target.object_ids, test_objects)
        if source.object_ids is not None:
            in_source |= (source.labels == code) & np.isin(source.object_ids, test_objects)
    return in_source, in_target


def draw_trial(
    source: LabelPool,
    target: LabelPool,
    testable: Array,
    pairs: Array,
    seed: tuple[int, int],
    learn_classes: Array | None = None,
    named_classes: Array | tuple[()] = (),
) -> Trial:
    """Sample the labels that one trial reveals, and select the target rows that it is scored on.

    Parameters
    ----------
    source, target : LabelPool
    testable : bool array of shape (n_target_rows,)
        The target rows that may be scored.
    pairs : array of shape (n_pairs, 2)
        Indices of corresponding source and target rows.
    seed : tuple of int
    learn_classes : array of int, optional
        If given, only these classes link the domains, and only the other classes are predicted.
    named_classes : array of int, optional
        Codes of the classes that are known by name, and so need no labelled source row.

    Returns
    -------
    Trial
    """
    # Separate streams make the source's sample independent of the target's settings.
    source_rng, target_rng, object_rng = np.random.default_rng(seed).spawn(3)
    test = testable & (target.labels >= 0)
    source_allowed, target_allowed = np.ones(len(source.labels), bool), np.ones(len(target.labels), bool)
    if target.object_ids is not None:
        source_held_out, target_held_out = _hold_out_objects(source, target, object_rng)
        if not target_held_out.any():
            raise InputError(
                "No class has two objects, so none can be held out for the test. Set split_by: null."
            )
        source_allowed, target_allowed, test = ~source_held_out, ~target_held_out, test & target_held_out
        pairs = pairs[source_allowed[pairs[:, 0]] & target_allowed[pairs[:, 1]]]
    # In the source, NO_CLASS is equivalent to no label.
    source_labels = np.maximum(_sample_labels(source, source_allowed, source_rng), -1)
    target_labels = _sample_labels(target, target_allowed, target_rng)
    supervision = CrossDomainSupervision(source_labels, target_labels, pairs)
    if learn_classes is not None:
        source_links, target_links = (np.isin(pool.labels, learn_classes) for pool in (source, target))
        supervision = CrossDomainSupervision(
            np.where(source_links, source_labels, -1),
            np.where(target_links, target_labels, -1),
            pairs[source_links[pairs[:, 0]]],
        )
        source_labels = np.where(source_links, -1, source_labels)
        target_labels = np.full_like(target_labels, -1)
        test &= ~target_links
    test &= target_labels == -1
    test[supervision.pairs[:, 1]] = False  # The corresponding source row would leak the label.
    if source.sample_ids is not None and target.sample_ids is not None:
        trained = np.concatenate(
            [source.sample_ids[source_labels >= 0], target.sample_ids[target_labels != -1]]
        )
        test &= ~np.isin(target.sample_ids, trained)
    if len(np.union1d(source_labels[source_labels >= 0], named_classes)) < 2:
        raise InputError("The protocol leaves fewer than two source classes to tell apart.")
    return {
        "source_labels": source_labels,
        "target_labels": target_labels,
        "supervision_source": supervision.source_labels,
        "supervision_target": supervision.target_labels,
        "pairs": supervision.pairs,
        "test": test,
    }


def split_classes(order: list[str], counts: tuple[int, int, int]) -> tuple[list[str], list[str]]:
    """Assign classes to the source and the target for an open-set protocol.

    Parameters
    ----------
    order : list of str
        Class names, in the order in which they are assigned.
    counts : tuple of int
        The numbers of shared, source-only and target-only classes.

    Returns
    -------
    source_classes, target_classes : lists of str

    Examples
    --------
    >>> split_classes(list("abcde"), (2, 1, 1))
    (['a', 'b', 'c'], ['a', 'b', 'd'])
    """
    shared_end, source_end, target_end = np.cumsum(counts)
    if target_end > len(order):
        raise InputError(f"class_split asks for {target_end} classes, and there are {len(order)}")
    return order[:source_end], order[:shared_end] + order[source_end:target_end]


def get_revealed_labels(trial: Trial) -> TrainingLabels:
    """Convert a trial to the labels that a method is fitted on.

    Parameters
    ----------
    trial : Trial

    Returns
    -------
    TrainingLabels
    """
    supervision = CrossDomainSupervision(
        trial["supervision_source"], trial["supervision_target"], trial["pairs"]
    )
    return TrainingLabels(trial["source_labels"], trial["target_labels"], supervision)
