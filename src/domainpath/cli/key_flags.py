"""The flags that give ``init`` the keys of a domain."""

import argparse
from typing import Any, NamedTuple

from domainpath.io.domain import Keys
from domainpath.utils.types import Side


class Flag(NamedTuple):
    """A flag's name without dashes, its help text, and further options for ``add_argument``."""

    name: str
    help: str
    options: dict[str, Any]


def _parse_boolean(text: str) -> bool:
    if text.lower() not in ("yes", "true", "no", "false"):
        raise argparse.ArgumentTypeError("give yes or no")
    return text.lower() in ("yes", "true")


BOOLEAN = {"type": _parse_boolean, "metavar": "yes|no"}
COLUMNS = {"nargs": "+", "metavar": "COLUMN"}
INTEGER = {"type": int, "metavar": "N"}
PATH = {"metavar": "PATH"}
# The flag for each key of a domain that the command line can set.
FLAGS = {
    "label_variable": Flag("label-column", "a name, number or array; or one column per class", COLUMNS),
    "label_file": Flag("label-file", "a second file with the labels; '*.cls' for one per image", PATH),
    "class_level": Flag("class-level", "the depth of the class directories: 1, 2, or -1", INTEGER),
    "pattern": Flag("pattern", "labels in file names: '{label}.{n}.jpg'", {"metavar": "PATTERN"}),
    "labelled": Flag("labelled", "no: ignore the labels", BOOLEAN),
    "exact_labels": Flag("exact-labels", "yes: labels are literal, so that a and A are two classes", BOOLEAN),
    "no_label": Flag("no-label", "labels that mean no label", {"nargs": "+", "metavar": "LABEL"}),
    "path_column": Flag(
        "path-column", "a name, or a template: '{directory}/{id}.jpg'", {"metavar": "COLUMN"}
    ),
    "root": Flag("root", "the directory that a table's paths start from", PATH),
    "header": Flag("header", "whether a table's first row names its columns", BOOLEAN),
    "join_file": Flag("join-file", "a second table, whose rows are matched by an id", PATH),
    "join_on": Flag("join-on", "the id column; two names if the tables' differ", COLUMNS),
    "page": Flag("page", "which page of a TIFF to read", INTEGER),
    "boxes": Flag("boxes", "no: ignore boxes, and label whole images", BOOLEAN),
    "box_columns": Flag("box-columns", "the four columns of a box, or one with four numbers", COLUMNS),
    "box_format": Flag(
        "box-format", "what a box's four numbers are", {"choices": ("xyxy", "xywh", "cxcywh")}
    ),
    "variable": Flag("variable", "the array of features, or the column of vectors", {"metavar": "NAME"}),
    "other_columns": Flag("other-columns", "columns that are not features", COLUMNS),
    "keep_columns": Flag("keep-columns", "columns that are features, even if they resemble ids", COLUMNS),
}


def get_flag_name(key: str, side: Side) -> str:
    """Return the flag that sets a domain's key.

    Parameters
    ----------
    key : str
        One of ``FLAGS``.
    side : {"source", "target"}

    Returns
    -------
    str
        Such as "--root" for the sources, and "--target-root" for the targets.
    """
    return f"--{'target-' * (side == 'target')}{FLAGS[key].name}"


def add_key_flags(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each of ``FLAGS``, and a hidden one with the prefix "--target-".

    Parameters
    ----------
    parser : ArgumentParser
        Its results get the attributes ``source_<key>`` and ``target_<key>``.
    """
    group = parser.add_argument_group(
        "keys that cannot be inferred",
        "These are for the sources. For the targets: --target-root, and so on.",
    )
    for key, flag in FLAGS.items():
        group.add_argument(get_flag_name(key, "source"), dest=f"source_{key}", help=flag.help, **flag.options)
        group.add_argument(
            get_flag_name(key, "target"), dest=f"target_{key}", help=argparse.SUPPRESS, **flag.options
        )


def get_given_keys(arguments: argparse.Namespace, side: Side) -> Keys:
    """Collect the keys that the command line sets for one side.

    Parameters
    ----------
    arguments : Namespace
        From a parser with ``add_key_flags``.
    side : {"source", "target"}

    Returns
    -------
    dict
        Only the keys whose flags were given. A single ``label_variable`` is a string.
    """
    keys = {key: value for key in FLAGS if (value := getattr(arguments, f"{side}_{key}")) is not None}
    if len(keys.get("label_variable", ())) == 1:
        keys["label_variable"] = keys["label_variable"][0]
    return keys
