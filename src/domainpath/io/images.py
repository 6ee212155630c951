"""Loads samples (image files, video frames, boxes, images in memory) as upright 8-bit sRGB images."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import batched, groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from domainpath.io.bit_depth import (
    estimate_image_range,
    estimate_pixel_ranges,
    exceeds_range,
    get_value_kind,
    scale_to_uint8,
)
from domainpath.io.color_profiles import convert_to_srgb
from domainpath.io.decoding import (
    DecodedImage,
    ImageInput,
    UnreadableImageError,
    decode_image,
    has_high_bit_depth,
)
from domainpath.io.domain import Domain
from domainpath.io.fragments import Box, MediaReference, parse_fragment, resolve_file, split_fragment
from domainpath.io.listing import is_video
from domainpath.io.transforms import EyeCoordinates, apply_transforms
from domainpath.utils.types import Array

if TYPE_CHECKING:
    from domainpath.io.video_frames import Frame

HIGH_BIT_DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".ppm", ".pnm")
# Limits of the sample from which a domain's pixel range is estimated.
MAX_RANGE_FILES, MAX_RANGE_PIXELS = 64, 100_000_000
MAX_GROUP_SIZE = 1000
# The operation that makes an image upright, for each EXIF orientation.
TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def _get_high_bit_depth_values(pixels: Image.Image | Array) -> Array | None:
    """Return the values of an image of more than 8 bits, which Pillow would clip at 255."""
    if isinstance(pixels, Image.Image):
        return np.asarray(pixels) if pixels.mode.startswith(("I", "F")) else None
    return None if pixels.dtype in (np.uint8, bool) else pixels


def _scale_by_domain_range(values: Array, domain: Domain) -> Array:
    kind = get_value_kind(values)
    if domain.pixel_range == "each":
        black, white = estimate_image_range(values)
    else:
        black, white = domain.pixel_range.get(kind) or estimate_pixel_ranges([values])[kind]
    if exceeds_range(values, black, white):
        raise UnreadableImageError(
            f"much of it is far brighter than {white:g}, the end of the domain's pixel_range"
        )
    return scale_to_uint8(values, black, white)


def _normalize_image(decoded: DecodedImage, domain: Domain) -> Image.Image:
    """Convert to an upright, opaque 8-bit image of mode L or RGB."""
    pixels, orientation, icc_profile = decoded
    if (values := _get_high_bit_depth_values(pixels)) is not None:
        pixels = _scale_by_domain_range(values, domain)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    if image.has_transparency_data:
        foreground = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(foreground, mask=foreground)
    image = convert_to_srgb(image, icc_profile if domain.apply_icc else None)
    if orientation in TRANSPOSITIONS:
        image = image.transpose(TRANSPOSITIONS[orientation])
    for key in ("exif", "xmp", "icc_profile"):  # applied already
        image.info.pop(key, None)
    return image


def _crop_box(image: Image.Image, box: Box) -> Image.Image | UnreadableImageError:
    """Crop the part of ``box`` that is inside ``image``."""
    if box.width <= 0 or box.height <= 0:
        return UnreadableImageError(f"the box is empty: {box.width} x {box.height} pixels")
    left, top = max(box.x, 0), max(box.y, 0)
    right, bottom = min(box.x + box.width, image.width), min(box.y + box.height, image.height)
    if left >= right or top >= bottom:
        return UnreadableImageError(f"the box is outside its image of {image.width} x {image.height} pixels")
    return image.crop((left, top, right, bottom))


class SampleGroup(NamedTuple):
    """Consecutive samples from one image or frame, which is decoded once for all of them.

    ``boxes`` maps each sample's index to its box, or to None for the whole image.
    """

    source: ImageInput | Frame | UnreadableImageError
    boxes: dict[int, Box | None]

    def _decode_image(self, min_side: int | None, domain: Domain, scope: ExitStack) -> Image.Image:
        if isinstance(self.source, UnreadableImageError):
            raise self.source
        if isinstance(self.source, tuple):  # a Frame; importing that class would import PyAV
            return self.source.convert_to_image(min_side)
        return _normalize_image(decode_image(self.source, min_side, domain, scope), domain)

    def load_images(
        self, min_side: int | None, domain: Domain
    ) -> Iterator[Image.Image | UnreadableImageError]:
        """Decode the image, and crop its boxes. Groups can be loaded in parallel.

        Parameters
        ----------
        min_side : int or None
            As in ``open_image``. It is ignored if any sample is a box.
        domain : Domain
            As in ``open_image``.

        Yields
        ------
        PIL.Image.Image or UnreadableImageError
            One for each entry of ``boxes``.
        """
        with ExitStack() as scope:
            try:
                image = self._decode_image(None if any(self.boxes.values()) else min_side, domain, scope)
            except UnreadableImageError as error:
                yield from [error.with_traceback(None)] * len(self.boxes)
            else:
                yield from (_crop_box(image, box) if box else image for box in self.boxes.values())


def group_samples(samples: Sequence[ImageInput], threads: int = 1) -> Iterator[SampleGroup]:
    """Group consecutive samples by the image that they come from.

    Parameters
    ----------
    samples : sequence of ImageInput
    threads : int
        The number of video decoder threads. Video is decoded as this iterator advances, because its
        frames depend on each other; still images are decoded by ``SampleGroup.load_images``.

    Yields
    ------
    SampleGroup
    """
    in_memory = MediaReference("", None, None)
    references = [parse_fragment(each) if isinstance(each, str | Path) else in_memory for each in samples]
    for _, file_indices in groupby(range(len(samples)), lambda index: references[index].file or index):
        groups = [
            {index: references[index].box for index in indices}
            for _, frame_indices in groupby(file_indices, lambda index: references[index].time)
            for indices in batched(frame_indices, MAX_GROUP_SIZE, strict=False)
        ]
        first_indices = [min(boxes) for boxes in groups]
        if is_video(file := references[first_indices[0]].file):
            from domainpath.io.video_frames import iter_frames

            times = [references[index].time for index in first_indices]
            yield from map(SampleGroup, iter_frames(resolve_file(file), times, threads), groups, strict=True)
        else:
            yield from map(SampleGroup, (samples[index] for index in first_indices), groups, strict=True)


def iter_images(
    samples: Sequence[ImageInput], domain: Domain | None = None, min_side: int | None = None
) -> Iterator[Image.Image | UnreadableImageError]:
    """Load many samples like ``open_image``, decoding once what consecutive samples share.

    Parameters
    ----------
    samples : sequence of ImageInput
    domain, min_side
        As in ``open_image``.

    Yields
    ------
    PIL.Image.Image or UnreadableImageError
        Each sample's image, or the error that ``open_image`` would raise.
    """
    for group in group_samples(samples):
        yield from group.load_images(min_side, domain or Domain(path=""))


def open_image(sample: ImageInput, min_side: int | None = None, domain: Domain | None = None) -> Image.Image:
    """Load one sample, without the domain's alignment and blur.

    Parameters
    ----------
    sample : ImageInput
        A path, with or without a media fragment, or an image in memory.
    min_side : int, optional
        Allows faster decoding of a JPEG or a video frame at a reduced size, down to this many pixels
        on the shorter side.
    domain : Domain, optional
        Supplies ``pixel_range``, ``page`` and ``apply_icc``.

    Returns
    -------
    PIL.Image.Image
        Upright, of mode L or RGB.

    Raises
    ------
    UnreadableImageError
    """
    (image,) = iter_images([sample], domain, min_side)
    if isinstance(image, UnreadableImageError):
        raise image
    return image


def limit_reduction(min_side: int | None, domain: Domain) -> int | None:
    """Disable decoding at a reduced size for a domain whose transforms are in full-size pixels.

    Parameters
    ----------
    min_side : int or None
        As in ``open_image``.
    domain : Domain

    Returns
    -------
    int or None
        None if the domain sets ``blur`` or ``align``; otherwise ``min_side``.
    """
    return None if domain.blur or domain.align else min_side


def load_image(
    sample: ImageInput, min_side: int | None, domain: Domain, eyes: EyeCoordinates | None
) -> Image.Image:
    """Load one sample as a feature receives it: ``open_image``, then the domain's alignment and blur.

    Parameters
    ----------
    sample, min_side, domain
        As in ``open_image``.
    eyes : tuple of float or None
        As in ``apply_transforms``.

    Returns
    -------
    PIL.Image.Image
        Of mode L or RGB.

    Raises
    ------
    UnreadableImageError
    """
    return apply_transforms(open_image(sample, limit_reduction(min_side, domain), domain), domain, eyes)


def _iter_high_bit_depth_values(sources: Sequence[ImageInput], domain: Domain) -> Iterator[Array]:
    pixel_count = 0
    for source in sources:
        if pixel_count >= MAX_RANGE_PIXELS:
            return
        if isinstance(source, str | Path | bytes) and not has_high_bit_depth(source):
            continue
        with suppress(UnreadableImageError), ExitStack() as scope:
            values = _get_high_bit_depth_values(decode_image(source, None, domain, scope).pixels)
            if values is not None:
                pixel_count += values.shape[0] * values.shape[1]
                yield values


def resolve_pixel_range(domain: Domain, samples: Sequence[ImageInput]) -> Domain:
    """Estimate one ``pixel_range`` for all of a domain's images of more than 8 bits.

    Parameters
    ----------
    domain : Domain
        A range that it sets already is kept.
    samples : sequence of ImageInput
        A seeded sample of these is decoded.

    Returns
    -------
    Domain
    """
    if domain.pixel_range == "each":
        return domain
    files = list(dict.fromkeys(split_fragment(each)[0] for each in samples if isinstance(each, str | Path)))
    candidates: list[ImageInput] = [file for file in files if file.lower().endswith(HIGH_BIT_DEPTH_SUFFIXES)]
    candidates += [each for each in samples if not isinstance(each, str | Path)]
    candidates = candidates or [file for file in files[:MAX_RANGE_FILES] if not Path(file).suffix]
    indices = np.random.default_rng(0).permutation(len(candidates))[:MAX_RANGE_FILES]
    ranges = estimate_pixel_ranges(_iter_high_bit_depth_values([candidates[i] for i in indices], domain))
    return replace(domain, pixel_range=ranges | domain.pixel_range)
