"""Infers ``label_file``: which tables or sidecar files label a directory's images."""

import os
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from domainpath.detection.label_inference import LABEL_TITLE, find_standard_label_column, is_categorical
from domainpath.detection.manifest_inference import load_manifest
from domainpath.errors import InputError
from domainpath.io.class_names import format_truncated_list, map_class_names
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import Domain, Keys
from domainpath.io.feature_files import FEATURE_SUFFIXES
from domainpath.io.label_columns import LabelColumns
from domainpath.io.label_files import (
    SIDECAR_PREFIX,
    attach_label_tables,
    find_sidecars,
    has_boxes,
    read_sidecar_sheet,
    select_label_rows,
)
from domainpath.io.listing import Listing, is_image
from domainpath.io.manifests import read_manifest
from domainpath.io.numeric_cells import get_vector_length
from domainpath.io.path_resolution import FileIndex
from domainpath.io.tables import TABLE_SUFFIXES

LABEL_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".txt", ".json", ".parquet")
SIDECAR_SUFFIXES = (".cls", ".json", ".txt")
MAX_LABEL_TABLES = 12  # more files of one suffix are data, not label tables
SIDECAR_SAMPLE_COUNT = 20
SHARD_NAME = re.compile(r"\d{4,}")


class UnusedLabelFileWarning(UserWarning):
    """The file ``name`` among the images may hold their labels, and was not used. ``keys`` would decide."""

    def __init__(self, message: str, name: str = "", *keys: str) -> None:
        super().__init__(message)
        self.name, self.keys = name, keys


def _load_sidecars(images: Listing, pattern: str, domain: Domain, max_count: int | None = None) -> Listing:
    sidecars = find_sidecars(images, pattern.removeprefix(SIDECAR_PREFIX))
    sheet = read_sidecar_sheet(images, dict(islice(sidecars.items(), max_count)), pattern)
    columns = domain.label_variable or find_standard_label_column(sheet, domain)
    keys = Domain(label_variable=columns, exact_labels=domain.exact_labels)
    return replace(
        read_manifest(sheet, keys, images.root, FileIndex()),
        tables=[images.root / name for name in sidecars.values()],
        inferred_keys={"label_variable": columns} if pattern.endswith(".json") else {},
    )


def _load_label_file(images: Listing, name: str, domain: Domain) -> Listing:
    if name.startswith(SIDECAR_PREFIX):
        return _load_sidecars(images, name, domain)
    path = images.root / os.path.expanduser(name)
    is_inside = path.resolve().is_relative_to(images.root.resolve())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*its images were found under")
        labels = load_manifest(path, domain, images.root, None if is_inside else images.root)
    return select_label_rows(images, labels, domain)


def _attach_label_files(images: Listing, files: dict[str, Listing]) -> Listing:
    """Attach the labels. ``inferred_keys`` has a key if all the files were read with the same value."""
    first, *others = (listing.inferred_keys for listing in files.values())
    keys: Keys = {"label_file": list(files) if others else next(iter(files))}
    keys |= {key: value for key, value in first.items() if all(each.get(key) == value for each in others)}
    return replace(attach_label_tables(images, list(files.values())), inferred_keys=keys)


def load_label_files(images: Listing, names: list[str], domain: Domain) -> Listing:
    """Label images by the files of a ``label_file``.

    Parameters
    ----------
    images : Listing
    names : list of str
        One or more tables, absolute or relative to ``images.root``, or sidecar patterns such as "*.cls".
    domain : Domain
        The table keys that it leaves unset are inferred for each file.

    Returns
    -------
    Listing
        As from ``attach_label_tables``. ``inferred_keys`` has ``label_file``, and the keys on which all files
        agree.
    """
    return _attach_label_files(images, {name: _load_label_file(images, name, domain) for name in names})


def _mentions_images(path: Path) -> bool:
    with suppress(OSError), path.open(encoding="latin-1") as file:
        return any(map(is_image, re.split(r"[\s,;|\"]", file.read(10_000))))
    return False


def list_table_candidates(images: Listing) -> list[str]:
    """List the files among a directory's images that may be label tables, without opening them.

    Parameters
    ----------
    images : Listing
        Its ``skipped_files`` are searched.

    Returns
    -------
    list of str
        Relative to ``images.root``. Sidecars are omitted, as is a suffix with over ``MAX_LABEL_TABLES``
        files.
    """
    candidates = []
    for suffix in LABEL_TABLE_SUFFIXES:
        names = [name for name in images.skipped_files if name.lower().endswith(suffix)]
        sidecars = set(find_sidecars(images, suffix).values()) if names else set()
        names = [name for name in names if name not in sidecars]
        candidates += names if len(names) <= MAX_LABEL_TABLES else []
    return candidates


def _find_label_tables(images: Listing, domain: Domain) -> dict[str, Listing]:
    """Load the tables that name the images, except predictions and reviewed tables."""
    tables = {}
    for name in list_table_candidates(images):
        path = images.root / name
        if domain.reviewed and Path(domain.reviewed).resolve() == path.resolve():
            continue
        try:
            listing = _load_label_file(images, name, domain)
        except InputError as error:
            if "box_format" in getattr(error, "keys", ()):
                raise
            is_named_labels = LABEL_TITLE.search(path.stem.lower())
            may_be_labels = is_named_labels if path.suffix == ".json" else _mentions_images(path)
            if may_be_labels and domain.labelled and "path_column" not in getattr(error, "keys", ()):
                message = f"{error} No label is taken from it; set class_level to use the directories' names."
                warnings.warn(UnusedLabelFileWarning(message, name, "class_level"), stacklevel=2)
        else:
            if not {"confidence", "audit"} & set(listing.table):
                tables[name] = listing
    return tables


def _is_renaming(directory_labels: list[str], labels: list[str]) -> bool:
    """Return whether the labels and the class directories correspond one to one."""
    pairs = {pair for pair in zip(directory_labels, labels, strict=False) if pair[1]}
    return all(dict(pairs)) and len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})


def agrees_with_directories(directory_labels: list[str], labels: list[str]) -> bool:
    """Test whether labels from a file add nothing to the class directories.

    Parameters
    ----------
    directory_labels, labels : list of str
        Each image's class by its directory and by the file. Images whose label is "" are ignored.

    Returns
    -------
    bool
        Whether the labels are the directories' names, or one-to-one numeric codes for those names.
    """
    pairs = {pair for pair in zip(directory_labels, labels, strict=False) if pair[1]}
    return _is_renaming(directory_labels, labels) and all(
        map_class_names([label], [name]) or (label.isdecimal() and not name.isdecimal())
        for name, label in pairs
    )


def _is_standard_label(columns: LabelColumns) -> bool:
    names = ("label", "labels", "class", "class_name")
    return isinstance(columns, list) or normalize_column_name(columns or "") in names


def _find_label_sidecars(images: Listing, domain: Domain) -> Listing | None:
    """Return the images labelled by sidecar files, if most have one and it holds a class."""
    directory_labels = images.table["label"]
    names = set(directory_labels) - {""}
    are_shards = all(map(SHARD_NAME.fullmatch, names))
    unused = []
    for suffix in SIDECAR_SUFFIXES:
        pattern = SIDECAR_PREFIX + suffix
        if len(find_sidecars(images, suffix)) <= len(directory_labels) / 2:
            continue
        unused.append(pattern)
        # A .txt or .json file may hold a caption or boxes instead.
        with suppress(*[InputError] * (suffix != ".cls")):
            sample = _load_sidecars(images, pattern, domain, SIDECAR_SAMPLE_COUNT).table["label"]
            if not any(sample) or any(get_vector_length(label) > 1 for label in sample):
                continue
            labelled = load_label_files(images, [pattern], domain)
            labels = labelled.table["label"]
            if suffix == ".txt" and not is_categorical(labels):
                continue
            if agrees_with_directories(directory_labels, labels):
                return None
            if are_shards or suffix == ".cls" or domain.label_variable:
                return labelled
            if not _is_renaming(directory_labels, labels) and len(set(labels) - {""}) > 1:
                message = (
                    f"{images.root}: the {pattern} files and the directories give different classes. Set "
                    f"label_file to '{pattern}', or class_level to use the directories' names."
                )
                warnings.warn(
                    UnusedLabelFileWarning(message, pattern, "label_file", "class_level"), stacklevel=2
                )
    if unused and names and are_shards:
        message = (
            f"{images.root}: {format_truncated_list(sorted(names), 3)} look like shards, but no label is "
            f"taken from the {' and '.join(unused)} files. Set label_file to '{unused[0]}' (with "
            "label_variable for a JSON field), or class_level if the directories are classes."
        )
        keys = ("label_file", "label_variable", "class_level")
        warnings.warn(UnusedLabelFileWarning(message, unused[0], *keys), stacklevel=2)
    return None


def _select_label_tables(images: Listing, domain: Domain) -> Listing | None:
    """Return the images labelled by tables, if those label most of them, and not as the directories do."""
    tables, directory_labels = _find_label_tables(images, domain), images.table["label"]
    if with_boxes := {name: listing for name, listing in tables.items() if has_boxes(listing)}:
        return _attach_label_files(images, with_boxes)
    if not domain.labelled:
        return None
    if with_labels := {name: listing for name, listing in tables.items() if any(listing.table["label"])}:
        labelled = _attach_label_files(images, with_labels)
        if domain.label_variable:
            return labelled
        if agrees_with_directories(directory_labels, labelled.table["label"]):
            return None
        covers_most = sum(map(bool, labelled.table["label"])) > sum(map(bool, directory_labels)) / 2
        if not any(directory_labels) or (
            covers_most and _is_standard_label(labelled.inferred_keys.get("label_variable"))
        ):
            return labelled
    for name, listing in tables.items():
        table = attach_label_tables(images, [listing]).table
        columns = {
            key: table[key] for key in listing.table if key != "path" and len(set(table[key]) - {""}) > 1
        }
        titles = [
            listing.inferred_keys.get("label_variable") if key == "label" else key
            for key, cells in columns.items()
            if is_categorical(cells)
        ]
        if titles and not any(agrees_with_directories(directory_labels, cells) for cells in columns.values()):
            message = (
                f"{images.root}: {name} lists its images, but no label is taken from it. Set label_variable "
                f"to one of: {format_truncated_list(list(map(str, titles)))}; or class_level to use the "
                "directories' names."
            )
            warnings.warn(
                UnusedLabelFileWarning(message, name, "label_variable", "class_level"), stacklevel=2
            )
    return None


def infer_label_files(images: Listing, domain: Domain) -> Listing:
    """Label a directory's images by the tables or sidecar files among them, where those override directories.

    Parameters
    ----------
    images : Listing
        Labelled by their directories.
    domain : Domain

    Returns
    -------
    Listing
        ``images`` itself if no file labels them.
    """
    labelled = _select_label_tables(images, domain)
    if domain.labelled and not labelled:
        labelled = _find_label_sidecars(images, domain)
    if labelled and not domain.label_variable:
        names = labelled.inferred_keys["label_file"]
        shown = format_truncated_list([names] if isinstance(names, str) else names)
        warnings.warn(
            f"{images.root}: the {'boxes' if has_boxes(labelled) else 'labels'} come from {shown}.",
            stacklevel=2,
        )
    return labelled or images


def list_sibling_label_files(path: Path) -> list[str]:
    """List the files beside a domain whose names suggest that they hold its labels.

    Parameters
    ----------
    path : Path
        A directory or a feature file: ``train_labels.csv`` matches ``train/``, and ``y.npy`` matches
        ``X.npy``.

    Returns
    -------
    list of str
        Values for ``label_file``. For a directory they start with "../".
    """

    def extract_words(name: str, ignored: str) -> list[str]:
        return [word for word in re.findall(r"[^\W_]+", name.casefold()) if not re.fullmatch(ignored, word)]

    label_words = "y|labels?|classes|targets|gt"
    own_words = extract_words(path.stem, "x|features?|feats?|embeddings?|data|images?|imgs?")
    names = [
        file.name
        for file in sorted(path.resolve().parent.iterdir())
        if file.suffix.lower() in (TABLE_SUFFIXES if path.is_dir() else FEATURE_SUFFIXES)
        and file != path.resolve()
        and extract_words(file.stem, label_words) == own_words
        and (path.is_dir() or own_words != extract_words(file.stem, ""))
    ]
    return [f"../{name}" for name in names] if path.is_dir() else names
