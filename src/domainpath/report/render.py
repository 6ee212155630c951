"""Renders the templates, escaping every value for the output format."""

import re
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from domainpath import __version__
from domainpath.io import hdf5

TEMPLATES = Path(__file__).with_name("templates")
_LATEX_ESCAPES = {
    **{symbol: f"\\{symbol}" for symbol in "#$%&_{}"},
    # Braces stop these from being parsed as arguments of a preceding \\, or from forming ligatures.
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
    "-": "-{}",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "→": r"$\to$",
    "±": r"$\pm$",
    "−": "$-$",
}


def _replace_control_characters(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", str(text))


def escape_markdown(text: object) -> str:
    r"""Escape text for Markdown, on one line. An underscore inside a word needs no escape.

    Parameters
    ----------
    text : object
        It is converted with ``str``, and its control characters become spaces.

    Returns
    -------
    str

    Examples
    --------
    >>> print(escape_markdown("_a_b|<c>"))
    \_a_b\|\<c\>
    """
    return re.sub(
        r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _replace_control_characters(text)
    )


def _escape_latex(text: object) -> str:
    """Escape text for LaTeX, on one line."""
    return _replace_control_characters(text).translate(str.maketrans(_LATEX_ESCAPES))


@cache
def _get_environment(suffix: str) -> Environment:
    """Return the Jinja environment for a file type. It escapes every expression."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=suffix == ".html",
        finalize={".md": escape_markdown, ".tex": _escape_latex}.get(suffix),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "percent": "{:.1%}".format,
        "whole_percent": "{:.0%}".format,
    }
    environment.globals |= {"version": __version__}
    return environment


def render_template(template: str, **values: Any) -> str:
    """Render a template, escaping every value for the format that its suffix names.

    Parameters
    ----------
    template : str
        A file name in ``TEMPLATES``.
    **values
        The template's variables.

    Returns
    -------
    str
    """
    return _get_environment(Path(template).suffix).get_template(template).render(**values)


def write_text(path: str | Path, text: str) -> None:
    """Write a UTF-8 file atomically.

    Parameters
    ----------
    path : str or Path
    text : str
        Surrogates, which undecodable file names contain, become "?".
    """
    with hdf5.write_atomically(path) as file:
        file.write_text(text, encoding="utf-8", errors="replace")


def to_data_url(image: bytes, image_format: str) -> str:
    """Return an encoded image as a URL, so that a page needs no other file.

    Parameters
    ----------
    image : bytes
        The contents of an image file.
    image_format : {"png", "jpeg"}

    Returns
    -------
    str
    """
    return f"data:image/{image_format};base64,{b64encode(image).decode()}"
