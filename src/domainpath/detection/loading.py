"""Loads a domain: infers the keys that it leaves unset, then calls the readers of ``io``.

Only what the files establish is inferred here, such as which column names files that exist. The keys
are returned in the result's ``inferred_keys``. ``domain_inference`` adds guesses that the user should check.
"""

import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from domainpath.datasets import add_benchmark_columns
from domainpath.detection.box_annotations import find_box_listing
from domainpath.detection.directory_inference import infer_directory_labels
from domainpath.detection.feature_array_inference import load_feature_arrays, load_label_array
from domainpath.detection.feature_table_inference import (
    DroppedColumnWarning,
    load_feature_table,
    load_label_table,
)
from domainpath.detection.header_inference import load_sheet
from domainpath.detection.join_inference import infer_join_columns
from domainpath.detection.label_file_inference import infer_label_files, load_label_files
from domainpath.detection.label_leakage import find_leaking_columns
from domainpath.detection.manifest_inference import load_manifest
from domainpath.detection.path_inference import find_image_columns, infer_path_keys
from domainpath.errors import InputError
from domainpath.io.class_directories import label_by_level
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import BOX_KEYS, AmbiguousInputError, Domain
from domainpath.io.feature_files import FEATURE_SUFFIXES, complete_table, list_input_files, normalize_features
from domainpath.io.feature_tables import FeatureFile, move_columns_to_table
from domainpath.io.label_files import SIDECAR_PREFIX, has_boxes
from domainpath.io.listing import Listing, is_image_file
from domainpath.io.manifests import merge_duplicate_rows
from domainpath.io.path_resolution import FileIndex
from domainpath.io.samples import apply_pattern, check_file_type, list_directory, select_domain_rows
from domainpath.io.tables import TABLE_SUFFIXES
from domainpath.io.video import expand_videos


def _get_label_file_names(domain: Domain) -> list[str]:
    return [domain.label_file] if isinstance(domain.label_file, str) else domain.label_file or []


def _label_by_directories(listing: Listing, domain: Domain) -> Listing:
    if domain.class_level:
        return label_by_level(listing, domain.class_level)
    # A pattern that has the label, or starts with a directory, says what the directories mean.
    has_pattern = re.search(r"\{label\}|^\{.*/", domain.pattern or "")
    return infer_directory_labels(listing) if domain.labelled and not has_pattern else listing


def _load_directory(path: Path, domain: Domain) -> Listing:
    images = list_directory(path)
    domain = replace(domain, labelled=domain.labelled or bool(domain.where))
    if boxes := find_box_listing(path, domain, images):
        listing = label_by_level(boxes, domain.class_level) if domain.class_level else boxes
    elif domain.label_file:
        listing = load_label_files(images, _get_label_file_names(domain), domain)
    elif domain.class_level or "{label}" in (domain.pattern or ""):
        return _label_by_directories(images, domain)
    else:
        listing = infer_label_files(_label_by_directories(images, domain), domain)
    if domain.label_variable and domain.labelled and not listing.tables:
        raise AmbiguousInputError(
            f"{path} holds no table with the column {domain.label_variable!r}. Set label_file.", "label_file"
        )
    is_unlabelled = not any(listing.table["label"])
    return _label_by_directories(listing, domain) if is_unlabelled and has_boxes(listing) else listing


def _is_joined_by_id(path: Path, domain: Domain) -> bool:
    """Return whether a manifest's ``label_file`` refers to its rows by an id instead of a path."""
    if not isinstance(domain.label_file, str) or domain.join_file:
        return False
    labels = load_sheet(path.parent / os.path.expanduser(domain.label_file))
    if find_image_columns(labels):
        return False
    has_shared_id = domain.join_on or infer_join_columns(load_sheet(path, domain.header), labels)
    return bool(has_shared_id or not infer_path_keys(labels, Domain(), labels.path.parent, FileIndex()))


def _load_table(path: Path, domain: Domain) -> Listing:
    names = _get_label_file_names(domain)
    if any(name.startswith(SIDECAR_PREFIX) for name in names):
        raise InputError(f"{path}: label_file '{names[0]}' needs the images' directory as the path.")
    if _is_joined_by_id(path, domain):
        keys = {"label_file": None, "join_file": names[0]}
        listing = _load_table(path, replace(domain, label_file=None, join_file=names[0]))
        return replace(listing, inferred_keys=listing.inferred_keys | keys)
    has_labels = (domain.labelled or "label" in domain.where) and not (names or domain.class_level)
    listing = load_manifest(path, replace(domain, labelled=has_labels), path.parent)
    if names:
        # The table keys describe the manifest, so those of its label files are always inferred.
        label_keys = Domain(label_variable=domain.label_variable, exact_labels=domain.exact_labels)
        files = [os.path.abspath(path.parent / os.path.expanduser(name)) for name in names]
        return replace(load_label_files(listing, files, label_keys), inferred_keys=listing.inferred_keys)
    return label_by_level(listing, domain.class_level) if domain.class_level else listing


def list_domain(path: Path, domain: Domain, cache_directory: Path | None = None) -> Listing:
    """List the samples of a domain of images.

    Parameters
    ----------
    path : Path
        A directory, a manifest, a file of box annotations, an image or a video.
    domain : Domain
    cache_directory : Path, optional
        Where the frame times of videos are cached.

    Returns
    -------
    Listing
        Its table may be empty.
    """
    check_file_type(path)
    if path.is_dir():
        listing = _load_directory(path, domain)
    elif boxes := find_box_listing(path, domain):
        listing = label_by_level(boxes, domain.class_level) if domain.class_level else boxes
    elif path.suffix.lower() in TABLE_SUFFIXES:
        listing = _load_table(path, domain)
    elif is_image_file(path.parent, path.name):
        listing = Listing(path.parent, {"path": [path.name], "label": [""]}, [])
    else:
        raise InputError(
            f"{path} is not a directory, or a manifest, image or video in a supported format. For a feature "
            "file, leave 'features' out."
        )
    domain = replace(domain, **listing.inferred_keys)
    listing = apply_pattern(listing, domain.pattern) if domain.pattern else listing
    table, _ = select_domain_rows(add_benchmark_columns(listing.table, domain), domain)
    table = merge_duplicate_rows(replace(listing, table=table), domain)
    return expand_videos(replace(listing, table=table), domain.fps, cache_directory)


def list_prediction_inputs(path: Path, domain: Domain) -> Listing:
    """List all samples at a path, for a saved model.

    Parameters
    ----------
    path : Path
        As in ``list_domain``.
    domain : Domain
        The model's target. It supplies ``align``, ``fps`` and the box keys, and ``path_column`` if that
        cannot be inferred.

    Returns
    -------
    Listing
        Without labels. Its table may be empty.

    Raises
    ------
    InputError
        If the files are ambiguous, since a saved model takes no keys to resolve that.
    """
    keys = {key: getattr(domain, key) for key in ("align", "fps", *BOX_KEYS)}
    new_domain = Domain(path=str(path), labelled=False, **keys)
    try:
        return list_domain(path, new_domain)
    except AmbiguousInputError as error:
        if "path_column" in error.keys and domain.path_column:
            with suppress(AmbiguousInputError):
                return list_domain(path, replace(new_domain, path_column=domain.path_column))
        raise InputError(f"{error} A saved model takes no keys: give it the images' directory.") from None


def _load_feature_file(path: Path, domain: Domain, width: int | None) -> FeatureFile:
    files = list_input_files(path, domain)
    for file in files:
        check_file_type(file)
        if file.suffix.lower() not in FEATURE_SUFFIXES:
            raise InputError(f"{file} is not a feature file ({', '.join(FEATURE_SUFFIXES)}).")
    is_table = path.suffix.lower() in TABLE_SUFFIXES
    load = load_feature_table if is_table else load_feature_arrays
    if len(files) == 1:
        return load(path, domain, width)
    # A table's own label column must still be recognized, so that it does not become a feature.
    without_labels = replace(domain, label_variable=None, labelled=is_table)
    features = load(path, without_labels, width)
    if files[1].suffix.lower() in TABLE_SUFFIXES:
        labels = load_label_table(files[1], domain, features)
    else:
        labels = load_label_array(files[1], domain, features.X.shape)
    if not (is_table or domain.samples_in) and len(labels) == features.X.shape[1] != len(features.X):
        features = load(path, replace(without_labels, samples_in="columns"), width)
    del features.inferred_keys["label_variable"]
    return replace(features, table=features.table | {"label": labels})


def _drop_leaking_columns(path: Path, file: FeatureFile, domain: Domain) -> FeatureFile:
    kept = set(map(normalize_column_name, domain.keep_columns))
    reasons = find_leaking_columns(file.X, file.titles if file.columns else [], file.table["label"])
    indices = [index for index in reasons if normalize_column_name(file.titles[index]) not in kept]
    for index in indices:
        warnings.warn(
            f"{path}: column '{file.titles[index]}' {reasons[index]}, so it is not used. If it is a feature, "
            "list it in keep_columns.",
            DroppedColumnWarning,
            stacklevel=2,
        )
    others = file.inferred_keys.get("other_columns", domain.other_columns)
    keys = file.inferred_keys | {"other_columns": [*others, *(file.titles[index] for index in indices)]}
    return replace(move_columns_to_table(file, indices), inferred_keys=keys)


def read_features(
    path: Path, domain: Domain, width: int | None = None, columns: Sequence[str] = ()
) -> FeatureFile:
    """Read all rows of a feature file.

    Parameters
    ----------
    path : Path
    domain : Domain
    width : int, optional
        The feature count of a saved model.
    columns : sequence of str, optional
        The feature names of a saved model.

    Returns
    -------
    FeatureFile
        Rows without a path are numbered from 1.
    """
    domain = replace(domain, keep_columns=[*domain.keep_columns, *columns])
    try:
        file = complete_table(path, _load_feature_file(path, domain, width))
    except AmbiguousInputError as error:
        if width is None:
            raise
        raise InputError(
            f"{error} A saved model takes no keys: give it a file of the features alone."
        ) from None
    if file.X.shape[1] != width:
        indices = [index for index, title in enumerate(file.titles) if title in domain.other_columns]
        file = move_columns_to_table(file, indices)
    has_vectors = path.suffix.lower() in TABLE_SUFFIXES and file.inferred_keys["variable"]
    if file.X.shape[1] != width and not has_vectors:
        file = _drop_leaking_columns(path, file, domain)
    file.inferred_keys = {
        key: value for key, value in file.inferred_keys.items() if value != getattr(domain, key)
    }
    return normalize_features(path, file, domain.histogram)


def read_domain(path: Path, domain: Domain) -> FeatureFile:
    """Read a feature file as ``read_features`` does, and apply the domain's ``select_domain_rows``.

    Parameters
    ----------
    path : Path
    domain : Domain

    Returns
    -------
    FeatureFile
        The rows that match ``where``, with a benchmark set's further columns.

    Raises
    ------
    InputError
        If no row matches.
    """
    file = read_features(path, domain)
    table, rows = select_domain_rows(add_benchmark_columns(file.table, domain), domain)
    if not rows:
        raise InputError(f"{path}: the domain is empty, since no row matches {domain.where}.")
    return replace(file, table=table, X=file.X if len(rows) == len(file.X) else file.X[rows])
