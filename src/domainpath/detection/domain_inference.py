"""Infers the config keys of a user's files, for ``init`` and ``domainpath.label``.

``loading`` infers what the files establish. What is only likely, such as which column is the label, is
decided here, where the choice is reported and written into the config.
"""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from domainpath.detection.box_annotations import is_box_annotation_file
from domainpath.detection.directory_inference import AmbiguousClassLevelWarning, infer_directory_labels
from domainpath.detection.feature_table_inference import DroppedColumnWarning
from domainpath.detection.image_checks import check_classes_readable, check_images_readable, is_image_domain
from domainpath.detection.inferred_domain import InferredDomain
from domainpath.detection.join_inference import find_join_file
from domainpath.detection.label_file_inference import (
    UnusedLabelFileWarning,
    agrees_with_directories,
    list_sibling_label_files,
    list_table_candidates,
    load_label_files,
)
from domainpath.detection.label_inference import (
    LABEL_TITLE,
    guess_numeric_label_columns,
    guess_text_label_column,
)
from domainpath.detection.loading import list_domain, read_domain
from domainpath.errors import InputError
from domainpath.io.class_directories import label_by_level
from domainpath.io.class_lists import read_declared_classes
from domainpath.io.class_names import find_placeholder_labels, format_truncated_list, map_class_names
from domainpath.io.columns import order_columns
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import AmbiguousInputError, Domain, Keys, Table
from domainpath.io.feature_tables import FeatureFile
from domainpath.io.label_columns import LabelColumns
from domainpath.io.label_files import SIDECAR_PREFIX, find_sidecars
from domainpath.io.listing import Listing
from domainpath.io.samples import check_file_type, list_directory
from domainpath.io.sheet import TEMPLATE_FIELD
from domainpath.io.tables import TABLE_SUFFIXES

__all__ = ["InferredDomain", "infer_domain_config", "is_partly_labelled"]

MIXED_KINDS_MESSAGE = "Some of these are images and some are feature files; give one kind only."


def is_partly_labelled(target: InferredDomain, labels: list[str]) -> bool:
    """Test whether a target's own labels are meant for training.

    Parameters
    ----------
    target : InferredDomain
    labels : list of str
        The target's, as ``match_classes`` returns them.

    Returns
    -------
    bool
        False without labels, and for a test set: class directories, or a label in every row.
    """
    return any(labels) and "" in labels and not target.get_labels().from_directories


def _read_with_keys(keys: Keys, has_images: bool) -> InferredDomain:
    path, domain = Path(keys["path"]), Domain(**keys)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        content = list_domain(path, domain) if has_images else read_domain(path, domain)
    messages: list[Warning] = [each.message for each in caught if isinstance(each.message, UserWarning)]
    if isinstance(content, Listing):
        return InferredDomain(keys, content.table, content, None, messages)
    return InferredDomain(keys, content.table, None, content, messages)


def _reread_domain(inferred: InferredDomain, **keys: Any) -> InferredDomain:
    return _read_with_keys(inferred.keys | keys, inferred.listing is not None)


def _overrides_directories(path: Path, domain: Domain, join_keys: Keys) -> bool:
    """Return whether two joined tables, and not the directories, give the classes of a source."""
    with warnings.catch_warnings(action="ignore"):
        images = list_directory(path)
        directory_labels = infer_directory_labels(images).table["label"]
        table = load_label_files(images, [join_keys["label_file"]], replace(domain, **join_keys)).table
    titles = [name for name, cells in table.items() if name != "path" and len(set(cells) - {""}) > 1]
    if any(agrees_with_directories(directory_labels, table[name]) for name in titles):
        return False
    if any(directory_labels) and not any(map(LABEL_TITLE.search, titles)):
        raise AmbiguousInputError(
            f"{path}: the classes may be the directories, or a column of {join_keys['join_file']}. Set "
            "class_level, or label_variable to that column.",
            *("class_level", "label_variable"),
        )
    return True


def _infer_join_keys(path: Path, domain: Domain) -> Keys:
    """Find a source's second table. A target's is not guessed: its ids may match the source's by chance."""
    if domain.join_file or domain.class_level or domain.pattern or isinstance(domain.label_file, list):
        return {}
    if not path.is_dir():
        is_table = path.suffix.lower() in TABLE_SUFFIXES and not is_box_annotation_file(path)
        join_file = find_join_file(path, domain) if is_table and not domain.label_file else None
        return {"join_file": join_file.name} if join_file else {}
    for name in [domain.label_file] if domain.label_file else list_table_candidates(list_directory(path)):
        try:
            join_file = find_join_file(path / name, domain)
        except InputError as error:
            if "join_file" in getattr(error, "keys", ()):
                raise AmbiguousInputError(
                    f"{error} Set label_file to '{name}' with it.", "join_file", "label_file"
                ) from None
            continue
        if join_file:
            keys = {"label_file": name, "join_file": os.path.relpath(join_file, path)}
            return keys if domain.label_file or _overrides_directories(path, domain, keys) else {}
    return {}


def _choose_class_level(inferred: InferredDomain, listing: Listing, classes: list[str]) -> InferredDomain:
    """Choose the level with the source's ``classes``. A source must have only one plausible level."""
    if classes and not map_class_names(inferred.classes, classes):
        for level in range(max(path.count("/") for path in listing.table["path"]), 0, -1):
            if map_class_names(label_by_level(listing, level).table["label"], classes):
                return _reread_domain(inferred, class_level=level)
    for warning in inferred.warnings:
        if isinstance(warning, AmbiguousClassLevelWarning) and not classes:
            raise AmbiguousInputError(str(warning), "class_level")
    return inferred


def _choose_directory_labels(
    inferred: InferredDomain, listing: Listing, classes: list[str]
) -> InferredDomain:
    """Choose between class directories and label files that loading did not use."""
    unused = [warning for warning in inferred.warnings if isinstance(warning, UnusedLabelFileWarning)]
    if unused and inferred.classes and not classes:
        raise AmbiguousInputError(str(unused[0]), *unused[0].keys)
    inferred = _choose_class_level(inferred, listing, classes)
    if unused and not map_class_names(inferred.classes, classes):
        with suppress(*[InputError] * bool(classes)):  # a target needs no labels
            labelled = _reread_domain(inferred, label_file=[warning.name for warning in unused])
            is_unrelated = classes and labelled.classes and not map_class_names(labelled.classes, classes)
            return inferred if is_unrelated else labelled
    return inferred


def _add_sibling_label_file(inferred: InferredDomain) -> InferredDomain:
    candidates = []
    for name in list_sibling_label_files(inferred.path):
        with suppress(*[InputError] * inferred.path.is_dir()):  # a table beside a directory may be unrelated
            candidates.append(_reread_domain(inferred, label_file=name))
    if len(candidates) > 1:
        names = format_truncated_list([each.keys["label_file"] for each in candidates])
        raise AmbiguousInputError(f"{inferred.path}: set label_file to one of: {names}.", "label_file")
    return candidates[0] if candidates else inferred


def _guess_labels(inferred: InferredDomain, sources: Sequence[InferredDomain]) -> InferredDomain:
    """Look for labels that loading did not find. ``sources`` is empty for a source."""
    classes = [name for source in sources for name in source.classes]
    path = inferred.path
    if inferred.listing and inferred.get_labels().from_directories:
        inferred = _choose_directory_labels(inferred, inferred.listing, classes)
    if not inferred.classes and not inferred.domain.label_file and (inferred.file or path.is_dir()):
        inferred = _add_sibling_label_file(inferred)
    if inferred.classes:
        return inferred
    if (
        inferred.listing
        and not (sources or inferred.listing.tables)
        and find_sidecars(inferred.listing, ".json")
    ):
        inferred = _reread_domain(inferred, label_file=f"{SIDECAR_PREFIX}.json")
    id_titles = [
        *TEMPLATE_FIELD.findall(inferred.inferred_keys.get("path_column") or ""),
        *inferred.inferred_keys.get("join_on", ()),
    ]
    columns: LabelColumns = guess_text_label_column(
        path, inferred.table, classes, list(map(normalize_column_name, id_titles))
    )
    keys = inferred.keys | inferred.inferred_keys
    has_vectors = path.suffix.lower() in TABLE_SUFFIXES and keys.get("variable")
    if inferred.file and not (columns or has_vectors):
        source_file, source_keys = (sources[0].file, sources[0].keys) if sources else (None, {})
        columns = guess_numeric_label_columns(
            path, inferred.file, source_file, source_keys.get("label_variable"), classes
        )
    return _reread_domain(inferred, label_variable=columns) if columns else inferred


def _align_with_source(inferred: InferredDomain, source: FeatureFile) -> InferredDomain:
    """Read the source's features as features in a target too, and in the same orientation."""
    keys = inferred.inferred_keys
    consumed = [*keys.get("other_columns", ()), keys.get("label_variable")]
    kept = [
        name for name in consumed if isinstance(name, str) and normalize_column_name(name) in source.columns
    ]
    if kept:
        inferred = _reread_domain(inferred, keep_columns=[*inferred.domain.keep_columns, *kept])
    assert inferred.file
    row_count, width = inferred.file.X.shape
    is_transposed = row_count == source.X.shape[1] != width and not inferred.classes
    if is_transposed and inferred.path.suffix.lower() not in TABLE_SUFFIXES:
        return _reread_domain(inferred, samples_in="columns")
    return inferred


def _find_extra_columns(file: FeatureFile, sources: Sequence[InferredDomain]) -> list[str]:
    """Return the titles of a target's named features that no source has."""
    expected = {name for source in sources if source.file for name in source.file.columns}
    if not (expected and expected < set(file.columns)):
        return []
    return [title for title in file.titles if normalize_column_name(title) not in expected]


def _check_width(target: InferredDomain, source: InferredDomain) -> None:
    assert target.file and source.file
    with warnings.catch_warnings(record=True, action="always") as caught:
        X = order_columns(target.file.X[:1], target.file.columns, source.file.columns, str(target.path))
    target.warnings += [UserWarning(str(each.message)) for each in caught]
    if (extra_count := X.shape[1] - source.file.X.shape[1]) != 0:
        problem = f"{target.path} has {X.shape[1]} features, and {source.path} has {source.file.X.shape[1]}."
        if extra_count < 0 or (target.keys.get("variable") and target.file.columns):
            raise InputError(f"{problem} Both need the same features.")
        raise AmbiguousInputError(
            f"{problem} Give the name or number of a column of labels in label_variable, and of any other "
            "extra column in other_columns.",
            *("label_variable", "other_columns"),
        )


def _complete_keys(inferred: InferredDomain, sources: Sequence[InferredDomain]) -> tuple[Keys, list[str]]:
    """Return all keys to write into a config, and remarks on those that were guessed here."""
    path, labels = inferred.path, inferred.table["label"]
    keys = inferred.keys | inferred.inferred_keys
    keys = {key: value for key, value in keys.items() if value is not None}
    remarks = [str(warning) for warning in inferred.warnings if isinstance(warning, DroppedColumnWarning)]
    if inferred.file and (extra := _find_extra_columns(inferred.file, sources)):
        keys["other_columns"] = [*keys.get("other_columns", ()), *extra]
        remarks.append(f"{path}: the source lacks {format_truncated_list(extra)}, which is not used.")
    is_constant = len(labels) > 1 and len(set(labels)) == 1 and labels[0]
    if sources and is_constant and not inferred.get_labels().from_directories:
        keys["labelled"] = False
        remarks.append(f"{path}: every label is '{labels[0]}', which is taken for a placeholder.")
    elif not sources and (placeholders := find_placeholder_labels(labels)):
        keys["no_label"] = [*keys.get("no_label", ()), *placeholders]
        remarks.append(f"{path}: {format_truncated_list(placeholders)} is taken to mean no label.")
    return keys, remarks


def infer_domain_config(
    path: Path | None, sources: Sequence[InferredDomain] = (), images: bool = False, **given: Any
) -> InferredDomain:
    """Infer the keys of a domain, and read it with them.

    Parameters
    ----------
    path : Path or None
        A directory, a manifest or a feature file. None for a source of class names alone.
    sources : sequence of InferredDomain, optional
        For a target, the results for its sources.
    images : bool, default False
        Whether a table is known to list images.
    **given
        Keys of ``Domain`` that the user has set.

    Returns
    -------
    InferredDomain

    Raises
    ------
    AmbiguousInputError
        If several interpretations are plausible.
    """
    if path is None:
        table: Table = {"path": [], "label": []}
        classes = read_declared_classes(Domain(**given), None)
        return InferredDomain(given, table, Listing(Path(), table, []), None, [], classes)
    check_file_type(path)
    keys = {"path": str(path), **given}
    keys |= {} if sources else _infer_join_keys(path, Domain(**keys))
    has_images = images or is_image_domain(path, Domain(**keys), any(source.listing for source in sources))
    if sources and has_images != (sources[0].listing is not None):
        raise InputError(MIXED_KINDS_MESSAGE)
    inferred = _read_with_keys(keys, has_images)
    if inferred.listing:
        is_empty = not (inferred.table["path"] or inferred.listing.skipped_files)
        if is_empty and not sources and (classes := read_declared_classes(inferred.domain, path)):
            return replace(inferred, declared_classes=classes)
        check_images_readable(inferred.listing, inferred.domain)
    elif sources and sources[0].file:
        inferred = _align_with_source(inferred, sources[0].file)
    if inferred.domain.labelled and not given.keys() & {"label_variable", "class_level", "pattern"}:
        inferred = _guess_labels(inferred, sources)
    keys, remarks = _complete_keys(inferred, sources)
    inferred = _read_with_keys(keys, has_images)  # as a run will read it
    inferred.warnings += map(UserWarning, remarks)
    if not sources:
        inferred.declared_classes = read_declared_classes(inferred.domain, path, inferred.table["label"])
        if inferred.listing:
            check_classes_readable(inferred.listing, inferred.domain)
    elif inferred.file:
        _check_width(inferred, sources[0])
    return inferred
