"""Writes a run's labels as class directories, as a Label Studio project, or as COCO annotations."""

import json
import os
import shutil
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

from pathvalidate import sanitize_filename

from domainpath.errors import InputError
from domainpath.io.class_names import sort_class_names
from domainpath.io.domain import Domain
from domainpath.io.fragments import parse_fragment, resolve_file, split_fragment
from domainpath.io.images import iter_images
from domainpath.io.reviewed import NONE
from domainpath.io.tables import write_rows

INDEX_FILE, COCO_FILE = "labels.csv", "annotations.json"
MAX_NAME_LENGTH = 200
BROWSER_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp", ".avif")


class ExportedSample(NamedTuple):
    """A readable sample. ``file`` may end in a media fragment, and ``label`` is "" if there is none."""

    file: str
    path: str
    label: str
    confidence: float
    status: str


class _NameAllocator:
    """Names within one directory: valid on any system, not hidden, and distinct even if case is ignored."""

    def __init__(self, *reserved: str) -> None:
        self._counts = Counter(reserved)

    def allocate_name(self, text: str, suffix: str = "") -> str:
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
        stem = sanitize_filename(text.strip(". "), "_", max_len=MAX_NAME_LENGTH).strip(". ") or "_"
        name, key = stem + suffix, (stem + suffix).casefold()
        while self._counts[name.casefold()]:
            self._counts[key] += 1
            name = f"{stem}-{self._counts[key]}{suffix}"
        self._counts[name.casefold()] += 1
        return name

    def allocate_image_name(self, sample: ExportedSample, is_rendered: bool) -> str:
        name, fragment = split_fragment(sample.file)
        stem = "_".join(filter(None, (Path(name).stem, fragment)))
        return self.allocate_name(stem, ".png" if is_rendered else Path(name).suffix)


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Provide a temporary directory, which becomes ``directory`` only if the block succeeds.

    Parameters
    ----------
    directory : Path
        Absent or empty: an earlier export would leave images in their old classes.

    Yields
    ------
    Path
        An empty directory on the same file system.

    Raises
    ------
    InputError
        If ``directory`` is a file, has entries, or is a mount point.
    """
    if os.path.lexists(directory) and not (directory.is_dir() and not any(directory.iterdir())):
        raise InputError(f"{directory} already exists and is not an empty directory. Name a new one.")
    if (directory := directory.resolve()).is_mount():
        raise InputError(f"{directory} is a mount point, which cannot be replaced. Name a directory in it.")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".", directory.parent) as parent:
        (temporary := Path(parent, "export")).mkdir()
        yield temporary
        if directory.exists():
            shutil.copymode(directory, temporary)
            directory.rmdir()
        temporary.rename(directory)


def _is_fragment(sample: ExportedSample) -> bool:
    return bool(split_fragment(sample.file)[1])


def _link_image(sample: ExportedSample, destination: Path, copy: bool) -> None:
    original = Path(resolve_file(sample.file))
    if copy:
        shutil.copyfile(original, destination)
    else:
        destination.symlink_to(original.resolve(strict=True))


def _render_images(destinations: dict[ExportedSample, Path], domain: Domain) -> None:
    """Save each sample as a PNG file. Samples in table order share the decoding of their video or image."""
    images = iter_images([Path(sample.file) for sample in destinations], domain)
    for (sample, destination), image in zip(destinations.items(), images, strict=True):
        if isinstance(image, Exception):
            raise InputError(f"{sample.file} cannot be exported: {image}")
        image.save(destination, "PNG", compress_level=1)


def write_class_directories(
    samples: Sequence[ExportedSample], directory: Path, domain: Domain, copy: bool = False
) -> None:
    """Write ``<class>/<file name>`` for each sample, or ``_<status>/...`` without a label, and an index.

    Parameters
    ----------
    samples : sequence of ExportedSample
        Video frames and boxes are saved as PNG files.
    directory : Path
        Absent or empty.
    domain : Domain
        The target's settings for reading images.
    copy : bool
        Copy the image files instead of linking to them.
    """
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.label, "" if sample.label else sample.status.replace("given", "none")].append(sample)
    # Names that need no change are allocated first, so that "a/b" does not displace "a_b".
    keys = sorted(groups, key=lambda key: (_NameAllocator().allocate_name(key[0]) != key[0], key))
    directory_names, paths = _NameAllocator(INDEX_FILE), {}
    with create_directory_atomically(directory) as temporary:
        for label, status in keys:
            name, file_names = directory_names.allocate_name(label or f"_{status}"), _NameAllocator()
            (temporary / name).mkdir()
            for sample in groups[label, status]:
                paths[sample] = f"{name}/{file_names.allocate_image_name(sample, _is_fragment(sample))}"
                if not _is_fragment(sample):
                    _link_image(sample, temporary / paths[sample], copy)
        _render_images(
            {sample: temporary / paths[sample] for sample in filter(_is_fragment, samples)}, domain
        )
        rows = ((path, each.label, each.confidence, each.status, each.path) for each, path in paths.items())
        with (temporary / INDEX_FILE).open("w", encoding="utf-8", errors="replace", newline="") as file:
            write_rows(file, ("path", "label", "confidence", "status", "original"), rows)


def _build_task(sample: ExportedSample, served_path: Path) -> dict[str, Any]:
    url = f"/data/local-files/?d={quote(os.fsencode(served_path.as_posix()))}"
    task: dict[str, Any] = {"data": {"image": url, "path": sample.path, "status": sample.status}}
    value = {"choices": [sample.label or NONE]}
    result = [{"from_name": "label", "to_name": "image", "type": "choices", "value": value}]
    if sample.status == "given":
        task["annotations"] = [{"result": result}]
    elif sample.label:
        task["predictions"] = [{"model_version": "domainpath", "score": sample.confidence, "result": result}]
    return task


def _write_browser_images(
    samples: Sequence[ExportedSample], directory: Path, domain: Domain, copy: bool
) -> list[str]:
    """Write an image that browsers can show for each sample, and return the file names."""
    directory.mkdir()
    allocator, names, to_render = _NameAllocator(), [], {}
    for sample in samples:
        names.append(allocator.allocate_image_name(sample, not _is_browser_image(sample)))
        if _is_browser_image(sample):
            _link_image(sample, directory / names[-1], copy)
        else:
            to_render[sample] = directory / names[-1]
    _render_images(to_render, domain)
    return names


def _is_browser_image(sample: ExportedSample) -> bool:
    return sample.file.lower().endswith(BROWSER_SUFFIXES)


def write_label_studio(
    samples: Sequence[ExportedSample],
    classes: Sequence[str],
    directory: Path,
    domain: Domain,
    copy: bool = False,
) -> Path:
    """Write ``tasks.json`` and ``config.xml``: given labels as annotations, and the model's as predictions.

    Parameters
    ----------
    samples, directory, domain, copy
        As for ``write_class_directories``.
    classes : sequence of str
        Offered as choices, with the samples' labels.

    Returns
    -------
    Path
        The directory to add as local storage. It holds the original images if browsers can show them all
        and ``copy`` is false. Otherwise it is ``directory / "images"``.
    """
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image")
    choices = ElementTree.SubElement(view, "Choices", name="label", toName="image")
    for name in (*sort_class_names([*classes, *(sample.label for sample in samples)]), NONE):
        ElementTree.SubElement(choices, "Choice", value=name)
    ElementTree.indent(view)
    with create_directory_atomically(directory) as temporary:
        if not copy and all(map(_is_browser_image, samples)):
            files = [Path(os.path.abspath(resolve_file(sample.file))) for sample in samples]
            storage = Path(os.path.commonpath([file.parent for file in files]))
        else:
            storage = directory.resolve() / "images"
            files = [
                storage / name for name in _write_browser_images(samples, temporary / "images", domain, copy)
            ]
        # Label Studio serves a storage directory only if it is below its document root.
        tasks = [
            _build_task(each, file.relative_to(storage.parent))
            for each, file in zip(samples, files, strict=True)
        ]
        (temporary / "tasks.json").write_text(json.dumps(tasks))
        ElementTree.ElementTree(view).write(temporary / "config.xml", encoding="utf-8")
    return storage


def write_coco_directory(samples: Sequence[ExportedSample], directory: Path) -> int:
    """Write the labelled boxes among ``samples`` to ``directory / COCO_FILE``. No image is copied.

    Parameters
    ----------
    samples : sequence of ExportedSample
    directory : Path
        Absent or empty.

    Returns
    -------
    int
        The number of boxes written.

    Raises
    ------
    InputError
        If no sample is a box.
    """
    from domainpath.io.coco import write_coco

    if not (boxes := [sample for sample in samples if parse_fragment(sample.path).box]):
        raise InputError("The target has no boxes, which --format coco needs. Use --format folders.")
    # A table may mix absolute paths with paths that are relative to its root.
    roots = (box.file.removesuffix(box.path) for box in boxes if not os.path.isabs(box.path))
    with create_directory_atomically(directory) as temporary:
        return write_coco(
            temporary / COCO_FILE, [(box.path, box.label) for box in boxes], Path(next(roots, ""))
        )
