"""Decoding of still images to pixels at their full bit depth."""

import errno
import io
import os
import re
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageSequence, TiffImagePlugin, UnidentifiedImageError
from pillow_heif import register_heif_opener

from domainpath.io.domain import Domain
from domainpath.io.fragments import resolve_file
from domainpath.utils.types import Array

MAX_PIXELS = 120_000_000
# Larger images are processed one at a time, so that peak memory does not grow with the thread count.
MAX_CONCURRENT_PIXELS = 30_000_000
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF", "AVIF", "HEIF")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*")

# A sample path, the bytes of an image file, or pixels: height x width, optionally x 3 (RGB) or 4 (RGBA).
ImageInput = str | Path | bytes | Image.Image | Array

register_heif_opener(thumbnails=False)
# Pillow's own limit is lower, and would warn of images that MAX_PIXELS allows.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# glibc keeps freed blocks of up to 32 MiB in each thread's arena, and returns larger ones to the system.
Image.core.set_block_size(64 * 2**20)
_large_image_lock = threading.RLock()


class UnreadableImageError(Exception):
    """A sample cannot be decoded. The message gives the cause."""


class DecodedImage(NamedTuple):
    """Pixels, with the EXIF orientation and the ICC profile that have yet to be applied to them."""

    pixels: Image.Image | Array
    orientation: int = 1
    icc_profile: bytes | None = None


class ImageHeader(NamedTuple):
    """The size of an image as stored, and its EXIF orientation (1 to 8)."""

    width: int
    height: int
    orientation: int


def has_image_signature(path: str) -> bool:
    """Test whether the first bytes of a file are those of one of ``FORMATS``.

    Parameters
    ----------
    path : str
        A file, as ``resolve_file`` returns it.

    Returns
    -------
    bool
        False if it cannot be opened.
    """
    Image.init()
    try:
        with open(path, "rb") as file:
            prefix = file.read(32)
    except OSError:
        return False
    return any(accepts(prefix) for name in FORMATS if (accepts := Image.OPEN[name][1]))


def _get_orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _get_page_index(page_count: int, page: int | None) -> int:
    if (page is None and page_count > 1) or (page or 1) > page_count:
        raise UnreadableImageError(
            f"it has {page_count} page(s); the domain's key 'page' says which one to read"
        )
    return (page or 1) - 1


def _seek_page(image: Image.Image, page: int | None) -> None:
    # The additional frames of a phone's JPEG or HEIC are previews and depth maps.
    has_one_page = image.format in ("MPO", "HEIF") or not getattr(image, "is_animated", False)
    pages = [
        frame.tell()
        for frame in ([image] if has_one_page else ImageSequence.Iterator(image))
        if not getattr(frame, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0) & 1  # a thumbnail
    ]
    if not pages:  # as in a camera's raw file
        raise UnreadableImageError("only its thumbnail can be read")
    image.seek(pages[_get_page_index(len(pages), page)])


def _has_16_bit_color(image: Image.Image) -> bool:
    """Pillow keeps only the upper 8 bits of these, which leaves 16 levels of a 12-bit camera's data."""
    raw_mode = str([tile.args for tile in getattr(image, "tile", [])[:1]])
    return image.mode in ("RGB", "RGBA") and bool(re.search(r";16[BLN]|'RGB', 65535", raw_mode))


def _decode_with_opencv(file: BinaryIO, page: int | None) -> Array:
    import cv2

    file.seek(0)
    pages = cv2.imdecodemulti(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)[1]
    if not pages:
        raise UnreadableImageError("the file is damaged, or uses an unsupported encoding")
    values = pages[_get_page_index(len(pages), page)]
    return values if values.ndim == 2 else values[..., [2, 1, 0, 3][: values.shape[2]]]


def _reserve_pixels(pixel_count: int, scope: ExitStack) -> None:
    """Enforce the pixel limit. For a large image, wait until no other thread holds one."""
    if pixel_count > MAX_PIXELS:
        raise Image.DecompressionBombError
    if pixel_count > MAX_CONCURRENT_PIXELS:
        scope.enter_context(_large_image_lock)


def _decode_file(file: BinaryIO, min_side: int | None, domain: Domain, scope: ExitStack) -> DecodedImage:
    if not (signature := file.read(4)):
        raise UnreadableImageError("the file is empty")
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        if signature not in TIFF_SIGNATURES:
            raise UnreadableImageError("not an image in a format that can be read") from None
        # Pillow cannot open a TIFF with colour in floats, but can parse its tags.
        file.seek(0)
        tags = TiffImagePlugin.ImageFileDirectory_v2(file.read(8))
        file.seek(tags.next)
        tags.load(file)
        _reserve_pixels(tags.get(ExifTags.Base.ImageWidth, 0) * tags.get(ExifTags.Base.ImageLength, 0), scope)
        return DecodedImage(_decode_with_opencv(file, domain.page))
    _seek_page(image, domain.page)
    if min_side and image.width * image.height <= MAX_PIXELS:
        image.draft(None, (min_side, min_side))
    _reserve_pixels(image.width * image.height, scope)
    if _has_16_bit_color(image) and domain.pixel_range != "each":
        values = _decode_with_opencv(file, image.tell() + 1)
        orientation = 1 if image.format == "TIFF" else _get_orientation(image)  # OpenCV rotates a TIFF
        return DecodedImage(values, orientation, image.info.get("icc_profile"))
    image.load()
    return DecodedImage(image, _get_orientation(image), image.info.get("icc_profile"))


def _validate_array(array: Array) -> Array:
    values = array[..., 0] if array.shape[2:] == (1,) else array
    if values.ndim < 2 or values.shape[2:] not in ((), (3,), (4,)) or not values.size:
        raise UnreadableImageError(f"an array of the shape {array.shape} is not height x width (x 3 or 4)")
    if values.dtype.kind not in "biuf":
        raise UnreadableImageError(f"an array of {values.dtype} holds no pixels")
    return values


def is_system_error(error: Exception) -> bool:
    """Test whether the disk or the memory failed, which must not be cached as a fault of the file.

    Parameters
    ----------
    error : Exception
        Raised by a decoder.

    Returns
    -------
    bool
        True for ``MemoryError``, ``EIO`` and ``ESTALE``.
    """
    return isinstance(error, MemoryError) or getattr(error, "errno", None) in (errno.EIO, errno.ESTALE)


def decode_image(source: ImageInput, min_side: int | None, domain: Domain, scope: ExitStack) -> DecodedImage:
    """Decode a whole still image.

    Parameters
    ----------
    source : ImageInput
        The image. The fragment of a path is ignored.
    min_side : int or None
        If given, a JPEG is decoded at the smallest scale that keeps both sides at least this long.
    domain : Domain
        Supplies ``page`` and ``pixel_range``.
    scope : ExitStack
        For a very large image, other threads' large images wait until this stack is closed.

    Returns
    -------
    DecodedImage

    Raises
    ------
    UnreadableImageError
        If the image is missing, damaged, too large or in an unsupported format.
    """
    if isinstance(source, np.ndarray):
        return DecodedImage(_validate_array(source))
    try:
        if isinstance(source, Image.Image):
            return DecodedImage(source.copy(), _get_orientation(source), source.info.get("icc_profile"))
        if isinstance(source, bytes):
            return _decode_file(io.BytesIO(source), min_side, domain, scope)
        if not os.path.isfile(path := resolve_file(source)):
            raise UnreadableImageError(f"no such file: {path}")
        # Given a file name, Pillow memory-maps a greyscale TIFF and garbles it if it is rotated.
        with open(path, "rb") as file:
            return _decode_file(file, min_side, domain, scope)
    except UnreadableImageError:
        raise
    except Image.DecompressionBombError:
        raise UnreadableImageError(f"more pixels than the limit of {MAX_PIXELS:,}") from None
    except Exception as error:  # decoders raise many exception types for a damaged file
        if is_system_error(error):
            name = source if isinstance(source, str | Path) else "an image in memory"
            raise OSError(f"{name}: {error!r}") from None
        raise UnreadableImageError(str(error) or type(error).__name__) from None


def has_high_bit_depth(source: str | Path | bytes) -> bool:
    """Test from its header whether an image may have more than 8 bits per channel.

    Parameters
    ----------
    source : str, Path or bytes
        A sample path, or a file's content.

    Returns
    -------
    bool
        Also True if Pillow cannot identify the format, as for a TIFF with colour in floats.
    """
    if not isinstance(source, bytes) and not os.path.isfile(source := resolve_file(source)):
        return False
    try:
        with Image.open(
            io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS
        ) as image:
            return image.mode.startswith(("I", "F")) or _has_16_bit_color(image)
    except Exception as error:  # decoding will report the cause
        return isinstance(error, UnidentifiedImageError)


def read_image_header(path: str | Path) -> ImageHeader | None:
    """Read an image's size and orientation without decoding it.

    Parameters
    ----------
    path : str or Path
        A sample path. Its fragment is ignored.

    Returns
    -------
    ImageHeader or None
        None if the file is missing or unreadable. A TIFF's size is upright, with orientation 1.
    """
    if not os.path.isfile(file := resolve_file(path)):
        return None
    try:
        with Image.open(file, formats=FORMATS) as image:
            # Pillow gives a TIFF's size upright. PNG's own getexif would decode the whole image.
            exif = Image.Exif() if image.format == "TIFF" else Image.Image.getexif(image)
            return ImageHeader(image.width, image.height, exif.get(ExifTags.Base.Orientation, 1))
    except Exception:  # decoding will report the cause
        return None
