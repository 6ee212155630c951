"""Sample paths that name a part of a file, in the syntax of W3C Media Fragments URI 1.0.

``clip.mp4#t=12.5`` is the video frame shown at 12.5 seconds. ``shelf.jpg#xywh=10,20,64,48`` is a box,
in pixels of the upright image. ``clip.mp4#t=12.5&xywh=10,20,64,48`` is a box in a frame.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

_TIME = r"t=\d{1,9}(?:\.\d+)?"
# Negative values are parsed, so that an invalid box is reported as such and not as a missing file.
_BOX = r"xywh=-?\d{1,9}(?:,-?\d{1,9}){3}"
FRAGMENT_PATTERN = re.compile(rf"{_TIME}(?:&{_BOX})?|{_BOX}")


class Box(NamedTuple):
    """A rectangle in pixels, measured from the top left corner of the upright image."""

    x: int
    y: int
    width: int
    height: int


class MediaReference(NamedTuple):
    """A parsed sample path. ``time`` is in seconds; ``time`` and ``box`` are None where absent."""

    file: str
    time: float | None
    box: Box | None


def split_fragment(path: str | Path) -> tuple[str, str]:
    """Split a sample path into its file and its fragment.

    Parameters
    ----------
    path : str or Path
        Text after "#" that does not match ``FRAGMENT_PATTERN`` is part of the file's name.

    Returns
    -------
    file, fragment : str
        The fragment is "" if there is none.

    Examples
    --------
    >>> split_fragment("clip.mp4#t=12.5")
    ('clip.mp4', 't=12.5')
    >>> split_fragment("photo #3.jpg")
    ('photo #3.jpg', '')
    """
    file, _, fragment = str(path).rpartition("#")
    return (file, fragment) if file and FRAGMENT_PATTERN.fullmatch(fragment) else (str(path), "")


def parse_fragment(path: str | Path) -> MediaReference:
    """Parse a sample path into its file, frame time and box.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    MediaReference

    Examples
    --------
    >>> parse_fragment("shelf.jpg#xywh=10,20,64,48")
    MediaReference(file='shelf.jpg', time=None, box=Box(x=10, y=20, width=64, height=48))
    """
    file, fragment = split_fragment(path)
    values = dict(part.split("=") for part in fragment.split("&") if part)
    return MediaReference(
        file,
        float(values["t"]) if "t" in values else None,
        Box(*map(int, values["xywh"].split(","))) if "xywh" in values else None,
    )


def format_fragment(file: str, time: float | None = None, box: Box | None = None) -> str:
    """Build a sample path: the inverse of ``parse_fragment``.

    Parameters
    ----------
    file : str
    time : float, optional
        In seconds. It is rounded to milliseconds.
    box : Box, optional

    Returns
    -------
    str

    Examples
    --------
    >>> format_fragment("clip.mp4", 12.0, Box(10, 20, 64, 48))
    'clip.mp4#t=12&xywh=10,20,64,48'
    """
    parts = [] if time is None else [f"t={time:.3f}".rstrip("0").rstrip(".")]
    parts += [] if box is None else ["xywh={},{},{},{}".format(*box)]
    return f"{file}#{'&'.join(parts)}" if parts else file


def remove_box(path: str | Path) -> str:
    """Remove the box from a sample path.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    str
        The path of the whole image or video frame that contains the sample.

    Examples
    --------
    >>> remove_box("clip.mp4#t=12.5&xywh=10,20,64,48")
    'clip.mp4#t=12.5'
    """
    file, time, _ = parse_fragment(path)
    return format_fragment(file, time)


def escape_file_name(name: str) -> str:
    """Percent-encode the bytes of a name that are not UTF-8, so that tables can store it.

    Parameters
    ----------
    name : str
        As ``os`` returns it, with surrogate escapes for those bytes.

    Returns
    -------
    str
        "%" itself is not escaped; ``resolve_file`` tells the two apart.

    Examples
    --------
    >>> escape_file_name(os.fsdecode(b"caf\\xe9.jpg"))
    'caf%E9.jpg'
    """
    return re.sub("[\udc80-\udcff]", lambda match: f"%{ord(match[0]) - 0xDC00:02X}", name)


def resolve_file(path: str | Path) -> str:
    """Return the file to open for a sample path.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    str
        Without the fragment. ``escape_file_name`` is undone if only the unescaped name exists.
    """
    file = split_fragment(path)[0]
    if "%" not in file or os.path.lexists(file):
        return file
    unescaped = re.sub("%([89A-F][0-9A-F])", lambda match: chr(0xDC00 + int(match[1], 16)), file)
    return unescaped if os.path.lexists(unescaped) else file
