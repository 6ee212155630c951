"""Converts whatever a caller passes to a saved model into a list of named images."""

import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from domainpath.detection.loading import list_prediction_inputs
from domainpath.errors import InputError
from domainpath.io.class_names import format_truncated_list
from domainpath.io.domain import Domain
from domainpath.io.fragments import escape_file_name, resolve_file, split_fragment
from domainpath.io.samples import get_eye_coordinates
from domainpath.utils.types import Array

CHANNEL_COUNTS = (1, 3, 4)


class NewImages(NamedTuple):
    """Images to label. Each of ``images`` is a Path, a file's bytes, a PIL image or an array."""

    names: list[str]
    images: list[Any]
    eyes: list[tuple[float, ...] | None]


def _is_array(sample: Any) -> bool:
    return hasattr(sample, "__array__") and getattr(sample, "ndim", 0) >= 2


def _is_single_input(sample: Any) -> bool:
    return (
        isinstance(sample, str | PathLike | bytes | bytearray | memoryview)
        or hasattr(sample, "read")
        or hasattr(sample, "getpixel")  # a PIL image; importing Pillow is slow
        or _is_array(sample)
    )


def _split_array(array: Array) -> list[Array]:
    """Split an array into images with their channels last."""
    if array.dtype.kind not in "biuf" or array.ndim > 4 or not array.size:
        raise InputError(f"An array of {array.dtype} with the shape {array.shape} holds no images.")
    if array.ndim == 4:
        if not {array.shape[1], array.shape[3]} & set(CHANNEL_COUNTS):
            raise InputError(f"An array of the shape {array.shape} has no axis of 1, 3 or 4 channels.")
        return [image for each in array for image in _split_array(each)]
    if array.ndim == 2 or array.shape[2] in CHANNEL_COUNTS:
        return [array]
    if len(array) == 4:
        raise InputError(
            f"An array of the shape {array.shape} may be one RGBA image or four grey ones. Pass a list of "
            "images, each height x width (x channels)."
        )
    return [np.moveaxis(array, 0, -1)] if len(array) == 3 else list(array)


def _read_in_memory_images(sample: Any) -> list[Any]:
    if hasattr(sample, "getpixel"):
        return [sample]
    if _is_array(sample):
        return _split_array(np.asarray(sample))
    if hasattr(sample, "read"):
        if hasattr(sample, "encoding"):
            raise InputError("A file object must be open in binary mode ('rb').")
        sample = sample.read()
    if isinstance(sample, bytes | bytearray | memoryview):
        return [bytes(sample)]
    raise InputError(
        f"Cannot label a value of type {type(sample).__name__}. Pass a path, the bytes of an image file, a "
        "binary file object, a PIL image, an array of pixels, or a list of these."
    )


def _list_path(path: Path, domain: Domain, is_only_input: bool) -> NewImages:
    if not Path(resolve_file(path)).exists():
        raise InputError(f"{path} does not exist.")
    if split_fragment(path)[1]:
        root, table = path.parent, {"path": [path.name]}
    else:
        listing = list_prediction_inputs(path, domain)
        root, table = listing.root, listing.table
        if listing.skipped_files:
            skipped = format_truncated_list(listing.skipped_files)
            warnings.warn(f"{path}: skipped files that are not images: {skipped}.", stacklevel=3)
        if not table["path"]:
            raise InputError(f"{path} holds no images.")
    paths = [root / name for name in table["path"]]
    names = [escape_file_name(str(name)) for name in (table["path"] if is_only_input else paths)]
    return NewImages(names, paths, get_eye_coordinates(table, domain))


def gather_images(samples: Any, domain: Domain) -> NewImages:
    """List the images in ``samples``, without decoding them.

    Parameters
    ----------
    samples : object or iterable
        A path (of an image, a video, a directory, a manifest or an annotation file), the bytes of an
        image file, a binary file object, a PIL image or an array; or an iterable of these. A file
        object is read from its current position and is left open.
    domain : Domain
        The reading settings of the model's target.

    Returns
    -------
    NewImages
        Names are relative to a single directory or manifest, and are full paths among several inputs.
        An image in memory is named by its position among the images and paths given, from 1.

    Raises
    ------
    InputError
        For any other type, and for an array whose axes are ambiguous.
    """
    is_only_input = (
        _is_single_input(samples) or isinstance(samples, Mapping) or not isinstance(samples, Iterable)
    )
    result, position = NewImages([], [], []), 0
    for sample in [samples] if is_only_input else samples:
        if isinstance(sample, str | PathLike):
            part = _list_path(Path(sample), domain, is_only_input)
            position += 1
        else:
            images = _read_in_memory_images(sample)
            names = [str(position + number) for number in range(1, len(images) + 1)]
            part = NewImages(names, images, get_eye_coordinates({"path": names}, domain))
            position += len(images)
        result.names.extend(part.names)
        result.images.extend(part.images)
        result.eyes.extend(part.eyes)
    return result
