"""Turns two domains' class names into class codes, and gives a trial the embeddings of its classes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NotRequired

import numpy as np

from domainpath.domain_samples import DomainSamples, read_user_labels
from domainpath.errors import InputError
from domainpath.evaluation.overlap import assign_sample_ids, resolve_overlap
from domainpath.evaluation.splits import LabelPool, Trial, get_revealed_labels
from domainpath.features.base import Feature
from domainpath.io.class_names import (
    DomainLabels,
    check_class_images,
    format_truncated_list,
    match_classes,
    sort_class_names,
)
from domainpath.io.reviewed import NONE
from domainpath.io.reviewed_audit import AuditSample
from domainpath.utils.labels import NO_CLASS, TrainingLabels
from domainpath.utils.types import Array


@dataclass(kw_only=True)
class EncodedLabels:
    """Both domains' labels as class codes: indices into ``classes``, -1 for none, or ``NO_CLASS``.

    Attributes
    ----------
    classes : list of str
        The classes that can be trained on come first, so withheld labels cannot change their codes.
    source, target : LabelPool
        The readable samples' labels, from which trials are drawn. The target's own labels are withheld.
    reviewed, audited : ndarray
        For every target sample, readable or not, its reviewed label and whether it is in the audit.
    audit : AuditSample
        The weights and answers of the audited samples.
    class_texts : dict
        The description, or "", of each class that the source or the review names, in the order of the codes.
    declared_codes : ndarray
        The classes that are declared by name, and need no labelled sample.
    """

    classes: list[str]
    source: LabelPool
    target: LabelPool
    reviewed: Array
    audited: Array
    audit: AuditSample
    class_texts: dict[str, str]
    declared_codes: Array


def _check_source_classes(source: DomainSamples) -> None:
    """Raise ``InputError`` for a class that would be lost because its images are all unreadable or blank."""
    table = source.samples.table
    check_class_images(source.name, table["path"], table["label"], source.samples.problems)
    check_declared_classes(source.name, source.declared_classes, table["label"], source.feature)


def check_declared_classes(
    name: str, declared: Iterable[str], labels: Iterable[str], feature: Feature | None
) -> None:
    """Check that each class that a source declares has samples, or can be embedded by its name.

    Parameters
    ----------
    name : str
        The source's name, for the message.
    declared, labels : iterable of str
        The declared class names, and the label of each sample.
    feature : Feature or None
        None for a feature file.

    Raises
    ------
    InputError
        If a class has no samples and ``feature`` has no text encoder.
    """
    without_samples = sort_class_names(set(declared) - set(labels))
    if without_samples and not (feature and feature.has_text_encoder()):
        raise InputError(
            f"{name} has no samples of {format_truncated_list(without_samples)}, and the feature has no "
            "text encoder to use the name instead. Add samples, remove the class, or use the feature siglip2."
        )


def encode_labels(
    source: DomainSamples, target: DomainSamples, uses_whole_source: bool = True
) -> EncodedLabels:
    """Combine both domains' own labels with their reviewed tables, and encode them.

    Parameters
    ----------
    source, target : DomainSamples
    uses_whole_source : bool
        Whether a trial reveals every source label; see ``resolve_overlap``.

    Returns
    -------
    EncodedLabels
    """
    domains = (source, target)
    known_names = sort_class_names([*source.samples.table["label"], *source.declared_classes])
    overlays = [read_user_labels(each.name, each.domain, each.samples, known_names) for each in domains]
    source_rows, target_rows = (each.samples.get_readable_indices() for each in domains)
    _check_source_classes(source)

    sample_ids = assign_sample_ids([source.readable, target.readable], [source.view, target.view])
    own_labels, sample_ids = resolve_overlap(
        source.readable, target.readable, sample_ids, source.name, uses_whole_source
    )
    corrections, reviewed_labels = (
        np.array(overlay.get_training_labels([""] * len(overlay.labels)), object)[rows].tolist()
        for overlay, rows in zip(overlays, (source_rows, target_rows), strict=True)
    )
    source_labels = [
        "" if new == NONE else new or old for new, old in zip(corrections, own_labels, strict=True)
    ]
    declared = list(source.declared_classes)
    target_labels = match_classes(
        DomainLabels(
            source.name, source_labels, source.domain.exact_labels, source.labels_from_directories, declared
        ),
        DomainLabels(
            target.name,
            target.readable.table["label"],
            target.domain.exact_labels,
            target.labels_from_directories,
        ),
    )

    def list_classes(*groups: list[str]) -> list[str]:
        return list(
            dict.fromkeys(name for group in groups for name in sort_class_names(group) if name != NONE)
        )

    named_classes = list_classes(source_labels + declared, reviewed_labels)
    classes = list_classes(source_labels + declared, reviewed_labels, target_labels, overlays[1].labels)
    codes = {name: code for code, name in enumerate(classes)} | {"": -1, NONE: NO_CLASS}

    def encode_names(names: list[str]) -> Array:
        return np.array([codes[name] for name in names], np.int32)

    return EncodedLabels(
        classes=classes,
        source=LabelPool(
            encode_names(source_labels), np.ones(len(source_rows), bool), "all", sample_ids=sample_ids[0]
        ),
        target=LabelPool(
            encode_names(target_labels),
            np.ones(len(target_rows), bool),
            "none",
            sample_ids=sample_ids[1],
            reviewed=encode_names(reviewed_labels),
            audited=overlays[1].audited[target_rows],
        ),
        reviewed=encode_names(overlays[1].labels),
        audited=overlays[1].audited,
        audit=overlays[1].audit,
        class_texts={name: source.declared_classes.get(name, "") for name in named_classes},
        declared_codes=encode_names(declared),
    )


def embed_class_names(labels: EncodedLabels, source: DomainSamples, target: DomainSamples) -> Array | None:
    """Embed each class's name and description with the target feature's text encoder.

    Parameters
    ----------
    labels : EncodedLabels
    source, target : DomainSamples

    Returns
    -------
    array of shape (n_classes, n_features) or None
        A row for each class code, with zeros for a class that only withheld or audited labels name. None
        unless both domains' features have a text encoder.
    """
    if not (
        target.feature and all(each.feature and each.feature.has_text_encoder() for each in (source, target))
    ):
        return None
    embeddings = target.feature.embed_classes(labels.class_texts)
    return np.pad(embeddings, ((0, len(labels.classes) - len(embeddings)), (0, 0)))


class TrainingTrial(Trial):
    """A trial with the embeddings of the classes that it reveals, if the feature has a text encoder."""

    class_embeddings: NotRequired[Array]


def attach_class_embeddings(trial: Trial, labels: EncodedLabels, embeddings: Array | None) -> TrainingTrial:
    """Add the embeddings of the declared classes, and of those that the trial reveals.

    Parameters
    ----------
    trial : Trial
    labels : EncodedLabels
    embeddings : array of shape (n_classes, n_features) or None
        From ``embed_class_names``.

    Returns
    -------
    TrainingTrial
        A shallow copy of ``trial``. Other classes' embeddings are zeros, and None adds no embeddings.
    """
    if embeddings is None:
        return {**trial}
    revealed = np.concatenate([trial["source_labels"], trial["target_labels"], labels.declared_codes])
    return {**trial, "class_embeddings": embeddings * np.isin(np.arange(len(embeddings)), revealed)[:, None]}


def get_training_labels(trial: TrainingTrial) -> TrainingLabels:
    """Return all that a trial reveals to a method.

    Parameters
    ----------
    trial : TrainingTrial

    Returns
    -------
    TrainingLabels
        ``class_embeddings`` is None if the trial has none.
    """
    return get_revealed_labels(trial)._replace(class_embeddings=trial.get("class_embeddings"))


def have_equal_source_labels(first: TrainingTrial, second: TrainingTrial) -> bool:
    """Test whether two trials agree on the stage input ``source_labels``, so that they can share stages.

    Parameters
    ----------
    first, second : TrainingTrial

    Returns
    -------
    bool
        Whether their source labels and their nonzero class embeddings are equal.
    """
    embeddings = (trial.get("class_embeddings", np.empty((0, 0))) for trial in (first, second))
    a, b = (rows[rows.any(axis=1)] for rows in embeddings)
    return np.array_equal(first["source_labels"], second["source_labels"]) and np.array_equal(a, b)
