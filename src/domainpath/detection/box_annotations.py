"""Finds the box annotation files of a directory, and the images of an annotation file."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from domainpath.errors import InputError
from domainpath.io.box_formats import (
    AnnotatedImages,
    read_json_boxes,
    read_voc_boxes,
    read_yolo_boxes,
    read_yolo_class_names,
)
from domainpath.io.boxes import build_box_table
from domainpath.io.class_directories import parse_split_name
from domainpath.io.class_names import format_truncated_list
from domainpath.io.csv_dialect import normalize_column_name
from domainpath.io.domain import AmbiguousInputError, Domain
from domainpath.io.fragments import escape_file_name, resolve_file
from domainpath.io.listing import Listing, is_video
from domainpath.io.path_resolution import RECURSIVE_PREFIX, FileIndex
from domainpath.io.samples import list_directory

YAML_SUFFIXES = (".yaml", ".yml")
CLASS_NAME_FILES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "obj.names", "classes.names")
IMAGE_DIRECTORIES = ("images", "jpegimages")
ANNOTATION_DIRECTORIES = ("labels", "Annotations", "annotations")
# More JSON files than this in one directory are metadata of single images.
MAX_JSON_FILES = 12
MAX_INSPECTED_FILES = 24
SIGNATURES = {
    ".xml": re.compile(rb"<annotation[\s>].*<bndbox>", re.DOTALL),
    ".txt": re.compile(rb"\A(\xef\xbb\xbf)?\s*\d+(\.0*)?([ \t]+-?[\d.]+(e-?\d+)?){4}"),
    ".json": re.compile(
        rb'\A(?=.*?"images"\s*:\s*\[).*?("bbox"\s*:\s*\[\s*[-\d"]|"detections"\s*:)', re.DOTALL
    ),
    **dict.fromkeys(YAML_SUFFIXES, re.compile(rb"^names\s*:", re.MULTILINE)),
}


def _has_boxes(path: Path) -> bool:
    with suppress(OSError):
        signature = SIGNATURES.get(path.suffix.lower())
        return bool(signature and path.is_file() and signature.search(path.read_bytes()))
    return False


def is_box_annotation_file(path: Path) -> bool:
    """Test by its suffix and content whether a file annotates a whole domain with boxes.

    Parameters
    ----------
    path : Path
        It need not exist.

    Returns
    -------
    bool
        True for COCO JSON with boxes, MegaDetector's output and a YOLO data set's YAML.
    """
    return path.suffix.lower() in (".json", *YAML_SUFFIXES) and _has_boxes(path)


def _iter_image_roots(file: Path, base_directory: Path) -> Iterator[Path]:
    """Yield the usual locations of a JSON file's images, the most likely first."""
    split = file.stem.rpartition("_")[2]  # annotations/instances_val2017.json describes val2017/
    for directory in dict.fromkeys((base_directory, file.parent, Path(os.path.normpath(file.parent / "..")))):
        for name in (".", split, f"images/{split}", f"{split}/images", "images", "data"):
            yield directory / name
    yield from sorted(path for path in file.parent.iterdir() if path.is_dir())


def _read_json_file(file: Path, base_directory: Path, domain: Domain) -> tuple[Path, AnnotatedImages]:
    """Return the directory of the images, and the annotations by paths relative to it."""
    images = read_json_boxes(file, domain.min_box_confidence)
    names = [name.replace("\\", "/").removeprefix("./") for name in images]
    sample = names[:: max(1, len(names) // MAX_INSPECTED_FILES)]
    roots = (
        [base_directory / os.path.expanduser(domain.root)]
        if domain.root
        else list(_iter_image_roots(file, base_directory))
    )
    index = FileIndex()
    # The last candidate matches the paths of another machine by their ends.
    candidates = [*((root, "") for root in roots), (roots[0], RECURSIVE_PREFIX)]

    def resolve_names(root: Path, prefix: str, names: list[str]) -> list[list[str]]:
        return index.resolve_paths(str(root), [prefix + name for name in names])

    best, best_count = candidates[0], 0
    for candidate in candidates:
        if (count := sum(map(bool, resolve_names(*candidate, sample)))) > best_count:
            best, best_count = candidate, count
        if best_count > len(sample) / 2:
            break
    if not best_count:
        raise AmbiguousInputError(
            f"{file}: none of its images exist, such as {format_truncated_list(names, 1)}. Set root to the "
            "directory that these paths start from.",
            "root",
        )
    result: AnnotatedImages = {}
    for name, matches, annotations in zip(names, resolve_names(*best, names), images.values(), strict=True):
        if len(matches) > 1:
            raise AmbiguousInputError(
                f"{file}: {name} fits {format_truncated_list(matches, 3)} in {best[0]}. Set root.", "root"
            )
        result.setdefault(matches[0] if matches else name, []).extend(annotations)
    return best[0], result


def _find_json_annotations(directory: Listing, domain: Domain) -> tuple[AnnotatedImages, list[Path]]:
    names = [name for name in directory.skipped_files if name.lower().endswith(".json")]
    if domain.label_file:
        names = [domain.label_file] if isinstance(domain.label_file, str) else domain.label_file
    elif len(names) > MAX_JSON_FILES:
        names = []
    files = list(filter(is_box_annotation_file, (directory.root / os.path.expanduser(n) for n in names)))
    known = {os.path.abspath(directory.root / path): path for path in directory.table["path"]}
    result: AnnotatedImages = {}
    for file in files:
        is_inside = file.resolve().is_relative_to(directory.root.resolve())
        root, images = _read_json_file(file, file.parent if is_inside else directory.root, domain)
        for name, annotations in images.items():
            path = known.get(os.path.abspath(root / name))
            if path in result:
                raise AmbiguousInputError(
                    f"{directory.root}: several files annotate {path}. Set label_file to one of: "
                    f"{format_truncated_list([os.path.relpath(each, directory.root) for each in files])}.",
                    "label_file",
                )
            # A missing image keeps its rows, which report it. A file outside may cover other images too.
            if path or is_inside:
                result[path or os.path.relpath(root / name, directory.root)] = annotations
    return result, files


def _index_sidecars(directory: str, suffix: str) -> dict[str, Path]:
    """Map names without ``suffix`` to the files that can annotate the images of ``directory``."""
    parts = Path(directory).parts
    level = max((i for i, part in enumerate(parts) if part.lower() in IMAGE_DIRECTORIES), default=None)
    siblings = (
        [Path(*parts[:level], name, *parts[level + 1 :]) for name in ANNOTATION_DIRECTORIES] if level else []
    )
    index: dict[str, Path] = {}
    for candidate in (*siblings, Path(directory)):
        with suppress(OSError):
            names = (name for name in os.listdir(candidate) if name.lower().endswith(suffix))
            index |= {escape_file_name(name[: -len(suffix)]): candidate / name for name in names}
    return index


def _find_sidecars(directory: Listing, suffix: str) -> dict[str, Path]:
    """Map images to their VOC or YOLO files. Empty unless some of these files contain boxes."""
    get_index = cache(
        lambda name: _index_sidecars(resolve_file(os.path.abspath(directory.root / name)), suffix)
    )
    sidecars = {}
    for image in directory.table["path"]:
        parent, _, name = image.rpartition("/")
        index = get_index(parent)
        if index and not is_video(name) and (file := index.get(name.rpartition(".")[0]) or index.get(name)):
            sidecars[image] = file
    sample = [file for file in sidecars.values() if file.is_file() and file.stat().st_size > 1]
    return sidecars if any(map(_has_boxes, sample[:: max(1, len(sample) // MAX_INSPECTED_FILES)])) else {}


def _find_class_name_file(label_directory: Path) -> Path | None:
    directories = (label_directory, *label_directory.parents[:2])
    files = (directory / name for directory in directories for name in CLASS_NAME_FILES)
    return next((file for file in files if file.is_file()), None)


def _find_sidecar_annotations(
    directory: Listing, names_file: Path | None
) -> tuple[AnnotatedImages, list[Path]]:
    if not names_file and (sidecars := _find_sidecars(directory, ".xml")):
        return {image: read_voc_boxes(file, image) for image, file in sidecars.items()}, [*sidecars.values()]
    sidecars = _find_sidecars(directory, ".txt")
    names_files = {
        parent: names_file or _find_class_name_file(parent)
        for parent in {f.parent for f in sidecars.values()}
    }
    names = {parent: read_yolo_class_names(file) if file else {} for parent, file in names_files.items()}
    images = {image: read_yolo_boxes(file, image, names[file.parent]) for image, file in sidecars.items()}
    return images, [*sorted(set(filter(None, names_files.values()))), *sidecars.values()]


def _build_listing(source: Path, listing: Listing, images: AnnotatedImages, domain: Domain) -> Listing:
    annotations = [replace(each, image=image) for image, group in images.items() for each in group]
    if not annotations:
        raise InputError(
            f"{source} has no boxes. Lower min_box_confidence, or give the images' directory with "
            "boxes: false."
        )
    if skipped := [
        image for image in dict.fromkeys([*listing.table["path"], *images]) if not images.get(image)
    ]:
        warnings.warn(
            f"{source}: {len(skipped)} image(s) without a box give no sample: "
            f"{format_truncated_list(skipped, 3)}.",
            stacklevel=3,
        )
    table = build_box_table(listing.root, annotations)
    if any(splits := [next(filter(parse_split_name, path.split("/")[:-1]), "") for path in table["path"]]):
        table["split"] = splits
    if isinstance(domain.label_variable, str):
        if (column := normalize_column_name(domain.label_variable)) not in table:
            raise InputError(f"{source}: label_variable must be one of: {', '.join(list(table)[1:])}.")
        table["label"] = table[column]
    used = {os.path.abspath(file) for file in listing.tables}
    others = [name for name in listing.skipped_files if os.path.abspath(listing.root / name) not in used]
    return replace(listing, table=table, skipped_files=others)


def find_box_listing(path: Path, domain: Domain, directory: Listing | None = None) -> Listing | None:
    """List the boxes that annotation files give to a domain.

    Parameters
    ----------
    path : Path
        A COCO or MegaDetector JSON file, a YOLO data set's YAML file, or a directory of images.
    domain : Domain
    directory : Listing, optional
        The files of ``path``, if it is a directory that has been listed already.

    Returns
    -------
    Listing or None
        One sample for each box, or None if the domain has no box annotations.
    """
    is_file = is_box_annotation_file(path)
    if is_file and domain.boxes is False:
        raise InputError(f"{path} annotates boxes. For boxes: false, give the directory of its images.")
    if domain.boxes is False or domain.align or not (is_file or path.is_dir()):
        return None
    if is_file and path.suffix.lower() == ".json":
        root, images = _read_json_file(path, path.parent, domain)
        inferred_keys = {} if root == path.parent else {"root": os.path.relpath(root, path.parent)}
        return _build_listing(path, Listing(root, {"path": []}, [], [path], inferred_keys), images, domain)

    directory = directory or list_directory(path.parent if is_file else path)
    images, files = ({}, []) if is_file else _find_json_annotations(directory, domain)
    if not files and not domain.label_file:
        try:
            images, files = _find_sidecar_annotations(directory, path if is_file else None)
        except InputError as error:
            advice = "" if is_file else " To label whole images instead, set boxes: false."
            raise InputError(f"{error}{advice}") from None
    if is_file and not files:
        raise InputError(f"{path}: no image below {path.parent} has a YOLO label file.")
    if not files:
        return None
    image_count = len(directory.table["path"])
    if len(images) < image_count / 2 and not (domain.boxes or domain.label_file or is_file):
        warnings.warn(
            f"{path}: only {len(images)} of {image_count} images are annotated, as in {files[0]}, so whole "
            "images are used. Set boxes: true to use the boxes, or boxes: false.",
            stacklevel=2,
        )
        return None
    return _build_listing(path, replace(directory, tables=files), images, domain)
